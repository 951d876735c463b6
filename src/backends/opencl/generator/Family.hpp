// The interface of a family of layers: which layers it supports, and the kernels that it generates for them.
#pragma once

#include "generator/Kernel.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::opencl
{

/// What a kernel may ask of the device.
struct DeviceLimits
{
    /// The most work-items in one work-group. If the driver finds that a compiled kernel cannot have as many as it
    /// asked for, the layer is described again with this limit halved. It must then need no more scratch than before.
    std::size_t groupItems = 1;
    Range groupSize = {1, 1, 1}; ///< Along each axis.
    std::uint64_t localBytes = 0;
    bool hasFastLocalMemory = false; ///< If not, as on Mali and on CPUs, local memory is only more global memory.
    bool isCpu = false;
    unsigned computeUnits = 1;
};

/// Everything needed to generate one workload's kernels: the head layer, and the elementwise layers that are fused
/// after it.
struct Site
{
    const Layer& head;
    std::vector<Operand> inputs; ///< The head's, in its order.
    /// Where the last layer's result goes. It has the shape of the head's, but maybe not its type: see HeadResult().
    Operand output;
    DeviceLimits limits;
    bool usesHalves = false; ///< The user has asked for float16.
    /// The GEMM tile (rows, columns, splits) that the user has asked for, or zeros.
    std::array<int, 3> tile = {};

    Span<Layer> chain = {};             ///< The fused layers, which only the epilogue looks at.
    std::vector<Operand> operands = {}; ///< Their inputs, layer after layer. Those that the site computes are empty.

    const TensorInfo& HeadResult() const { return head.GetOutputs()[0].info; }
};

/// Defines the macros through which a kernel stores the head's results, after applying the fused layers:
///
///   EMIT(n, x, row, channel)   x holds n results that are adjacent along the innermost axis
///   EMITTED                    the type of one of them
///
/// `channel` is the first result's index along the innermost axis, and `row` is its dense index over all other axes.
/// For a float result, x is floats. For a quantized result it is also floats: the real value divided by the output
/// scale, which EMIT rounds to even, adds the zero point to, and saturates. For a plain integer it is ints, or longs
/// for int64.
///
/// The arguments that this adds have names that begin with "ep_". The macros work only in the kernel's body, and not in
/// prepended functions.
void AddEpilogue(Kernel& kernel, const Site& site);

struct Family
{
    /// Returns why the layer is unsupported, or an empty string. Every tensor is already known to have a type that
    /// GetTypeName() accepts, and fewer than 2^31 bytes.
    std::string (*refuse)(const Layer& layer);
    /// Returns the kernels to launch, in order. It is called when the plan is made, so it must not read constants, and
    /// it is never called for an empty output. Tuning repeats a launch, so no kernel may read what it writes. An output
    /// never overlaps an input.
    std::vector<Kernel> (*describe)(const Site& site);
    /// Whether the last kernel stores through EMIT. If so, elementwise layers can be fused to it, and its output may be
    /// strided.
    bool hasEpilogue = false;
    /// Whether it accepts a strided tensor at that port. Null means never. It is asked only about strides that are
    /// whole elements, with 1 along the innermost axis, and never about an output that goes through EMIT.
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
const Family* FindRotaryFamily(LayerKind kind);
const Family* FindMovementFamily(LayerKind kind);

} // namespace ulna::opencl
