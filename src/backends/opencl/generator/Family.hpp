// How a family of layers tells what it takes, and describes its kernels.
#pragma once

#include "generator/Kernel.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::opencl
{

/// What a kernel may ask of the device.
struct DeviceLimits
{
    /// Work-items in one group. If the driver finds that a compiled kernel cannot have as many as it asked for, the
    /// layer is described again with half of that here, and must then want no more scratch than before.
    std::size_t groupItems = 1;
    Range groupSize = {1, 1, 1}; ///< Along each axis.
    std::uint64_t localBytes = 0;
    bool hasFastLocalMemory = false; ///< If not, as on Mali and on CPUs, local memory is only more global memory.
    bool isCpu = false;
    unsigned computeUnits = 1;
};

/// One workload: a head, and the elementwise layers that are fused after it.
struct Site
{
    const Layer& head;
    std::vector<Operand> inputs; ///< The head's, in its order.
    /// Where the last layer's result goes. It has the shape of the head's, but maybe not its type: see HeadResult().
    Operand output;
    DeviceLimits limits;
    bool usesHalves = false;      ///< The user has asked for float16.
    std::array<int, 3> tile = {}; ///< And for these rows, columns and splits in the products, unless they are 0.

    Span<Layer> chain = {};             ///< The fused layers, which only the epilogue looks at.
    std::vector<Operand> operands = {}; ///< Their inputs, layer after layer. Those that the site computes are empty.

    const TensorInfo& HeadResult() const { return head.GetOutputs()[0].info; }
};

/// Gives the kernel the macros by which it stores the head's results, through the fused chain:
///
///     EMIT(n, x, row, channel)              x holds n results that are neighbours along the innermost axis
///     EMITTED                               the type of one of them
///
/// `channel` is the first one's index along the innermost axis, and `row` its dense index over all the other axes.
/// For a float result x is floats. For a quantized one it is floats too: the steps from the offset, before rounding,
/// to which EMIT applies roundToEven, the offset and saturation. For a plain integer it is ints, or longs for int64.
///
/// Its arguments' names begin with "ep_". The macros work in the body only, not in prepended functions.
void AddEpilogue(Kernel& kernel, const Site& site);

struct Family
{
    /// Empty if it takes the layer. Every tensor already has a type that GetTypeName() knows, and under 2^31 bytes.
    std::string (*refuse)(const Layer& layer);
    /// The launches, in order. It is called when the plan is made, so it reads no constant, and never for an empty
    /// output. Tuning repeats a launch, so none may read what it writes. An output never overlaps an input.
    std::vector<Kernel> (*describe)(const Site& site);
    /// Whether its last kernel stores through EMIT. If so, chains are fused to it and its output may have gaps.
    bool hasEpilogue = false;
    /// Whether it takes a tensor with gaps at that port; null for never. It is asked only about strides that are whole
    /// elements and 1 along the innermost axis, and not about an output that goes through EMIT.
    bool (*takesStrides)(const Layer& layer, PortSide side, unsigned slot, const PerAxis<int>& strides) = nullptr;
};

inline bool TakesAnyStrides(const Layer& /*layer*/, PortSide /*side*/, unsigned /*slot*/,
                            const PerAxis<int>& /*strides*/)
{
    return true;
}

// Each gives null for the kinds that are not its own.

/// Convolution, TransposedConvolution, MatMul, Pooling, Resize, Reduce and ArgReduce.
const Family* FindGemmFamily(LayerKind kind);
const Family* FindElementwiseFamily(LayerKind kind);
const Family* FindRowFamily(LayerKind kind);
const Family* FindAttentionFamily(LayerKind kind);
const Family* FindMovementFamily(LayerKind kind);

} // namespace ulna::opencl
