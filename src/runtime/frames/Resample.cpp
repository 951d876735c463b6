// The input is made one row at a time, in buffers that stay in the first cache:
//
//     frame --gather--> a word for each tap --weigh and add--> planes of floats --finish--> the input's row
//
// Only the pixels under the filter's taps are read, so plain bilinear work does not grow with the frame.
#include "runtime/frames/Resample.hpp"

#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/reference/Elements.hpp"
#include "runtime/frames/AxisFilter.hpp"
#include "runtime/frames/FrameReader.hpp"
#include "runtime/frames/Scaling.hpp"
#include "tensor/Half.hpp"

namespace ulna::frames
{
namespace
{

/// Stores floats that are already rounded and clipped, if the type is an integer.
void Narrow(const float* values, std::size_t count, DataType type, void* to, const cpu::TypedMaskKernels& casts)
{
    if (type == DataType::Float16)
    {
        std::transform(values, values + count, static_cast<std::uint16_t*>(to), FloatToHalf);
        return;
    }
    if (type == DataType::BFloat16)
    {
        const Tensor row({{static_cast<unsigned>(count)}, type}, to);
        for (std::size_t k = 0; k < count; ++k)
            reference::StoreReal(row, k, values[k]);
        return;
    }
    reference::VisitStorage(type, [&]<typename Stored>(Stored) {
        const cpu::MaskKernel cast = std::is_same_v<Stored, std::uint8_t>   ? casts.toUint8
                                     : std::is_same_v<Stored, std::int8_t>  ? casts.toInt8
                                     : std::is_same_v<Stored, std::int32_t> ? casts.toInt32
                                                                            : nullptr;
        const cpu::MaskInput input = {values, false};
        if (cast)
            cast(to, &input, static_cast<cpu::Size>(count));
        else
            std::transform(values, values + count, static_cast<Stored*>(to),
                           [](float x) { return static_cast<Stored>(x); });
    });
}

class Resampler
{
public:
    Resampler(const FrameConverter& converter, const Frame& frame, const cpu::Level& level)
        : m_Options(converter.GetOptions()), m_Level(level), m_Type(converter.GetInfo().GetDataType()),
          m_Width(converter.GetSize('W')), m_Height(converter.GetSize('H')), m_Channels(converter.GetSize('C')),
          m_IsPlanar(!m_Options.layout.ends_with('C')),
          m_Scaling(MakeScaling(converter.GetInfo(), converter.GetSize('C'),
                                m_Options.normalization.value_or(Normalization()))),
          m_Reader(frame), m_Placements(Place(frame, converter.GetSize('W'), converter.GetSize('H'), m_Options.fit)),
          m_Columns(m_Placements[0], m_Options.antialias), m_Rows(m_Placements[1], m_Options.antialias),
          m_PlaneStride(m_Width + cpu::MaxLanes), m_Words(4 * m_PlaneStride),
          m_Finished(m_Type == DataType::Float32 ? 0 : m_Width * m_Channels)
    {}

    FrameMapping Run(void* output)
    {
        const auto [across, down] = m_Placements;
        const std::vector<float> bar = MakeStartingPlanes(false);
        const std::vector<float> picture = MakeStartingPlanes(true);
        m_Planes = picture;
        for (std::size_t y = 0; y < m_Height; ++y)
        {
            const bool isInPicture = y >= down.inputStart && y < down.inputStart + down.inputCount;
            if (isInPicture)
                SumRow(y - down.inputStart, picture.data());
            WriteRow(y, isInPicture ? m_Planes.data() : bar.data(), static_cast<std::byte*>(output));
        }
        return {static_cast<float>(across.GetScale()), static_cast<float>(down.GetScale()),
                static_cast<float>(across.GetOffset()), static_cast<float>(down.GetOffset())};
    }

private:
    /// The bars' colour, with opaque alpha, and with zeros where the frame's channels are to be summed.
    std::vector<float> MakeStartingPlanes(bool hasPicture) const
    {
        std::vector<float> planes(3 * m_PlaneStride, m_Options.padding);
        planes.resize(4 * m_PlaneStride, 255);
        for (std::size_t c = 0; hasPicture && c < m_Reader.GetChannels(); ++c)
            std::fill_n(&planes[c * m_PlaneStride + m_Placements[0].inputStart], m_Placements[0].inputCount, 0.0F);
        return planes;
    }

