#pragma once

#include "base/Format.hpp"
#include "tensor/Layout.hpp"
#include "tensor/Strides.hpp"

#include <armnn/backends/ITensorHandle.hpp>
#include <ulna/compute/TensorInfo.hpp>

#include <list>

namespace armnn
{

/// The strides with which the handle holds such a tensor. It may have another shape, with as many elements.
inline ulna::ByteStrides FindStrides(const ITensorHandle& handle, const TensorInfo& info)
{
    if (handle.GetShape() == info.GetShape())
        return ulna::StridesOf(handle);
    const std::optional<ulna::ByteStrides> strides =
        ulna::ReshapeStrides({handle.GetShape(), info.GetDataType()}, ulna::StridesOf(handle), info.GetShape());
    if (!strides)
        ulna::Throw<InvalidArgumentException>("a padded handle of the shape {} cannot hold {}", handle.GetShape(),
                                              info);
    return *strides;
}

/// Maps handles as tensors with the right strides, and unmaps them when it is destroyed.
class Mappings
{
public:
    Mappings() = default;
    Mappings(const Mappings&) = delete;
    ~Mappings()
    {
        for (const ITensorHandle* handle : m_Handles)
            handle->Unmap();
    }

    Tensor Map(ITensorHandle& handle, const TensorInfo& info)
    {
        // A handle does not report its type, so the innermost stride is our only check on the size of its elements.
        const ulna::ByteStrides strides = FindStrides(handle, info);
        const unsigned rank = handle.GetShape().GetNumDimensions();
        const unsigned step = rank == 0 ? 0 : handle.GetStrides()[rank - 1];
        if (step > 0 && step < GetDataTypeSize(info.GetDataType()))
            ulna::Throw<InvalidArgumentException>("a handle whose elements are {} bytes apart cannot hold {}", step,
                                                  info);
        Tensor tensor(info, handle.Map());
        m_Handles.push_back(&handle);
        if (!ulna::IsDense(info, strides))
            tensor.SetLayout(
                &m_Layouts.emplace_back(ulna::MakeStridedLayout(info, strides, 0, ulna::SpanBytes(info, strides))));
        return tensor;
    }

private:
    std::vector<const ITensorHandle*> m_Handles;
    std::list<ulna::compute::TensorInfo> m_Layouts;
};

/// Copies between any two handles that can be mapped.
inline void CopyHandle(const TensorInfo& info, const ITensorHandle& from, ITensorHandle& to)
{
    ulna::CopyStrided(info, to.Map(), FindStrides(to, info), from.Map(), FindStrides(from, info));
    to.Unmap();
    from.Unmap();
}

} // namespace armnn
