// The chains that CpuAcc runs as one kernel: a head, then perhaps a residual add, then perhaps an activation.
#pragma once

#include "backends/cpu/Kernels.hpp"

#include <ulna/backends/IBackend.hpp>

namespace ulna::cpu
{

std::vector<Substitution> FindChains(const Subgraph& subgraph);

/// A layer as a workload reads it, whether or not it is fused.
struct Chain
{
    explicit Chain(const Layer& layer);

    /// Where the whole layer has the head's input `index`.
    unsigned Slot(std::size_t index) const { return slots[index]; }
    const Port& Input(std::size_t index) const { return head.GetInputs()[index]; }
    const TensorShape& InputShape(std::size_t index) const { return Input(index).info.GetShape(); }
    const TensorShape& OutputShape() const { return head.GetOutputs()[0].info.GetShape(); }
    /// Null if the head has no such input, or it is not constant.
    ConstantPtr Constant(std::size_t index) const { return index < slots.size() ? Input(index).constant : nullptr; }

    const Layer& whole;
    const Layer& head;
    std::vector<unsigned> slots;
    std::optional<unsigned> residualSlot;
    Epilogue epilogue;
};

/// A convolution in two dimensions with one filter for each channel.
bool IsDepthwise(const Layer& layer);

} // namespace ulna::cpu
