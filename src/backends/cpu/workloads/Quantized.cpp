#include "backends/cpu/workloads/Quantized.hpp"

#include "backends/reference/Kernels.hpp"

#include <algorithm>
#include <numeric>

namespace ulna::cpu
{
namespace
{

constexpr unsigned ByteValues = 256;

TensorInfo AsVector(TensorInfo info, unsigned length)
{
    info.SetShape({length});
    return info;
}

/// Replaces each entry with the layer's result for it.
void Apply(const Layer& layer, Byte* entries)
{
    const std::vector<Port>& ports = layer.GetInputs();
    std::array<Byte, ByteValues> arguments = {};
    std::copy_n(entries, ByteValues, arguments.begin());
    const auto every = [&](const Port& port) { return ConstTensor(AsVector(port.info, ByteValues), arguments.data()); };
    const Tensor results(AsVector(layer.GetOutputs()[0].info, ByteValues), entries);
    if (const auto* unary = layer.As<UnaryDescriptor>())
        return reference::Compute(*unary, {every(ports[0])}, {results});
    if (const auto* convert = layer.As<ConvertDescriptor>())
        return reference::Compute(*convert, {every(ports[0])}, {results});
    const std::size_t side = FindConstantElement(layer).value_or(1);
    const std::shared_ptr<const void> element = ports[side].constant->Read();
    std::array inputs = {every(ports[0]), every(ports[1])};
    inputs[side] = ConstTensor(AsVector(ports[side].info, 1), element.get());
    reference::Compute(*layer.As<BinaryDescriptor>(), {inputs.data(), inputs.size()}, {results});
}

} // namespace

bool IsQuantizedByte(const TensorInfo& info)
{
    const DataType type = info.GetDataType();
    return (type == DataType::QAsymmU8 || type == DataType::QAsymmS8 || type == DataType::QSymmS8) &&
           !info.HasMultipleQuantizationScales() && static_cast<unsigned>(CodingOf(info).offset) < ByteValues;
}

bool IsPerTensorQuantized(const TensorInfo& info)
{
    return IsQuantizedByte(info) || (info.GetDataType() == DataType::QSymmS16 && info.GetQuantizationOffset() == 0 &&
                                     !info.HasMultipleQuantizationScales());
}

ByteCoding CodingOf(const TensorInfo& info)
{
    const DataType type = info.GetDataType();
    const Byte flip = type == DataType::QAsymmU8 || type == DataType::Unsigned8 ? 0 : 0x80;
    return {flip, static_cast<int>(std::int64_t{info.GetQuantizationOffset()} + flip)};
}

TensorInfo IntegerSideOf(const Layer& convert)
{
    const TensorInfo& input = convert.GetInputs()[0].info;
    const TensorInfo& side = input.GetDataType() == DataType::Float32 ? convert.GetOutputs()[0].info : input;
    return side.IsQuantized() ? side : TensorInfo(side.GetShape(), side.GetDataType());
}

std::optional<std::size_t> FindConstantElement(const Layer& layer)
{
    for (std::size_t side = layer.GetKind() == LayerKind::Binary ? 2 : 0; side-- > 0;)
    {
        if (const Port& port = layer.GetInputs()[side]; port.constant && port.info.GetNumElements() == 1)
            return side;
    }
    return std::nullopt;
}

bool HasTable(const Layer& layer)
{
    const LayerKind kind = layer.GetKind();
    return (kind == LayerKind::Unary || kind == LayerKind::Convert || FindConstantElement(layer)) &&
           AllTensors(layer, IsQuantizedByte);
}

ByteTable TableOf(const Layer& layer) { return TableOf(Span<Layer>(&layer, 1)); }

ByteTable TableOf(Span<Layer> layers)
{
    ByteTable table = {};
    std::iota(std::begin(table.entries), std::end(table.entries), Byte{0});
    for (const Layer& layer : layers)
        Apply(layer, table.entries);
    for (unsigned i = 0; i < ByteValues; ++i)
        table.changes[i] = i % 128 < 16 ? table.entries[i] : table.entries[i] ^ table.entries[i - 16];
    return table;
}

std::optional<ByteResult> AsClamp(const ByteTable& table, const ByteCoding& coding)
{
    const auto at = [&](unsigned x) { return static_cast<Byte>(table.entries[x ^ coding.flip] ^ coding.flip); };
    const ByteResult result = {coding, at(0), at(ByteValues - 1)};
    for (unsigned x = 0; x < ByteValues; ++x)
    {
        if (at(x) != std::min<unsigned>(std::max<unsigned>(x, result.low), result.high))
            return std::nullopt;
    }
    return result;
}

std::optional<ByteArithmetic> ArithmeticOf(const Layer& layer)
{
    const auto* binary = layer.As<BinaryDescriptor>();
    if (!binary || binary->function > BinaryFunction::Mul || !AllTensors(layer, IsQuantizedByte))
        return std::nullopt;
    const TensorInfo& a = layer.GetInputs()[0].info;
    const TensorInfo& b = layer.GetInputs()[1].info;
    const TensorInfo& result = layer.GetOutputs()[0].info;
    const float scaleA = a.GetQuantizationScale();
    const float scaleB = (binary->function == BinaryFunction::Sub ? -1.0F : 1.0F) * b.GetQuantizationScale();
    const float scale = result.GetQuantizationScale();
    const bool multiplies = binary->function == BinaryFunction::Mul;
    const ByteArithmetic terms = {CodingOf(a),
                                  CodingOf(b),
                                  multiplies ? scaleA * scaleB / scale : scaleA / scale,
                                  multiplies ? 0 : scaleB / scale,
                                  {CodingOf(result)}};
    const float largest = (std::abs(terms.factorA) + std::abs(terms.factorB)) * (multiplies ? 0x1p16F : 0x1p8F);
    return largest < 0x1p31F ? std::optional(terms) : std::nullopt;
}

bool PicksBytes(const Layer& layer)
{
    const auto* binary = layer.As<BinaryDescriptor>();
    const TensorInfo& result = layer.GetOutputs()[0].info;
    return binary && (binary->function == BinaryFunction::Max || binary->function == BinaryFunction::Min) &&
           IsQuantizedByte(result) && result.GetQuantizationScale() > 0 &&
           AllTensors(layer, [&](const TensorInfo& info) { return info.IsTypeSpaceMatch(result); });
}

bool OnlyClamps(const Layer& layer)
{
    const auto* unary = layer.As<UnaryDescriptor>();
    return unary && unary->function == UnaryFunction::Clamp &&
           layer.GetInputs()[0].info.IsTypeSpaceMatch(layer.GetOutputs()[0].info);
}

bool RunsOnBytes(const Layer& head, Span<Layer> tail)
{
    return (HasTable(head) || ArithmeticOf(head) || PicksBytes(head)) && std::ranges::all_of(tail, HasTable);
}

bool RunsThroughFloats(const Layer& head, Span<Layer> tail)
{
    const auto* binary = head.As<BinaryDescriptor>();
    const bool isKnown =
        binary ? binary->function <= BinaryFunction::Prelu : head.GetKind() == LayerKind::Convert || OnlyClamps(head);
    return isKnown && std::ranges::all_of(tail, OnlyClamps);
}

} // namespace ulna::cpu
