#include <ulna/backends/Workload.hpp>

#include "base/Budget.hpp"
#include "base/Format.hpp"

#include <ulna/backends/Cancellation.hpp>

#include <atomic>

namespace ulna
{
namespace
{

void ValidateHandles(const char* side, const std::vector<ITensorHandle*>& handles, const std::vector<TensorInfo>& infos)
{
    if (handles.size() != infos.size())
        Throw<InvalidArgumentException>("it has {} {}s, but {} handles for them", infos.size(), side, handles.size());
    for (std::size_t k = 0; k < handles.size(); ++k)
    {
        if (!handles[k])
            Throw<InvalidArgumentException>("the handle of {} {} is null", side, k);
        if (handles[k]->GetShape() != infos[k].GetShape())
            Throw<InvalidArgumentException>("{} {} is {}, but its handle is {}", side, k, infos[k],
                                            handles[k]->GetShape());
    }
}

void ValidateOutputs(const std::vector<TensorInfo>& outputs, const std::vector<TensorInfo>& expected)
{
    if (outputs.size() != expected.size())
        Throw<InvalidArgumentException>("it gives {} outputs, not {}", expected.size(), outputs.size());
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        const bool suits = outputs[k].GetDataType() == expected[k].GetDataType() ||
                           (outputs[k].IsQuantized() && expected[k].IsQuantized());
        if (!suits || outputs[k].GetShape() != expected[k].GetShape())
            Throw<InvalidArgumentException>("output {} must be {}, not {}", k, expected[k], outputs[k]);
    }
}

auto NameOf(const WorkloadInfo& info)
{
    return [&info] { return Format("workload '{}'", info.m_Name); };
}

} // namespace

void QueueDescriptor::Validate(const WorkloadInfo& info) const
{
    WithContext(NameOf(info), [&] { ValidateHandles("input", m_Inputs, info.m_InputTensorInfos); });
    WithContext(NameOf(info), [&] { ValidateHandles("output", m_Outputs, info.m_OutputTensorInfos); });
}

void QueueDescriptor::Validate(const WorkloadInfo& info, const Operation& operation) const
{
    WithContext(NameOf(info),
                [&] { ValidateOutputs(info.m_OutputTensorInfos, operation.InferOutputs(info.m_InputTensorInfos)); });
    Validate(info);
}

void CheckCancelled() { budget::CheckCancelled(); }

LayerGuid NewLayerGuid()
{
    static std::atomic<LayerGuid> next = 1;
    return next++;
}

} // namespace ulna
