// Finds the convolutions and matrix products whose float weights are dequantized from integers, and makes weight-only
// layers of them.
//
// Front ends spell a dequantization in one of two ways, with any reshapes, transposes and slices between the steps:
//
//     Convert(integers of a quantized type)
//     Mul(Sub(Convert(plain integers), zero points), scales)        where the Sub may be missing
//
// Such weights are lazy constants, so the search walks their operations and reads no weights. It applies each
// rearrangement, lazily again, to the integers, to the scales and to the zero points.
#include "compiler/rewrites/WeightOnly.hpp"

#include "compiler/rewrites/Dequantize.hpp"
#include "compiler/rewrites/Rewrites.hpp"
#include "graph/compose/Compose.hpp"
#include "graph/ir/FoldingCost.hpp"
#include "graph/ir/PackedIntegers.hpp"

#include <cstdlib>
#include <limits>
#include <map>

namespace ulna::rewrites
{
namespace
{

constexpr TransposeDescriptor SwapAxes = {{1, 0}};

bool OnlyRearranges(const LazyOp& lazyOp)
{
    const LayerKind kind = lazyOp.operation.GetKind();
    return kind == LayerKind::Reshape || kind == LayerKind::Transpose || kind == LayerKind::Slice;
}

/// A chain of reshapes counts as one, since a shape on the way may cut across blocks that the last one keeps whole.
const ConstantPtr& SourceOfRearrangement(const LazyOp& lazyOp)
{
    return lazyOp.operation.GetKind() == LayerKind::Reshape ? SkipReshapes(lazyOp.operands[0]) : lazyOp.operands[0];
}

// The functions below recurse over a lazy constant, whose depth is bounded.

/// For a constant of 8 bits or of int4, quantized or plain.
StoredIntegers TraceIntegers(const ConstantPtr& constant)
{
    const TensorInfo& info = constant->GetInfo();
    if (info.GetDataType() == DataType::QSymmS4)
        return {MakeUnpackedConstant(constant, {info.GetShape(), DataType::Signed8}, 4), 4};
    const TensorInfo plain(info.GetShape(), compose::StoredType(info.GetDataType()));
    if (const LazyOp* lazyOp = GetLazyOp(*constant))
    {
        if (OnlyRearranges(*lazyOp))
        {
            const StoredIntegers source = TraceIntegers(lazyOp->operands[0]);
            return {MakeLazyConstant(lazyOp->operation, source.bytes, lazyOp->folder), source.bits};
        }
        // These two change the type and keep the integers.
        TensorInfo source = lazyOp->operands[0]->GetInfo();
        const bool isInt4 = source.GetDataType() == DataType::QSymmS4;
        if (isInt4)
            source.SetDataType(DataType::QAsymmS8);
        const LayerKind kind = lazyOp->operation.GetKind();
        if ((kind == LayerKind::Convert && isInt4 && source.IsTypeSpaceMatch(info)) ||
            (kind == LayerKind::Bitcast && compose::StoredType(source.GetDataType()) == plain.GetDataType()))
            return TraceIntegers(lazyOp->operands[0]);
    }
    return {ViewAs(constant, plain), GetPackedBits(*constant)};
}

/// Sees through the broadcast with which a front end repeats a block's value for each of its elements.
Blocks TraceBlocks(const ConstantPtr& constant)
{
    const LazyOp* lazyOp = GetLazyOp(*constant);
    if (lazyOp && OnlyRearranges(*lazyOp))
    {
        if (auto blocks = TraceBlocks(SourceOfRearrangement(*lazyOp)).Rearrange(lazyOp->operation, lazyOp->folder))
            return *blocks;
    }
    else if (lazyOp && lazyOp->operation.GetKind() == LayerKind::Convert &&
             !lazyOp->operands[0]->GetInfo().IsQuantized())
    {
        Blocks blocks = TraceBlocks(lazyOp->operands[0]);
        blocks.values = MakeLazyConstant(lazyOp->operation, blocks.values, lazyOp->folder);
        return blocks;
    }
    return Blocks::OfEachElement(constant);
}

std::optional<Dequantization> TraceConvert(const ConstantPtr& source)
{
    const TensorInfo& info = source->GetInfo();
    if (info.GetDataType() == DataType::Signed8 || info.GetDataType() == DataType::Unsigned8)
        return Dequantization{TraceIntegers(source)};
    // Within this bound, a stored integer less its zero point is exact in float32.
    constexpr std::int64_t largestZeroPoint = 1 << 23;
    if ((!IsQuantizedByte(info) && info.GetDataType() != DataType::QSymmS4) ||
        std::abs(std::int64_t{info.GetQuantizationOffset()}) > largestZeroPoint)
        return std::nullopt;
    const auto zeroPoint = static_cast<float>(info.GetQuantizationOffset());
    const std::vector<float> scales = info.GetQuantizationScales();
    TensorShape counts;
    for (unsigned axis = 0; axis < info.GetNumDimensions(); ++axis)
        counts.Append(scales.size() > 1 && axis == info.GetQuantizationDim().value_or(0) ? info.GetShape()[axis] : 1);
    if (counts.GetNumElements() != scales.size())
        return std::nullopt;
    const auto spread = [&](const TensorShape& shape, const float* values) {
        return Blocks::OfEachElement(MakeConstant({shape, DataType::Float32}, values)).BroadcastTo(info.GetShape());
    };
    // Plain 4-bit integers that a Bitcast gives a symmetric int8 type stay int8. The dynamically quantized GEMM takes
    // that form, and for one row it is twice as fast as the GEMM that widens int4.
    StoredIntegers integers = TraceIntegers(source);
    const LazyOp* lazyOp = GetLazyOp(*source);
    if (lazyOp && lazyOp->operation.GetKind() == LayerKind::Bitcast && info.GetDataType() == DataType::QAsymmS8 &&
        zeroPoint == 0 && integers.bits == 4)
        integers.bits = 8;
    return Dequantization{integers, spread({}, &zeroPoint), spread(counts, scales.data())};
}

std::optional<Dequantization> TraceDequantization(const Constant& weights);

std::optional<Dequantization> TraceArithmetic(const LazyOp& lazyOp, BinaryFunction function)
{
    const bool multiplies = function == BinaryFunction::Mul;
    if (!multiplies && function != BinaryFunction::Sub)
        return std::nullopt;
    const TensorShape& shape = lazyOp.outputs[0].GetShape();
    for (std::size_t side = 0; side < (multiplies ? 2U : 1U); ++side)
    {
        if (lazyOp.operands[side]->GetInfo().GetShape() != shape)
            continue;
        // A second factor or term would round again, which a weight-only layer does not.
        std::optional<Dequantization> found = TraceDequantization(*lazyOp.operands[side]);
        if (!found || found->scales || (!multiplies && found->zeroPoints))
            continue;
        (multiplies ? found->scales : found->zeroPoints) = TraceBlocks(lazyOp.operands[1 - side]).BroadcastTo(shape);
        return found;
    }
    return std::nullopt;
}

std::optional<Dequantization> TraceDequantization(const Constant& weights)
{
    const LazyOp* lazyOp = GetLazyOp(weights);
    if (!lazyOp || weights.GetInfo().GetDataType() != DataType::Float32)
        return std::nullopt;
    const Operation& operation = lazyOp->operation;
    if (operation.GetKind() == LayerKind::Convert)
        return TraceConvert(lazyOp->operands[0]);
    if (const auto* binary = operation.As<BinaryDescriptor>())
        return TraceArithmetic(*lazyOp, binary->function);
    std::optional<Dequantization> found =
        OnlyRearranges(*lazyOp) ? TraceDequantization(*SourceOfRearrangement(*lazyOp)) : std::nullopt;
    if (!found)
        return std::nullopt;
    for (std::optional<Blocks>* part : {&found->zeroPoints, &found->scales})
    {
        if (*part && !(*part = (*part)->Rearrange(operation, lazyOp->folder)))
            return std::nullopt;
    }
    found->integers.bytes = MakeLazyConstant(operation, found->integers.bytes, lazyOp->folder);
    return found;
}

/// If the integers are a lazy transpose of the stored ones, transposes all three parts back and returns true.
bool UndoTranspose(Dequantization& weights)
{
    const ConstantPtr stored = FindTransposedMatrix(*weights.integers.bytes);
    if (!stored)
        return false;
    const ConstantFolder folder = GetLazyOp(*weights.integers.bytes)->folder;
    weights.integers.bytes = stored;
    for (std::optional<Blocks>* part : {&weights.zeroPoints, &weights.scales})
    {
        if (*part)
            *part = (*part)->Rearrange(SwapAxes, folder);
    }
    return true;
}

/// What takes the place of a layer's float weights.
struct QuantizedInputs
{
    WeightQuantization quantization;
    std::array<ValueId, 3> values; ///< The packed weights, the scales and the zero points.
    bool isTransposed;             ///< They are the transpose of the float weights.
};

std::optional<QuantizedInputs> AddQuantizedInputs(Graph& graph, ValueId floats, const Constant& weights)
{
    const ValueName name = graph.values[floats].name;
    std::optional<Dequantization> found = FindDequantization(weights);
    if (!found)
        return std::nullopt;
    // Only a matrix product has weights of two axes. It takes either orientation, and the stored one needs no
    // unpacking and packing again.
    const bool isTransposed = UndoTranspose(*found);
    const auto& [integers, zeroPoints, scales] = *found;
    const TensorInfo scalar({}, DataType::Float32);
    ConstantPtr zeros;
    if (constexpr float zero = 0; !zeroPoints)
        zeros = MakeConstant(scalar, &zero);
    else if (zeroPoints->Counts().GetNumElements() == 1)
        zeros = ViewAs(zeroPoints->values, scalar);
    else if (zeroPoints->block == scales->block)
        zeros = zeroPoints->ShapedValues();
    else
        return std::nullopt;

    const auto add = [&](const ConstantPtr& constant, const char* suffix) {
        return graph.AddValue({constant->GetInfo(), name.Get() + suffix, constant});
    };
    return QuantizedInputs{{.shape = integers.bytes->GetInfo().GetShape(),
                            .bits = integers.bits,
                            .isSigned = integers.bytes->GetInfo().GetDataType() == DataType::Signed8,
                            .block = scales->block},
                           {add(MakePackedConstant(integers.bytes, integers.bits), ""),
                            add(scales->ShapedValues(), ":scales"), add(zeros, ":zero_points")},
                           isTransposed};
}

Operation MakeWeightOnly(const Operation& operation, const QuantizedInputs& inputs)
{
    const WeightQuantization& weights = inputs.quantization;
    if (const auto* convolution = operation.As<ConvolutionDescriptor>())
        return WeightOnlyConvolutionDescriptor{*convolution, weights};
    if (const auto* transposed = operation.As<TransposedConvolutionDescriptor>())
        return WeightOnlyTransposedConvolutionDescriptor{*transposed, weights};
    return WeightOnlyMatMulDescriptor{{operation.As<MatMulDescriptor>()->transposeB != inputs.isTransposed}, weights};
}

} // namespace

std::optional<Dequantization> FindDequantization(const Constant& weights)
{
    // The packed weights are a vector, so their count must fit one axis. A small constant that is broadcast to a huge
    // one stays as it is, so that the model's limits refuse it before any of it is computed.
    const std::uint64_t count = weights.GetInfo().GetNumElements();
    if (count == 0 || count > std::numeric_limits<std::int32_t>::max() || !WidensWeights(weights))
        return std::nullopt;
    std::optional<Dequantization> found = TraceDequantization(weights);
    if (found && (!found->scales || found->scales->Counts().GetNumElements() == count))
        found.reset();
    return found;
}

ConstantPtr SkipRoundingOfBlocks(const ConstantPtr& weights)
{
    const LazyOp* widening = GetLazyOp(*weights);
    if (!widening || widening->operation.GetKind() != LayerKind::Convert)
        return weights;
    const ConstantPtr transposed = FindTransposedMatrix(*widening->operands[0]);
    const LazyOp* rounding = GetLazyOp(transposed ? *transposed : *widening->operands[0]);
    if (!rounding || rounding->operation.GetKind() != LayerKind::Convert ||
        rounding->outputs[0].GetDataType() != DataType::Float16)
        return weights;
    const std::optional<Dequantization> found = FindDequantization(*rounding->operands[0]);
    if (!found || !found->scales || !found->scales->SplitsAnAxis())
        return weights;
    return transposed ? MakeLazyConstant(SwapAxes, rounding->operands[0], rounding->folder) : rounding->operands[0];
}

} // namespace ulna::rewrites

