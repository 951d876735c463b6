#include "graph/compose/Compose.hpp"
#include "kernels/Differential.hpp"

#include <ulna/backends/RecurrentLayout.hpp>

#include <algorithm>
#include <cmath>

namespace ulna::test
{
namespace
{

RecurrentDescriptor RandomLayer(Random& random)
{
    RecurrentDescriptor layer = {static_cast<RecurrentCell>(random.Between(0, 4)), random.OneIn(2)};
    if (RecurrentLayout(layer).isLstm)
        layer.parts = {random.OneIn(3), random.OneIn(3), random.OneIn(2)};
    layer.parts.lengths = random.OneIn(4);
    if (random.OneIn(4))
        layer.functions = {{UnaryFunction::Clamp, 0, 1}, {UnaryFunction::LeakyRelu, 0.25F}, {UnaryFunction::Sigmoid}};
    if (random.OneIn(3))
        layer.clips = {{}, {-0.5F, 0.25F}, {-0.25F, 0.5F}};
    if (random.OneIn(4))
        layer.clips.sums = {-0.75F, 1};
    return layer;
}

} // namespace

TEST_P(Differential, Recurrent)
{
    Check(150, {"recurrent", nullptr}, [](Random& random) {
        const RecurrentDescriptor layer = RandomLayer(random);
        const RecurrentLayout at(layer);
        const unsigned batch = random.Between(1, random.OneIn(4) ? 19 : 3);
        // Normalizing a few values magnifies their roundings without limit.
        const unsigned cells = random.Channels() + (layer.parts.normalization ? 8 : 0);
        const unsigned size = layer.parts.projection ? random.Channels() : cells;
        const unsigned sums = at.gates * cells;
        Shapes shapes = {{random.Between(1, 5), batch, sums}, {sums, size}, {batch, size}};
        if (at.isLstm)
            shapes.push_back({batch, cells});
        if (layer.cell == RecurrentCell::LateResetGru)
            shapes.push_back({cells});
        if (layer.parts.peepholes)
            shapes.push_back({sums - cells});
        if (layer.parts.normalization)
            shapes.insert(shapes.end(), {{sums}, {sums}});
        if (layer.parts.projection)
            shapes.insert(shapes.end(), {{size, cells}, {size}});

        const bool isConstant = !random.OneIn(3);
        const unsigned seed = random.Between(0, 1000);
        const unsigned output = random.OneIn(2) ? 0 : random.Between(1, at.isLstm ? 2 : 1);
        std::vector<std::int32_t> lengths(batch);
        std::ranges::generate(lengths, [&] { return static_cast<std::int32_t>(random.Between(0, shapes[0][0])); });
        const auto build = [=](Net& net, Values in) {
            for (unsigned slot = 0; slot < in.size(); ++slot)
            {
                const bool isMatrix =
                    slot == RecurrentLayout::weights || (layer.parts.projection && slot == at.projection);
                if (isConstant && (isMatrix || slot > RecurrentLayout::cell))
                    in[slot] =
                        net.builder.AddConstant(F32(shapes[slot]), Random(seed).Uniform(shapes[slot], -1, 1).data());
                // Small enough for an earlier step's error to fade.
                if (isMatrix)
                    in[slot] = compose::Binary(net.builder, BinaryFunction::Mul, in[slot],
                                               compose::Scalar(net.builder, F32({}), 1 / std::sqrt(shapes[slot][1])));
            }
            if (layer.parts.lengths)
                in.push_back(net.builder.AddConstant({{batch}, DataType::Signed32}, lengths.data()));
            return Values{net.builder.AddLayer(layer, in)[output]};
        };
        // For each step that still counts, two sums and the three functions' polynomials.
        return Case{shapes, build, 2 * (std::sqrt(size) + std::sqrt(cells) + 12)};
    });
}

} // namespace ulna::test
