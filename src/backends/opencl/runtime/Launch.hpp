#pragma once

#include "runtime/Queue.hpp"

#include <ulna/backends/WeightStore.hpp>
#include <ulna/backends/Workload.hpp>

namespace ulna::opencl
{

/// A Kernel, compiled and ready for the queue.
class Launch
{
public:
    /// Compiles it, or finds it in a cache.
    Launch(Kernel kernel, Queue& queue);

    /// False if its work-groups have a fixed size that the compiled kernel cannot have.
    bool FitsDevice() const;
    /// Packs and uploads its constants, and sets the arguments that never change. It must come before Enqueue().
    void Configure(WeightStore& weights, const std::string& layerName);

    /// With `isTimed` it waits, and gives the nanoseconds that the device took. Otherwise it gives 0.
    std::int64_t Enqueue(const QueueDescriptor& handles, const Place& scratch, bool isTimed);

private:
    /// An argument whose location may change from run to run: a tensor, or scratch.
    struct Moving
    {
        cl_uint index;
        unsigned elementSize;
        const Operand* operand; ///< Null for scratch.
        std::uint64_t scratchOffset = 0;
    };

    void SetBuffer(cl_uint index, const Place& place, unsigned elementSize);
    void SetMoving(const QueueDescriptor& handles, const Place& scratch);
    cl_mem Upload(const Packed& packed, WeightStore& weights);
    std::int64_t Start(const Range& groupSize, bool isTimed);

    Kernel m_Description;
    Queue* m_Queue;
    Owned<cl_kernel> m_Kernel;
    DeviceLimits m_Limits; ///< The compiled kernel's.
    Range m_GroupSize;
    std::string m_TuningKey; ///< Empty unless the size is yet to be tuned.
    std::vector<Moving> m_Moving;
    std::vector<WeightStore::Packed> m_Constants;
    std::shared_ptr<FaultBuffer> m_Fault;
};

} // namespace ulna::opencl
