// The vector kernels for masks and positions, which must give the same bytes as CpuRef.
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Rearrange.hpp"
#include "kernels/Resizing.hpp"

#include <array>
#include <cmath>
#include <limits>

namespace ulna::test
{
namespace
{

constexpr std::array MaskTypes = {DataType::Boolean, DataType::Signed32,  DataType::Signed64,
                                  DataType::Float32, DataType::Unsigned8, DataType::Signed8};

/// Inputs that broadcast to one shape. At times their rows are long, and at times they are read through views that run
/// backwards, so that the rows are not contiguous.
ExactCase MaskCase(Random& random, const std::vector<DataType>& types, const Build& build)
{
    const TensorShape shape = random.OneIn(8) ? TensorShape{2, 9001} : random.Shape(random.Between(0, 4));
    Infos inputs;
    std::vector<PerAxis<bool>> reversed;
    for (const DataType type : types)
    {
        TensorInfo& info = inputs.emplace_back(shape, type);
        PerAxis<bool>& axes = reversed.emplace_back();
        for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        {
            info.GetShape()[axis] = random.OneIn(4) ? 1 : shape[axis];
            axes[axis] = random.OneIn(5);
        }
    }
    return {inputs, [=](Net& net, Values in) {
                for (std::size_t k = 0; k < in.size(); ++k)
                    in[k] = compose::Reverse(net.builder, in[k], reversed[k]);
                return build(net, in);
            }};
}

Build OneMaskLayer(const Operation& operation)
{
    return [operation](Net& net, const Values& in) { return Values{net.Layer(operation, in)}; };
}

class Masks : public Differential
{
    void SetUp() override
    {
        if (!GetParam().backend)
            GTEST_SKIP() << "these are CpuAcc's kernels; SequenceTest.cpp holds GpuAcc to the same layers";
    }
};

} // namespace

INSTANTIATE_TEST_SUITE_P(Backends, Masks, testing::ValuesIn(Subjects()),
                         [](const testing::TestParamInfo<Subject>& subject) { return subject.param.name; });

TEST_P(Masks, Comparisons)
{
    for (const DataType type : {DataType::Boolean, DataType::Signed32, DataType::Signed64, DataType::Float32})
    {
        CheckExactly(12, {"vector compare", nullptr}, [type](Random& random) {
            return MaskCase(random, {type, type}, [type](Net& net, const Values& in) {
                // Random integers are never equal, so the second operand takes some of the first's elements.
                const ValueId isLess = net.Layer(CompareDescriptor{CompareFunction::Less}, in);
                const ValueId smaller =
                    type == DataType::Boolean ? in[1] : net.Layer(SelectDescriptor{}, {isLess, in[0], in[1]});
                Values results;
                for (int function = 0; function < 6; ++function)
                {
                    for (const ValueId other : {in[1], smaller})
                        results.push_back(
                            net.Layer(CompareDescriptor{static_cast<CompareFunction>(function)}, {in[0], other}));
                }
                return results;
            });
        });
    }
}

TEST_P(Masks, Selections)
{
    CheckExactly(50, {"vector select", nullptr}, [](Random& random) {
        const DataType type = MaskTypes[random.Between(0, 5)];
        // Random bytes would nearly all be true.
        return MaskCase(random, {DataType::Float32, type, type}, [](Net& net, Values in) {
            in[0] = compose::Convert(net.builder, compose::Convert(net.builder, in[0], DataType::Unsigned8),
                                     DataType::Boolean);
            return Values{net.Layer(SelectDescriptor{}, in)};
        });
    });
}

TEST_P(Masks, Casts)
{
    for (const DataType from : MaskTypes)
    {
        for (const DataType to : MaskTypes)
        {
            if (from == to)
                continue;
            SCOPED_TRACE(std::string(GetDataTypeName(from)) + " to " + GetDataTypeName(to));
            const bool dequantizes = to == DataType::Float32 && from != DataType::Boolean && from != DataType::Signed64;
            CheckExactly(4, {dequantizes ? "to float|dequantize" : "vector cast", nullptr},
                         [=](Random& random) { return MaskCase(random, {from}, OneMaskLayer(ConvertDescriptor{to})); });
        }
    }
}

TEST_P(Masks, CastsOfFloatsAtTheEndsOfEachRange)
{
    Floats edges = {std::numeric_limits<float>::quiet_NaN()};
    for (const float edge : {0.0F, 1.0F, 127.0F, 128.0F, 255.0F, 256.0F, 0x1p15F, 0x1p16F, 0x1p31F, 0x1p32F, 0x1p63F,
                             std::numeric_limits<float>::infinity()})
    {
        for (const float x : {std::nextafter(edge, 0.0F), edge, std::nextafter(edge, 1e30F)})
            edges.insert(edges.end(), {x, -x});
    }
    const Model model = MakeModel({{static_cast<unsigned>(edges.size())}}, [](Net& net, const Values& in) {
        Values results;
        for (const DataType type : MaskTypes)
            results.push_back(compose::Convert(net.builder, in[0], type));
        return results;
    });
    const auto run = [&](Engine engine) {
        std::vector<std::vector<std::uint8_t>> results;
        for (const OwnedTensor& output : engine.Run({{model.GetInputs()[0].info, edges}}))
        {
            const auto* bytes = static_cast<const std::uint8_t*>(output.GetMemoryArea());
            results.emplace_back(bytes, bytes + output.GetNumBytes());
        }
        return results;
    };
    EXPECT_EQ(run(MakeEngine(model, GetParam(), 1)), run(Engine(model, {.backends = {Compute::CpuRef}})));
}

TEST_P(Masks, Logic)
{
    CheckExactly(30, {"vector logic", nullptr}, [](Random& random) {
        return MaskCase(random, {DataType::Boolean, DataType::Float32}, [](Net& net, const Values& in) {
            const ValueId zero = compose::Zero(net.builder, F32({}));
            const ValueId half = compose::Compare(net.builder, CompareFunction::Greater, in[1], zero);
            const ValueId negated = net.Layer(UnaryDescriptor{UnaryFunction::Not}, {in[0]});
            return Values{net.Layer(BinaryDescriptor{BinaryFunction::And}, {in[0], half}),
                          net.Layer(BinaryDescriptor{BinaryFunction::Or}, {half, in[0]}),
                          net.Layer(BinaryDescriptor{BinaryFunction::Or}, {negated, half})};
        });
    });
}

TEST_P(Masks, IntegerArithmetic)
{
    CheckExactly(40, {"vector integers", nullptr}, [](Random& random) {
        using enum BinaryFunction;
        const DataType type = random.OneIn(2) ? DataType::Signed32 : DataType::Signed64;
        const BinaryDescriptor layer = {std::array{Add, Sub, Mul}[random.Between(0, 2)]};
        // The second layer can run in place.
        return MaskCase(random, {type, type}, [layer](Net& net, const Values& in) {
            return Values{net.Layer(layer, {net.Layer(layer, in), in[1]})};
        });
    });
}

TEST_P(Masks, Resized)
{
    CheckResizing(GetParam(), 50, "vector compare|vector select|vector cast|vector logic|vector integers",
                  [](SizedCase& c) {
                      const TensorShape shape = {c.Open(4), c.Open(7), c.Open(80)};
                      const auto input = [&](DataType type) {
                          TensorShape sizes = shape;
                          for (unsigned axis = 0; axis < sizes.GetNumDimensions(); ++axis)
                              sizes[axis] = c.fixed.OneIn(3) ? 1 : sizes[axis];
                          return c.Input({sizes, type});
                      };
                      using enum DataType;
                      switch (c.Pick(5))
                      {
                          case 0:
                              c.Add(CompareDescriptor{CompareFunction::Greater}, {input(Signed64), input(Signed64)});
                              break;
                          case 1: c.Add(SelectDescriptor{}, {input(Boolean), input(Signed32), input(Signed32)}); break;
                          case 2: c.Add(ConvertDescriptor{Signed32}, {input(Signed64)}); break;
                          case 3: c.Add(BinaryDescriptor{BinaryFunction::And}, {input(Boolean), input(Boolean)}); break;
                          default: c.Add(BinaryDescriptor{BinaryFunction::Sub}, {input(Signed32), input(Signed32)});
                      }
                  });
}

/// This is how a range of positions is computed.
TEST_P(Masks, CumSumOfABroadcastStep)
{
    CheckExactly(10, {"running sum", nullptr}, [](Random& random) {
        const TensorInfo step({1}, random.OneIn(2) ? DataType::Signed32 : DataType::Signed64);
        return ExactCase{{step}, [length = random.Between(2, 700)](Net& net, const Values& in) {
                             const ValueId steps = compose::BroadcastTo(net.builder, in[0], {length});
                             return Values{net.Layer(CumSumDescriptor{.exclusive = true}, {steps})};
                         }};
    });
}

} // namespace ulna::test
