// Base classes for the workloads of a backend that is written for Arm NN.
#pragma once

#include <armnn/IProfiler.hpp>
#include <armnn/Logging.hpp>
#include <armnn/backends/IWorkload.hpp>
#include <armnn/backends/WorkloadData.hpp>

#include <algorithm>
#include <mutex>

// Workloads open events of their own with these. Ulna times a backend's layers from outside, so they do nothing.
#define ARMNN_SCOPED_PROFILING_EVENT(backend, name) static_cast<void>(0)
#define ARMNN_SCOPED_PROFILING_EVENT_WITH_INSTRUMENTS(...) static_cast<void>(0)
#define ARMNN_REPORT_PROFILING_WORKLOAD_DESC(...) static_cast<void>(0)

namespace armnn
{

namespace detail
{
ULNA_API LayerGuid NewWorkloadGuid();
/// Throws InvalidArgumentException unless the tensors all have one type, which is one of those.
ULNA_API void RequireOneType(const std::vector<TensorInfo>& tensors, std::initializer_list<DataType> types);
} // namespace detail

template <typename Queue>
class BaseWorkload : public IWorkload
{
public:
    BaseWorkload(const Queue& descriptor, const WorkloadInfo& info)
        : m_Data(descriptor), m_Guid(detail::NewWorkloadGuid()), m_Name(info.m_Name)
    {
        m_Data.Validate(info);
    }

    const Queue& GetData() const { return m_Data; }
    arm::pipe::ProfilingGuid GetGuid() const final { return m_Guid; }
    const std::string& GetName() const override { return m_Name; }

    void PostAllocationConfigure() override {}
    /// The workload keeps those handles, and calls take turns.
    void ExecuteAsync(ExecutionData& data) override
    {
        const std::lock_guard<std::mutex> lock(m_AsyncMutex);
        const auto& handles = *static_cast<const WorkingMemDescriptor*>(data.m_Data);
        m_Data.m_Inputs = handles.m_Inputs;
        m_Data.m_Outputs = handles.m_Outputs;
        Execute();
    }

    bool SupportsTensorHandleReplacement() const override { return false; }
    void ReplaceInputTensorHandle(ITensorHandle* /*handle*/, unsigned /*slot*/) override { RefuseReplacement(); }
    void ReplaceOutputTensorHandle(ITensorHandle* /*handle*/, unsigned /*slot*/) override { RefuseReplacement(); }

protected:
    Queue m_Data;
    const arm::pipe::ProfilingGuid m_Guid;
    const std::string m_Name;

private:
    [[noreturn]] void RefuseReplacement() const
    {
        throw UnimplementedException("workload '" + m_Name + "' cannot replace its tensor handles");
    }

    std::mutex m_AsyncMutex;
};

/// All of its tensors have one type, which is one of these.
template <typename Queue, DataType... Types>
class TypedWorkload : public BaseWorkload<Queue>
{
public:
    TypedWorkload(const Queue& descriptor, const WorkloadInfo& info) : BaseWorkload<Queue>(descriptor, info)
    {
        std::vector<TensorInfo> tensors = info.m_InputTensorInfos;
        tensors.insert(tensors.end(), info.m_OutputTensorInfos.begin(), info.m_OutputTensorInfos.end());
        detail::RequireOneType(tensors, {Types...});
    }
};

template <typename Queue, DataType InputType, DataType OutputType>
class MultiTypedWorkload : public BaseWorkload<Queue>
{
public:
    MultiTypedWorkload(const Queue& descriptor, const WorkloadInfo& info) : BaseWorkload<Queue>(descriptor, info)
    {
        detail::RequireOneType(info.m_InputTensorInfos, {InputType});
        detail::RequireOneType(info.m_OutputTensorInfos, {OutputType});
    }
};

/// Its first input and its outputs have this type.
template <typename Queue, DataType Type>
class FirstInputTypedWorkload : public BaseWorkload<Queue>
{
public:
    FirstInputTypedWorkload(const Queue& descriptor, const WorkloadInfo& info) : BaseWorkload<Queue>(descriptor, info)
    {
        if (!info.m_InputTensorInfos.empty())
            detail::RequireOneType({info.m_InputTensorInfos.front()}, {Type});
        detail::RequireOneType(info.m_OutputTensorInfos, {Type});
    }
};

// clang-format off
#define ARMNN_WORKLOAD(Name, Base, ...) template <typename Queue> using Name##Workload = Base##Workload<Queue, __VA_ARGS__>
ARMNN_WORKLOAD(Float, Typed, DataType::Float16, DataType::Float32);
ARMNN_WORKLOAD(Float32, Typed, DataType::Float32);
ARMNN_WORKLOAD(Uint8, Typed, DataType::QAsymmU8);
ARMNN_WORKLOAD(Int32, Typed, DataType::Signed32);
ARMNN_WORKLOAD(Boolean, Typed, DataType::Boolean);
ARMNN_WORKLOAD(BaseFloat32Comparison, MultiTyped, DataType::Float32, DataType::Boolean);
ARMNN_WORKLOAD(BaseUint8Comparison, MultiTyped, DataType::QAsymmU8, DataType::Boolean);
ARMNN_WORKLOAD(BFloat16ToFloat32, MultiTyped, DataType::BFloat16, DataType::Float32);
ARMNN_WORKLOAD(Float32ToBFloat16, MultiTyped, DataType::Float32, DataType::BFloat16);
ARMNN_WORKLOAD(Float16ToFloat32, MultiTyped, DataType::Float16, DataType::Float32);
ARMNN_WORKLOAD(Float32ToFloat16, MultiTyped, DataType::Float32, DataType::Float16);
ARMNN_WORKLOAD(Uint8ToFloat32, MultiTyped, DataType::QAsymmU8, DataType::Float32);
#undef ARMNN_WORKLOAD
// clang-format on

} // namespace armnn
