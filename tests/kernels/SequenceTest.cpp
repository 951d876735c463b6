// Normalization, and the layers that make a transformer's masks.
#include "graph/compose/Arithmetic.hpp"
#include "kernels/Differential.hpp"

#include <array>

namespace ulna::test
{
namespace
{

TensorShape WithSomeOnes(TensorShape shape, Random& random)
{
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        shape[axis] = random.OneIn(3) ? 1 : shape[axis];
    return shape;
}

DataType AnyNumber(Random& random)
{
    using enum DataType;
    return std::array{Boolean,    Unsigned8, Signed8,  Unsigned16, Signed16,
                      Unsigned32, Signed32,  Signed64, Float32,    Float64}[random.Between(0, 9)];
}

/// Computes in another type, from and to float32, on numbers that overflow the narrow ones.
Case InType(DataType type, const Shapes& inputs, const Build& build)
{
    const auto converted = [=](Net& net, Values in) {
        for (ValueId& input : in)
            input = compose::Convert(net.builder, input, type);
        return Values{compose::Convert(net.builder, build(net, in)[0], DataType::Float32)};
    };
    return {inputs, converted, 0, -300, 300, true};
}

} // namespace

TEST_P(Differential, Normalization)
{
    Check(50, {" norm", "normalization"}, [](Random& random) {
        const TensorShape shape = random.OneIn(8) ? TensorShape{40, 700} : random.Shape(random.Between(1, 4));
        Shapes inputs(random.Between(1, 3), {shape[shape.GetNumDimensions() - 1]});
        inputs[0] = shape;
        const NormalizationDescriptor layer = {0.1F, !random.OneIn(3)};
        const auto build = [layer, inPlace = random.OneIn(2)](Net& net, Values in) {
            in[0] = inPlace ? net.Abs(in[0]) : in[0];
            return Values{net.Neg(net.Layer(layer, in))};
        };
        // Far from 0, the mean's own rounding is that much larger, but a variance taken about 0 would be worthless.
        if (inputs.size() == 1 && random.OneIn(2))
            return Case{inputs, build, 8 * 100, 99, 101};
        return Case{.inputs = inputs, .build = build, .roundings = 8, .withSpecials = random.OneIn(4)};
    });
}

TEST_P(Differential, ConvertBetweenPlainTypes)
{
    Check(60, {"scalar fallback", "elementwise"}, [](Random& random) {
        const TensorShape shape = random.OneIn(10) ? TensorShape{9000} : random.Shape(random.Between(0, 3));
        const DataType first = AnyNumber(random);
        return InType(first, {shape}, [second = AnyNumber(random)](Net& net, const Values& in) {
            return Values{compose::Convert(net.builder, in[0], second)};
        });
    });
}

TEST_P(Differential, ConvertToHalvesAndBack)
{
    Check(10, {"scalar fallback|vector cast", "elementwise"}, [](Random& random) {
        const auto build = [](Net& net, const Values& in) {
            const ValueId halves = compose::Convert(net.builder, in[0], DataType::Float16);
            return Values{compose::Convert(net.builder, halves, DataType::Float32)};
        };
        // From denormal halves to those that overflow.
        const auto range = static_cast<float>(1U << random.Between(0, 31)) * 0x1p-14F;
        return Case{{random.Shape(3)}, build, 0, -range, range, true};
    });
}

TEST_P(Differential, CompareAndSelect)
{
    Check(50, {"scalar fallback", "elementwise"}, [](Random& random) {
        const TensorShape shape = random.Shape(random.Between(0, 4));
        const Shapes inputs = {WithSomeOnes(shape, random), WithSomeOnes(shape, random), WithSomeOnes(shape, random)};
        const CompareDescriptor layer = {static_cast<CompareFunction>(random.Between(0, 5))};
        return InType(AnyNumber(random), inputs, [layer](Net& net, const Values& in) {
            return Values{net.Layer(SelectDescriptor{}, {net.Layer(layer, {in[0], in[1]}), in[2], in[0]})};
        });
    });
}

TEST_P(Differential, HashingAndShiftingIntegers)
{
    for (const DataType type : {DataType::Unsigned64, DataType::Signed64, DataType::Signed16, DataType::Unsigned8})
        Check(10, {"scalar fallback", nullptr}, [type](Random& random) {
            using enum BinaryFunction;
            const TensorShape shape = random.Shape(random.Between(1, 3));
            const DataType stored = type == DataType::Unsigned64 ? DataType::Signed64 : type;
            return InType(stored, {shape, WithSomeOnes(shape, random)}, [=](Net& net, const Values& in) {
                const auto view = [&](ValueId value, DataType as) {
                    return compose::Bitcast(net.builder, value, TensorInfo({}, as));
                };
                const ValueId count = view(in[1], type);
                const ValueId product = net.Layer(BinaryDescriptor{Mul}, {view(in[0], type), count});
                const ValueId shifted = net.Layer(BinaryDescriptor{ShiftRight}, {product, count});
                return Values{view(net.Layer(BinaryDescriptor{Xor}, {product, shifted}), stored)};
            });
        });
}

TEST_P(Differential, ArithmeticOnIntegersAndBooleans)
{
    Check(50, {"scalar fallback", "elementwise"}, [](Random& random) {
        using enum BinaryFunction;
        const TensorShape shape = random.Shape(random.Between(0, 4));
        const DataType type = std::array{DataType::Boolean, DataType::Unsigned8, DataType::Signed16,
                                         DataType::Signed64}[random.Between(0, 3)];
        const BinaryDescriptor layer = {
            std::array{And, Or, Xor, Add, Sub, Mul, Max, Min}[random.Between(0, type == DataType::Boolean ? 2 : 7)]};
        return InType(type, {shape, WithSomeOnes(shape, random)}, [layer](Net& net, const Values& in) {
            return Values{net.Layer(layer, {in[0], net.Layer(UnaryDescriptor{UnaryFunction::Not}, {in[1]})})};
        });
    });
}

/// CpuAcc fuses a Clamp into the Binary before it, but its loops for these types have no epilogue.
TEST_P(Differential, BinaryThenClampWithoutVectorKernels)
{
    CheckExactly(40, {"vector integers|scalar fallback|reference", nullptr}, [](Random& random) {
        using enum BinaryFunction;
        const DataType type =
            std::array{DataType::Signed32, DataType::Signed64, DataType::Float64}[random.Between(0, 2)];
        const TensorInfo info(random.Shape(random.Between(1, 3)), type);
        const BinaryDescriptor layer = {std::array{Add, Sub, Mul, Max}[random.Between(0, 3)]};
        return ExactCase{{info, info}, [layer](Net& net, const Values& in) {
                             return Values{
                                 net.Layer(UnaryDescriptor{UnaryFunction::Clamp, -1, 6}, {net.Layer(layer, in)})};
                         }};
    });
}

TEST_P(Differential, CumSum)
{
    Check(30, {"running sum", nullptr}, [](Random& random) {
        const TensorShape shape = random.OneIn(5) ? TensorShape{3, 600} : random.Shape(random.Between(1, 4));
        const CumSumDescriptor layer = {random.Between(0, shape.GetNumDimensions() - 1), random.OneIn(2),
                                        random.OneIn(2)};
        const DataType type =
            std::array{DataType::Float32, DataType::Signed32, DataType::Signed64}[random.Between(0, 2)];
        return InType(type, {shape}, [layer](Net& net, const Values& in) { return Values{net.Layer(layer, in)}; });
    });
}

} // namespace ulna::test
