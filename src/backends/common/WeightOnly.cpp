#include <ulna/backends/WeightOnly.hpp>

#include "backends/common/Denormals.hpp"
#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "base/Platform.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "graph/ir/PackedIntegers.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Calls `visit` with the descriptor, if the operation is weight-only.
template <typename Visit>
void VisitWeightOnly(const Operation& operation, const Visit& visit)
{
    if (const auto* convolution = operation.As<WeightOnlyConvolutionDescriptor>())
        visit(*convolution);
    else if (const auto* transposed = operation.As<WeightOnlyTransposedConvolutionDescriptor>())
        visit(*transposed);
    else if (const auto* matMul = operation.As<WeightOnlyMatMulDescriptor>())
        visit(*matMul);
}

/// Takes the weights in lines. A line starts at the innermost axis along which the scale changes and includes all the
/// axes after it, so each of its blocks is contiguous.
template <typename Byte>
void DequantizeBytes(const WeightQuantization& quantization, const Byte* bytes, const ConstTensor& scales,
                     const ConstTensor& zeroPoints, float* weights)
{
    const TensorShape& shape = quantization.shape;
    unsigned lineAxis = shape.GetNumDimensions() - 1;
    while (lineAxis > 0 && scales.GetShape()[lineAxis] == 1)
        --lineAxis;
    const std::int64_t inner = DenseStrides(shape, 1)[lineAxis];
    const std::int64_t length = shape[lineAxis] * inner;
    const std::int64_t block = std::min(quantization.block[lineAxis], shape[lineAxis]) * inner;
    const ByteStrides scaleStrides = DenseStrides(scales.GetShape(), 1);
    const std::int64_t zeroStep = zeroPoints.GetNumElements() > 1 ? 1 : 0;
    const std::uint64_t lines = TensorShape(lineAxis, shape.begin()).GetNumElements();
    for (std::uint64_t line = 0; line < lines; ++line, bytes += length, weights += length)
    {
        std::int64_t first = 0;
        std::uint64_t rest = line;
        for (unsigned axis = lineAxis; axis-- > 0; rest /= shape[axis])
            first += static_cast<std::int64_t>(rest % shape[axis] / quantization.block[axis]) * scaleStrides[axis];
        const float* scale = static_cast<const float*>(scales.GetMemoryArea()) + first;
        const float* zero = static_cast<const float*>(zeroPoints.GetMemoryArea()) + first * zeroStep;
        for (std::int64_t begin = 0; begin < length; begin += block, ++scale, zero += zeroStep)
        {
            std::transform(bytes + begin, bytes + std::min(begin + block, length), weights + begin,
                           [s = *scale, z = *zero](Byte stored) { return (static_cast<float>(stored) - z) * s; });
        }
    }
}

/// One byte for each integer. 8-bit ones are used where they lie.
std::shared_ptr<const void> ToBytes(const WeightQuantization& quantization, std::shared_ptr<const void> packed)
{
    if (quantization.bits == 8)
        return packed;
    const std::uint64_t count = quantization.shape.GetNumElements();
    std::shared_ptr<void> bytes = platform::AllocatePages(count);
    UnpackIntegers(packed.get(), count, quantization.bits, quantization.isSigned, bytes.get());
    return bytes;
}

} // namespace

const WeightQuantization* GetWeightQuantization(const Operation& operation)
{
    if (const auto* dynamic = operation.As<DynamicBlockMatMulDescriptor>())
        return &dynamic->weights;
    const WeightQuantization* quantization = nullptr;
    VisitWeightOnly(operation, [&](const auto& descriptor) { quantization = &descriptor.weights; });
    return quantization;
}

Operation GetFloatOperation(const Operation& operation)
{
    Operation result = operation;
    VisitWeightOnly(GetWeightOnlyOperation(operation), [&](const auto& descriptor) { result = descriptor.layer; });
    result.SetStrict(operation.IsStrict());
    return result;
}

