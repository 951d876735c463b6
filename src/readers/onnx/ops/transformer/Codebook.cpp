// ONNX Runtime's MatMulBnb4, whose weights are in the 4-bit formats of bitsandbytes. Each code picks one of sixteen
// numbers, which the largest magnitude of its block scales. They are not evenly spaced, so no weight-only layer can
// hold them, and the weights are widened to float32 when they are packed.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Matrices.hpp"
#include "readers/onnx/ops/Quantization.hpp"
#include "readers/onnx/ops/Terms.hpp"

namespace ulna::onnx
{
namespace
{

/// By `quant_type`: FP4, and NF4, whose numbers are quantiles of a normal distribution.
constexpr std::array<std::array<float, 16>, 2> Codebooks = {{
    {0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 0.5F, 1.F / 6, 0.25F, 0, -1.F / 192, -2.F / 3, -1, -1.F / 3, -0.5F, -1.F / 6,
     -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0, 0.0795803F, 0.1609302F,
     0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

/// The two numbers that each byte stands for, as [256, 2]. The first is in the high bits.
ValueId AddPairs(GraphBuilder& builder, const std::array<float, 16>& codebook)
{
    std::vector<float> pairs;
    for (const float high : codebook)
    {
        for (const float low : codebook)
            pairs.insert(pairs.end(), {high, low});
    }
    return builder.AddConstant(TensorInfo({256, 2}, DataType::Float32), pairs.data());
}

/// The blocks run through the weights [N, K] as a whole, so one may span two rows.
Results LowerMatMulBnb4(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const std::int64_t kind = call.Int("quant_type");
    Require(kind == 0 || kind == 1, "quant_type must be 0 for FP4 or 1 for NF4, not {}", kind);
    const SymShape shape = compose::MakeShape({call.Int("N"), call.Int("K")});
    const Dim count = shape.GetNumElements();
    const Term bytes = GetTerm(call, 1).Flatten();
    Require(bytes.Type() == DataType::Unsigned8 && bytes.Size(0) == CeilDivide(count, 2),
            "weights {} take {} bytes, but it has {}", shape, CeilDivide(count, 2), builder.Info(bytes.Id()));

    const ValueId pairs = AddPairs(builder, Codebooks[static_cast<std::size_t>(kind)]);
    const Term numbers(builder, compose::Take(builder, pairs, bytes.As(DataType::Signed32).Id()));
    const Term scales(
        builder, compose::ExpandBlocks(builder, GetFloats(call, 2).Flatten().Id(), 0, call.Int("block_size"), count));
    const Term weights = (numbers.Flatten().Narrow(0, 0, count) * scales).Reshape(shape);
    return {LikeInput(call, compose::MultiplyMatrices(GetFloats(call, 0), weights, true))};
}

std::string CheckBnb4Support(const NodeAttributes& attrs)
{
    return attrs.Flag("transB", true) ? "" : "without transB, which only training needs";
}

constexpr OperatorEntry CodebookEntries[] = {
    {.name = "com.microsoft.MatMulBnb4",
     .lower = LowerMatMulBnb4,
     .limitations = "transB of 0",
     .findUnsupportedReason = CheckBnb4Support},
};

} // namespace

Span<OperatorEntry> CodebookOperators() { return {CodebookEntries, std::size(CodebookEntries)}; }

} // namespace ulna::onnx
