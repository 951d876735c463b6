// Elementwise layers, alone or in chains.
#include "generator/Chain.hpp"
#include "generator/Formulas.hpp"

namespace ulna::opencl
{
namespace
{

constexpr int ElementsPerItem = 4;

constexpr const char* ElementwiseBody = R"(
    const int first = get_global_id(0) * LANES, row = get_global_id(1);
    if (channels - first >= LANES)
        CHAIN(LANES, row, first);
    else
    {
        for (int channel = first; channel < channels; ++channel)
            CHAIN(1, row, channel);
    })";

std::vector<Kernel> DescribeElementwise(const Site& site)
{
    Kernel kernel("elementwise", ElementwiseBody);
    const auto [channels, rows] = AddWholeChain(kernel, site);
    kernel.Define("LANES", ElementsPerItem).Int("channels", channels);
    return {kernel.Items({(static_cast<std::size_t>(channels) + ElementsPerItem - 1) / ElementsPerItem,
                          static_cast<std::size_t>(rows), 1})};
}

} // namespace

const Family* FindElementwiseFamily(LayerKind kind)
{
    static constexpr Family family = {
        .refuse = RefuseFormula, .describe = DescribeElementwise, .hasEpilogue = true, .takesStrides = TakesAnyStrides};
    return IsElementwise(kind) ? &family : nullptr;
}

} // namespace ulna::opencl
