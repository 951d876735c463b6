// The delegate's C++ entry points, in C++14 and with no TensorFlow. test_delegate.py runs it in an interpreter.
#include <armnn_delegate.hpp>

#include <iostream>

int main()
{
    const char* const keys[] = {"backends", "disable-tflite-runtime-fallback"};
    const char* const values[] = {"CpuRef,CpuAcc", "true"};
    const armnnDelegate::DelegateOptions parsed(keys, values, 2, nullptr);
    const armnnDelegate::Delegate delegate(parsed);
    if (parsed.GetBackends() != std::vector<armnn::BackendId>({"CpuRef", "CpuAcc"}) ||
        !parsed.TfLiteRuntimeFallbackDisabled() || !delegate.GetDelegate())
        return 1;
    try
    {
        armnnDelegate::TfLiteArmnnDelegateDelete(
            armnnDelegate::TfLiteArmnnDelegateCreate(std::vector<armnn::BackendId>(1, "Nowhere")));
    }
    catch (const armnn::InvalidArgumentException& error)
    {
        std::cout << error.what() << '\n';
        return std::string(error.what()).find("Nowhere") == std::string::npos ? 2 : 0;
    }
    return 3;
}
