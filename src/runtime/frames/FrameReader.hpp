#pragma once

#include "backends/cpu/kernels/FrameKernels.hpp"

#include <ulna/Frame.hpp>
#include <ulna/Span.hpp>

#include <array>
#include <cstdint>

namespace ulna::frames
{

/// A block of 2 x 2 pixels for each of some columns, which do not descend.
struct TapBlocks
{
    Span<unsigned> columns;
    std::array<unsigned, 2> shifts; ///< Added to each column. The second is no less than the first.
    std::array<unsigned, 2> rows;
    unsigned part; ///< See FrameReader::GetPartWeights().
};

/// Reads chosen pixels of a frame into one form, whatever its format: a 32-bit word for each, with a byte for each
/// channel in the frame's own order. It touches no byte outside the frame's rows.
class FrameReader
{
public:
    /// Throws InvalidArgumentException if the frame's description is not sound.
    explicit FrameReader(const Frame& frame);

    /// 1, 3 or 4.
    unsigned GetChannels() const { return m_Channels; }
    bool IsBgr() const { return m_Frame.format == PixelFormat::Bgr || m_Frame.format == PixelFormat::Bgra; }
    /// Null unless the channels are Y and two of chroma.
    const cpu::YuvMatrix* GetYuvMatrix() const { return m_Yuv ? &*m_Yuv : nullptr; }
    /// In the first plane.
    const std::uint8_t* Locate(std::size_t row, std::size_t column) const;
    std::size_t GetPixelBytes() const { return m_PixelBytes; }

    /// A sample of 16 bits is read as two parts of 8. Their weighted sum runs from 0 to 255.
    Span<float> GetPartWeights() const;
    /// Writes four lists of words, `stride` apart, in the order of cpu::FrameTaps::pixels. Each has room for one more.
    void Gather(const TapBlocks& blocks, std::uint32_t* words, std::size_t stride) const;

private:
    Frame m_Frame; ///< With no default left in its pitches or its second plane.
    unsigned m_Channels;
    unsigned m_PixelBytes;
    std::optional<cpu::YuvMatrix> m_Yuv;
};

} // namespace ulna::frames
