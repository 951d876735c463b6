// Resizing. A work-item computes a vector of one pixel's channels.
#include "layers/Windows.hpp"

namespace ulna::opencl
{
namespace
{

/// OpenCL rounds each sum and product correctly, so the positions are those of every other backend.
constexpr const char* ResizeBody = R"(
    const int channel = get_global_id(0) * WIDTH, row = get_global_id(1);
    const int4 at = Unravel(row, outSize);
    const float3 position = fmax((convert_float3(at.xyz) + (float3)(shift0, shift1, shift2)) *
                                 (float3)(scale0, scale1, scale2) + (float3)(offset0, offset1, offset2), (float3)0.0f);
    const int3 low = min(convert_int3_sat(position), inSize.xyz - 1);
    const int corner = Dot((int4)(low, at.w), inStride) + channel;
#if BLENDED_AXES == 0
    const VEC(VALUE, WIDTH) value = CONVERT(VALUE, WIDTH, LOAD(WIDTH, data, corner));
#else
    const int3 hasNext = low < inSize.xyz - 1;
    const float3 weight = select((float3)0.0f, position - convert_float3(low), hasNext);
    const int3 toHigh = select((int3)0, inStride.xyz, hasNext);
#define PIXEL(at) CONVERT(float, WIDTH, LOAD(WIDTH, data, at))
#define ALONG_1(at) Blend(PIXEL(at), PIXEL(at + toHigh.x), weight.x)
#define ALONG_2(at) Blend(ALONG_1(at), ALONG_1(at + toHigh.y), weight.y)
#define ALONG_3(at) Blend(ALONG_2(at), ALONG_2(at + toHigh.z), weight.z)
    const VEC(VALUE, WIDTH) value = CONVERT(VALUE, WIDTH, ROUND(JOIN(ALONG_, BLENDED_AXES)(corner)));
#endif
    EMIT(WIDTH, (value - (VALUE)zero), row, channel);
)";

/// Floats use a formula that preserves infinities and leaves a flat image flat. Integers use the formula that
/// ResizeDescriptor gives.
constexpr const char* Blending = R"(
VEC(float, WIDTH) Blend(VEC(float, WIDTH) low, VEC(float, WIDTH) high, float weight)
{
    if (!IS_FLOAT)
        return low + weight * (high - low);
    return weight == 0.0f ? low : low == high ? low : (1.0f - weight) * low + weight * high;
}
)";

std::vector<Kernel> DescribeResize(const Site& site)
{
    const ResizeDescriptor& layer = *site.head.As<ResizeDescriptor>();
    const Operand& image = site.inputs[0];
    const TensorInfo& result = site.HeadResult();
    const unsigned axes = image.Rank() - 2;
    const int channels = image.Size(axes + 1);
    const int width = ChooseVectorWidth(site.limits, channels);
    const bool isFloat = IsFloatType(result.GetDataType());
    const char* integer = result.GetDataType() == DataType::Signed64 ? "long" : "int";

    Kernel kernel("resize", ResizeBody);
    Int4 inSize = {1, 1, 1, image.Size(0)};
    Int4 outSize = inSize;
    Int4 inStride = {0, 0, 0, image.strides[0]};
    for (unsigned k = 0; k < 3; ++k)
    {
        const bool exists = k < axes;
        const unsigned axis = exists ? axes - 1 - k : 0;
        if (exists)
        {
            inSize[k] = image.Size(axis + 1);
            outSize[k] = site.output.Size(axis + 1);
            inStride[k] = image.strides[axis + 1];
        }
        // Along an axis that the image lacks, any position is clamped to its one pixel.
        kernel.Float("shift" + std::to_string(k), layer.shift[axis])
            .Float("scale" + std::to_string(k), layer.scale[axis])
            .Float("offset" + std::to_string(k), layer.offset[axis]);
    }
    AddIndexing(kernel);
    kernel.Tensor("data", image)
        .Ints("inSize", inSize)
        .Ints("outSize", outSize)
        .Ints("inStride", inStride)
        // It works on stored numbers, so this is the offset that EMIT will add.
        .Int("zero", result.IsQuantized() ? result.GetQuantizationOffset() : 0)
        .Define("WIDTH", width)
        .Define("BLENDED_AXES", layer.method == ResizeMethod::Linear ? axes : 0)
        .Define("IS_FLOAT", isFloat)
        .Define("VALUE", isFloat || result.IsQuantized() ? "float" : integer)
        .Define("ROUND(x)", isFloat ? "(x)" : "rint(x)")
        .Prepend(Blending)
        .Items({static_cast<std::size_t>(channels / width), result.GetNumElements() / channels, 1});
    AddEpilogue(kernel, site);
    return {kernel};
}

std::string RefuseResize(const Layer& layer)
{
    return layer.As<ResizeDescriptor>()->method > ResizeMethod::Linear ? "GpuAcc does not know its method" : "";
}

} // namespace

const Family ResizeFamily = {
    .refuse = RefuseResize, .describe = DescribeResize, .hasEpilogue = true, .takesStrides = TakesStridedData};

} // namespace ulna::opencl
