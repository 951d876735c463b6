// Prints the demo model's scores for a grey picture: with_tflite_c MODEL
#include <tensorflow/lite/c/c_api.h>
#include <tensorflow/lite/c/common.h>

#include <algorithm>
#include <cstdio>

int main(int, char** arguments)
{
    TfLiteModel* model = TfLiteModelCreateFromFile(arguments[1]);
    TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, nullptr);
    TF_LITE_ENSURE_STATUS(TfLiteInterpreterAllocateTensors(interpreter));
    std::fill_n(TfLiteInterpreterGetInputTensor(interpreter, 0)->data.f, 28 * 28, 0.5F);
    TF_LITE_ENSURE_STATUS(TfLiteInterpreterInvoke(interpreter));
    const TfLiteTensor* scores = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    for (int k = 0; k < scores->dims->data[1]; ++k)
        std::printf("%.9g\n", scores->data.f[k]);
    TfLiteInterpreterDelete(interpreter);
    TfLiteModelDelete(model);
}
