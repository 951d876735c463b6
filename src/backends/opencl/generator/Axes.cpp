#include "generator/Axes.hpp"

#include <algorithm>
#include <limits>

namespace ulna::opencl
{

PerAxis<int> GetDenseStrides(const TensorShape& shape)
{
    PerAxis<int> strides = {};
    if (shape.GetNumElements() == 0)
        return strides;
    int stride = 1;
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; stride *= static_cast<int>(shape[axis]))
        strides[axis] = shape[axis] > 1 ? stride : 0;
    return strides;
}

std::optional<PerAxis<int>> ToElementStrides(const TensorShape& shape, DataType type, const ByteStrides& strides)
{
    const std::int64_t size = GetDataTypeSize(type);
    std::int64_t room = std::numeric_limits<int>::max() - 1;
    PerAxis<int> steps = {};
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (shape[axis] <= 1)
            continue;
        const std::int64_t step = strides[axis] / size;
        if (strides[axis] % size != 0 || step < 0 || step > room / (shape[axis] - 1))
            return std::nullopt;
        room -= step * (shape[axis] - 1);
        steps[axis] = static_cast<int>(step);
    }
    return steps;
}

std::vector<MergedAxis> MergeAxes(const TensorShape& shape, unsigned rank, Span<PerAxis<int>> strides)
{
    std::vector<MergedAxis> axes;
    for (unsigned axis = rank; axis-- > 0;)
    {
        if (shape[axis] == 1)
            continue;
        MergedAxis next = {static_cast<int>(shape[axis]), {}};
        for (const PerAxis<int>& tensor : strides)
            next.strides.push_back(tensor[axis]);
        const auto continues = [&](int inner, int outer) { return std::int64_t{inner} * axes.back().size == outer; };
        if (!axes.empty() && std::ranges::equal(axes.back().strides, next.strides, continues))
            axes.back().size *= next.size;
        else
            axes.push_back(std::move(next));
    }
    if (axes.empty())
        axes.push_back({1, std::vector<int>(strides.size())});
    return axes;
}

} // namespace ulna::opencl
