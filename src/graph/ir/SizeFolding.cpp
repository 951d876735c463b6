#include "graph/ir/SizeFolding.hpp"

#include "tensor/Strides.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ulna
{
namespace
{

/// Up to this, float32 holds an integer exactly, and rounding a quotient of two cannot carry it past a whole number.
constexpr std::int64_t ExactInFloat = 1 << 22;
/// A float constant counts as a fraction if it is a multiple of 1 / this.
constexpr std::int64_t FinestFraction = 1 << 10;

/// The elements of a tensor, as numerators over one denominator.
struct Fractions
{
    std::vector<Dim> numerators;
    std::int64_t denominator = 1;

    /// Whether float32 holds them with no rounding.
    bool AreExact() const { return std::has_single_bit(static_cast<std::uint64_t>(denominator)); }
};

std::optional<Fractions> ReadFractions(const KnownTensor& tensor)
{
    if (!tensor.constant)
        return Fractions{tensor.elements, tensor.denominator};
    const std::uint64_t count = tensor.info.GetNumElements();
    if (count > MaxSizeElements)
        return std::nullopt;
    if (IsSizeType(tensor.info.GetDataType()))
    {
        const std::vector<std::int64_t> integers = ReadIntegerConstant(*tensor.constant);
        return Fractions{{integers.begin(), integers.end()}};
    }
    if (tensor.info.GetDataType() != DataType::Float32)
        return std::nullopt;
    const std::shared_ptr<const void> bytes = tensor.constant->Read();
    const Span<float> floats(static_cast<const float*>(bytes.get()), static_cast<std::size_t>(count));
    for (Fractions fractions; fractions.denominator <= FinestFraction; fractions.denominator *= 2)
    {
        fractions.numerators.clear();
        for (const float number : floats)
        {
            const double scaled = double{number} * static_cast<double>(fractions.denominator);
            if (std::abs(scaled) <= ExactInFloat && scaled == std::trunc(scaled))
                fractions.numerators.emplace_back(static_cast<std::int64_t>(scaled));
        }
        if (fractions.numerators.size() == count)
            return fractions;
    }
    return std::nullopt;
}

/// Repeats the elements as broadcasting to `shape` does.
std::vector<Dim> BroadcastSizes(const std::vector<Dim>& sizes, const TensorShape& from, const TensorShape& shape)
{
    if (from == shape)
        return sizes;
    const ByteStrides strides = BroadcastStrides(from, DenseStrides(from, 1));
    std::vector<Dim> repeated;
    for (std::uint64_t element = 0; element < shape.GetNumElements(); ++element)
    {
        std::uint64_t rest = element;
        std::uint64_t index = 0;
        for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; rest /= shape[axis])
            index += rest % shape[axis] * static_cast<std::uint64_t>(strides[axis]);
        repeated.push_back(sizes[static_cast<std::size_t>(index)]);
    }
    return repeated;
}

/// For a layer that only moves elements, whether it takes them from that input. Any other input says where they go.
std::optional<bool> MovesElementsOf(const SymOperation& operation, std::size_t slot)
{
    switch (operation.GetKind())
    {
        case LayerKind::Reshape:
        case LayerKind::Transpose:
        case LayerKind::Slice:
        case LayerKind::Concat:
        case LayerKind::Pad: return true;
        case LayerKind::Gather: return slot == 0;
        case LayerKind::Select: return slot != 0;
        case LayerKind::Scatter:
            return operation.As<ScatterDescriptor>()->function == ScatterFunction::Replace ? std::optional(slot != 1)
                                                                                           : std::nullopt;
        default: return std::nullopt;
    }
}

std::optional<Fractions> JoinFractions(Span<KnownTensor> parts)
{
    std::optional<Fractions> whole = ReadFractions(parts[0]);
    for (std::size_t k = 1; whole && k < parts.size(); ++k)
    {
        const std::optional<Fractions> part = ReadFractions(parts[k]);
        if (!part || part->denominator != whole->denominator)
            return std::nullopt;
        whole->numerators.insert(whole->numerators.end(), part->numerators.begin(), part->numerators.end());
    }
    return whole;
}

/// Runs the layer on the elements' indices, to see where each one goes.
std::optional<Fractions> FoldMovement(const SymOperation& operation, Span<KnownTensor> inputs, const TensorInfo& output,
                                      ConstantFolder folder)
{
    if (operation.GetKind() == LayerKind::Reshape)
        return ReadFractions(inputs[0]);
    if (const auto* concat = operation.As<ConcatDescriptor>(); concat && concat->axis == 0)
        return JoinFractions(inputs);
    SmallVector<Dim, 16> pool = {0}; // A Gather gives zero bytes for an index that it skips.
    std::optional<std::int64_t> denominator;
    std::vector<std::vector<std::int64_t>> indices(inputs.size());
    SmallVector<std::shared_ptr<const void>, 4> constants;
    SmallVector<ConstTensor, 4> operands;
    for (std::size_t slot = 0; slot < inputs.size(); ++slot)
    {
        const KnownTensor& input = inputs[slot];
        if (MovesElementsOf(operation, slot) == false)
        {
            if (!input.constant)
                return std::nullopt;
            operands.push_back({input.info, constants.emplace_back(input.constant->Read()).get()});
            continue;
        }
        const std::optional<Fractions> fractions = ReadFractions(input);
        if (!fractions || denominator.value_or(fractions->denominator) != fractions->denominator)
            return std::nullopt;
        denominator = fractions->denominator;
        indices[slot].resize(fractions->numerators.size());
        std::iota(indices[slot].begin(), indices[slot].end(), std::ssize(pool));
        pool.Append(fractions->numerators.begin(), fractions->numerators.end());
        operands.push_back({TensorInfo(input.info.GetShape(), DataType::Signed64), indices[slot].data()});
    }
    std::vector<std::int64_t> moved(static_cast<std::size_t>(output.GetNumElements()));
    folder(operation.Pin(), operands, {Tensor(TensorInfo(output.GetShape(), DataType::Signed64), moved.data())});
    Fractions result = {{}, denominator.value_or(1)};
    for (const std::int64_t index : moved)
        result.numerators.push_back(pool[static_cast<std::size_t>(index)]);
    return result;
}

std::optional<Dim> ApplyToSizes(BinaryFunction function, const Dim& a, const Dim& b)
{
    using enum BinaryFunction;
    // The layer reports a division by 0 when it runs.
    const bool divides = function == Div || function == FloorDiv || function == FloorMod || function == TruncatedMod;
    if (divides && b == 0)
        return std::nullopt;
    switch (function)
    {
        case Add: return a + b;
        case Sub: return a - b;
        case Mul: return a * b;
        case Div: return a / b;
        case FloorDiv: return FloorDivide(a, b);
        case FloorMod: return a - FloorDivide(a, b) * b;
        case TruncatedMod: return a % b;
        case Min: return MinOf(a, b);
        case Max: return MaxOf(a, b);
        case Pow: return Same(b, 2) ? std::optional(a * a) : std::nullopt;
        default: return std::nullopt;
    }
}

bool CompareSizes(CompareFunction function, const Dim& a, const Dim& b)
{
    switch (function)
    {
        case CompareFunction::Equal: return a == b;
        case CompareFunction::NotEqual: return a != b;
        case CompareFunction::Less: return a < b;
        case CompareFunction::LessEqual: return a <= b;
        case CompareFunction::Greater: return a > b;
        default: return a >= b;
    }
}

/// A comparison gives 0 or 1 here.
std::optional<Fractions> FoldPairs(const SymOperation& operation, Span<KnownTensor> inputs, const TensorInfo& output)
{
    const std::optional<Fractions> a = ReadFractions(inputs[0]);
    const std::optional<Fractions> b = ReadFractions(inputs[1]);
    if (!a || !b || !a->AreExact() || !b->AreExact())
        return std::nullopt;
    const std::vector<Dim> left = BroadcastSizes(a->numerators, inputs[0].info.GetShape(), output.GetShape());
    const std::vector<Dim> right = BroadcastSizes(b->numerators, inputs[1].info.GetShape(), output.GetShape());
    const auto* binary = operation.As<BinaryDescriptor>();
    const bool isFloat = output.GetDataType() == DataType::Float32;
    Fractions result = {{}, binary ? a->denominator * b->denominator : 1};
    if (binary && isFloat && binary->function == BinaryFunction::Div)
    {
        const Dim& divisor = right.front();
        if (!divisor.IsConstant() || divisor <= 0 ||
            !std::ranges::all_of(right, [&](Dim d) { return Same(d, divisor); }))
            return std::nullopt;
        result.denominator = a->denominator * divisor.Pin();
        for (const Dim& numerator : left)
            result.numerators.push_back(numerator * b->denominator);
        return result;
    }
    if (binary && isFloat && binary->function > BinaryFunction::Min)
        return std::nullopt;
    for (std::size_t k = 0; k < left.size(); ++k)
    {
        // Except for a product, both sides are first brought to the result's denominator.
        const bool multiplies = binary && binary->function == BinaryFunction::Mul;
        const Dim x = multiplies ? left[k] : left[k] * b->denominator;
        const Dim y = multiplies ? right[k] : right[k] * a->denominator;
        const std::optional<Dim> size = binary ? ApplyToSizes(binary->function, x, y)
                                               : Dim(CompareSizes(operation.As<CompareDescriptor>()->function, x, y));
        if (!size)
            return std::nullopt;
        result.numerators.push_back(*size);
    }
    return result;
}

std::optional<Fractions> FoldUnary(UnaryFunction function, Fractions operand)
{
    using enum UnaryFunction;
    if (function != Neg && function != Abs && function != Floor && function != Ceil)
        return std::nullopt;
    const std::int64_t unit = function == Neg || function == Abs ? 1 : std::exchange(operand.denominator, 1);
    for (Dim& size : operand.numerators)
    {
        const bool negates = function == Neg || (function == Abs && size < 0);
        size = negates ? -size : function == Ceil ? CeilDivide(size, unit) : FloorDivide(size, unit);
    }
    return operand;
}

/// Readers make a Clamp of a Max or a Min with a constant.
std::optional<Fractions> FoldClamp(const UnaryDescriptor& clamp, Fractions operand)
{
    const double low = double{clamp.alpha} * static_cast<double>(operand.denominator);
    const double high = double{clamp.beta} * static_cast<double>(operand.denominator);
    const bool hasLow = low > -0x1p63;
    const bool hasHigh = high < 0x1p63;
    const auto isWhole = [](double bound) { return std::abs(bound) < 0x1p63 && bound == std::trunc(bound); };
    if (!(low <= high) || (hasLow && !isWhole(low)) || (hasHigh && !isWhole(high)))
        return std::nullopt;
    for (Dim& size : operand.numerators)
    {
        size = hasLow ? MaxOf(size, static_cast<std::int64_t>(low)) : size;
        size = hasHigh ? MinOf(size, static_cast<std::int64_t>(high)) : size;
    }
    return operand;
}

std::optional<Fractions> FoldConvert(DataType type, Fractions operand)
{
    if (type == DataType::Float32)
        return operand;
    if (type != DataType::Boolean && !IsSizeType(type))
        return std::nullopt;
    for (Dim& size : operand.numerators)
        size = type == DataType::Boolean ? Dim(size != 0) : size / operand.denominator;
    return Fractions{std::move(operand.numerators)};
}

/// A layer that combines some of its last input's elements into each of its own.
struct Combination
{
    BinaryFunction function;
    Operation sum; ///< The same layer, but adding.
};

std::optional<Combination> AsCombination(const SymOperation& operation)
{
    using enum BinaryFunction;
    if (const auto* reduce = operation.As<ReduceDescriptor>(); reduce && reduce->function != ReduceFunction::Mean)
    {
        const ReduceFunction function = reduce->function;
        return {{function == ReduceFunction::Sum       ? Add
                 : function == ReduceFunction::Product ? Mul
                 : function == ReduceFunction::Max     ? Max
                                                       : Min,
                 ReduceDescriptor{ReduceFunction::Sum, reduce->axes}}};
    }
    if (const auto* scatter = operation.As<ScatterDescriptor>();
        scatter && scatter->function != ScatterFunction::Replace)
    {
        const ScatterFunction function = scatter->function;
        return {{function == ScatterFunction::Add   ? Add
                 : function == ScatterFunction::Mul ? Mul
                 : function == ScatterFunction::Max ? Max
                                                    : Min,
                 ScatterDescriptor{scatter->addressing, ScatterFunction::Add}}};
    }
    if (const auto* scan = operation.As<CumSumDescriptor>())
        return {{scan->multiplies ? Mul : Add, CumSumDescriptor{scan->axis, scan->exclusive, scan->reverse}}};
    return std::nullopt;
}

/// Sums one bit for each element, to see which of them reach each result. Converters count a tensor's elements with a
/// reduction of its shape, and merge the axes of an einsum with a scatter that multiplies.
std::optional<Fractions> FoldCombination(const Combination& combination, Span<KnownTensor> inputs,
                                         const TensorInfo& output, ConstantFolder folder)
{
    constexpr std::size_t mostBits = 63;
    const KnownTensor& last = inputs[inputs.size() - 1];
    const bool scatters = inputs.size() > 1;
    const std::optional<Fractions> terms = ReadFractions(last);
    const std::optional<Fractions> start = scatters ? ReadFractions(inputs[0]) : Fractions();
    if (!IsSizeType(output.GetDataType()) || !terms || !start || terms->numerators.empty() ||
        terms->numerators.size() > mostBits || (scatters && !inputs[1].constant))
        return std::nullopt;

    std::vector<std::int64_t> bits(terms->numerators.size());
    for (std::size_t k = 0; k < bits.size(); ++k)
        bits[k] = std::int64_t{1} << k;
    const TensorInfo masksInfo(output.GetShape(), DataType::Signed64);
    const std::vector<std::int64_t> zeros(static_cast<std::size_t>(output.GetNumElements()));
    const std::shared_ptr<const void> indices = scatters ? inputs[1].constant->Read() : nullptr;
    std::vector<ConstTensor> operands;
    if (scatters)
        operands = {{masksInfo, zeros.data()}, {inputs[1].info, indices.get()}};
    operands.emplace_back(TensorInfo(last.info.GetShape(), DataType::Signed64), bits.data());
    std::vector<std::int64_t> masks = zeros;
    folder(combination.sum, operands, {Tensor(masksInfo, masks.data())});

    Fractions result;
    for (std::size_t place = 0; place < masks.size(); ++place)
    {
        std::optional<Dim> total = scatters ? std::optional(start->numerators[place]) : std::nullopt;
        for (std::size_t k = 0; k < bits.size(); ++k)
        {
            if ((masks[place] & bits[k]) != 0)
                total = total ? ApplyToSizes(combination.function, *total, terms->numerators[k]) : terms->numerators[k];
        }
        result.numerators.push_back(total.value_or(combination.function == BinaryFunction::Mul ? 1 : 0));
    }
    return result;
}

std::optional<Fractions> FoldFractions(const SymOperation& operation, Span<KnownTensor> inputs,
                                       const TensorInfo& output, ConstantFolder folder)
{
    if (MovesElementsOf(operation, 0))
        return FoldMovement(operation, inputs, output, folder);
    if (operation.GetKind() == LayerKind::Binary || operation.GetKind() == LayerKind::Compare)
        return FoldPairs(operation, inputs, output);
    if (const std::optional<Combination> combination = AsCombination(operation))
        return FoldCombination(*combination, inputs, output, folder);
    std::optional<Fractions> operand = inputs.size() == 1 ? ReadFractions(inputs[0]) : std::nullopt;
    if (!operand)
        return std::nullopt;
    if (const auto* unary = operation.As<UnaryDescriptor>())
        return unary->function == UnaryFunction::Clamp ? FoldClamp(*unary, std::move(*operand))
                                                       : FoldUnary(unary->function, std::move(*operand));
    const auto* convert = operation.As<ConvertDescriptor>();
    return convert ? FoldConvert(convert->type, std::move(*operand)) : std::nullopt;
}

} // namespace

