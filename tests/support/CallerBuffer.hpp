#pragma once

#include "support/Models.hpp"

#include <ulna/compute/TensorInfo.hpp>

namespace ulna::test
{

struct Arrangement
{
    unsigned shift = 0;   ///< Bytes from a cache line's start to the buffer's.
    unsigned offset = 0;  ///< Bytes from there to the first element.
    unsigned gap = 0;     ///< Bytes added to the stride of `gapAxis`.
    unsigned gapAxis = 1; ///< In an image, axis 1 has the row pitch.
};

/// A tensor as a program might hold it, with guard bytes around and between its elements.
class CallerBuffer
{
public:
    /// It has the type and quantization of `like`.
    explicit CallerBuffer(const TensorShape& shape, const Arrangement& arrangement = {}, TensorInfo like = F32({}));

    /// Valid while this object stays where it is.
    Tensor Get() const;
    void Write(const Floats& elements) { CopyFrom(elements.data()); }
    Floats Read() const;
    /// For any type. The elements there are dense.
    void CopyFrom(const void* elements);
    void CopyTo(void* elements) const;
    bool AreGuardsIntact() const;

private:
    TensorInfo m_Info;
    ByteStrides m_Strides = {};
    compute::TensorInfo m_Layout;
    bool m_NeedsLayout;
    OwnedTensor m_Memory;
    std::uint64_t m_Start;
    std::uint64_t m_First;
};

} // namespace ulna::test