namespace ulna
{

void FindWeightOnlyLayers(Graph& graph)
{
    using namespace rewrites;
    using enum LayerKind;
    // Layers that share their weights, as the trips of an unrolled loop do, share the new inputs too.
    std::map<ConstantId, std::optional<QuantizedInputs>> known;
    for (Node& node : graph.nodes)
    {
        if (node.Kind() != Convolution && node.Kind() != TransposedConvolution && node.Kind() != MatMul)
            continue;
        const Value& weights = graph.values[node.inputs[1]];
        if (!weights.constant || weights.info.GetDataType() != DataType::Float32)
            continue;
        const bool isStrict = node.operation.IsStrict();
        const ConstantPtr floats = isStrict ? weights.constant : SkipRoundingOfBlocks(weights.constant);
        const auto [entry, isNew] = known.try_emplace(floats->GetIdentity());
        if (isNew)
            entry->second = AddQuantizedInputs(graph, node.inputs[1], *floats);
        if (!entry->second)
            continue;
        const auto& values = entry->second->values;
        node.operation = MakeWeightOnly(node.operation, *entry->second);
        node.operation.SetStrict(isStrict);
        ValueIds inputs = {node.inputs[0]};
        inputs.Append(values.begin(), values.end());
        inputs.Append(node.inputs.begin() + 2, node.inputs.end());
        node.inputs = std::move(inputs);
    }
}

} // namespace ulna
