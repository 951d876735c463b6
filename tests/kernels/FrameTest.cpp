// The kernels that turn frames into inputs, at each level, against the formulas in double.
#include "backends/reference/Elements.hpp"
#include "kernels/Differential.hpp"
#include "runtime/frames/Resample.hpp"
#include "support/FencedMemory.hpp"

#include <array>

namespace ulna::cpu::wide
{
extern const Kernels kernels;
}

namespace ulna::test
{
namespace
{

using Rgba = std::array<double, 4>;

std::vector<cpu::Level> ListFrameLevels()
{
    std::vector<cpu::Level> levels = {{"wide", true, &cpu::wide::kernels, cpu::GetLevels()[0].integers}};
    std::ranges::copy_if(cpu::GetLevels(), std::back_inserter(levels), &cpu::Level::isOnThisCpu);
    return levels;
}

/// Noise in any format, with its last byte or its first against a page that faults.
class NoisyFrame
{
public:
    explicit NoisyFrame(Random& random)
        : m_Frame(Describe(random)), m_Bytes(m_Frame.pitch * (CountRows() - 1) + GetRowBytes(m_Frame)),
          m_Memory(m_Bytes, random.OneIn(2))
    {
        std::generate_n(static_cast<std::uint8_t*>(m_Memory.Get()), m_Bytes, [&] { return random.Between(0, 255); });
        m_Frame.data = m_Memory.Get();
    }

    const Frame& Get() const { return m_Frame; }

    Rgba GetPixel(std::size_t x, std::size_t y) const
    {
        const auto* first = static_cast<const std::uint8_t*>(m_Frame.data);
        const std::uint8_t* row = first + y * m_Frame.pitch;
        const auto byte = [&](std::size_t k) { return static_cast<double>(row[k]); };
        const auto wide = [&](std::size_t k) { return (byte(2 * k) + 256 * byte(2 * k + 1)) / 257; };
        const auto chroma = [&](std::size_t k) {
            return first[(m_Frame.height + y / 2) * m_Frame.pitch + x / 2 * 2 + k];
        };
        switch (m_Frame.format)
        {
            case PixelFormat::Rgb: return {byte(3 * x), byte(3 * x + 1), byte(3 * x + 2), 255};
            case PixelFormat::Bgr: return {byte(3 * x + 2), byte(3 * x + 1), byte(3 * x), 255};
            case PixelFormat::Rgba: return {byte(4 * x), byte(4 * x + 1), byte(4 * x + 2), byte(4 * x + 3)};
            case PixelFormat::Bgra: return {byte(4 * x + 2), byte(4 * x + 1), byte(4 * x), byte(4 * x + 3)};
            case PixelFormat::Grey: return {byte(x), byte(x), byte(x), 255};
            case PixelFormat::Nv12: return FromYuv(byte(x), chroma(0), chroma(1));
            case PixelFormat::Nv21: return FromYuv(byte(x), chroma(1), chroma(0));
            case PixelFormat::Yuyv: return FromYuv(byte(2 * x), byte(x / 2 * 4 + 1), byte(x / 2 * 4 + 3));
            case PixelFormat::Grey16: return {wide(x), wide(x), wide(x), 255};
            case PixelFormat::Rgb16: return {wide(3 * x), wide(3 * x + 1), wide(3 * x + 2), 255};
            case PixelFormat::Rgba16: return {wide(4 * x), wide(4 * x + 1), wide(4 * x + 2), wide(4 * x + 3)};
        }
        return {};
    }

private:
    static std::size_t GetRowBytes(const Frame& frame)
    {
        return frame.width *
               std::array<std::size_t, 11>{3, 3, 4, 4, 1, 1, 1, 2, 2, 6, 8}.at(static_cast<std::size_t>(frame.format));
    }

    static Frame Describe(Random& random)
    {
        Frame frame = {.format = static_cast<PixelFormat>(random.Between(0, 10)),
                       .encoding = static_cast<YuvEncoding>(random.Between(0, 3))};
        const unsigned unit = frame.format >= PixelFormat::Nv12 && frame.format <= PixelFormat::Yuyv ? 2 : 1;
        frame.width = unit * random.Between(1, random.OneIn(4) ? 2 : 40);
        frame.height = unit * random.Between(1, 9);
        frame.pitch = GetRowBytes(frame) + (random.OneIn(2) ? 0 : random.Between(0, 8));
        return frame;
    }

    std::size_t CountRows() const
    {
        const bool hasChroma = m_Frame.format == PixelFormat::Nv12 || m_Frame.format == PixelFormat::Nv21;
        return m_Frame.height + (hasChroma ? m_Frame.height / 2 : 0);
    }

    /// With the coefficients as they are published for full ranges.
    Rgba FromYuv(double y, double u, double v) const
    {
        const bool isFull = m_Frame.encoding == YuvEncoding::Bt601Full || m_Frame.encoding == YuvEncoding::Bt709Full;
        const bool isHd = m_Frame.encoding == YuvEncoding::Bt709 || m_Frame.encoding == YuvEncoding::Bt709Full;
        y = isFull ? y : std::max(y - 16, 0.0) * 255 / 219;
        u = (u - 128) * (isFull ? 1 : 255.0 / 224);
        v = (v - 128) * (isFull ? 1 : 255.0 / 224);
        Rgba colour = isHd ? Rgba{y + 1.5748 * v, y - 0.187324 * u - 0.468124 * v, y + 1.8556 * u, 255}
                           : Rgba{y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u, 255};
        for (double& level : colour)
            level = std::clamp(level, 0.0, 255.0);
        return colour;
    }

