// Base classes for workloads, and the descriptors that they are constructed from.
//
//     using MyQueue = ulna::QueueDescriptorWithParameters<ulna::UnaryDescriptor>;
//
//     class MyWorkload : public ulna::ReplaceableWorkload<MyQueue>
//     {
//     public:
//         using ReplaceableWorkload::ReplaceableWorkload;
//         void Execute() const override
//         {
//             Apply(m_Data.m_Parameters, m_Data.m_Inputs[0]->Map(), m_Data.m_Outputs[0]->Map());
//             m_Data.m_Inputs[0]->Unmap();
//             m_Data.m_Outputs[0]->Unmap();
//         }
//     };
#pragma once

#include <ulna/Exceptions.hpp>
#include <ulna/Export.hpp>
#include <ulna/backends/ITensorHandle.hpp>
#include <ulna/backends/IWorkload.hpp>
#include <ulna/backends/Operation.hpp>

#include <string>
#include <vector>

namespace ulna
{

struct WorkloadInfo
{
    std::vector<TensorInfo> m_InputTensorInfos;
    std::vector<TensorInfo> m_OutputTensorInfos;
    std::string m_Name;
};

struct ULNA_API QueueDescriptor
{
    std::vector<ITensorHandle*> m_Inputs;
    std::vector<ITensorHandle*> m_Outputs;

    /// Throws InvalidArgumentException unless each tensor of `info` has a handle of its shape.
    void Validate(const WorkloadInfo& info) const;

protected:
    void Validate(const WorkloadInfo& info, const Operation& operation) const;
};

template <typename Descriptor>
struct QueueDescriptorWithParameters : QueueDescriptor
{
    Descriptor m_Parameters;

    /// Also validates the layer's inputs, and checks that the outputs have the inferred types and shapes.
    void Validate(const WorkloadInfo& info) const { QueueDescriptor::Validate(info, m_Parameters); }
};

/// The same, for a workload class that serves several kinds of layer.
struct OperationQueueDescriptor : QueueDescriptor
{
    Operation m_Operation;

    void Validate(const WorkloadInfo& info) const { QueueDescriptor::Validate(info, m_Operation); }
};

ULNA_API LayerGuid NewLayerGuid();

template <typename Queue>
class BaseWorkload : public IWorkload
{
public:
    BaseWorkload(const Queue& descriptor, const WorkloadInfo& info)
        : m_Data(descriptor), m_Guid(NewLayerGuid()), m_Name(info.m_Name)
    {
        m_Data.Validate(info);
    }

    const Queue& GetData() const { return m_Data; }
    LayerGuid GetGuid() const final { return m_Guid; }
    const std::string& GetName() const override { return m_Name; }

    void PostAllocationConfigure() override {}

    bool SupportsTensorHandleReplacement() const override { return false; }
    void ReplaceInputTensorHandle(ITensorHandle* /*handle*/, unsigned /*slot*/) override { RefuseReplacement(); }
    void ReplaceOutputTensorHandle(ITensorHandle* /*handle*/, unsigned /*slot*/) override { RefuseReplacement(); }

protected:
    Queue m_Data;
    const LayerGuid m_Guid;
    const std::string m_Name;

private:
    [[noreturn]] void RefuseReplacement() const
    {
        throw UnimplementedException("workload '" + m_Name + "' cannot replace its tensor handles");
    }
};

/// The base for a workload that asks its handles for their address on every Execute(). It lets the engine bind the
/// caller's buffers with no copy.
template <typename Queue>
class ReplaceableWorkload : public BaseWorkload<Queue>
{
public:
    using BaseWorkload<Queue>::BaseWorkload;

    bool SupportsTensorHandleReplacement() const override { return true; }
    void ReplaceInputTensorHandle(ITensorHandle* handle, unsigned slot) override
    {
        Replace(this->m_Data.m_Inputs, handle, slot);
    }
    void ReplaceOutputTensorHandle(ITensorHandle* handle, unsigned slot) override
    {
        Replace(this->m_Data.m_Outputs, handle, slot);
    }

private:
    void Replace(std::vector<ITensorHandle*>& handles, ITensorHandle* handle, unsigned slot) const
    {
        if (!handle || slot >= handles.size() || handle->GetShape() != handles[slot]->GetShape())
            throw InvalidArgumentException("workload '" + this->m_Name + "' has no slot " + std::to_string(slot) +
                                           " that such a handle fits");
        handles[slot] = handle;
    }
};

} // namespace ulna
