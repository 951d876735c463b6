// The primitives that move bytes, of any type.
#include "backends/reference/Kernels.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>

namespace ulna::reference
{

void Compute(const ReshapeDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    std::copy_n(Data<std::byte>(inputs[0]), inputs[0].GetNumBytes(), Data<std::byte>(outputs[0]));
}

void Compute(const TransposeDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const ByteStrides dense = DenseStrides(inputs[0].GetInfo());
    ByteStrides strides = {};
    for (unsigned axis = 0; axis < inputs[0].GetNumDimensions(); ++axis)
        strides[axis] = dense[layer.from[axis]];
    const TensorInfo& result = outputs[0].GetInfo();
    CopyStrided(result, Data<std::byte>(outputs[0]), DenseStrides(result), Data<std::byte>(inputs[0]), strides);
}

void Compute(const SliceDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const auto* first = Data<std::byte>(inputs[0]);
    ByteStrides strides = DenseStrides(inputs[0].GetInfo());
    for (unsigned axis = 0; axis < inputs[0].GetNumDimensions(); ++axis)
    {
        first += layer.begin[axis] * strides[axis];
        strides[axis] *= layer.shape[axis] > 1 ? layer.step[axis] : 0;
    }
    const TensorInfo& result = outputs[0].GetInfo();
    CopyStrided(result, Data<std::byte>(outputs[0]), DenseStrides(result), first, strides);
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
    const TensorInfo& result = outputs[0].GetInfo();
    const ByteStrides strides = DenseStrides(result);
    auto* inside = Data<std::byte>(outputs[0]);
    CopyStrided(result, inside, strides, Data<std::byte>(inputs[1]), {});
    if (inputs[0].GetNumElements() == 0)
        return;
    for (unsigned axis = 0; axis < result.GetNumDimensions(); ++axis)
        inside += layer.before[axis] * strides[axis];
    CopyStrided(inputs[0].GetInfo(), inside, strides, Data<std::byte>(inputs[0]), DenseStrides(inputs[0].GetInfo()));
}

} // namespace ulna::reference