Operation GetWeightOnlyOperation(const Operation& operation)
{
    const auto* dynamic = operation.As<DynamicBlockMatMulDescriptor>();
    if (!dynamic)
        return operation;
    Operation result = WeightOnlyMatMulDescriptor{{.transposeB = true}, dynamic->weights};
    result.SetStrict(operation.IsStrict());
    return result;
}

void DequantizeWeights(const WeightQuantization& quantization, const ConstTensor& packed, const ConstTensor& scales,
                       const ConstTensor& zeroPoints, float* weights)
{
    const DenormalMode keepsDenormals(false);
    const std::shared_ptr<const void> bytes = ToBytes(quantization, {std::shared_ptr<void>(), packed.GetMemoryArea()});
    if (quantization.isSigned)
        DequantizeBytes(quantization, static_cast<const std::int8_t*>(bytes.get()), scales, zeroPoints, weights);
    else
        DequantizeBytes(quantization, static_cast<const std::uint8_t*>(bytes.get()), scales, zeroPoints, weights);
}

DequantizedWeights::DequantizedWeights(const Layer& layer)
{
    using At = WeightOnlyInputs;
    const WeightQuantization* quantization = GetWeightQuantization(layer.GetOperation());
    const std::vector<Port>& inputs = layer.GetInputs();
    if (!quantization)
        Throw<InvalidArgumentException>("layer '{}' is a {}, and only a weight-only layer has weights to dequantize",
                                        layer.GetName(), GetLayerKindName(layer.GetKind()));
    if (inputs.size() < At::bias || !inputs[At::packed].constant || !inputs[At::scales].constant ||
        !inputs[At::zeroPoints].constant)
        Throw<InvalidArgumentException>("layer '{}' needs constant weights, scales and zero points to be widened",
                                        layer.GetName());
    m_Quantization = *quantization;
    m_Info = TensorInfo(quantization->shape, DataType::Float32);
    m_Info.SetConstant();
    m_Packed = inputs[At::packed].constant;
    m_Scales = inputs[At::scales].constant;
    m_ZeroPoints = inputs[At::zeroPoints].constant;
}

ConstantId DequantizedWeights::GetIdentity() const
{
    Fingerprint identity;
    identity.Add(m_Packed->GetIdentity()).Add(m_Scales->GetIdentity()).Add(m_ZeroPoints->GetIdentity());
    identity.Add(m_Info).Add(m_Quantization.bits).Add(m_Quantization.isSigned ? 1U : 0U);
    return identity.AddBytes(m_Quantization.block.data(), m_Info.GetNumDimensions() * sizeof(unsigned)).Get();
}

std::shared_ptr<const void> DequantizedWeights::Read() const
{
    budget::CheckCancelled();
    budget::CheckConstant(m_Info);
    const std::shared_ptr<const void> packed = m_Packed->Read();
    const std::shared_ptr<const void> scales = m_Scales->Read();
    const std::shared_ptr<const void> zeroPoints = m_ZeroPoints->Read();
    std::shared_ptr<void> weights = platform::AllocatePages(m_Info.GetNumBytes());
    DequantizeWeights(m_Quantization, {m_Packed->GetInfo(), packed.get()}, {m_Scales->GetInfo(), scales.get()},
                      {m_ZeroPoints->GetInfo(), zeroPoints.get()}, static_cast<float*>(weights.get()));
    return weights;
}

std::shared_ptr<const void> DequantizedWeights::ReadBytes() const { return ToBytes(m_Quantization, m_Packed->Read()); }

Layer WidenWeights(const Layer& layer)
{
    using At = WeightOnlyInputs;
    const auto weights = std::make_shared<const DequantizedWeights>(layer);
    const std::vector<Port>& given = layer.GetInputs();
    std::vector<Port> inputs = {given[At::data], {given[At::packed].value, weights->GetInfo(), weights}};
    if (given.size() > At::bias)
        inputs.push_back(given[At::bias]);
    return {GetFloatOperation(layer.GetOperation()), layer.GetName(), std::move(inputs), layer.GetOutputs()};
}

} // namespace ulna