    /// Leaves the sums in m_Planes. They start from `earlier`.
    void SumRow(std::size_t row, const float* earlier)
    {
        const cpu::FrameKernels& kernels = *m_Level.kernels->frames;
        const cpu::FrameKernels::AddTaps add = m_Reader.GetYuvMatrix()       ? kernels.addYuv
                                               : m_Reader.GetChannels() == 1 ? kernels.addGrey
                                               : m_Reader.GetChannels() == 3 ? kernels.addColour
                                                                             : kernels.addColourAndAlpha;
        const Span<float> parts = m_Reader.GetPartWeights();
        const unsigned top = m_Rows.firsts[row];
        const unsigned nextTop = m_Rows.firsts[std::min(row + 1, m_Rows.firsts.size() - 1)];
        const Placement& across = m_Placements[0];
        const std::size_t aheadStep = 2 * m_Reader.GetPixelBytes() * across.frameCount / across.inputCount;
        // After an odd count of taps, a block reads the last one again, and gives it no weight.
        constexpr float outOfReach = 1e9;
        for (unsigned upper = 0; upper < m_Rows.taps; upper += 2)
        {
            const unsigned lower = std::min(upper + 1, m_Rows.taps - 1);
            const float upperWeight = m_Rows.GetWeight(row, upper);
            const float lowerWeight = lower > upper ? m_Rows.GetWeight(row, lower) : 0;
            for (unsigned left = 0; left < m_Columns.taps; left += 2)
            {
                const unsigned right = std::min(left + 1, m_Columns.taps - 1);
                for (unsigned part = 0; part < parts.size(); ++part)
                {
                    m_Reader.Gather({m_Columns.firsts, {left, right}, {top + upper, top + lower}, part}, m_Words.data(),
                                    m_PlaneStride);
                    add({.pixels = reinterpret_cast<const unsigned char*>(m_Words.data()),
                         .distances = m_Columns.distances.data(),
                         .gains = m_Columns.gains.data(),
                         .shifts = {m_Columns.GetShift(left), right > left ? m_Columns.GetShift(right) : outOfReach},
                         .rowWeights = {upperWeight * parts[part], lowerWeight * parts[part]},
                         .yuv = m_Reader.GetYuvMatrix(),
                         .earlier = earlier + across.inputStart,
                         .planes = &m_Planes[across.inputStart],
                         .stride = static_cast<cpu::Size>(m_PlaneStride),
                         .count = std::ssize(m_Columns.firsts),
                         .ahead = {m_Reader.Locate(nextTop + upper, across.frameStart),
                                   m_Reader.Locate(nextTop + lower, across.frameStart)},
                         .aheadStep = static_cast<cpu::Size>(aheadStep)});
                    earlier = m_Planes.data();
                }
            }
        }
    }

    void WriteRow(std::size_t y, const float* planes, std::byte* output)
    {
        const bool isGrey = m_Reader.GetChannels() == 1;
        const bool swapsColours = m_Reader.IsBgr() != (m_Options.isBgr && m_Channels > 1);
        const auto plane = [&](std::size_t colour) {
            return &planes[(isGrey ? 0 : swapsColours ? 2 - colour : colour) * m_PlaneStride];
        };
        // The row is one run of elements, or if the channels are planar, a run in each.
        const std::size_t runs = m_IsPlanar ? m_Channels : 1;
        const std::size_t runLength = m_Width * m_Channels / runs;
        const auto locate = [&](std::size_t run) {
            return output + (run * m_Height + y) * runLength * GetDataTypeSize(m_Type);
        };
        const bool isDirect = m_Finished.empty();
        const std::size_t runStride = isDirect ? m_Height * runLength : runLength;
        m_Level.kernels->frames->finish({.planes = {plane(0), plane(1), plane(2), &planes[3 * m_PlaneStride]},
                                         .channels = static_cast<cpu::Size>(m_Channels),
                                         .takesLuma = m_Channels == 1 && !isGrey,
                                         .count = static_cast<cpu::Size>(m_Width),
                                         .output = isDirect ? reinterpret_cast<float*>(locate(0)) : m_Finished.data(),
                                         .channelStride = m_IsPlanar ? static_cast<cpu::Size>(runStride) : 1},
                                        m_Scaling);
        for (std::size_t run = 0; !isDirect && run < runs; ++run)
            Narrow(&m_Finished[run * runLength], runLength, m_Type, locate(run), m_Level.integers->masks.float32);
    }

    const FrameOptions& m_Options;
    const cpu::Level& m_Level;
    DataType m_Type;
    std::size_t m_Width;
    std::size_t m_Height;
    std::size_t m_Channels;
    bool m_IsPlanar;
    cpu::PixelScaling m_Scaling;
    FrameReader m_Reader;
    std::array<Placement, 2> m_Placements;
    AxisFilter m_Columns;
    AxisFilter m_Rows;
    std::size_t m_PlaneStride;
    std::vector<std::uint32_t> m_Words;
    std::vector<float> m_Planes;
    std::vector<float> m_Finished; ///< A row on its way to a type other than float32.
};

} // namespace

FrameMapping Resample(const FrameConverter& converter, const Frame& frame, void* output, const cpu::Level& level)
{
    return Resampler(converter, frame, level).Run(output);
}

} // namespace ulna::frames
