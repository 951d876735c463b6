#pragma once

#include "backends/cpu/workloads/Image.hpp"
#include "tensor/Strides.hpp"

namespace ulna::cpu
{

/// The square tiles that cover a batch of images, counted along the rows.
class TileGrid
{
public:
    /// Of a pixel, such as a tile's first.
    struct Position
    {
        Size image;
        Size y;
        Size x;
    };

    TileGrid() = default;
    TileGrid(const TensorShape& images, Size tile)
        : m_Tile(tile), m_Down(DivideUp<Size>(images[1], tile)), m_Across(DivideUp<Size>(images[2], tile)),
          m_Count(images[0] * m_Down * m_Across)
    {}

    Size Count() const { return m_Count; }
    Size Across() const { return m_Across; }

    void Locate(Position* places, Size first, Size count) const
    {
        const Size row = first / m_Across;
        Position at = {row / m_Down, row % m_Down * m_Tile, first % m_Across * m_Tile};
        for (Size k = 0; k < count; ++k)
        {
            places[k] = at;
            at.x += m_Tile;
            if (at.x == m_Across * m_Tile)
                at = at.y + m_Tile < m_Down * m_Tile ? Position{at.image, at.y + m_Tile, 0}
                                                     : Position{at.image + 1, 0, 0};
        }
    }

    static Size OffsetOf(const Image& image, const Position& at) { return image.OffsetOf(at.image, at.y, at.x); }

    /// The part of an image from a position on, or from so many pixels above it and to its left.
    static Patch PatchOf(const Image& image, Position at, Size above = 0, Size left = 0)
    {
        at.y -= above;
        at.x -= left;
        return {OffsetOf(image, at), image.rowStride, image.pixelStride, -at.y,
                image.height - at.y, -at.x,           image.width - at.x};
    }

private:
    Size m_Tile = 0;
    Size m_Down = 0;
    Size m_Across = 0;
    Size m_Count = 0;
};

} // namespace ulna::cpu