    Frame m_Frame;
    std::size_t m_Bytes;
    FencedMemory m_Memory;
};

/// The weight of each of the frame's pixels along one axis, found from the mapping alone. All are 0 in a bar.
std::vector<double> WeighAxis(unsigned pixel, unsigned inputSize, unsigned frameSize, double scale, double offset,
                              bool antialias)
{
    std::vector<double> weights(frameSize);
    const double peak = (pixel + 0.5) * scale + offset;
    double sum = 0;
    for (unsigned k = 0; peak > 0 && peak < frameSize && k < frameSize; ++k)
    {
        const bool isInCrop = k + 0.5 > offset && k + 0.5 < inputSize * scale + offset;
        sum += weights[k] =
            isInCrop ? std::max(1 - std::abs(k + 0.5 - peak) / (antialias ? std::max(scale, 1.0) : 1), 0.0) : 0;
    }
    for (double& weight : weights)
        weight = sum > 0 ? weight / sum : 0;
    return weights;
}

/// In the order of the input's channels, before normalization.
Rgba SampleFrame(const NoisyFrame& frame, const FrameConverter& converter, const FrameMapping& mapping, unsigned x,
                 unsigned y)
{
    const FrameOptions& options = converter.GetOptions();
    const auto across =
        WeighAxis(x, converter.GetSize('W'), frame.Get().width, mapping.scaleX, mapping.offsetX, options.antialias);
    const auto down =
        WeighAxis(y, converter.GetSize('H'), frame.Get().height, mapping.scaleY, mapping.offsetY, options.antialias);
    Rgba sum = {};
    double total = 0;
    for (std::size_t row = 0; row < down.size(); ++row)
    {
        for (std::size_t column = 0; down[row] > 0 && column < across.size(); ++column)
        {
            const double weight = down[row] * across[column];
            const Rgba pixel = weight > 0 ? frame.GetPixel(column, row) : Rgba();
            for (std::size_t c = 0; c < sum.size(); ++c)
                sum[c] += weight * pixel[c];
            total += weight;
        }
    }
    if (total == 0)
        sum = {options.padding, options.padding, options.padding, 255};
    if (converter.GetSize('C') == 1)
        return {0.299 * sum[0] + 0.587 * sum[1] + 0.114 * sum[2]};
    return options.isBgr ? Rgba{sum[2], sum[1], sum[0], sum[3]} : sum;
}

FrameConverter DrawConverter(Random& random)
{
    using enum DataType;
    const DataType type = std::array{Float32,  Float32,  Float32,  Float16, Float64,
                                     QAsymmU8, QAsymmS8, QSymmS16, Signed32}[random.Between(0, 8)];
    const unsigned channels = std::array{1U, 3U, 3U, 4U}[random.Between(0, 3)];
    const unsigned height = random.Between(1, 5);
    const unsigned width = random.Between(1, 37);
    FrameOptions options = {.fit = static_cast<Fit>(random.Between(0, 2)),
                            .normalization = Normalization{{10, 20, 30, 40}, {random.OneIn(2) ? 1 : 0.5F}},
                            .isBgr = random.OneIn(2),
                            .antialias = random.OneIn(2),
                            .padding = static_cast<float>(random.Between(0, 255)),
                            .layout = random.OneIn(2) ? "NCHW" : "NHWC"};
    options.normalization->mean.resize(channels);
    const TensorShape shape =
        options.layout == "NCHW" ? TensorShape{1, channels, height, width} : TensorShape{1, height, width, channels};
    return FrameConverter({shape, type, 1.5F, type == QAsymmU8 ? 9 : type == QAsymmS8 ? -70 : 0}, options);
}

void CheckFrame(const NoisyFrame& frame, const FrameConverter& converter, const cpu::Level& level)
{
    const TensorInfo& info = converter.GetInfo();
    const FencedMemory output(info.GetNumBytes());
    const FrameMapping mapping = frames::Resample(converter, frame.Get(), output.Get(), level);
    const Normalization normalization = converter.GetOptions().normalization.value_or(Normalization());
    const double step = info.IsQuantized()                         ? info.GetQuantizationScale()
                        : info.GetDataType() == DataType::Signed32 ? 1
                        : info.GetDataType() == DataType::Float16  ? 0.25
                                                                   : 0;
    const bool isByte = GetDataTypeSize(info.GetDataType()) == 1;
    const double low =
        isByte ? ((info.GetDataType() == DataType::QAsymmS8 ? -128 : 0) - info.GetQuantizationOffset()) * step : -1e9;
    const double high = isByte ? low + 255 * step : 1e9;
    const unsigned width = converter.GetSize('W');
    const unsigned pixels = width * converter.GetSize('H');
    const unsigned channels = converter.GetSize('C');
    for (unsigned pixel = 0; pixel < pixels; ++pixel)
    {
        const Rgba sample = SampleFrame(frame, converter, mapping, pixel % width, pixel / width);
        for (unsigned c = 0; c < channels; ++c)
        {
            const unsigned at = converter.GetOptions().layout == "NCHW" ? c * pixels + pixel : pixel * channels + c;
            const double expected =
                std::clamp((sample[c] - normalization.mean[c]) / normalization.deviation[0], low, high);
            // The mapping is in floats, which moves a tap by some millionths of a pixel.
            ASSERT_NEAR(reference::LoadReal(info, output.Get(), at), expected, step / 2 + 0.01)
                << level.name << ", element " << at;
        }
    }
}

} // namespace

TEST(Frames, MatchTheFormulasAndStayWithinTheirBuffers)
{
    const std::vector<cpu::Level> levels = ListFrameLevels();
    for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed)
    {
        SCOPED_TRACE(seed);
        Random random(seed);
        const NoisyFrame frame(random);
        const FrameConverter converter = DrawConverter(random);
        for (const cpu::Level& level : levels)
            CheckFrame(frame, converter, level);
    }
}

} // namespace ulna::test
