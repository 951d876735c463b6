// The primitives that move bytes, of any type.
#include "backends/reference/Kernels.hpp"

#include <algorithm>

namespace ulna::reference
{
namespace
{

/// Fills the output in memory order. `locate` gives, for each index, the tensor and the offset to copy from.
template <typename Locate>
void Gather(const Tensor& output, const Locate& locate)
{
    const std::int64_t size = GetDataTypeSize(output.GetDataType());
    auto* next = Data<std::byte>(output);
    const auto copy = [&](const Index& at) {
        const auto [source, offset] = locate(at);
        next = std::copy_n(Data<std::byte>(*source) + offset * size, size, next);
    };
    ForEachIndex(output.GetShape(), copy);
}

std::pair<const ConstTensor*, std::int64_t> ElementOf(const ConstTensor& tensor, const Index& index)
{
    return {&tensor, OffsetOf(tensor.GetShape(), index)};
}

} // namespace

void Compute(const ReshapeDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    std::copy_n(Data<std::byte>(inputs[0]), inputs[0].GetNumBytes(), Data<std::byte>(outputs[0]));
}

void Compute(const TransposeDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const auto locate = [&](const Index& at) {
        Index source = {};
        for (unsigned axis = 0; axis < inputs[0].GetNumDimensions(); ++axis)
            source[layer.from[axis]] = at[axis];
        return ElementOf(inputs[0], source);
    };
    Gather(outputs[0], locate);
}

void Compute(const SliceDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const auto locate = [&](Index at) {
        for (unsigned axis = 0; axis < inputs[0].GetNumDimensions(); ++axis)
            at[axis] = layer.begin[axis] + at[axis] * layer.step[axis];
        return ElementOf(inputs[0], at);
    };
    Gather(outputs[0], locate);
}

void Compute(const ConcatDescriptor& layer, Inputs inputs, Outputs outputs)
{
    // Each index outside the axis takes one contiguous run from each part in turn.
    const std::uint64_t runs = TensorShape(layer.axis, outputs[0].GetShape().begin()).GetNumElements();
    auto* next = Data<std::byte>(outputs[0]);
    for (std::uint64_t run = 0; run < runs; ++run)
    {
        for (const ConstTensor& part : inputs)
        {
            const std::uint64_t bytes = part.GetNumBytes() / runs;
            next = std::copy_n(Data<std::byte>(part) + run * bytes, bytes, next);
        }
    }
}

void Compute(const PadDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const auto locate = [&](Index at) {
        for (unsigned axis = 0; axis < inputs[0].GetNumDimensions(); ++axis)
        {
            at[axis] -= layer.before[axis];
            if (at[axis] < 0 || at[axis] >= inputs[0].GetShape()[axis])
                return ElementOf(inputs[1], {});
        }
        return ElementOf(inputs[0], at);
    };
    Gather(outputs[0], locate);
}

} // namespace ulna::reference
