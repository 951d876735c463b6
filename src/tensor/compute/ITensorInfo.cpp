#include <ulna/compute/ITensorInfo.hpp>

#include "base/Format.hpp"

#include <algorithm>

namespace ulna::compute
{
namespace
{

/// How many of the `size` positions from `start` lie at or after `from`, which is no less than `start`.
std::size_t SizeFrom(int from, int start, std::size_t size)
{
    const auto skipped = static_cast<std::size_t>(std::int64_t{from} - start);
    return size - std::min(size, skipped);
}

} // namespace

std::int64_t ITensorInfo::OffsetOfElement(const Coordinates& position) const
{
    if (std::any_of(position.begin() + num_dimensions(), position.end(), [](int entry) { return entry != 0; }))
    {
        Throw<InvalidArgumentException>("expected a position in the dimensions of shape {}, but found {}",
                                        detail::Describe(tensor_shape()), detail::Describe(position));
    }
    return OffsetIn(*this, position);
}

std::int64_t ITensorInfo::OffsetIn(const ITensorInfo& info, const Coordinates& position)
{
    const Strides& strides = info.strides_in_bytes();
    auto offset = static_cast<std::int64_t>(info.offset_first_element_in_bytes());
    for (std::size_t d = 0; d < MAX_DIMS; ++d)
    {
        std::int64_t step = 0;
        if (__builtin_mul_overflow(position[d], strides[d], &step) || __builtin_add_overflow(offset, step, &offset))
        {
            Throw<InvalidArgumentException>(
                "expected an offset that fits in 64 bits, but found position {} with strides {}",
                detail::Describe(position), detail::Describe(strides));
        }
    }
    return offset;
}

void ITensorInfo::CheckDimsState(const TensorDimsState& state)
{
    const auto isState = [](int entry) {
        return entry == get_static_state_value() || entry == get_dynamic_state_value();
    };
    if (state.size() > MAX_DIMS || !std::all_of(state.begin(), state.end(), isState))
    {
        Throw<InvalidArgumentException>(
            "expected at most {} dimension states, each 0 (static) or -1 (dynamic), but found [{}]", MAX_DIMS,
            Join(state, ","));
    }
}

bool ITensorInfo::HasDynamicDimension(const TensorDimsState& state)
{
    return std::find(state.begin(), state.end(), get_dynamic_state_value()) != state.end();
}

ValidRegion ITensorInfo::IntersectValidRegions(const TensorShape& shape,
                                               std::initializer_list<const ITensorInfo*> infos)
{
    ValidRegion result(Coordinates(), shape);
    for (const ITensorInfo* info : infos)
    {
        if (!shape.is_set() || !info->tensor_shape().is_set())
            continue;
        const ValidRegion region = info->valid_region();
        for (std::size_t d = 0; d < MAX_DIMS; ++d)
        {
            if (info->dimension(d) == 1 && region.shape[d] != 0)
                continue;
            const int start = std::max(result.anchor[d], region.anchor[d]);
            result.set(d, start,
                       std::min(SizeFrom(start, result.anchor[d], result.shape[d]),
                                SizeFrom(start, region.anchor[d], region.shape[d])));
        }
    }
    return result;
}

} // namespace ulna::compute
