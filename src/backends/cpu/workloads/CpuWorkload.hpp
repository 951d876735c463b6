// The base of CpuAcc's workloads. A workload picks a kernel, packs weights, and splits the work between threads.
#pragma once

#include "backends/cpu/dispatch/CpuModel.hpp"
#include "backends/cpu/fusion/Fusion.hpp"
#include "backends/cpu/workloads/FlushRule.hpp"
#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/PrefetchChain.hpp"
#include "tensor/Strides.hpp"

#include <ulna/backends/Cancellation.hpp>

namespace ulna::cpu
{

struct IntegerKernels;

constexpr Size FloatSize = sizeof(float);
/// A long layer checks whether it is cancelled after about so many cycles, which is some ten milliseconds.
constexpr double CyclesBetweenChecks = 4e7;

/// What the choice of a workload may depend on.
struct Query
{
    const FusedOp& op;
    const Kernels& kernels;
    const IntegerKernels& integers;
};

/// All that a workload is made from.
struct Setup : Query
{
    const WorkloadContext& context;
    const QueueDescriptor& queue;
    const WorkloadInfo& info;
    const std::shared_ptr<PrefetchChain>& prefetchChain;
    const char* name; ///< Of its candidate, which is also the kernel's unless the workload sets a more exact one.
};

/// Evenly spaced rows. The stride counts T, and one of 0 repeats the same row.
template <typename T>
struct Rows
{
    T* first;
    Size stride;

    T* operator[](Size row) const { return first + row * stride; }
    Rows From(Size row, Size column = 0) const { return {first + row * stride + column, stride}; }
    operator Rows<const float>() const { return {first, stride}; }
};

/// What a GEMM or a layer of a chain reads and writes. The side operand, such as a residual, may be null.
struct Operands
{
    const float* source;
    float* result;
    const float* side;
};
/// The index of each operand in arrays of strides and offsets.
enum Operand : std::size_t
{
    Source,
    Result,
    Side,
};
/// In elements.
using OperandStrides = std::array<ByteStrides, 3>;

/// Which block of packed or transformed data each thread's scratch holds, so that the thread's next task can reuse it.
class HeldBlocks
{
public:
    /// Each run starts with this. Only the first call allocates.
    void Forget(Size threads) { m_Held.assign(static_cast<std::size_t>(threads), {}); }
    /// Notes that the thread holds the block, and returns true unless it did so already.
    bool Replace(unsigned thread, Size block) { return std::exchange(m_Held[thread].block, block) != block; }

private:
    struct alignas(CacheLineBytes) Held
    {
        Size block = -1;
    };
    std::vector<Held> m_Held;
};

class CpuWorkload : public ReplaceableWorkload<OperationQueueDescriptor>
{
public:
    explicit CpuWorkload(const Setup& setup);

    void PostAllocationConfigure() final;
    void Execute() const final;

    std::string GetKernelName() const final { return m_KernelName; }
    bool ReadsInputHandle(unsigned slot) const final { return m_ReadsHandle[slot]; }
    std::optional<MemoryRequirements> GetMemoryRequirements() final;
    void SetScratch(void* memory) final { m_Scratch = static_cast<std::byte*>(memory); }

    const Kernels& GetKernels() const { return m_Kernels; }
    const IntegerKernels& GetIntegerKernels() const { return m_Integers; }
    PrefetchChain& GetPrefetchChain() const { return *m_PrefetchChain; }
    /// Packs at most once for each model. `fill` gets uninitialised memory.
    std::shared_ptr<const void> Pack(Span<ConstantPtr> sources, const std::string& layout, Size bytes,
                                     const std::function<void(void*)>& fill) const;

    Size Threads() const { return m_ThreadCount; }
    /// How many tasks to cut `count` items into, where each takes about so many cycles.
    Size CountTasks(Size count, double cyclesEach) const;

    /// Calls body(begin, end, thread) on ranges that cover [0, count). It throws if the call is cancelled, which it
    /// checks between ranges. A body whose single items can be long checks for itself too.
    template <typename Body>
    void Split(Size count, double cyclesEach, const Body& body) const
    {
        if (count > 0 && cyclesEach * static_cast<double>(count) < m_SingleTaskCycles)
            return body(0, count, 0);
        const Size tasks = CountTasks(count, cyclesEach);
        m_Threads->ParallelFor(static_cast<std::size_t>(tasks), [&](std::size_t index, unsigned thread) {
            const auto task = static_cast<Size>(index);
            if (cyclesEach * static_cast<double>(count) > CyclesBetweenChecks)
                CheckCancelled();
            body(count * task / tasks, count * (task + 1) / tasks, thread);
        });
    }

