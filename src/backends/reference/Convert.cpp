// The primitives that change a tensor's type or quantization.
#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"
#include "tensor/Half.hpp"

#include <complex>

namespace ulna::reference
{
namespace
{

using StoredComplex = std::complex<float>;

bool IsPlainInteger(DataType type)
{
    return !IsFloatType(type) && !IsQuantizedType(type) && type != DataType::Complex64;
}

/// This dequantizes millions of weights, so it looks up the scale once for each run of elements that share it.
template <typename T>
void Dequantize(const ConstTensor& input, float* output)
{
    const TensorInfo& info = input.GetInfo();
    const std::uint64_t count = info.GetNumElements();
    std::uint64_t run = count;
    for (unsigned axis = 0; info.HasMultipleQuantizationScales() && axis <= info.GetQuantizationDim().value_or(0);
         ++axis)
        run /= info.GetShape()[axis];
    const T* stored = Data<T>(input);
    const std::int32_t zero = info.GetQuantizationOffset();
    for (std::uint64_t first = 0; first < count; first += run)
    {
        const float scale = ScaleAt(info, first);
        for (std::uint64_t k = first; k < first + run; ++k)
            output[k] = static_cast<float>(stored[k] - zero) * scale;
    }
}

void ConvertElement(const ConstTensor& input, const Tensor& output, std::uint64_t k)
{
    const TensorInfo& from = input.GetInfo();
    const TensorInfo& to = output.GetInfo();
    if (IsPlainInteger(from.GetDataType()) && IsPlainInteger(to.GetDataType()))
        return StoreInteger(output, k, LoadInteger(input, k));
    if (from.IsQuantized() && to.IsQuantized())
    {
        const auto scaled = static_cast<float>(LoadInteger(input, k) - from.GetQuantizationOffset());
        return StoreQuantized(output, k, scaled * (ScaleAt(from, k) / ScaleAt(to, k)));
    }
    const std::complex<double> value = from.GetDataType() == DataType::Complex64
                                           ? std::complex<double>(Data<StoredComplex>(input)[k])
                                           : LoadReal(input, k);
    if (to.IsQuantized())
        StoreQuantized(output, k, static_cast<float>(value.real()) / ScaleAt(to, k));
    else if (to.GetDataType() == DataType::Complex64)
        Data<StoredComplex>(output)[k] = StoredComplex(value);
    else if (to.GetDataType() == DataType::Boolean)
        StoreInteger(output, k, value != 0.0);
    else
        StoreReal(output, k, IsFloatType(to.GetDataType()) ? value.real() : std::trunc(value.real()));
}

} // namespace

void Compute(const ConvertDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    const DataType from = inputs[0].GetDataType();
    const bool toFloat32 = outputs[0].GetDataType() == DataType::Float32;
    const std::uint64_t count = inputs[0].GetNumElements();
    if (toFloat32 && from == DataType::Float16)
    {
        const auto* halves = Data<std::uint16_t>(inputs[0]);
        std::transform(halves, halves + count, Data<float>(outputs[0]), HalfToFloat);
    }
    else if (toFloat32 && from == DataType::QAsymmU8)
        Dequantize<std::uint8_t>(inputs[0], Data<float>(outputs[0]));
    else if (toFloat32 && (from == DataType::QAsymmS8 || from == DataType::QSymmS8))
        Dequantize<std::int8_t>(inputs[0], Data<float>(outputs[0]));
    else
    {
        for (std::uint64_t k = 0; k < count; ++k)
            ConvertElement(inputs[0], outputs[0], k);
    }
}

void Compute(const BitcastDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    std::copy_n(Data<std::byte>(inputs[0]), inputs[0].GetNumBytes(), Data<std::byte>(outputs[0]));
}

void Compute(const DynamicQuantizeDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    const float* reals = Data<float>(inputs[0]);
    const std::uint64_t count = inputs[0].GetNumElements();
    float low = 0;
    float high = 0;
    for (std::uint64_t k = 0; k < count; ++k)
    {
        low = reals[k] < low ? reals[k] : low;
        high = reals[k] > high ? reals[k] : high;
    }
    const float step = (high - low) / 255;
    const float scale = step == 0 ? 1 : step;
    const auto offset = Saturate<std::uint8_t>(std::rint(-low / scale));
    *Data<float>(outputs[1]) = scale;
    *Data<std::uint8_t>(outputs[2]) = offset;
    const Tensor quantized({inputs[0].GetShape(), DataType::QAsymmU8, scale, offset}, outputs[0].GetMemoryArea());
    Compute(ConvertDescriptor{DataType::QAsymmU8}, inputs, {quantized});
}

} // namespace ulna::reference
