// Another way to run a float32 GEMM with constant weights, for an input of which many elements are zero. Each run
// samples its input and chooses. The packed weights are those of the dense way, and so are the results, but for the
// sign of a zero. kernels/SparseKernels.hpp has the method.
#pragma once

#include "backends/cpu/kernels/SparseKernels.hpp"
#include "backends/cpu/workloads/conv/Phases.hpp"
#include "backends/cpu/workloads/gemm/GemmFormat.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "backends/cpu/workloads/gemm/Tiling.hpp"

#include <atomic>

namespace ulna::cpu
{

class SparseGemm
{
public:
    /// Some rows of a GEMM of one group, and where they lie.
    struct Work
    {
        const GemmOperands& operands;
        const RowLayout& layout;
        const WindowRows* windows; ///< Null if each row is contiguous.
        LoopNest::Offsets start;
        Size firstRow;
        Size rows;
    };

    /// Whether it could ever pay for these panels, whose rows lie in runs of so many channels.
    static bool Suits(const Kernels& kernels, const Panels& panels, Size channels);

    SparseGemm(const CpuWorkload& owner, const Panels& panels, const Epilogue& epilogue);

    /// A thread's scratch starts with `windowBytes` for WindowRows. Returns how many bytes must follow those, or 0 if
    /// the rows are too few for this way.
    Size Adapt(Size rows, Size windowBytes);

    /// It computes the panels before this one. The dense way must compute any others.
    Size EndPanel() const { return m_EndPanel; }
    /// Whether it is modelled to be quicker for this input, and gives the same results.
    bool Pays(const Work& work) const;
    /// On the owner's threads. The dense way's tiling knows which weights the next layer starts on.
    void Run(const Work& work, const Tiling& dense) const;
    /// On the calling thread, with `operands.scratch`.
    void RunHere(const Work& work) const;

private:
    /// A *chunk* is the rows that are listed at one time.
    static constexpr Size MostChunkRows = 112;
    /// Fewer rows would not repay bringing the weights into L1.
    static constexpr Size LeastRows = 24;

    /// The start of a thread's scratch, after the windows' part. The lists follow it.
    struct Chunk
    {
        float sums[MostChunkRows * MostStripPanels * 16];
        float* outputs[MostChunkRows];
        const float* residuals[MostChunkRows];
    };

    Chunk& ChunkIn(std::byte* scratch) const { return *reinterpret_cast<Chunk*>(scratch + m_WindowBytes); }
    SparseLists ListsIn(std::byte* scratch) const;
    /// Lists a row of the work as row `index` of the chunk, and returns how many of its elements are not zero.
    Size ListRow(const Work& work, Size row, Size index, std::byte* scratch) const;
    /// One strip of one of so many chunks. With `lists`, the scratch does not hold that chunk yet.
    void RunStrip(const Work& work, Size chunks, Size chunk, Size strip, bool lists, std::byte* scratch,
                  const ByteRange& upcoming) const;
    bool HasFiniteWeights(const void* packed) const;

    const CpuWorkload& m_Owner;
    const SparseKernels& m_Kernels;
    const Panels m_Panels;
    const Epilogue m_Epilogue;
    const Size m_Strips;
    const Size m_EndPanel;
    Size m_ChunkRows = 0;
    Size m_WindowBytes = 0;
    Size m_SliceBytes = 0;
    mutable HeldBlocks m_Held;

    enum class Weights : std::uint8_t
    {
        Unread,
        Finite,
        NotFinite,
    };
    mutable std::atomic<Weights> m_Weights = Weights::Unread;
};

} // namespace ulna::cpu
