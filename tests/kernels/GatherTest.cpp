#include "graph/compose/Indexing.hpp"
#include "kernels/Differential.hpp"

namespace ulna::test
{

TEST_P(Differential, GatherAndScatter)
{
    Check(100, {"gather|scatter", "gather"}, [](Random& random) {
        const TensorShape shape = random.OneIn(10) ? TensorShape{30, 9, 300} : random.Shape(random.Between(1, 4));
        Addressing addressing = {random.Between(0, shape.GetNumDimensions() - 1)};
        addressing.batchAxes = random.Between(0, addressing.axis);
        addressing.negative = static_cast<NegativeIndex>(random.Between(0, 2));
        const unsigned depth = random.Between(0, shape.GetNumDimensions() - addressing.axis);
        TensorShape tuples(addressing.batchAxes, shape.begin());
        for (unsigned left = random.Between(0, 2); left > 0; --left)
            tuples.Append(random.Between(1, 5));
        tuples.Append(depth);

        std::vector<std::int64_t> indices;
        while (indices.size() < tuples.GetNumElements())
        {
            const unsigned size = shape[addressing.axis + static_cast<unsigned>(indices.size() % depth)];
            const bool negative = addressing.negative != NegativeIndex::Refuse && random.OneIn(4);
            indices.push_back(std::int64_t{random.Between(0, size - 1)} - (negative ? size : 0));
        }
        const DataType type = random.OneIn(2) ? DataType::Signed32 : DataType::Signed64;
        const auto build = [=, scatters = random.OneIn(2), isKnown = random.OneIn(2),
                            inPlace = random.OneIn(2)](Net& net, const Values& in) {
            ValueId picks = compose::Integers(net.builder, indices, tuples, type);
            // The second input is a fraction, and so truncates to 0.
            if (!isKnown)
                picks = compose::Binary(net.builder, BinaryFunction::Add, picks,
                                        compose::Convert(net.builder, in[1], type));
            const ValueId picked = net.Layer(GatherDescriptor{addressing}, {in[0], picks});
            if (!scatters)
                return Values{picked};
            const ValueId data = inPlace ? net.Abs(in[0]) : in[0];
            return Values{net.Neg(net.Layer(ScatterDescriptor{addressing}, {data, picks, net.Neg(picked)}))};
        };
        return Case{{shape, {}}, build};
    });
}

TEST_P(Differential, WeightedGather)
{
    Check(40, {"weighted gather", "gather"}, [](Random& random) {
        const TensorShape table = {random.Between(1, 30), random.Channels()};
        TensorShape tuples;
        ReduceDescriptor sum = {ReduceFunction::Sum};
        for (unsigned axis = 0, rank = random.Between(1, 4); axis < rank; ++axis)
        {
            sum.axes[axis] = axis == 0 ? !random.OneIn(4) : random.OneIn(3);
            tuples.Append(rank == 2 && !sum.axes[axis] && random.OneIn(4) ? 2500 : random.Between(1, 4));
        }
        tuples.Append(1);
        const Addressing addressing = {.negative = random.OneIn(2) ? NegativeIndex::Skip : NegativeIndex::FromEnd};
        std::vector<std::int64_t> indices(tuples.GetNumElements());
        for (std::int64_t& index : indices)
            index = std::int64_t{random.Between(0, table[0] - 1)} - (random.OneIn(4) ? table[0] : 0);
        const auto build = [=, type = random.OneIn(2) ? DataType::Signed32 : DataType::Signed64,
                            swaps = random.OneIn(2)](Net& net, const Values& in) {
            // The last input is a fraction, and so truncates to 0.
            const ValueId picks =
                compose::Binary(net.builder, BinaryFunction::Add, compose::Integers(net.builder, indices, tuples, type),
                                compose::Convert(net.builder, in[2], type));
            const ValueId rows = net.Layer(GatherDescriptor{addressing}, {in[0], picks});
            const Values factors = swaps ? Values{in[1], rows} : Values{rows, in[1]};
            return Values{net.Layer(sum, {net.Layer(BinaryDescriptor{BinaryFunction::Mul}, factors)})};
        };
        const auto alter = [](std::vector<Floats>& inputs) { inputs[2][0] = 0.5F; };
        return Case{.inputs = {table, tuples, {}},
                    .build = build,
                    .roundings = 16,
                    .withSpecials = random.OneIn(4),
                    .alter = alter};
    });
}

} // namespace ulna::test