bool IsSizeType(DataType type) { return type == DataType::Signed32 || type == DataType::Signed64; }

std::vector<std::int64_t> ReadIntegerConstant(const Constant& constant)
{
    const std::shared_ptr<const void> bytes = constant.Read();
    const auto widen = [&](const auto* first) {
        return std::vector<std::int64_t>(first, first + constant.GetInfo().GetNumElements());
    };
    return constant.GetInfo().GetDataType() == DataType::Signed32
               ? widen(static_cast<const std::int32_t*>(bytes.get()))
               : widen(static_cast<const std::int64_t*>(bytes.get()));
}

void StoreSize(void* tensor, DataType type, std::size_t index, std::int64_t size)
{
    // Every supported CPU is little-endian, so the first bytes hold the number at any width.
    const std::size_t width = GetDataTypeSize(type);
    std::memcpy(static_cast<std::byte*>(tensor) + index * width, &size, width);
}

ConstantPtr KnownTensor::ToConstant() const
{
    if (constant)
        return constant;
    SmallVector<std::int64_t, 8> bytes;
    for (std::size_t k = 0; k < elements.size(); ++k)
    {
        bytes.push_back(0);
        std::int64_t number = elements[k].Pin();
        if (info.GetDataType() == DataType::Float32)
            number = std::bit_cast<std::uint32_t>(static_cast<float>(number) / static_cast<float>(denominator));
        StoreSize(bytes.begin(), info.GetDataType(), k, number);
    }
    return MakeConstant(info, bytes.begin());
}

