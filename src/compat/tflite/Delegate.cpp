// The functions that the interpreter calls. No exception crosses them.
#include <armnnDelegate/armnn_delegate.hpp>

#include "base/Format.hpp"
#include "compat/tflite/Claim.hpp"
#include "compat/tflite/Partition.hpp"

namespace armnnDelegate
{
namespace
{

struct OwnDelegate
{
    TfLiteDelegate interface;
    std::shared_ptr<Session> session;
};

/// While the interpreter replaces nodes on this thread, the claim that they are from.
thread_local const Claim* replacing = nullptr;

template <typename Action>
abi::Status Guard(abi::Context* context, const Action& action) noexcept
{
    try
    {
        action();
        return abi::Status::Ok;
    }
    catch (const std::exception& error)
    {
        context->reportError(context, "Ulna's delegate: %s", error.what());
        return abi::Status::Error;
    }
}

void* InitKernel(abi::Context* context, const char* buffer, std::size_t /*size*/)
{
    const auto& params = *reinterpret_cast<const abi::DelegateParams*>(buffer);
    Partition* partition = nullptr;
    Guard(context, [&] {
        armnn::ConditionalThrow<armnn::RuntimeException>(replacing != nullptr, "a partition is made outside Prepare");
        partition =
            new Partition(static_cast<OwnDelegate*>(params.delegate->data)->session, replacing->MakeGroup(params));
    });
    return partition;
}

template <void (Partition::*Step)(abi::Context&)>
abi::Status CallKernel(abi::Context* context, abi::Node* node)
{
    auto* partition = static_cast<Partition*>(node->userData);
    return partition ? Guard(context, [&] { (partition->*Step)(*context); }) : abi::Status::Error;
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

abi::Status PrepareDelegate(abi::Context* context, TfLiteDelegate* delegate)
{
    constexpr abi::Registration kernel = {
        .init = InitKernel,
        .free = [](abi::Context*, void* partition) { delete static_cast<Partition*>(partition); },
        .prepare = CallKernel<&Partition::Prepare>,
        .invoke = CallKernel<&Partition::Invoke>,
        .describe = nullptr,
        .builtinCode = abi::DelegateCode,
        .customName = "TfLiteArmNnDelegate",
        .version = 1,
        .later = {},
    };
    return Guard(context, [&] {
        const Session& session = *static_cast<OwnDelegate*>(delegate->data)->session;
        const Claim claim(*context, session);
        ReportLeftNodes(claim, session);
        session.Log(armnn::LogSeverity::Info, ulna::Format("Ulna's delegate takes {} nodes", claim.GetNodes()->size));
        if (claim.GetNodes()->size == 0)
            return;
        replacing = &claim;
        const abi::Status status = context->replaceNodes(context, kernel, claim.GetNodes(), delegate);
        replacing = nullptr;
        armnn::ConditionalThrow<armnn::RuntimeException>(status == abi::Status::Ok,
                                                         "the interpreter did not replace its nodes");
    });
}

} // namespace

TfLiteDelegate* TfLiteArmnnDelegateCreate(const DelegateOptions& options)
{
    auto* own = new OwnDelegate{{}, std::make_shared<Session>(options)};
    own->interface.data = own;
    own->interface.prepare = PrepareDelegate;
    own->interface.flags = abi::AllowsDynamicTensors;
    return &own->interface;
}

void TfLiteArmnnDelegateDelete(TfLiteDelegate* delegate)
{
    if (delegate)
        delete static_cast<OwnDelegate*>(delegate->data);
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
