// The TFLite delegate, in libarmnnDelegate.so:
//
//     const std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)> delegate(
//         armnnDelegate::TfLiteArmnnDelegateCreate({armnn::Compute::CpuAcc}),
//         armnnDelegate::TfLiteArmnnDelegateDelete);
//     interpreter->ModifyGraphWithDelegate(delegate.get());
#pragma once

#include <armnnDelegate/DelegateOptions.hpp>
#include <armnnDelegate/Version.hpp>

// Programs count on this header for TFLite's own. The delegate itself needs none of them.
#if __has_include(<tensorflow/lite/c/common.h>)
#include <tensorflow/lite/c/common.h>
#endif
#if __has_include(<tensorflow/lite/builtin_ops.h>) && __has_include(<tensorflow/lite/c/builtin_op_data.h>)
#include <tensorflow/lite/builtin_ops.h>
#include <tensorflow/lite/c/builtin_op_data.h>
#endif

struct TfLiteDelegate;

namespace armnnDelegate
{

inline DelegateOptions TfLiteArmnnDelegateOptionsDefault() { return {}; }

/// It must outlive the interpreters that use it. Throws InvalidArgumentException if none of the backends is available.
ULNA_API TfLiteDelegate* TfLiteArmnnDelegateCreate(const DelegateOptions& options);
ULNA_API void TfLiteArmnnDelegateDelete(TfLiteDelegate* delegate);

/// Owns such a delegate.
class Delegate
{
public:
    explicit Delegate(const DelegateOptions& options)
        : m_Delegate(TfLiteArmnnDelegateCreate(options), TfLiteArmnnDelegateDelete)
    {}

    TfLiteDelegate* GetDelegate() const { return m_Delegate.get(); }
    static std::string GetVersion() { return DELEGATE_VERSION; }

private:
    std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)> m_Delegate;
};

} // namespace armnnDelegate
