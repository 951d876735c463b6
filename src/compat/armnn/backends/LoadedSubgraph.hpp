#pragma once

#include "compat/armnn/backends/ForeignBackend.hpp"

namespace armnn
{

/// Runs a subgraph with a foreign backend's own handles, workloads and memory manager, in the order of calls that Arm
/// NN's runtime has.
class LoadedSubgraph
{
public:
    /// Throws RuntimeException if the backend makes no factory, handle or workload that the subgraph needs.
    LoadedSubgraph(const ForeignBackend& backend, std::shared_ptr<const ForeignSubgraph> subgraph);
    ~LoadedSubgraph();
    LoadedSubgraph(const LoadedSubgraph&) = delete;
    LoadedSubgraph& operator=(const LoadedSubgraph&) = delete;

    /// The handles are the engine's: dense, in host memory, and in the order of the subgraph's inputs and outputs.
    void Run(ulna::Span<ITensorHandle*> inputs, ulna::Span<ITensorHandle*> outputs);

private:
    /// The tensor on one output slot.
    struct Slot
    {
        TensorInfo info;
        std::unique_ptr<ITensorHandle> handle;
        /// Set if the handle imports the engine's memory. It imports this instead where it cannot, as for an address
        /// that it finds misaligned.
        ulna::OwnedTensor staging = {};
        bool isStaged = true; ///< The engine's tensor has to be copied, in this run.
    };

    void CreateFactories(const ForeignBackend& backend);
    bool Imports(const OutputSlot& slot, const ForeignOptions& options) const;
    void CreateHandles(const ForeignOptions& options);
    void CreateWorkloads();
    void AllocateHandles();
    void Import(Slot& slot, ITensorHandle& engines) const;
    Slot& Find(const OutputSlot& slot) { return m_Slots[slot.owner.index][slot.index]; }

    // Each member may refer to those above it.
    std::shared_ptr<IBackendInternal> m_Backend;
    std::shared_ptr<const ForeignSubgraph> m_Subgraph;
    TensorHandleFactoryRegistry m_Registry;
    std::unique_ptr<IWorkloadFactory> m_Factory;
    ITensorHandleFactory* m_Handles = nullptr; ///< Null if the workload factory makes the handles.
    std::vector<std::vector<Slot>> m_Slots;    ///< For each layer.
    std::vector<Slot*> m_Inputs;
    std::vector<Slot*> m_Outputs;
    std::vector<std::unique_ptr<IWorkload>> m_Workloads;
};

} // namespace armnn
