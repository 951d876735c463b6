// Matrix products whose weights stay packed in blocks, with float data and with data that is quantized by block.
#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"
#include "kernels/Resizing.hpp"

#include <bit>
#include <cmath>

namespace ulna::test
{
namespace
{

/// The data is within 1 of 0 and each column's weights have a norm of about 1, so this is as for a float product.
constexpr double PackedBlockRoundings = 32;

struct BlockMatrix
{
    WeightQuantization quantization;
    std::vector<std::uint8_t> packed;
    TensorShape termShape;
    Floats scales;
    Floats zeroPoints; ///< A scalar if there is only one.

    TensorInfo PackedInfo() const { return {{static_cast<unsigned>(packed.size())}, DataType::Unsigned8}; }
    TensorInfo ZeroPointInfo() const { return F32(zeroPoints.size() == 1 ? TensorShape() : termShape); }

    Values AddTo(Net& net, ValueId data) const
    {
        return {data, net.builder.AddConstant(PackedInfo(), packed.data()),
                net.builder.AddConstant(F32(termShape), scales.data()),
                net.builder.AddConstant(ZeroPointInfo(), zeroPoints.data())};
    }
};

/// Mostly one that MatMulNBits allows.
unsigned AnyBlockDepth(Random& random, unsigned depth)
{
    if (random.OneIn(3))
        return random.OneIn(2) ? depth : random.Between(8, 100);
    return 16U << random.Between(0, random.OneIn(2) ? 1 : 6);
}

/// Of any type, with scales of either sign that may have 8, 11 or 24 significant bits, and zero points of every kind.
BlockMatrix AnyBlockMatrix(Random& random, const TensorShape& shape, const PerAxis<unsigned>& block, unsigned depth)
{
    const unsigned bits = random.OneIn(5) ? 2 : random.OneIn(2) ? 4 : 8;
    BlockMatrix matrix = {{shape, bits, random.OneIn(2), block}, {}, {}, {}, {}};
    matrix.packed.resize((shape.GetNumElements() * bits + 7) / 8);
    for (std::uint8_t& byte : matrix.packed)
        byte = static_cast<std::uint8_t>(random.Between(0, 255));
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        matrix.termShape.Append((shape[axis] + block[axis] - 1) / block[axis]);

    const auto half = static_cast<float>(1U << (bits - 1));
    const float largest = 2 / half / std::sqrt(static_cast<float>(depth));
    const std::uint32_t keptBits = std::array{0xFFFF0000U, 0xFFFFE000U, 0xFFFFFFFFU}[random.Between(0, 2)];
    matrix.scales = random.Uniform(matrix.termShape, -largest, largest);
    for (float& scale : matrix.scales)
        scale = random.OneIn(30) ? 0 : std::bit_cast<float>(std::bit_cast<std::uint32_t>(scale) & keptBits);

    const float middle = matrix.quantization.isSigned ? 0 : half;
    const float spread = random.OneIn(3) ? 0 : half / 2;
    matrix.zeroPoints = random.Uniform(random.OneIn(3) ? TensorShape{1} : matrix.termShape, -spread, spread);
    const bool areWhole = !random.OneIn(3);
    for (float& zeroPoint : matrix.zeroPoints)
        zeroPoint = middle + (areWhole ? std::round(zeroPoint) : zeroPoint);
    return matrix;
}

/// Adds the layer, perhaps with a bias, the residual and an activation.
Values AddBlockProduct(Net& net, Random random, const Operation& product, Values inputs, unsigned columns,
                       ValueId residual)
{
    using enum UnaryFunction;
    if (random.OneIn(2))
        inputs.push_back(net.builder.AddConstant(F32({columns}), random.Uniform({columns}, -1, 1).data()));
    ValueId result = net.builder.Add(product, inputs);
    if (random.OneIn(3))
        result = net.Add(net.Neg(residual), result);
    const UnaryFunction function = std::array{Clamp, Clamp, HardSwish, Silu, Gelu, GeluTanh}[random.Between(0, 5)];
    return {random.OneIn(2) ? result : net.Layer(UnaryDescriptor{function, -0.5F, 2}, {result})};
}

unsigned AnyRowCount(Random& random) { return random.Between(1, random.OneIn(2) ? 3 : 20); }

Case AnyDynamicCase(Random& random)
{
    const unsigned columns = random.Between(1, random.OneIn(3) ? 200 : 70);
    const unsigned depth =
        random.OneIn(3) ? 32 * random.Between(1, 9) : random.Between(1, random.OneIn(4) ? 1200 : 200);
    const BlockMatrix matrix = AnyBlockMatrix(random, {columns, depth}, {1, AnyBlockDepth(random, depth)}, depth);
    const unsigned batch = random.Between(1, 2);
    const unsigned rows = AnyRowCount(random);
    const auto build = [=, draw = Random(random.Between(0, 9999))](Net& net, const Values& in) {
        return AddBlockProduct(net, draw, DynamicBlockMatMulDescriptor{matrix.quantization}, matrix.AddTo(net, in[0]),
                               columns, in[1]);
    };
    return {{{batch, rows, depth}, {batch, rows, columns}}, build, PackedBlockRoundings};
}

/// The kernel that runs a DynamicBlockMatMul with such blocks.
std::string KernelForBlocks(const Subject& subject, unsigned blockDepth, bool biasVaries)
{
    Random random(0);
    const BlockMatrix matrix = AnyBlockMatrix(random, {8, 64}, {1, blockDepth}, 64);
    const Model model = MakeModel({{2, 64}, {8}}, [&](Net& net, const Values& in) {
        Values inputs = matrix.AddTo(net, in[0]);
        inputs.push_back(biasVaries ? in[1] : net.Constant({8}));
        return Values{net.As("product").Layer(DynamicBlockMatMulDescriptor{matrix.quantization}, inputs)};
    });
    return FindLayer(MakeEngine(model, subject, 1).Inspect(Infos{F32({2, 64}), F32({8})}), "product").kernel;
}

} // namespace

/// GpuAcc computes these layers on the data as it is.
#define SKIP_UNLESS_CPU()                                                                                              \
    if (!GetParam().backend)                                                                                           \
    GTEST_SKIP() << "it is for CpuAcc"

TEST_P(IntegerGemm, DynamicBlocks)
{
    SKIP_UNLESS_CPU();
    Check(80, {"of dynamic int", nullptr}, AnyDynamicCase);
}

/// Stretches of the data are zero, too small to be scaled, or small, and single elements are not finite.
TEST_P(IntegerGemm, DynamicBlocksOfUnusualData)
{
    SKIP_UNLESS_CPU();
    Check(30, {"of dynamic int", nullptr}, [](Random& random) {
        Case test = AnyDynamicCase(random);
        test.alter = [start = Random(random.Between(0, 9999))](std::vector<Floats>& inputs) {
            Random draw = start;
            float factor = 1;
            for (float& x : inputs[0])
            {
                if (draw.OneIn(100))
                    factor = std::array{0.0F, 0x1p-130F, 0x1p-101F, 0x1p-99F, 1.0F, 1.0F}[draw.Between(0, 5)];
                x = draw.OneIn(600) ? std::array{NAN, INFINITY, -INFINITY}[draw.Between(0, 2)] : x * factor;
            }
        };
        return test;
    });
}

/// The data is whole numbers with a peak of 127, and the scales are 1, so the results are exact. The first rows are all
/// 127 and all -127, and meet columns that have only the largest or the least weight. The last has ties to round.
TEST_P(IntegerGemm, DynamicBlocksNeverSaturate)
{
    SKIP_UNLESS_CPU();
    Check(16, {"of dynamic int", nullptr}, [](Random& random) {
        constexpr unsigned depth = 512;
        const unsigned bits = random.OneIn(2) ? 4 : 8;
        const unsigned block = 16U << random.Between(0, 5);
        BlockMatrix matrix = {{{3, depth}, bits, false, {1, block}},
                              std::vector<std::uint8_t>(depth * bits / 8, 0),
                              {3, depth / block},
                              Floats(3 * depth / block, 1),
                              {static_cast<float>(1U << (bits - 1))}};
        matrix.packed.resize(2 * depth * bits / 8, 255);
        while (matrix.packed.size() < 3 * depth * bits / 8)
            matrix.packed.push_back(static_cast<std::uint8_t>(random.Between(0, 255)));
        const auto build = [matrix](Net& net, const Values& in) {
            return Values{net.Layer(DynamicBlockMatMulDescriptor{matrix.quantization}, matrix.AddTo(net, in[0]))};
        };
        const auto alter = [](std::vector<Floats>& inputs) {
            for (unsigned k = 0; k < depth; ++k)
            {
                inputs[0][k] = 127;
                inputs[0][depth + k] = -127;
                inputs[0][2 * depth + k] = k % 16 == 5 ? -127 : std::round(inputs[0][2 * depth + k] * 250) / 2;
            }
        };
        return Case{.inputs = {{3, depth}}, .build = build, .alter = alter};
    });
}

TEST_P(Differential, DynamicBlocksWithoutAKernelRunAsFloats)
{
    SKIP_UNLESS_CPU();
    EXPECT_TRUE(KernelForBlocks(GetParam(), 16, false).starts_with("integer gemm"));
    EXPECT_TRUE(KernelForBlocks(GetParam(), 4, false).starts_with("gemm"));
    EXPECT_TRUE(KernelForBlocks(GetParam(), 16, true).starts_with("gemm"));
}

/// The weights may lie either way, come in a batch, and share their terms between columns.
TEST_P(Differential, FloatBlocks)
{
    Check(24, {" blocks", "matmul"}, [](Random& random) {
        const unsigned matrices = random.OneIn(4) ? 2 : 1;
        const unsigned columns = random.Between(32, random.OneIn(2) ? 40 : 200);
        const unsigned depth = (33000 / matrices / columns + random.Between(32, 90)) & (random.OneIn(2) ? ~31U : ~0U);
        const unsigned blockDepth = AnyBlockDepth(random, depth);
        const unsigned blockColumns = random.OneIn(5) ? random.Between(2, 30) : 1;
        const bool transposeB = !random.OneIn(3);
        BlockMatrix matrix =
            transposeB ? AnyBlockMatrix(random, {matrices, columns, depth}, {1, blockColumns, blockDepth}, depth)
                       : AnyBlockMatrix(random, {matrices, depth, columns}, {1, blockDepth, blockColumns}, depth);
        // Whole rows with one zero point have other kernels, one of which rounds the data.
        if (blockDepth >= depth)
            matrix.zeroPoints.resize(matrix.scales.size(), float{matrix.zeroPoints[0]});
        const unsigned rows = AnyRowCount(random);
        const auto build = [=, draw = Random(random.Between(0, 9999))](Net& net, const Values& in) {
            return AddBlockProduct(net, draw, WeightOnlyMatMulDescriptor{{transposeB}, matrix.quantization},
                                   matrix.AddTo(net, in[0]), columns, in[1]);
        };
        Case test = {{{matrices, rows, depth}, {matrices, rows, columns}}, build, PackedBlockRoundings};
        if (random.OneIn(4))
            test.alter = [special = random.OneIn(2) ? NAN : INFINITY](auto& inputs) { inputs[0].back() = special; };
        return test;
    });
}

TEST_P(Differential, ResizedBlocks)
{
    CheckResizing(GetParam(), 12, "of dynamic int|of int4 blocks|of int8 blocks", [](SizedCase& c) {
        constexpr unsigned depth = 200;
        const BlockMatrix matrix = AnyBlockMatrix(c.fixed, {170, depth}, {1, 32}, depth);
        const Operation product = c.Pick(3) == 0 ? Operation(DynamicBlockMatMulDescriptor{matrix.quantization})
                                                 : WeightOnlyMatMulDescriptor{{true}, matrix.quantization};
        const Port x = c.Add(product, {c.Input(F32({c.Open(2), c.Open(c.varying.OneIn(2) ? 2 : 20), depth})),
                                       c.Constant(matrix.PackedInfo(), matrix.packed.data()),
                                       c.Constant(F32(matrix.termShape), matrix.scales.data()),
                                       c.Constant(matrix.ZeroPointInfo(), matrix.zeroPoints.data())});
        const Port sum = c.fixed.OneIn(2) ? x : c.Add(BinaryDescriptor{}, {x, c.Input(x.info)});
        if (c.fixed.OneIn(2))
            c.Add(UnaryDescriptor{UnaryFunction::Silu}, {sum});
    });
}

TEST(BlockTerms, AreShortOnlyIfThatIsExact)
{
    const auto bytes = [](const Floats& terms, float middle = 0) {
        return cpu::ChooseTermFormat(terms, middle, true).bytes;
    };
    EXPECT_EQ(bytes({8, 8}, 8), 0);
    EXPECT_EQ(bytes({0, 255, 128}, 128), 2);
    EXPECT_EQ(bytes({-0x1.ffcp-3F, 0, 0x1p-33F}), 2);
    EXPECT_EQ(bytes({-0x1.ffcp-3F, 0, 0x1p-34F}), 4);
    EXPECT_EQ(bytes({0x1.002p0F}), 4);
    EXPECT_EQ(bytes({0x1p-126F, 0x1p-100F}), 2);
    EXPECT_EQ(bytes({0x1p-127F}), 4);
    EXPECT_EQ(bytes({0x1p31F}), 2);
    EXPECT_EQ(bytes({0x1p32F}), 4);
    EXPECT_EQ(bytes({1, INFINITY}), 4);
}

#undef SKIP_UNLESS_CPU

} // namespace ulna::test
