#pragma once

#include "backends/cpu/kernels/FrameKernels.hpp"

#include <ulna/Frame.hpp>
#include <ulna/Span.hpp>

#include <cstdint>

namespace ulna::frames
{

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

    /// A sample of 16 bits is read as two parts of 8. Their weighted sum runs from 0 to 255.
    Span<float> GetPartWeights() const;
    /// Reads the pixels at `columns[k] + shift` in one row. The columns do not descend.
    void Gather(unsigned row, Span<unsigned> columns, unsigned shift, unsigned part, std::uint32_t* words) const;

private:
    Frame m_Frame; ///< With no default left in its pitches or its second plane.
    unsigned m_Channels;
    std::optional<cpu::YuvMatrix> m_Yuv;
};

} // namespace ulna::frames
