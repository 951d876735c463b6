#pragma once

#include <tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h>

namespace ulna::c_api
{

/// Null unless the delegate is from our TfLiteXNNPackDelegateCreate().
const TfLiteXNNPackDelegateOptions* FindXnnpackOptions(const TfLiteDelegate* delegate);

} // namespace ulna::c_api
