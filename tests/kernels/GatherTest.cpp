#include "graph/Indexing.hpp"
#include "kernels/Differential.hpp"

namespace ulna::test
{

TEST_P(Differential, Gather)
{
    Check(60, [](Random& random) {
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
        const auto build = [=](Net& net, const Values& in) {
            const ValueId picks = compose::Integers(net.builder, indices, tuples, type);
            return Values{net.Layer(GatherDescriptor{addressing}, {in[0], picks})};
        };
        return Case{{shape}, build};
    });
}

} // namespace ulna::test