std::optional<KnownTensor> FoldSizes(const SymOperation& operation, Span<KnownTensor> inputs, const TensorInfo& output,
                                     ConstantFolder folder)
{
    const DataType type = output.GetDataType();
    const bool isFloat = type == DataType::Float32;
    if (output.GetNumElements() > MaxSizeElements || output.GetNumElements() == 0 ||
        (!isFloat && !IsSizeType(type) && type != DataType::Boolean))
        return std::nullopt;
    std::optional<Fractions> folded = FoldFractions(operation, inputs, output, folder);
    if (!folded)
        return std::nullopt;
    // A float 0 may be -0, which no expression is.
    const auto fits = [&](const Dim& size) {
        if (isFloat)
            return size >= -ExactInFloat && size <= ExactInFloat && size != 0;
        return type != DataType::Signed32 ||
               (size >= std::numeric_limits<std::int32_t>::min() && size <= std::numeric_limits<std::int32_t>::max());
    };
    if (folded->denominator > ExactInFloat || !std::ranges::all_of(folded->numerators, fits))
        return std::nullopt;
    KnownTensor result = {output, nullptr, std::move(folded->numerators), folded->denominator};
    if (std::ranges::all_of(result.elements, &Dim::IsConstant))
        result.constant = result.ToConstant();
    return result;
}

} // namespace ulna
