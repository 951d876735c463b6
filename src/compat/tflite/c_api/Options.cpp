#include "compat/tflite/c_api/Options.hpp"

#include <tensorflow/lite/c/c_api_experimental.h>

using namespace ulna::c_api;

namespace
{

template <typename Change>
TfLiteStatus ChangeOptions(TfLiteInterpreterOptions* options, const Change& change)
{
    return Guard(options ? options->reporter : Reporter(),
                 [&] { change(*Require(options, "pointer to the options")); });
}

} // namespace

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate()
{
    return Guard({}, nullptr, [] { return new TfLiteInterpreterOptions; });
}

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options)
{
    return Guard({}, nullptr,
                 [&] { return new TfLiteInterpreterOptions(*Require(options, "pointer to the options")); });
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads)
{
    ChangeOptions(options, [&](auto& own) { own.threads = threads; });
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options, TfLiteOpaqueDelegate* delegate)
{
    ChangeOptions(options, [&](auto& own) { own.delegates.push_back(delegate); });
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                              void (*reporter)(void*, const char*, va_list), void* userData)
{
    ChangeOptions(options, [&](auto& own) { own.reporter = {reporter, userData}; });
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable)
{
    return ChangeOptions(options, [&](auto& own) { own.canCancel = enable; });
}

void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options, TfLiteBuiltinOperator op,
                                          const TfLiteRegistration* /*kernel*/, int32_t /*minVersion*/,
                                          int32_t /*maxVersion*/)
{
    ChangeOptions(options, [&](auto& own) { own.builtinOperators.push_back(op); });
}

void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* name,
                                         const TfLiteRegistration* /*kernel*/, int32_t /*minVersion*/,
                                         int32_t /*maxVersion*/)
{
    ChangeOptions(options, [&](auto& own) { own.customOperators.emplace_back(Require(name, "operator's name")); });
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* /*options*/, bool /*enable*/) {}
void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions* /*options*/, bool /*enable*/) {}
