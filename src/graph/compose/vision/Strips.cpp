#include "graph/compose/vision/Strips.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::compose
{
namespace
{

std::int64_t CountStrips(const Dim& size, double bytesPerIndex, unsigned mostStrips)
{
    // A strip of this size gives every thread enough work in each layer, and is small beside the tensors of any
    // operator that needs several strips.
    constexpr double stripBytes = 8 << 20;
    if (size.IsConstant())
    {
        const auto indices = static_cast<double>(size.Pin());
        return static_cast<std::int64_t>(std::min<double>(
            {std::ceil(indices * bytesPerIndex / stripBytes), indices, static_cast<double>(mostStrips)}));
    }
    // Each number of strips is compiled separately, so an open size takes coarse steps, and its strips may be larger.
    const auto indicesPerStrip =
        static_cast<std::int64_t>(std::max(4 * stripBytes / std::max(bytesPerIndex, 1.0), 16.0));
    std::int64_t strips = 1;
    while (strips < mostStrips && size > strips * indicesPerStrip)
        strips *= 8;
    return std::min<std::int64_t>(strips, mostStrips);
}

} // namespace

std::vector<ValueId> InStrips(GraphBuilder& builder, unsigned axis, const Dim& size, double bytesPerIndex,
                              const AddStrip& addStrip, unsigned mostStrips)
{
    const std::int64_t strips = CountStrips(size, bytesPerIndex, mostStrips);
    if (strips <= 1)
        return addStrip(0, size);

    std::vector<std::vector<ValueId>> parts;
    for (std::int64_t strip = 0; strip < strips; ++strip)
    {
        const Dim begin = strip * size / strips;
        const std::vector<ValueId> results = addStrip(begin, (strip + 1) * size / strips - begin);
        parts.resize(results.size());
        for (std::size_t k = 0; k < results.size(); ++k)
            parts[k].push_back(results[k]);
    }
    std::vector<ValueId> joined;
    joined.reserve(parts.size());
    for (const std::vector<ValueId>& result : parts)
        joined.push_back(builder.Add(ConcatDescriptor{axis}, result));
    return joined;
}

} // namespace ulna::compose
