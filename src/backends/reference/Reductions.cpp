// The primitives that combine the elements along some axes.
#include "backends/reference/Integers.hpp"
#include "tensor/Strides.hpp"

#include <limits>

namespace ulna::reference
{
namespace
{

constexpr double Infinity = std::numeric_limits<double>::infinity();

/// The elements that go into one result of a reduction.
struct Terms
{
    const ConstTensor& tensor;
    const LoopNest& loops;
    std::int64_t first;
    CancelCheck& cancel;

    std::int64_t Count() const { return loops.Rows() * loops.RowLength(); }

    /// Gives combine(...combine(total, offset)..., offset), in memory order.
    template <typename T, typename Combine>
    T Fold(T total, const Combine& combine) const
    {
        for (std::int64_t row = 0; row < loops.Rows(); ++row)
        {
            const std::int64_t start = first + loops.OffsetsOfRow(row)[0];
            for (std::int64_t i = 0; i < loops.RowLength(); ++i)
            {
                cancel.Count();
                total = combine(total, start + i * loops.ElementStride(0));
            }
        }
        return total;
    }
};

double ReduceReals(ReduceFunction function, const Terms& terms)
{
    using enum ReduceFunction;
    const double start = function == Max ? -Infinity : function == Min ? Infinity : function == Product ? 1 : 0;
    const double result = terms.Fold(start, [&](double total, std::int64_t offset) {
        const double x = LoadReal(terms.tensor, offset);
        switch (function)
        {
            case Max: return Maximum(total, x);
            case Min: return Minimum(total, x);
            case Product: return total * x;
            default: return total + x;
        }
    });
    return function == Mean ? result / static_cast<double>(terms.Count()) : result;
}

std::uint64_t ReduceIntegers(ReduceFunction function, const Terms& terms)
{
    using enum ReduceFunction;
    const IntegerRange range(terms.tensor.GetDataType());
    const std::uint64_t start = function == Max ? range.least : function == Min ? range.greatest : function == Product;
    const std::uint64_t result = terms.Fold(start, [&](std::uint64_t total, std::int64_t offset) {
        const std::uint64_t x = LoadBits(terms.tensor, offset);
        switch (function)
        {
            case Max: return range.Max(total, x);
            case Min: return range.Min(total, x);
            case Product: return total * x;
            default: return total + x;
        }
    });
    return function == Mean ? range.Divide(result, static_cast<std::uint64_t>(terms.Count())) : result;
}

/// The formula that ReduceDescriptor gives for Sum and Mean.
float ReduceQuantized(ReduceFunction function, const Terms& terms, float scale)
{
    const std::int64_t sum = terms.Fold(
        std::int64_t{0}, [&](std::int64_t total, std::int64_t at) { return total + LoadCentered(terms.tensor, at); });
    const float count = function == ReduceFunction::Mean ? static_cast<float>(terms.Count()) : 1;
    return static_cast<float>(sum) * (terms.tensor.GetInfo().GetQuantizationScale() / (scale * count));
}

/// Calls visit(line, first, step) for each line of elements along the axis, in the order of their first elements.
template <typename Visit>
void ForEachLine(const TensorShape& shape, unsigned axis, const Visit& visit)
{
    const std::int64_t length = shape[axis];
    const std::int64_t step = DenseStrides(shape, 1)[axis];
    const std::int64_t lines = static_cast<std::int64_t>(shape.GetNumElements()) / length;
    CancelCheck cancel;
    for (std::int64_t line = 0; line < lines; ++line)
    {
        cancel.Count(length);
        visit(line, line / step * step * length + line % step, step);
    }
}

} // namespace

void Compute(const ReduceDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& shape = inputs[0].GetShape();
    const DataType type = inputs[0].GetDataType();
    TensorShape reduced = shape;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        reduced[axis] = layer.axes[axis] ? shape[axis] : 1;
    const LoopNest loops(reduced, {DenseStrides(shape, 1)});
    std::int64_t done = 0;
    CancelCheck cancel;
    ForEachIndex(outputs[0].GetShape(), [&](const Index& at) {
        const Terms terms = {inputs[0], loops, OffsetOf(shape, at), cancel};
        if (IsQuantizedType(type) && layer.function <= ReduceFunction::Mean)
            StoreQuantized(outputs[0], done,
                           ReduceQuantized(layer.function, terms, outputs[0].GetInfo().GetQuantizationScale()));
        else if (IsReal(type))
            StoreReal(outputs[0], done, ReduceReals(layer.function, terms));
        else
            StoreBits(outputs[0], done, ReduceIntegers(layer.function, terms));
        ++done;
    });
}

void Compute(const ArgReduceDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const ConstTensor& input = inputs[0];
    const bool isMax = layer.function == ReduceFunction::Max;
    const bool isFloat = IsFloatType(input.GetDataType());
    const IntegerRange range(input.GetDataType());
    const auto beats = [&](std::int64_t candidate, std::int64_t holder) {
        if (!isFloat)
            return range.Less(LoadBits(input, isMax ? holder : candidate), LoadBits(input, isMax ? candidate : holder));
        const double x = LoadReal(input, candidate);
        const double best = LoadReal(input, holder);
        return (isMax ? x > best : x < best) || (std::isnan(x) && !std::isnan(best));
    };
    const std::int64_t length = input.GetShape()[layer.axis];
    ForEachLine(input.GetShape(), layer.axis, [&](std::int64_t line, std::int64_t first, std::int64_t step) {
        std::int64_t best = 0;
        for (std::int64_t i = 1; i < length; ++i)
            best = beats(first + i * step, first + best * step) ? i : best;
        StoreBits(outputs[0], line, static_cast<std::uint64_t>(best));
    });
}

void Compute(const CumSumDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const std::int64_t length = inputs[0].GetShape()[layer.axis];
    ForEachLine(inputs[0].GetShape(), layer.axis, [&](std::int64_t /*line*/, std::int64_t first, std::int64_t step) {
        const auto accumulate = [&](auto sum, const auto& load, const auto& store) {
            for (std::int64_t i = 0; i < length; ++i)
            {
                const std::int64_t at = first + (layer.reverse ? length - 1 - i : i) * step;
                const auto term = load(inputs[0], at);
                const auto before = std::exchange(sum, layer.multiplies ? sum * term : sum + term);
                store(outputs[0], at, layer.exclusive ? before : sum);
            }
        };
        if (IsFloatType(inputs[0].GetDataType()))
            accumulate(layer.multiplies ? 1.0 : 0.0, LoadReal<ConstTensor>, StoreReal);
        else
            accumulate(std::uint64_t{layer.multiplies}, LoadBits, StoreBits);
    });
}

} // namespace ulna::reference
