// The base of CpuAcc's workloads. A workload picks a kernel, packs weights, and splits the work between threads.
#pragma once

#include "backends/cpu/dispatch/CpuModel.hpp"
#include "backends/cpu/fusion/Fusion.hpp"
#include "backends/cpu/workloads/FlushRule.hpp"
#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/PrefetchChain.hpp"
#include "internal/SmallVector.hpp"
#include "tensor/Strides.hpp"

#include <ulna/backends/Cancellation.hpp>
#include <ulna/backends/HostMemory.hpp>

namespace ulna::cpu
{

struct Candidate;
struct IntegerKernels;

constexpr Size FloatSize = sizeof(float);
/// A choice that was made for one size of image is reconsidered if the pixels grow or shrink by this factor.
constexpr Size FarFactor = 16;

/// A long layer checks whether it is cancelled after about so many cycles, which is some ten milliseconds.
constexpr double CyclesBetweenChecks = 4e7;

/// Which strides a workload takes, besides those of a dense tensor.
enum class Strided : std::uint8_t
{
    Never,
    Rows,             ///< Any number of whole elements along each axis but the innermost, which is contiguous.
    LongRows,         ///< As Rows, but the innermost axis that is longer than 1 is contiguous too.
    RowsOrSecondAxis, ///< As Rows, or with the second axis contiguous in place of the innermost.
    AnyAxis,
};

/// The elements of a float32 or float16 bias. There are none if it is null.
std::vector<float> ReadBias(const ConstantPtr& bias);

bool TakesStrides(Strided strided, const TensorInfo& info, const ByteStrides& strides);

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
    const Candidate& candidate; ///< Its name is also the kernel's, unless the workload has a more exact one.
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
template <typename T>
struct OperandsOf
{
    const T* source;
    T* result;
    const T* side;

    template <typename Other>
    OperandsOf<Other> As() const
    {
        return {static_cast<const Other*>(source), static_cast<Other*>(result), static_cast<const Other*>(side)};
    }
};
using Operands = OperandsOf<float>;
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

/// A workload is set up in four steps. A resize repeats two of them, so code that depends on sizes is written once.
///
///     constructor     once        what no open size affects: types, functions, tables, the sizes of constants
///     Adapt()         each size   takes sizes from the layer, reserves scratch, and may refuse
///     PackWeights()   once        packs the constants
///     Configure()     each size   takes strides from the handles, and plans loops and tiles
///
/// The repeated steps should take under a microsecond together, so they build no FusedOp and no string, and they reuse
/// their vectors. A workload with no scratch and no weights needs only Configure() and Run().
class CpuWorkload : public ReplaceableWorkload<OperationQueueDescriptor>
{
public:
    explicit CpuWorkload(const Setup& setup);

    /// The factory calls this too, as soon as it has made the workload.
    bool Resize(const Layer& layer) final;
    void PostAllocationConfigure() final;
    void Execute() const final;

    std::string GetKernelName() const override { return m_KernelName; }
    Precision GetPrecision() const override;
    bool ReadsInputHandle(unsigned slot) const final { return m_InputSlots[slot].isRead; }
    std::optional<MemoryRequirements> GetMemoryRequirements() final;
    void SetScratch(void* memory) final { m_Scratch = static_cast<std::byte*>(memory); }

    const Kernels& GetKernels() const { return m_Kernels; }
    /// For kernels whose vectors lie across so many channels.
    const Kernels& GetKernels(Size channels) const
    {
        return m_Kernels.narrower && channels < m_Kernels.lanes && channels >= m_Kernels.narrower->lanes
                   ? *m_Kernels.narrower
                   : m_Kernels;
    }
    const IntegerKernels& GetIntegerKernels() const { return m_Integers; }
    WeightStore& GetWeightStore() const { return *m_Weights; }
    PrefetchChain& GetPrefetchChain() const { return *m_PrefetchChain; }
    /// Whether the model's packed weights are so many that each run reads them from memory. Ask while running, since
    /// later layers have not yet packed theirs when this one is configured.
    bool WeightsExceedCaches() const
    {
        return m_Weights->GetBlobBytes() > static_cast<std::uint64_t>(2 * GetCpuModel().lastCacheBytes);
    }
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
    /// m_InputInfo and m_OutputInfo are already up to date, and the strides are ones that the candidate takes. It
    /// returns false if anything else that the candidate's check or a fusion rule assumed no longer holds, and must
    /// then leave the workload able to adapt again. Weight-only parts of `layer` are not widened as a FusedOp's are, so
    /// only their first input is where the constructor found it.
    virtual bool Adapt(const Layer& /*layer*/) { return true; }
    /// It is called again only if it has thrown, as when it is cancelled.
    virtual void PackWeights() {}
    /// Strides are read here, because a handle's padding may grow until it has memory.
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
    /// In bytes, or in units of `unit` bytes, which is a power of two. An axis of size 1 has a stride of 0.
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
        const Size unit = GetDataTypeSize(m_OutputInfo.GetDataType());
        return {InputStrides(source, unit), OutputStrides(unit), side ? InputStrides(*side, unit) : ByteStrides{}};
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

    /// Says that the head's inputs from `first` on are packed from their constants.
    void PackInputsFrom(const FusedOp& op, std::size_t first);
    /// The same for one slot of the whole layer, which nothing else may read.
    void PackInput(unsigned slot) { m_InputSlots[slot].isRead = false; }

    const Kernels& m_Kernels;
    /// Of the whole layer, so Fused if that has several parts. The sizes in it do not follow a resize.
    const Operation& m_Operation = m_Data.m_Operation;
    TensorInfo m_InputInfo;  ///< Of the head's first input.
    TensorInfo m_OutputInfo; ///< Of the whole layer's first output.
    std::string m_KernelName;
    Size m_ScratchBytes = 0;
    std::byte* m_Scratch = nullptr;

private:
    enum class State : std::uint8_t
    {
        New,
        Refused,
        Adapted,
        Configured,
    };

    struct InputSlot
    {
        Strided strided;
        bool isRead = true;
    };

    const HostTensorHandle& AsHost(const ITensorHandle* handle) const;
    bool TakesHandles(const Layer& layer) const;
    bool KeepsMethod(const Layer& layer);

    const IntegerKernels& m_Integers;
    std::shared_ptr<ThreadPool> m_Threads;
    const Size m_ThreadCount = m_Threads->GetNumThreads();
    /// Work of fewer cycles than this is always one task.
    const double m_SingleTaskCycles = m_ThreadCount == 1 ? CyclesBetweenChecks : GetCpuModel().leastSharedCycles;
    std::shared_ptr<WeightStore> m_Weights;
    std::shared_ptr<PrefetchChain> m_PrefetchChain;
    Size m_ThreadScratchBytes = 0;
    SmallVector<InputSlot, 8> m_InputSlots;
    const Strided m_StridedOutputs;
    State m_State = State::New;
    bool m_HasWeights = false;

    /// Where Winograd's method could serve: the choice between it and the direct way, and the sizes that it suits.
    struct Method
    {
        Size tile;
        Size leastPixels;
        Size mostPixels;
    };
    std::optional<Method> m_Method;

    std::shared_ptr<void> m_OwnScratch; ///< If no planner has given it any.
    Size m_OwnScratchBytes = 0;
    FlushRule m_FlushRule;
};

} // namespace ulna::cpu
