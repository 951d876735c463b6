#include "graph/compose/vision/Strips.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::compose
{

std::vector<ValueId> InStrips(GraphBuilder& builder, unsigned axis, unsigned size, double bytesPerIndex,
                              const AddStrip& addStrip, unsigned mostStrips)
{
    // A strip of this size gives every thread enough work in each layer, and is small beside the tensors of any
    // operator that needs several strips.
    constexpr double stripBytes = 8 << 20;
    const auto strips = static_cast<std::uint64_t>(
        std::min<double>(std::ceil(size * bytesPerIndex / stripBytes), std::min(size, mostStrips)));
    if (strips <= 1)
        return addStrip(0, size);

    std::vector<std::vector<ValueId>> parts;
    for (std::uint64_t strip = 0; strip < strips; ++strip)
    {
        const auto begin = static_cast<unsigned>(strip * size / strips);
        const std::vector<ValueId> results =
            addStrip(begin, static_cast<unsigned>((strip + 1) * size / strips) - begin);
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
