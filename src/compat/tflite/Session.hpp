#pragma once

#include <armnnDelegate/DelegateOptions.hpp>
#include <ulna/Model.hpp>

#include <atomic>

namespace armnnDelegate
{

/// What the partitions of one delegate share: its options, and a runtime. Any thread may use it.
class Session
{
public:
    /// Throws InvalidArgumentException if none of the backends is available.
    explicit Session(DelegateOptions options);

    const DelegateOptions& GetOptions() const { return m_Options; }
    armnn::IRuntime& GetRuntime() const { return *m_Runtime; }

    /// Throws if the backends cannot run the model.
    void Try(const ulna::Model& model) const;
    /// `threads` counts if the options give no number, and 0 stands for one for each CPU.
    armnn::NetworkId Load(const ulna::Model& model, unsigned threads);

    void Log(armnn::LogSeverity severity, const std::string& text) const;

private:
    armnn::IOptimizedNetworkPtr Optimize(const ulna::Model& model, const armnn::OptimizerOptionsOpaque& options) const;

    DelegateOptions m_Options;
    armnn::IRuntimePtr m_Runtime;
    std::atomic<bool> m_HasDrawn = false;
};

} // namespace armnnDelegate