    /// Calls body(beginRow, endRow, first, count) on parts of `loops`: whole rows, or pieces of long ones.
    template <typename Body>
    void SplitLoops(const LoopNest& loops, double cyclesPerElement, const Body& body) const
    {
        constexpr Size piece = 2048;
        const Size length = loops.RowLength();
        const Size pieces = loops.Rows() < 4 * Threads() ? DivideUp(length, piece) : 1;
        if (pieces <= 1)
            return Split(loops.Rows(), cyclesPerElement * static_cast<double>(length + 8),
                         [&](Size begin, Size end, unsigned) { body(begin, end, 0, length); });
        Split(pieces, cyclesPerElement * static_cast<double>(piece * loops.Rows()),
              [&](Size begin, Size end, unsigned) {
                  body(0, loops.Rows(), begin * piece, std::min(end * piece, length) - begin * piece);
              });
    }

    /// Calls body(image, y, thread) on each row of a batch of images.
    template <typename Body>
    void SplitRows(const Image& images, double cyclesPerRow, const Body& body) const
    {
        Split(images.batch * images.height, cyclesPerRow, [&](Size begin, Size end, unsigned thread) {
            for (Size row = begin; row < end; ++row)
                body(row / images.height, row % images.height, thread);
        });
    }

    /// Calls body(offsets, rows, thread) on each block of evenly spaced rows of `loops`.
    template <typename Body>
    void SplitBlocks(const LoopNest& loops, double cyclesPerRow, const Body& body) const
    {
        Split(loops.Rows(), cyclesPerRow, [&](Size begin, Size end, unsigned thread) {
            loops.ForEachBlock(begin, end, [&](const LoopNest::Offsets& at, Size rows) { body(at, rows, thread); });
        });
    }

protected:
    /// Reads the handles' layouts and packs the weights. A layout is final by then, so it is called again only if it
    /// has thrown, as when it is cancelled.
    virtual void Configure() {}
    virtual void Run() const = 0;

    template <typename T = float>
    const T* Input(unsigned slot) const
    {
        return static_cast<const T*>(m_Data.m_Inputs[slot]->Map());
    }
    template <typename T = float>
    T* Output(std::size_t slot = 0) const
    {
        return static_cast<T*>(m_Data.m_Outputs[slot]->Map());
    }
    /// In bytes, or in units of `unit` bytes.
    ByteStrides InputStrides(unsigned slot, Size unit = 1) const { return StridesOf(m_Data.m_Inputs[slot], unit); }
    ByteStrides OutputStrides(Size unit = 1) const { return StridesOf(m_Data.m_Outputs[0], unit); }
    ByteStrides StridesOf(const ITensorHandle* handle, Size unit) const;
    /// Loops over the output and the first input that leave out one axis. Each of their rows is one line along it.
    LoopNest LoopsAround(unsigned axis, Size unit = 1) const;
    /// With the inputs in these slots.
    Operands OperandsWith(std::optional<unsigned> side, unsigned source = 0) const
    {
        return {Input(source), Output(), side ? Input(*side) : nullptr};
    }
    OperandStrides StridesWith(std::optional<unsigned> side, unsigned source = 0) const
    {
        return {InputStrides(source, FloatSize), OutputStrides(FloatSize),
                side ? InputStrides(*side, FloatSize) : ByteStrides{}};
    }

    /// Gives each thread so many bytes of scratch, in cache lines of its own.
    void ReserveThreadScratch(Size bytes)
    {
        m_ScratchBytes = Threads() * (m_ThreadScratchBytes = RoundUp(bytes, CacheLineBytes));
    }
    template <typename T = std::byte>
    T* ThreadScratch(unsigned thread) const
    {
        return reinterpret_cast<T*>(m_Scratch + thread * m_ThreadScratchBytes);
    }

    WeightStore& GetWeightStore() const { return *m_Weights; }

    /// Says that the head's inputs from `first` on are packed from their constants.
    void PackInputsFrom(const FusedOp& op, std::size_t first);
    /// The same for one input of a layer that is not fused.
    void PackInput(unsigned slot) { m_ReadsHandle[slot] = false; }

    const Kernels& m_Kernels;
    const Operation& m_Operation = m_Data.m_Operation; ///< Of the whole layer, so Fused if that has several parts.
    const TensorInfo m_InputInfo;                      ///< Of the head's first input.
    const TensorInfo m_OutputInfo;                     ///< Of the whole layer's first output.
    std::string m_KernelName;
    Size m_ScratchBytes = 0;
    std::byte* m_Scratch = nullptr;

private:
    const IntegerKernels& m_Integers;
    std::shared_ptr<ThreadPool> m_Threads;
    const Size m_ThreadCount = m_Threads->GetNumThreads();
    /// Work of fewer cycles than this is always one task.
    const double m_SingleTaskCycles = m_ThreadCount == 1 ? CyclesBetweenChecks : GetCpuModel().leastSharedCycles;
    std::shared_ptr<WeightStore> m_Weights;
    std::shared_ptr<PrefetchChain> m_PrefetchChain;
    FlushRule m_FlushRule;
    std::vector<bool> m_ReadsHandle;
    std::shared_ptr<void> m_OwnScratch; ///< If no planner has given it any.
    Size m_ThreadScratchBytes = 0;
    bool m_Configured = false;
};

} // namespace ulna::cpu
