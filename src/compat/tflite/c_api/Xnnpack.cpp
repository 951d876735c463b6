// A stand-in for the XNNPACK delegate, which only carries its options to an interpreter.
#include "compat/tflite/c_api/Xnnpack.hpp"

#include "compat/tflite/c_api/Errors.hpp"

using namespace ulna::c_api;

struct TfLiteXNNPackDelegateWeightsCache
{};

namespace
{

struct XnnpackDelegate
{
    TfLiteDelegate interface;
    TfLiteXNNPackDelegateOptions options;
};

/// Its address marks a delegate as one of these.
TfLiteStatus TakeNoNodes(TfLiteContext* /*context*/, TfLiteDelegate* /*delegate*/) { return kTfLiteOk; }

} // namespace

const TfLiteXNNPackDelegateOptions* ulna::c_api::FindXnnpackOptions(const TfLiteDelegate* delegate)
{
    const bool isOurs = delegate && delegate->Prepare == TakeNoNodes;
    return isOurs ? &static_cast<const XnnpackDelegate*>(delegate->data_)->options : nullptr;
}

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault()
{
    TfLiteXNNPackDelegateOptions options = {};
    options.flags = TFLITE_XNNPACK_DELEGATE_FLAG_QS8 | TFLITE_XNNPACK_DELEGATE_FLAG_QU8;
    return options;
}

TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options)
{
    return Guard({}, nullptr, [&] {
        auto* own = new XnnpackDelegate{{}, options ? *options : TfLiteXNNPackDelegateOptionsDefault()};
        own->interface.data_ = own;
        own->interface.Prepare = TakeNoNodes;
        return &own->interface;
    });
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate)
{
    if (FindXnnpackOptions(delegate))
        delete static_cast<XnnpackDelegate*>(delegate->data_);
}

const TfLiteXNNPackDelegateOptions* TfLiteXNNPackDelegateGetOptions(TfLiteDelegate* delegate)
{
    return FindXnnpackOptions(delegate);
}

int TfLiteXNNPackDelegateGetFlags(TfLiteDelegate* delegate)
{
    const TfLiteXNNPackDelegateOptions* options = FindXnnpackOptions(delegate);
    return options ? static_cast<int>(options->flags) : 0;
}

void* TfLiteXNNPackDelegateGetThreadPool(TfLiteDelegate* /*delegate*/) { return nullptr; }

TfLiteXNNPackDelegateWeightsCache* TfLiteXNNPackDelegateWeightsCacheCreate()
{
    return Guard({}, nullptr, [] { return new TfLiteXNNPackDelegateWeightsCache; });
}

TfLiteXNNPackDelegateWeightsCache* TfLiteXNNPackDelegateWeightsCacheCreateWithSize(size_t /*size*/)
{
    return TfLiteXNNPackDelegateWeightsCacheCreate();
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(TfLiteXNNPackDelegateWeightsCache* cache)
{
    return cache != nullptr;
}
bool TfLiteXNNPackDelegateWeightsCacheFinalizeHard(TfLiteXNNPackDelegateWeightsCache* cache)
{
    return cache != nullptr;
}
void TfLiteXNNPackDelegateWeightsCacheDelete(TfLiteXNNPackDelegateWeightsCache* cache) { delete cache; }
