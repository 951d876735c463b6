#include <armnn/Descriptors.hpp>

#include "base/Format.hpp"

#include <algorithm>
#include <numeric>

namespace armnn
{

using ulna::Throw;

// The defaulted comparisons below need this one. It is not in the header, where it would make descriptors of different
// types compare equal.
static bool operator==(const BaseDescriptor&, const BaseDescriptor&) { return true; }

// clang-format off
#define COMPARE(Name) bool Name##Descriptor::operator==(const Name##Descriptor&) const = default
COMPARE(Activation); COMPARE(ArgMinMax); COMPARE(BatchMatMul); COMPARE(BatchNormalization); COMPARE(BatchToSpaceNd);
COMPARE(BroadcastTo); COMPARE(ChannelShuffle); COMPARE(Comparison); COMPARE(Convolution2d); COMPARE(Convolution3d);
COMPARE(DepthwiseConvolution2d); COMPARE(DetectionPostProcess); COMPARE(ElementwiseBinary); COMPARE(ElementwiseUnary);
COMPARE(FakeQuantization); COMPARE(Fill); COMPARE(FullyConnected); COMPARE(Fused); COMPARE(Gather);
COMPARE(InstanceNormalization); COMPARE(L2Normalization); COMPARE(LogicalBinary); COMPARE(Lstm); COMPARE(Mean);
COMPARE(Normalization); COMPARE(Origins); COMPARE(Pad); COMPARE(Permute); COMPARE(Pooling2d); COMPARE(Pooling3d);
COMPARE(PreCompiled); COMPARE(QLstm); COMPARE(Reduce); COMPARE(Reshape); COMPARE(Resize); COMPARE(ScatterNd);
COMPARE(Slice); COMPARE(Softmax); COMPARE(SpaceToBatchNd); COMPARE(SpaceToDepth); COMPARE(Stack); COMPARE(StandIn);
COMPARE(StridedSlice); COMPARE(Tile); COMPARE(TransposeConvolution2d); COMPARE(Transpose); COMPARE(Views);
#undef COMPARE
// clang-format on

PermutationVector::PermutationVector(const ValueType* mappings, SizeType size) : m_Size(size)
{
    if (size > MaxNumOfTensorDimensions || (size > 0 && !mappings))
        Throw<InvalidArgumentException>("a permutation needs at most {} numbers", MaxNumOfTensorDimensions);
    std::array<bool, MaxNumOfTensorDimensions> seen{};
    for (SizeType k = 0; k < size; ++k)
    {
        if (mappings[k] >= size || std::exchange(seen[mappings[k]], true))
            Throw<InvalidArgumentException>("{} is not a permutation", TensorShape(size, mappings));
        m_Mappings[k] = mappings[k];
    }
}

PermutationVector::ValueType PermutationVector::operator[](SizeType index) const
{
    if (index >= m_Size)
        Throw<InvalidArgumentException>("a permutation of {} numbers has no index {}", m_Size, index);
    return m_Mappings[index];
}

bool PermutationVector::IsInverse(const PermutationVector& other) const
{
    bool isInverse = m_Size == other.m_Size;
    for (SizeType k = 0; isInverse && k < m_Size; ++k)
        isInverse = m_Mappings[other[k]] == k;
    return isInverse;
}

/// A mask's bit stands for the whole axis, in the direction of the stride.
static int BoundSlice(std::int64_t index, bool isMasked, bool towardsEnd, std::int64_t size, std::int64_t least,
                      std::int64_t most)
{
    if (isMasked)
        return static_cast<int>(towardsEnd ? most : least);
    return static_cast<int>(std::min(std::max(index < 0 ? index + size : index, least), most));
}

int StridedSliceDescriptor::GetStartForAxis(const TensorShape& shape, unsigned axis) const
{
    const std::int64_t size = shape[axis];
    return BoundSlice(m_Begin.at(axis), m_BeginMask >> axis & 1, m_Stride.at(axis) <= 0, size, 0, size - 1);
}

int StridedSliceDescriptor::GetStopForAxis(const TensorShape& shape, unsigned axis, int start) const
{
    const std::int64_t size = shape[axis];
    if (m_ShrinkAxisMask >> axis & 1)
        return start + 1;
    const bool ascends = m_Stride.at(axis) > 0;
    return BoundSlice(m_End.at(axis), m_EndMask >> axis & 1, ascends, size, ascends ? 0 : -1,
                      ascends ? size : size - 1);
}

OriginsDescriptor::OriginsDescriptor(std::uint32_t numViews, std::uint32_t numDimensions)
    : m_Origins(numViews, std::vector<std::uint32_t>(numDimensions)), m_Rank(numDimensions)
{}

Status OriginsDescriptor::SetViewOriginCoord(std::uint32_t view, std::uint32_t axis, std::uint32_t value)
{
    if (view >= m_Origins.size() || axis >= m_Rank)
        return Status::Failure;
    m_Origins[view][axis] = value;
    return Status::Success;
}

const std::uint32_t* OriginsDescriptor::GetViewOrigin(std::uint32_t view) const
{
    return view < m_Origins.size() ? m_Origins[view].data() : nullptr;
}

void OriginsDescriptor::ReorderOrigins(const unsigned* order, unsigned size)
{
    auto reordered = m_Origins;
    if (size != m_Origins.size() || !order)
        Throw<InvalidArgumentException>("the new order must have all {} views", m_Origins.size());
    for (unsigned view = 0; view < size; ++view)
    {
        if (order[view] >= size)
            Throw<InvalidArgumentException>("there is no view {} among {}", order[view], size);
        reordered[view] = m_Origins[order[view]];
    }
    m_Origins = std::move(reordered);
}

OriginsDescriptor CreateDescriptorForConcatenation(const std::vector<TensorShape>& shapes, unsigned axis)
{
    if (shapes.size() < 2)
        Throw<InvalidArgumentException>("a concatenation needs 2 inputs or more, not {}", shapes.size());
    OriginsDescriptor descriptor(static_cast<std::uint32_t>(shapes.size()), shapes[0].GetNumDimensions());
    descriptor.SetConcatAxis(axis);
    std::uint32_t origin = 0;
    for (std::uint32_t view = 0; view < shapes.size(); ++view)
    {
        TensorShape expected = shapes[0];
        expected[axis] = shapes[view][axis];
        if (shapes[view] != expected)
            Throw<InvalidArgumentException>("cannot join {} and {} along axis {}", shapes[0], shapes[view], axis);
        descriptor.SetViewOriginCoord(view, axis, origin);
        origin += expected[axis];
    }
    return descriptor;
}

std::pair<unsigned, unsigned> BatchMatMulDescriptor::GetAxesToMul(DataLayout layout, const TensorShape& shape)
{
    const unsigned fromEnd = layout == DataLayout::NHWC || layout == DataLayout::NDHWC ? 3 : 2;
    if (shape.GetNumDimensions() < fromEnd)
        Throw<LayerValidationException>("{} has too few dimensions to hold matrices in this layout", shape);
    return {shape.GetNumDimensions() - fromEnd, shape.GetNumDimensions() - fromEnd + 1};
}

std::vector<unsigned> BatchMatMulDescriptor::GetAxesNotMul(DataLayout layout, const TensorShape& shape)
{
    const auto [rows, columns] = GetAxesToMul(layout, shape);
    std::vector<unsigned> axes(shape.GetNumDimensions());
    std::iota(axes.begin(), axes.end(), 0U);
    axes.erase(axes.begin() + rows, axes.begin() + columns + 1);
    return axes;
}

PermutationVector BatchMatMulDescriptor::GetPermuteVec(DataLayout layout, const TensorShape& shape)
{
    const auto [rows, columns] = GetAxesToMul(layout, shape);
    PermutationVector::ArrayType axes;
    std::iota(axes.begin(), axes.end(), 0U);
    std::swap(axes[rows], axes[columns]);
    return {axes.data(), shape.GetNumDimensions()};
}

} // namespace armnn
