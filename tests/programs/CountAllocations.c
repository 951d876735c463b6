// Prints how often the first runs of a model allocate through the C API, and how often later ones do:
// count_allocations MODEL
#include <tensorflow/lite/c/c_api.h>
#include <tensorflow/lite/c/common.h>

#include <stdio.h>

// The program's own definitions replace the C library's, also for operator new.
void* __libc_malloc(size_t size);
void* __libc_memalign(size_t alignment, size_t size);
static long allocations;

void* malloc(size_t size)
{
    ++allocations;
    return __libc_malloc(size);
}

void* aligned_alloc(size_t alignment, size_t size)
{
    ++allocations;
    return __libc_memalign(alignment, size);
}

int main(int count, char** arguments)
{
    TfLiteModel* model = TfLiteModelCreateFromFile(arguments[count - 1]);
    TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, NULL);
    TF_LITE_ENSURE_STATUS(TfLiteInterpreterAllocateTensors(interpreter));
    for (int round = 0; round < 2; ++round)
    {
        allocations = 0;
        for (int run = 0; run < 10; ++run)
            TF_LITE_ENSURE_STATUS(TfLiteInterpreterInvoke(interpreter));
        printf("%ld\n", allocations);
    }
    TfLiteInterpreterDelete(interpreter);
    TfLiteModelDelete(model);
    return 0;
}
