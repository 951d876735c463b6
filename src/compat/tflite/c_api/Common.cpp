// The C functions that need no model: versions, the names of types, and arrays.
#include "compat/tflite/Abi.hpp"

#include <tensorflow/lite/c/c_api.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace
{

template <typename Array>
std::size_t CountArrayBytes(int size)
{
    return sizeof(Array) + sizeof(Array::data[0]) * static_cast<std::size_t>(std::max(size, 0));
}

template <typename Array>
Array* CreateArray(int size)
{
    auto* array = static_cast<Array*>(size < 0 ? nullptr : std::malloc(CountArrayBytes<Array>(size)));
    if (array)
        array->size = size;
    return array;
}

template <typename Array>
Array* CopyArray(const Array* array)
{
    Array* copy = array ? CreateArray<Array>(array->size) : nullptr;
    if (copy)
        std::copy_n(array->data, array->size, copy->data);
    return copy;
}

} // namespace

const char* TfLiteVersion() { return "2.17.1+ulna"; }
const char* TfLiteExtensionApisVersion() { return TfLiteVersion(); }
int TfLiteSchemaVersion() { return 3; }

const char* TfLiteTypeGetName(TfLiteType type)
{
    constexpr std::array names = {"NOTYPE",   "FLOAT32",   "INT32",  "UINT8",   "INT64",   "STRING",     "BOOL",
                                  "INT16",    "COMPLEX64", "INT8",   "FLOAT16", "FLOAT64", "COMPLEX128", "UINT64",
                                  "RESOURCE", "VARIANT",   "UINT32", "UINT16",  "INT4",    "BFLOAT16"};
    const auto index = static_cast<std::size_t>(type);
    return index < names.size() ? names[index] : "Unknown type";
}

size_t TfLiteIntArrayGetSizeInBytes(int size) { return CountArrayBytes<TfLiteIntArray>(size); }
TfLiteIntArray* TfLiteIntArrayCreate(int size) { return CreateArray<TfLiteIntArray>(size); }
TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* array) { return CopyArray(array); }
void TfLiteIntArrayFree(TfLiteIntArray* array) { std::free(array); }

int TfLiteIntArrayEqualsArray(const TfLiteIntArray* array, int size, const int* elements)
{
    const std::span<const int> own = ulna::tflite_abi::View(array);
    return std::ssize(own) == size && (size == 0 || (elements && std::equal(own.begin(), own.end(), elements)));
}

int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b)
{
    return a == b || (a && b && TfLiteIntArrayEqualsArray(a, b->size, b->data));
}

int TfLiteFloatArrayGetSizeInBytes(int size) { return static_cast<int>(CountArrayBytes<TfLiteFloatArray>(size)); }
TfLiteFloatArray* TfLiteFloatArrayCreate(int size) { return CreateArray<TfLiteFloatArray>(size); }
TfLiteFloatArray* TfLiteFloatArrayCopy(const TfLiteFloatArray* array) { return CopyArray(array); }
void TfLiteFloatArrayFree(TfLiteFloatArray* array) { std::free(array); }

TfLiteDelegate TfLiteDelegateCreate() { return {}; }
