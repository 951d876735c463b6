// CpuRef's kernels: one for each primitive, on dense tensors that have passed its rule. They are written to be read,
// and float sums are kept in double, so that they can serve as the oracle for every other backend.
#pragma once

#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Cancellation.hpp>
#include <ulna/backends/Operation.hpp>

#include <cmath>

namespace ulna::reference
{

using Inputs = Span<ConstTensor>;
using Outputs = Span<Tensor>;

#define ULNA_DECLARE_KERNEL(Name) void Compute(const Name##Descriptor& layer, Inputs inputs, Outputs outputs);
ULNA_PRIMITIVES(ULNA_DECLARE_KERNEL)
#undef ULNA_DECLARE_KERNEL

template <typename T>
const T* Data(const ConstTensor& tensor)
{
    return static_cast<const T*>(tensor.GetMemoryArea());
}

template <typename T>
T* Data(const Tensor& tensor)
{
    return static_cast<T*>(tensor.GetMemoryArea());
}

using Index = PerAxis<std::int64_t>;

/// Calls visit(index) for each index of the shape, in memory order. It can be cancelled.
template <typename Visit>
void ForEachIndex(const TensorShape& shape, const Visit& visit)
{
    Index index = {};
    CancelCheck cancel;
    for (std::uint64_t left = shape.GetNumElements(); left > 0; --left)
    {
        cancel.Count();
        visit(static_cast<const Index&>(index));
        for (unsigned axis = shape.GetNumDimensions(); axis-- > 0;)
        {
            if (++index[axis] < shape[axis])
                break;
            index[axis] = 0;
        }
    }
}

/// The position of an element in a dense tensor. An axis of size 1 broadcasts: any index along it counts as 0.
inline std::int64_t OffsetOf(const TensorShape& shape, const Index& index)
{
    std::int64_t offset = 0;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        offset = offset * shape[axis] + (shape[axis] == 1 ? 0 : index[axis]);
    return offset;
}

/// Unlike std::max and std::fmax, these give NaN if either side is.
template <typename T>
T Maximum(T a, T b)
{
    return a > b || std::isnan(a) ? a : b;
}

template <typename T>
T Minimum(T a, T b)
{
    return a < b || std::isnan(a) ? a : b;
}

} // namespace ulna::reference
