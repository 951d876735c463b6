// Rotary position embeddings, with a work-item for each element.
#include "Text.hpp"
#include "generator/Axes.hpp"
#include "generator/Family.hpp"

namespace ulna::opencl
{
namespace
{

constexpr const char* RotaryBody = R"(
    const int i = get_global_id(0), row = get_global_id(1);
    int4 at = 0;
    int rest = row;
    FIND_ROW
    float y = LOAD(1, x, at.x + i);
    if (i < 2 * pairs)
    {
        const int pair = interleaved ? i / 2 : i % pairs, apart = interleaved ? 1 : pairs;
        const bool is_first = interleaved ? i % 2 == 0 : i < pairs;
        const int angle = shares_angles ? pair : i;
        const float partner = is_first ? -LOAD(1, x, at.x + i + apart) : LOAD(1, x, at.x + i - apart);
        y = y * LOAD(1, cosines, at.y + angle) + partner * LOAD(1, sines, at.z + angle);
    }
    EMIT(1, y, row, i);)";

std::vector<Kernel> DescribeRotary(const Site& site)
{
    const RotaryDescriptor& layer = *site.head.As<RotaryDescriptor>();
    const Operand& x = site.inputs[0];
    const Operand& cosines = site.inputs[1];
    const Operand& sines = site.inputs[2];
    const unsigned last = x.Rank() - 1;
    Kernel kernel("rotary", RotaryBody);
    kernel.Tensor("x", x).Tensor("cosines", cosines).Tensor("sines", sines);
    kernel.Int("pairs", layer.size / 2).Int("interleaved", layer.interleaved);
    kernel.Int("shares_angles", cosines.info.GetShape()[last] != layer.size);

    // Each outer axis is an int4 of the three strides and the size.
    std::string steps;
    int index = 0;
    for (const MergedAxis& axis : MergeAxes(x.info.GetShape(), last, {x.strides, cosines.strides, sines.strides}))
    {
        const std::string name = Format("axis{}", index++);
        kernel.Ints(name, std::array{axis.strides[0], axis.strides[1], axis.strides[2], axis.size});
        steps += Format("at.xyz += rest % {}.w * {}.xyz; rest /= {}.w; ", name, name, name);
    }
    AddEpilogue(kernel.Define("FIND_ROW", steps), site);
    const auto length = static_cast<std::size_t>(x.Size(last));
    return {kernel.Items({length, x.info.GetNumElements() / length, 1})};
}

} // namespace

const Family* FindRotaryFamily(LayerKind kind)
{
    static constexpr Family family = {.refuse = [](const Layer&) { return std::string(); },
                                      .describe = DescribeRotary,
                                      .hasEpilogue = true,
                                      .takesStrides = TakesAnyStrides};
    return kind == LayerKind::Rotary ? &family : nullptr;
}

} // namespace ulna::opencl
