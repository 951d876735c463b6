// The primitives that read or write at indices that a tensor holds.
#include "backends/common/Picker.hpp"
#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <type_traits>

namespace ulna::reference
{
namespace
{

/// Calls visit(inData, inPicked, count) for each picked slice, in elements. `inData` may be Picker::Skipped.
template <typename Visit>
void ForEachSlice(const Addressing& addressing, const TensorShape& data, const ConstTensor& indices, const Visit& visit)
{
    const Picker picker(addressing, data, indices.GetInfo());
    const ByteStrides strides = DenseStrides(data, 1);
    const std::int64_t step = GetDataTypeSize(indices.GetDataType());
    const std::int64_t blockSize = addressing.axis == 0 ? 0 : strides[addressing.axis - 1];
    for (std::int64_t block = 0; block < picker.Batches() * picker.Outer(); ++block)
    {
        for (std::int64_t position = 0; position < picker.Positions(); ++position)
        {
            const std::int64_t tuple = block / picker.Outer() * picker.Positions() + position;
            const std::int64_t at =
                picker.Locate(Data<std::byte>(indices) + tuple * picker.Depth() * step, step, strides);
            visit(at == Picker::Skipped ? at : block * blockSize + at,
                  (block * picker.Positions() + position) * picker.Inner(), picker.Inner());
        }
    }
}

template <typename T>
T Combine(ScatterFunction function, T a, T b)
{
    // Unsigned arithmetic wraps, where signed overflow is undefined.
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    switch (function)
    {
        case ScatterFunction::Add: return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
        case ScatterFunction::Mul: return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
        case ScatterFunction::Max: return Maximum(a, b);
        case ScatterFunction::Min: return Minimum(a, b);
        case ScatterFunction::Replace: break;
    }
    return b;
}

void CombineSlice(ScatterFunction function, const Tensor& data, std::int64_t to, const ConstTensor& updates,
                  std::int64_t from, std::int64_t count)
{
    if (IsFloatType(data.GetDataType()))
    {
        for (std::int64_t k = 0; k < count; ++k)
            StoreReal(data, to + k, Combine(function, LoadReal(data, to + k), LoadReal(updates, from + k)));
        return;
    }
    if (data.GetDataType() == DataType::Boolean && function == ScatterFunction::Add)
        function = ScatterFunction::Max;
    VisitStorage(data.GetDataType(), [&]<typename T>(T) {
        if constexpr (std::is_integral_v<T>)
        {
            for (std::int64_t k = 0; k < count; ++k)
                Data<T>(data)[to + k] = Combine(function, Data<T>(data)[to + k], Data<T>(updates)[from + k]);
        }
    });
}

} // namespace

void Compute(const GatherDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const std::int64_t size = GetDataTypeSize(outputs[0].GetDataType());
    const auto copy = [&](std::int64_t from, std::int64_t to, std::int64_t count) {
        std::byte* target = Data<std::byte>(outputs[0]) + to * size;
        if (from == Picker::Skipped)
            std::fill_n(target, count * size, std::byte{0});
        else if (!layer.dequantize)
            std::copy_n(Data<std::byte>(inputs[0]) + from * size, count * size, target);
        else
        {
            for (std::int64_t k = 0; k < count; ++k)
                StoreReal(outputs[0], to + k, LoadReal(inputs[0], from + k));
        }
    };
    ForEachSlice(layer.addressing, inputs[0].GetShape(), inputs[1], copy);
}

void Compute(const ScatterDescriptor& layer, Inputs inputs, Outputs outputs)
{
    std::copy_n(Data<std::byte>(inputs[0]), inputs[0].GetNumBytes(), Data<std::byte>(outputs[0]));
    const std::int64_t size = GetDataTypeSize(outputs[0].GetDataType());
    const auto update = [&](std::int64_t to, std::int64_t from, std::int64_t count) {
        if (to == Picker::Skipped)
            return;
        if (layer.function == ScatterFunction::Replace)
            std::copy_n(Data<std::byte>(inputs[2]) + from * size, count * size,
                        Data<std::byte>(outputs[0]) + to * size);
        else
            CombineSlice(layer.function, outputs[0], to, inputs[2], from, count);
    };
    ForEachSlice(layer.addressing, inputs[0].GetShape(), inputs[1], update);
}

void Compute(const NonZeroDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    const ConstTensor& input = inputs[0];
    auto* next = Data<std::int64_t>(outputs[0]);
    std::fill_n(next, outputs[0].GetNumElements(), 0);
    std::int64_t count = 0;
    ForEachIndex(input.GetShape(), [&](const Index& at) {
        if (LoadReal(input, OffsetOf(input.GetShape(), at)) == 0)
            return;
        next = std::copy_n(at.begin(), input.GetNumDimensions(), next);
        ++count;
    });
    *Data<std::int64_t>(outputs[1]) = count;
}

} // namespace ulna::reference
