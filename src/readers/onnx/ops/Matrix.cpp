// Matrix products, einsum and the determinant.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Matrices.hpp"
#include "readers/onnx/ops/Terms.hpp"

#include <cmath>

namespace ulna::onnx
{
namespace
{

using compose::MultiplyMatrices;

Results LowerMatMul(const Call& call) { return {MultiplyMatrices(GetTerm(call, 0), GetTerm(call, 1)).Id()}; }

/// Integers stay exact, unless a factor has a fraction.
Term GetGemmOperand(const Call& call, std::size_t input)
{
    const Term term = GetTerm(call, input).Widened();
    const auto isWhole = [&](const char* name) { return call.Float(name, 1) == std::trunc(call.Float(name, 1)); };
    return IsFloatType(term.Type()) || (isWhole("alpha") && isWhole("beta")) ? term : term.As(DataType::Float64);
}

/// A vector is its own transpose.
Term TransposeIf(bool wanted, const Term& x) { return wanted && x.Rank() > 1 ? x.MoveAxis(-1, -2) : x; }

Term Gemm(const Call& call)
{
    const Term a = TransposeIf(call.Flag("transA"), GetGemmOperand(call, 0));
    const Term b = GetGemmOperand(call, 1);
    Require(b.Rank() == 2, "its second input must be a matrix, not {}", b.Shape());
    const bool transposeB = call.Flag("transB");
    const float alpha = call.Float("alpha", 1);
    const float beta = call.Float("beta", 1);
    if (!call.Has(2) || beta == 0)
        return MultiplyMatrices(a, b, transposeB) * alpha;

    const Term c = GetGemmOperand(call, 2) * beta;
    const bool isOneRow = c.Rank() == 0 || (c.Rank() <= a.Rank() && c.Shape().GetNumElements() == c.Size(-1));
    if (alpha == 1 && isOneRow && !c.Shape().IsEmpty())
        return MultiplyMatrices(a, b, transposeB, c.Flatten().BroadcastTo({b.Size(transposeB ? 0 : 1)}));
    const Term product = MultiplyMatrices(a, b, transposeB) * alpha;
    const Term sum = product + c;
    Require(sum.Shape() == product.Shape(), "{} does not broadcast to {}", c.Shape(), product.Shape());
    return sum;
}

Results LowerGemm(const Call& call) { return {LikeInput(call, Gemm(call))}; }

/// Lowers the activation as the operator that it names, with the attributes that have its prefix.
Results LowerFusedGemm(const Call& call)
{
    constexpr std::string_view prefix = "activation_";
    std::vector<Attribute> attributes;
    for (const Attribute* attribute : call.attributes)
    {
        if (attribute->name.starts_with(prefix))
            attributes.emplace_back(*attribute).name.remove_prefix(prefix.size());
    }
    Call activation = {{call.Text("activation"), call.opset, {}, {true}, {true}}, call.builder, {Gemm(call).Id()}};
    for (const Attribute& attribute : attributes)
        activation.attributes.push_back(&attribute);
    for (const OperatorEntry& entry : ElementwiseOperators())
    {
        if (entry.name == activation.type)
            return {LikeInput(call, {call.builder, entry.lower(activation).front()})};
    }
    Throw<UnimplementedException>("its activation '{}' is not supported", activation.type);
}

Results LowerFusedMatMul(const Call& call)
{
    // The attribute says that the first axis is the matrices' rows.
    const auto operand = [&](std::size_t input, const char* attribute) {
        const Term term = GetFloats(call, input);
        return call.Flag(attribute) ? term.MoveAxis(0, -2) : term;
    };
    const Term a = TransposeIf(call.Flag("transA"), operand(0, "transBatchA"));
    const Term product = MultiplyMatrices(a, operand(1, "transBatchB"), call.Flag("transB"));
    return {LikeInput(call, product * call.Float("alpha", 1))};
}

/// Multiplies each row by every group's matrix, and then picks. Picking the matrices first would copy one for each row.
Results LowerGroupedMatMul(const Call& call)
{
    const Term rows = GetTerm(call, 0).Widened();
    const Term weights = GetTerm(call, 1).Widened();
    Require(rows.Rank() == 2 && weights.Rank() == 3, "cannot multiply {} by groups {}", rows.Shape(), weights.Shape());
    Term products = MultiplyMatrices(rows, weights, call.Flag("transB")).MoveAxis(0, 1);
    if (call.Has(3))
        products = products + GetTerm(call, 3).Widened();
    return {LikeInput(call, {call.builder, compose::Take(call.builder, products.Id(), call.Input(2), {1, 1})})};
}

Results LowerEinsum(const Call& call)
{
    std::vector<Term> operands;
    for (const ValueId input : call.AllInputs())
        operands.emplace_back(call.builder, input);
    return {compose::Einsum(call.Text("equation"), operands).Id()};
}

Results LowerDet(const Call& call) { return {compose::Determinant(GetTerm(call, 0)).Id()}; }

constexpr OperatorEntry MatrixEntries[] = {
    {.name = "Det", .lower = LowerDet, .limitations = "more than 256 rows"},
    {"Einsum", LowerEinsum},
    {"Gemm", LowerGemm},
    {"GroupedMatMul", LowerGroupedMatMul},
    {"MatMul", LowerMatMul},
    {"com.microsoft.FusedGemm", LowerFusedGemm},
    {"com.microsoft.FusedMatMul", LowerFusedMatMul},
};

} // namespace

Span<OperatorEntry> MatrixOperators() { return {MatrixEntries, std::size(MatrixEntries)}; }

} // namespace ulna::onnx
