#pragma once

#include <armnn/Tensor.hpp>
#include <armnn/Types.hpp>
#include <armnn/utility/Assert.hpp>

namespace armnnUtils
{

/// Which axis is which in a layout.
class DataLayoutIndexed
{
public:
    DataLayoutIndexed(armnn::DataLayout layout) : m_Layout(layout) {}

    armnn::DataLayout GetDataLayout() const { return m_Layout; }
    unsigned GetChannelsIndex() const { return IsChannelsFirst() ? 1 : GetWidthIndex() + 1; }
    /// Only for the layouts that have a depth.
    unsigned GetDepthIndex() const { return IsChannelsFirst() ? 2 : 1; }
    unsigned GetHeightIndex() const { return GetDepthIndex() + (HasDepth() ? 1 : 0); }
    unsigned GetWidthIndex() const { return GetHeightIndex() + 1; }

    /// The place of an element in a dense tensor of four dimensions.
    unsigned GetIndex(const armnn::TensorShape& shape, unsigned batch, unsigned channel, unsigned y, unsigned x) const
    {
        return IsChannelsFirst() ? ((batch * shape[1] + channel) * shape[2] + y) * shape[3] + x
                                 : ((batch * shape[1] + y) * shape[2] + x) * shape[3] + channel;
    }

    friend bool operator==(const DataLayoutIndexed& a, const DataLayoutIndexed& b) { return a.m_Layout == b.m_Layout; }

private:
    bool IsChannelsFirst() const { return m_Layout == armnn::DataLayout::NCHW || m_Layout == armnn::DataLayout::NCDHW; }
    bool HasDepth() const { return m_Layout == armnn::DataLayout::NDHWC || m_Layout == armnn::DataLayout::NCDHW; }

    armnn::DataLayout m_Layout;
};

} // namespace armnnUtils
