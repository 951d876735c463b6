// Shape arithmetic that folds to expressions gives the bytes that the reference kernels give, at every size that passes
// its guards.
#include "graph/ir/SizeFolding.hpp"
#include "backends/reference/RefBackend.hpp"
#include "graph/compose/Indexing.hpp"
#include "support/Models.hpp"
#include "support/Symbols.hpp"

namespace ulna::test
{
namespace
{

std::string BytesOf(const Constant& constant)
{
    return {static_cast<const char*>(constant.Read().get()),
            static_cast<std::size_t>(constant.GetInfo().GetNumBytes())};
}

/// A random chain of layers on small tensors of sizes, as far as FoldSizes() takes it.
class FoldedChain
{
public:
    FoldedChain(const Symbols& symbols, Random& random) : m_Random(random)
    {
        m_Tensors.push_back({{{3}, DataType::Signed64}, nullptr, {symbols.a, symbols.b, symbols.c}});
        m_Tensors.push_back({{{1}, DataType::Signed64}, nullptr, {symbols.a}});
        for (unsigned k = random.Between(2, 10); k > 0; --k)
            Extend(m_Random.OneIn(3) ? Pick(nullptr) : m_Last);
    }

    std::size_t CountFolds() const { return m_Folds.size(); }

    /// Each layer is checked by itself, on the folded values of its inputs.
    void ExpectReferenceResults(const SizeValues& sizes) const
    {
        std::vector<std::string> bytes;
        for (KnownTensor tensor : m_Tensors)
        {
            for (Dim& element : tensor.elements)
            {
                const std::optional<std::int64_t> value = sizes.Evaluate(element);
                if (!value)
                    return;
                element = *value;
            }
            bytes.push_back(BytesOf(*tensor.ToConstant()));
        }
        for (const Fold& fold : m_Folds)
        {
            std::vector<ConstTensor> operands;
            for (const std::size_t input : fold.inputs)
                operands.emplace_back(m_Tensors[input].info, bytes[input].data());
            const OwnedTensor result(m_Tensors[fold.output].info);
            reference::Evaluate(fold.operation, operands, {result});
            ASSERT_EQ(bytes[fold.output], BytesOf(*MakeConstant(result.GetInfo(), result.GetMemoryArea())))
                << GetLayerKindName(fold.operation.GetKind()) << " makes tensor " << fold.output;
        }
    }

private:
    struct Fold
    {
        Operation operation;
        std::vector<std::size_t> inputs;
        std::size_t output;
    };

    template <typename T>
    T OneOf(std::initializer_list<T> choices)
    {
        return choices.begin()[m_Random.Below(choices.size())];
    }

    /// A tensor of expressions, of `like`'s type if that is given.
    std::size_t Pick(const TensorInfo* like)
    {
        for (;;)
        {
            const std::size_t k = m_Random.Below(m_Tensors.size());
            if (!m_Tensors[k].constant && (!like || m_Tensors[k].info.GetDataType() == like->GetDataType()))
                return k;
        }
    }

    template <typename T>
    std::size_t AddConstant(const TensorInfo& info, const std::vector<T>& elements)
    {
        m_Tensors.push_back({info, MakeConstant(info, elements.data())});
        return m_Tensors.size() - 1;
    }

    std::size_t Partner(const TensorInfo& like)
    {
        const TensorInfo info({1}, like.GetDataType());
        const std::int32_t integer = OneOf({-3, -1, 0, 1, 2, 2, 3, 4, 7, 1 << 20});
        if (m_Random.OneIn(3))
            return Pick(&like);
        if (like.GetDataType() == DataType::Float32)
            return AddConstant<float>(info, {OneOf({static_cast<float>(integer), 0.5F, -0.75F, 1.5F, 0.1F, -0.0F})});
        return like.GetDataType() == DataType::Signed32 ? AddConstant<std::int32_t>(info, {integer})
                                                        : AddConstant<std::int64_t>(info, {integer});
    }

    void Extend(std::size_t x)
    {
        using enum BinaryFunction;
        using enum DataType;
        const TensorInfo info = m_Tensors[x].info;
        const unsigned count = info.GetShape()[0];
        std::vector<std::size_t> pair = {x, Partner(info)};
        if (m_Random.OneIn(4))
            std::swap(pair[0], pair[1]);
        switch (m_Random.Below(16))
        {
            case 0: return Record(CompareDescriptor{static_cast<CompareFunction>(m_Random.Below(6))}, pair);
            case 1:
            case 2:
                return Record(UnaryDescriptor{OneOf({UnaryFunction::Neg, UnaryFunction::Abs, UnaryFunction::Floor,
                                                     UnaryFunction::Ceil, UnaryFunction::Round})},
                              {x});
            case 3:
            case 4:
            case 5: return Record(ConvertDescriptor{OneOf({Float32, Float32, Signed32, Signed64, Boolean})}, {x});
            case 6: return Record(ReduceDescriptor{static_cast<ReduceFunction>(m_Random.Below(5)), {true}}, {x});
            case 7: return Record(ConcatDescriptor{0}, pair);
            case 8: return AddMovement(x, count, pair);
            case 9: return Record(CumSumDescriptor{0, m_Random.OneIn(2), m_Random.OneIn(2), m_Random.OneIn(2)}, {x});
            case 10: return AddScatter(pair[0], pair[1]);
            default:
                return Record(BinaryDescriptor{OneOf(
                                  {Add, Sub, Mul, Mul, Div, Div, Max, Min, Pow, FloorDiv, FloorMod, TruncatedMod})},
                              pair);
        }
    }

