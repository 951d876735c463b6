// Scales or zero points that are shared by blocks of a tensor, and what becomes of them when the tensor is rearranged.
#pragma once

#include "graph/ir/Constants.hpp"

#include <optional>

namespace ulna::rewrites
{

/// One value for each block of a tensor. Per-tensor and per-channel quantization are blocks that span whole axes.
struct Blocks
{
    ConstantPtr values;      ///< In the order of Counts(), whatever shape the constant itself has.
    TensorShape shape;       ///< Of the tensor.
    PerAxis<unsigned> block; ///< From 1 to the size of the axis. Entries past the rank are 1.

    /// Blocks of one element each.
    static Blocks OfEachElement(const ConstantPtr& values);

    /// The number of blocks along each axis.
    TensorShape Counts() const;
    /// The values in that shape.
    ConstantPtr ShapedValues() const;
    /// Whether some axis has several blocks of several elements, which is neither per tensor nor per channel.
    bool SplitsAnAxis() const;
    /// The same values for a tensor that this one broadcasts to.
    Blocks BroadcastTo(const TensorShape& to) const;
    /// The blocks of the result of a Reshape, a Transpose or a Slice. Nothing if the elements that share a value no
    /// longer form regular blocks.
    std::optional<Blocks> Rearrange(const Operation& operation, ConstantFolder folder) const;
};

} // namespace ulna::rewrites
