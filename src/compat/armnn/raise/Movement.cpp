// Raises the primitives that move elements.
#include "compat/armnn/raise/Raiser.hpp"

#include <algorithm>

namespace armnn::raise
{
namespace
{

using ulna::rules::WithShape;

/// Arm NN's layers that move elements may give the result other quantization parameters, but not another type.
Operand RaiseBitcast(Raiser& raiser)
{
    const Operand x = raiser.Input(0);
    const TensorInfo output = raiser.Output();
    if (x.info.GetDataType() == output.GetDataType())
        return x;
    Raiser::Need(x.info.IsQuantized() && output.IsQuantized() &&
                     ulna::compose::StoredType(x.info.GetDataType()) == ulna::compose::StoredType(output.GetDataType()),
                 "reading bytes as another type");
    return raiser.Add({raiser.Spec(LayerType::Cast)}, {x}, output);
}

Operand RaiseSlice(Raiser& raiser, const ulna::SliceDescriptor& slice)
{
    Operand x = raiser.Input(0);
    const unsigned rank = slice.shape.GetNumDimensions();
    StridedSliceDescriptor strided;
    SliceDescriptor box;
    TileDescriptor tile;
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        // A step of 0 takes one element, and a Tile then repeats it.
        const bool repeats = slice.step[axis] == 0;
        const unsigned size = repeats ? 1 : slice.shape[axis];
        const std::int64_t step = size == 1 ? 1 : slice.step[axis];
        const std::int64_t end = slice.begin[axis] + (size - 1) * step + (step > 0 ? 1 : -1);
        Raiser::Need(std::in_range<int>(x.Shape()[axis]), "slicing so long an axis");
        tile.m_Multiples.push_back(repeats ? slice.shape[axis] : 1);
        box.m_Begin.push_back(slice.begin[axis]);
        box.m_Size.push_back(size);
        strided.m_Begin.push_back(static_cast<int>(slice.begin[axis]));
        strided.m_End.push_back(static_cast<int>(end));
        strided.m_Stride.push_back(static_cast<int>(step));
        strided.m_EndMask |= end < 0 ? 1 << axis : 0;
    }
    const TensorShape taken(rank, box.m_Size.data());
    const bool isBox = std::ranges::count(strided.m_Stride, 1) == rank;
    if (rank > 0 && (!isBox || taken != x.Shape()))
    {
        std::vector<LayerSpec> choices = {raiser.Spec(LayerType::StridedSlice, strided)};
        if (isBox)
            choices.insert(choices.begin(), raiser.Spec(LayerType::Slice, box));
        x = raiser.Add(choices, {x}, WithShape(x.info, taken));
    }
    return taken == slice.shape ? x : raiser.Add({raiser.Spec(LayerType::Tile, tile)}, {x}, raiser.Output());
}

Operand RaiseConcat(Raiser& raiser, unsigned axis)
{
    std::vector<Operand> parts;
    std::vector<TensorShape> shapes;
    for (std::size_t k = 0; k < raiser.GetPrimitive().GetInputs().size(); ++k)
        shapes.push_back(parts.emplace_back(raiser.Input(k)).Shape());
    if (parts.size() == 1)
        return parts[0];
    return raiser.Add({raiser.Spec(LayerType::Concat, CreateDescriptorForConcatenation(shapes, axis))}, parts,
                      raiser.Output());
}

/// A constant's elements as `Element`, where a quantized one gives its stored numbers.
template <typename Element>
std::vector<Element> ReadAs(const ulna::ConstantPtr& constant, DataType type)
{
    const std::unique_ptr<layers::GraphBuilder> builder = ulna::internal::CreateGraphBuilder();
    const ulna::ValueId stored = ulna::compose::Stored(*builder, builder->AddConstant(constant));
    const std::shared_ptr<const void> bytes =
        builder->ReadConstant(ulna::compose::Convert(*builder, stored, type))->Read();
    const auto* elements = static_cast<const Element*>(bytes.get());
    return {elements, elements + constant->GetInfo().GetNumElements()};
}

Operand RaisePad(Raiser& raiser, const ulna::PadDescriptor& pad)
{
    const Operand x = raiser.Input(0);
    const ulna::ConstantPtr filler = raiser.Input(1).constant;
    Raiser::Need(filler != nullptr, "padding with a value that is not constant");
    const double value = ReadAs<double>(filler, DataType::Float64)[0];
    PadDescriptor layer({}, static_cast<float>(value));
    Raiser::Need(ulna::IsFloatType(x.info.GetDataType()) || layer.m_PadValue == value,
                 "padding with so large a number");
    for (unsigned axis = 0; axis < x.info.GetNumDimensions(); ++axis)
        layer.m_PadList.emplace_back(pad.before[axis], pad.after[axis]);
    return raiser.Add({raiser.Spec(LayerType::Pad, layer)}, {x}, raiser.Output());
}

/// The indices as int32. Only those of a Gather along one axis may count from the end.
Operand Indices(Raiser& raiser, const ulna::Addressing& addressing, bool mayBeNegative)
{
    const Operand indices = raiser.Input(1);
    const TensorInfo narrow(indices.Shape(), DataType::Signed32);
    Raiser::Need(addressing.batchAxes == 0, "indices with batch axes");
    if (indices.constant && addressing.negative != ulna::NegativeIndex::Skip)
    {
        const TensorShape data = raiser.Input(0).Shape();
        const unsigned depth = indices.Shape().end()[-1];
        std::vector<std::int32_t> places;
        for (const std::int64_t index : ReadAs<std::int64_t>(indices.constant, DataType::Signed64))
        {
            const std::int64_t size = data[addressing.axis + static_cast<unsigned>(places.size() % depth)];
            const std::int64_t place =
                index < 0 && addressing.negative == ulna::NegativeIndex::FromEnd ? index + size : index;
            Raiser::Need(place >= 0 && place < size && std::in_range<std::int32_t>(place),
                         "an index that is out of range");
            places.push_back(static_cast<std::int32_t>(place));
        }
        return MakeConstant(narrow, places);
    }
    Raiser::Need(addressing.negative == ulna::NegativeIndex::Refuse ||
                     (mayBeNegative && addressing.negative == ulna::NegativeIndex::FromEnd),
                 "negative indices");
    return indices.info == narrow ? indices : raiser.Add({raiser.Spec(LayerType::Cast)}, {indices}, narrow);
}

Operand RaiseGather(Raiser& raiser, const ulna::GatherDescriptor& gather)
{
    const Operand data = raiser.Input(0);
    const unsigned axis = gather.addressing.axis;
    const unsigned depth = raiser.Input(1).Shape().end()[-1];
    Raiser::Need(!data.info.HasMultipleQuantizationScales(), "gathering from a tensor that is quantized per axis");
    Raiser::Need(depth == 1 || axis == 0, "gathering along several inner axes");
    const Operand indices = Indices(raiser, gather.addressing, depth == 1);
    TensorInfo picked = WithShape(data.info, raiser.Output().GetShape());
    Operand result;
    if (depth > 1)
        result = raiser.Add({raiser.Spec(LayerType::GatherNd)}, {data, indices}, picked);
    else
    {
        // Arm NN's indices have no axis for their depth. We leave a vector where that was their only axis.
        const unsigned rank = std::max(indices.info.GetNumDimensions() - 1, 1U);
        const TensorShape positions(rank, indices.Shape().begin());
        picked.SetShape({axis, data.Shape().begin()});
        for (const unsigned size : positions)
            picked.GetShape().Append(size);
        for (unsigned inner = axis + 1; inner < data.info.GetNumDimensions(); ++inner)
            picked.GetShape().Append(data.Shape()[inner]);
        result = raiser.Add({raiser.Spec(LayerType::Gather, GatherDescriptor(static_cast<int>(axis)))},
                            {data, raiser.Reshape(indices, positions)}, picked);
    }
    if (!gather.dequantize)
        return result;
    return raiser.Add({raiser.Spec(LayerType::Dequantize)}, {result}, {picked.GetShape(), DataType::Float32});
}

Operand RaiseScatter(Raiser& raiser, const ulna::ScatterDescriptor& scatter)
{
    using enum ScatterNdFunction;
    const ScatterNdDescriptor layer(layers::Pick(scatter.function, {Update, Add, Mul, Max, Min}), true);
    const Operand data = raiser.Input(0);
    Raiser::Need(scatter.addressing.axis == 0, "scattering along inner axes");
    Raiser::Need(layer.m_Function == Update || !data.info.IsQuantized(), "combining stored numbers");
    return raiser.Add({raiser.Spec(LayerType::ScatterNd, layer)},
                      {data, Indices(raiser, scatter.addressing, false), raiser.Input(2)}, raiser.Output());
}

} // namespace

std::optional<Operand> RaiseMovement(Raiser& raiser)
{
    using enum ulna::LayerKind;
    const ulna::Layer& layer = raiser.GetPrimitive();
    switch (layer.GetKind())
    {
        case Reshape: return raiser.Input(0);
        case Bitcast: return RaiseBitcast(raiser);
        case Transpose:
        {
            const auto& from = layer.As<ulna::TransposeDescriptor>()->from;
            const unsigned rank = layer.GetInputs()[0].info.GetNumDimensions();
            return rank < 2 ? raiser.Input(0) : raiser.Transpose(raiser.Input(0), {from.begin(), from.begin() + rank});
        }
        case Slice: return RaiseSlice(raiser, *layer.As<ulna::SliceDescriptor>());
        case Concat: return RaiseConcat(raiser, layer.As<ulna::ConcatDescriptor>()->axis);
        case Pad: return RaisePad(raiser, *layer.As<ulna::PadDescriptor>());
        case Gather: return RaiseGather(raiser, *layer.As<ulna::GatherDescriptor>());
        case Scatter: return RaiseScatter(raiser, *layer.As<ulna::ScatterDescriptor>());
        default: return std::nullopt;
    }
}

} // namespace armnn::raise
