// The functions that the interpreter calls. No exception crosses them.
#include <armnnDelegate/armnn_delegate.hpp>

#include "base/Format.hpp"
#include "compat/tflite/Claim.hpp"
#include "compat/tflite/Partition.hpp"

namespace armnnDelegate
{
namespace
{

using ulna::tflite_abi::Padded;

struct OwnDelegate
{
    Padded<TfLiteDelegate> interface;
    std::shared_ptr<Session> session;
};

/// While the interpreter replaces nodes on this thread, the claim that they are from.
thread_local const Claim* replacing = nullptr;

template <typename Action>
TfLiteStatus Guard(TfLiteContext* context, const Action& action) noexcept
{
    try
    {
        action();
        return kTfLiteOk;
    }
    catch (const std::exception& error)
    {
        context->ReportError(context, "Ulna's delegate: %s", error.what());
        return kTfLiteError;
    }
}

void* InitKernel(TfLiteContext* context, const char* buffer, std::size_t /*size*/)
{
    const auto& params = *reinterpret_cast<const TfLiteDelegateParams*>(buffer);
    Partition* partition = nullptr;
    Guard(context, [&] {
        armnn::ConditionalThrow<armnn::RuntimeException>(replacing != nullptr, "a partition is made outside Prepare");
        partition =
            new Partition(static_cast<OwnDelegate*>(params.delegate->data_)->session, replacing->MakeGroup(params));
    });
    return partition;
}

template <void (Partition::*Step)(TfLiteContext&)>
TfLiteStatus CallKernel(TfLiteContext* context, TfLiteNode* node)
{
    auto* partition = static_cast<Partition*>(node->user_data);
    return partition ? Guard(context, [&] { (partition->*Step)(*context); }) : kTfLiteError;
}

void ReportLeftNodes(const Claim& claim, const Session& session)
{
    constexpr std::size_t maxListed = 5;
    std::vector<std::string> lines;
    for (const auto& [reason, nodes] : claim.GetLeft())
    {
        const std::size_t listed = std::min(nodes.size(), maxListed);
        lines.push_back(
            ulna::Format("node{} {}{}: {}", nodes.size() == 1 ? "" : "s", ulna::Join(std::span(nodes).first(listed)),
                         listed < nodes.size() ? ulna::Format(" and {} more", nodes.size() - listed) : "", reason));
    }
    if (!lines.empty() && session.GetOptions().TfLiteRuntimeFallbackDisabled())
        ulna::Throw<armnn::UnimplementedException>("it may leave no node to the interpreter, but cannot run {}",
                                                   ulna::Join(lines, "; "));
    for (const std::string& line : lines)
        session.Log(armnn::LogSeverity::Warning, "Ulna's delegate leaves to the interpreter " + line);
}

/// Has the interpreter replace the nodes with kernels of ours, one for each partition.
TfLiteStatus ReplaceNodes(TfLiteContext* context, const TfLiteIntArray* nodes, TfLiteDelegate* delegate)
{
    Padded<TfLiteRegistration> kernel;
    kernel.known.init = InitKernel;
    kernel.known.free = [](TfLiteContext*, void* partition) { delete static_cast<Partition*>(partition); };
    kernel.known.prepare = CallKernel<&Partition::Prepare>;
    kernel.known.invoke = CallKernel<&Partition::Invoke>;
    kernel.known.builtin_code = kTfLiteBuiltinDelegate;
    kernel.known.custom_name = "TfLiteArmNnDelegate";
    kernel.known.version = 1;
    // The kernel is passed by value, so a newer interpreter gets the padding only if the function's type has it.
    using Replace =
        TfLiteStatus (*)(TfLiteContext*, Padded<TfLiteRegistration>, const TfLiteIntArray*, TfLiteDelegate*);
    const auto replace =
        reinterpret_cast<Replace>(reinterpret_cast<void*>(context->ReplaceNodeSubsetsWithDelegateKernels));
    return replace(context, kernel, nodes, delegate);
}

TfLiteStatus PrepareDelegate(TfLiteContext* context, TfLiteDelegate* delegate)
{
    return Guard(context, [&] {
        const Session& session = *static_cast<OwnDelegate*>(delegate->data_)->session;
        const Claim claim(*context, session);
        ReportLeftNodes(claim, session);
        session.Log(armnn::LogSeverity::Info, ulna::Format("Ulna's delegate takes {} nodes", claim.GetNodes()->size));
        if (claim.GetNodes()->size == 0)
            return;
        replacing = &claim;
        const TfLiteStatus status = ReplaceNodes(context, claim.GetNodes(), delegate);
        replacing = nullptr;
        armnn::ConditionalThrow<armnn::RuntimeException>(status == kTfLiteOk,
                                                         "the interpreter did not replace its nodes");
    });
}

} // namespace

TfLiteDelegate* TfLiteArmnnDelegateCreate(const DelegateOptions& options)
{
    auto* own = new OwnDelegate{{}, std::make_shared<Session>(options)};
    TfLiteDelegate& delegate = own->interface.known;
    delegate.data_ = own;
    delegate.Prepare = PrepareDelegate;
    delegate.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
    return &delegate;
}

void TfLiteArmnnDelegateDelete(TfLiteDelegate* delegate)
{
    if (delegate)
        delete static_cast<OwnDelegate*>(delegate->data_);
}

} // namespace armnnDelegate

// What TFLite looks for in an external delegate.
extern "C" {

ULNA_API TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                                       std::size_t count, void (*reportError)(const char*))
{
    try
    {
        return armnnDelegate::TfLiteArmnnDelegateCreate({keys, values, count, reportError});
    }
    catch (const std::exception& error)
    {
        if (reportError)
            reportError(error.what());
        return nullptr;
    }
}

ULNA_API void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate)
{
    armnnDelegate::TfLiteArmnnDelegateDelete(delegate);
}
}