    void AddMovement(std::size_t x, unsigned count, const std::vector<std::size_t>& pair)
    {
        if (m_Random.OneIn(3))
            return Record(SliceDescriptor{{count}, {count - 1}, {-1}}, {x});
        if (m_Random.OneIn(2))
            return Record(GatherDescriptor{},
                          {x, AddConstant<std::int64_t>({{2, 1}, DataType::Signed64}, {m_Random.Below(count), 0})});
        Record(SelectDescriptor{}, {AddConstant<std::uint8_t>({{3}, DataType::Boolean}, {1, 0, 1}), pair[0], pair[1]});
    }

    /// Some indices repeat, and some are skipped.
    void AddScatter(std::size_t data, std::size_t updates)
    {
        const unsigned count = m_Tensors[updates].info.GetShape()[0];
        std::vector<std::int64_t> indices(count);
        for (std::int64_t& index : indices)
            index = m_Random.OneIn(5) ? -1 : std::int64_t{m_Random.Below(m_Tensors[data].info.GetShape()[0])};
        Record(ScatterDescriptor{{.negative = NegativeIndex::Skip}, static_cast<ScatterFunction>(m_Random.Below(5))},
               {data, AddConstant({{count, 1}, DataType::Signed64}, indices), updates});
    }

    void Record(const Operation& operation, const std::vector<std::size_t>& inputs)
    {
        std::vector<KnownTensor> operands;
        std::vector<TensorInfo> infos;
        for (const std::size_t input : inputs)
            infos.push_back(operands.emplace_back(m_Tensors[input]).info);
        TensorInfo output;
        try
        {
            output = operation.InferOutputs(infos)[0];
        }
        catch (const Exception&)
        {
            return; // The shapes do not broadcast, or the function does not take this type.
        }
        if (std::optional<KnownTensor> folded = FoldSizes(operation, operands, output, reference::Evaluate))
        {
            m_Last = folded->constant ? m_Last : m_Tensors.size();
            m_Folds.push_back({operation, inputs, m_Tensors.size()});
            m_Tensors.push_back(std::move(*folded));
        }
    }

    Random& m_Random;
    std::vector<KnownTensor> m_Tensors;
    std::vector<Fold> m_Folds;
    std::size_t m_Last = 0; ///< The latest tensor of expressions.
};

TEST(SizeFolding, AgreesWithTheReferenceKernelsWhereverItsGuardsPass)
{
    constexpr unsigned seeds = 2000;
    constexpr unsigned tries = 20;
    std::size_t checked = 0;
    ForEachSeed(seeds, [&](unsigned seed) {
        Random random(seed);
        const std::vector<Assignment> assignments = DrawAssignments(random, tries);
        const Symbols symbols(assignments[0]);
        const FoldedChain chain(symbols, random);
        SizeValues sizes(symbols.env);
        for (const Assignment& assignment : assignments)
        {
            if (HasFailure() || !sizes.Bind(assignment))
                continue;
            SCOPED_TRACE(testing::PrintToString(assignment) + " with " + symbols.ListGuards());
            chain.ExpectReferenceResults(sizes);
            checked += chain.CountFolds();
        }
    });
    // Folding nothing would pass too.
    EXPECT_GT(checked, seeds * tries);
}

TEST(SizeFolding, LeavesNoLayerAndNoGuardOfAModelsShapeArithmetic)
{
    GraphRecorder builder(reference::Evaluate);
    const Dim length = builder.GetEnv().AddParameter(7, true, "length");
    const ValueId shape = compose::Integers(builder, {2, length, 12}, {3}, DataType::Signed64);
    const ValueId count = builder.Add(ReduceDescriptor{ReduceFunction::Product, {true}}, {shape});
    const ValueId rows = compose::Binary(builder, BinaryFunction::Div, count, compose::Narrow(builder, shape, 0, 2, 1));
    EXPECT_EQ(ToFormula(builder.ReadSizes(rows).at(0)), "2*length");
    EXPECT_EQ(builder.GetConstant(rows), nullptr);
    EXPECT_TRUE(builder.GetEnv().ListGuards().empty());

    EXPECT_EQ(builder.ReadIntegers(rows).at(0), 14);
    EXPECT_EQ(ToFormula(builder.GetEnv().ListGuards().at(0)), "length == 7");
    EXPECT_TRUE(std::move(builder).Finish({}).nodes.empty());
}

TEST(SizeFolding, KeepsAComputedSizeFromBecomingZeroOrOne)
{
    GraphRecorder builder(reference::Evaluate);
    const Dim length = builder.GetEnv().AddParameter(7, true, "length");
    compose::Narrow(builder, builder.AddInput({{length}, DataType::Float32}, "x"), 0, 3, length - 3);
    SizeValues sizes(builder.GetEnv());
    EXPECT_TRUE(sizes.Bind({5}));
    EXPECT_FALSE(sizes.Bind({4}) || sizes.Bind({3}));
}

} // namespace
} // namespace ulna::test
