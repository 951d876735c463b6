#include "graph/compose/Matrices.hpp"

#include "graph/compose/Indexing.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>

namespace ulna::compose
{
namespace
{

using rules::Require;

/// The type in which MatMul computes. Small integers are widened, which gives the same low bits after wrapping around.
DataType MatMulType(DataType type)
{
    if (GetDataTypeSize(type) >= 4)
        return type;
    return IsFloatType(type) ? DataType::Float32 : DataType::Signed32;
}

/// Brings the row whose first element is largest to the top of each matrix in [batch, n, n]. Also gives the sign that
/// this multiplies the determinant by.
std::pair<Term, Term> RaisePivot(const Term& matrices)
{
    using enum CompareFunction;
    GraphBuilder& builder = matrices.Builder();
    const Term column = matrices.Narrow(2, 0, 1).Apply(UnaryFunction::Abs);
    const Term largest(builder, builder.Add(ArgReduceDescriptor{ReduceFunction::Max, 1}, {column.Id()}));
    const Term pivot = largest.Reshape({matrices.Size(0), 1});
    const Term rows = pivot.Count(matrices.Size(1));
    const Term swapped = rows.Is(Equal, 0).Select(pivot, rows.Is(NotEqual, pivot).Select(rows, 0));
    return {Term(builder, Take(builder, matrices.Id(), swapped.Id(), {1, 1})),
            largest.Is(Equal, 0).Select(matrices.Number(1), -1)};
}

} // namespace

Term MultiplyMatrices(Term a, Term b, bool transposeB, std::optional<Term> bias)
{
    GraphBuilder& builder = a.Builder();
    const DataType type = a.Type();
    Require(a.Rank() > 0 && b.Rank() > 0 && b.Type() == type && type != DataType::Boolean, "cannot multiply {} by {}",
            builder.Info(a.Id()), builder.Info(b.Id()));
    const bool isRow = a.Rank() == 1;
    const bool isColumn = b.Rank() == 1;
    if (isRow)
        a = a.InsertAxis(0);
    if (isColumn)
        b = b.InsertAxis(0);

    const unsigned rank = std::max(a.Rank(), b.Rank());
    const DataType wide = MatMulType(type);
    std::vector<ValueId> inputs = {RaiseRank(builder, a.As(wide).Id(), rank),
                                   RaiseRank(builder, b.As(wide).Id(), b.Rank() == 2 ? 2 : rank)};
    if (bias)
        inputs.push_back(bias->As(wide).Id());
    Term product(builder, builder.Add(MatMulDescriptor{transposeB || isColumn}, inputs));
    // With a depth of 0 the result is just the bias, so kernels never have to handle that case.
    if (a.Size(-1) == 0)
        product = bias.value_or(product.Number(0)).BroadcastTo(product.Shape());

    PerAxis<bool> added = {};
    added[rank - 2] = isRow;
    added[rank - 1] = isColumn;
    return {builder, RemoveAxes(builder, product.As(type).Id(), added)};
}

Term Determinant(const Term& matrices)
{
    constexpr unsigned mostRows = 256;
    const SymShape shape = matrices.Shape();
    const unsigned rank = matrices.Rank();
    Require(rank >= 2 && shape[rank - 1] == shape[rank - 2] && IsFloatType(matrices.Type()),
            "expects square matrices of floats, but has {}", matrices.Builder().Info(matrices.Id()));
    if (shape[rank - 1] > mostRows)
        Throw<UnimplementedException>("matrices of more than {} rows are not supported", mostRows);

    // Gaussian elimination. Each round takes one factor, and leaves matrices that are one row and column smaller.
    Term rest = matrices.Widened().Regroup(rank - 2, rank - 1);
    Term product = rest.Number(1).BroadcastTo({rest.Size(0), 1, 1});
    for (std::int64_t size = shape[rank - 1].Pin(); size-- > 0;)
    {
        const auto [rows, sign] = RaisePivot(rest);
        const Term top = rows.Narrow(1, 0, 1);
        const Term below = rows.Narrow(1, 1, size);
        const Term pivot = top.Narrow(2, 0, 1);
        product = product * pivot * sign;
        const Term factors = below.Narrow(2, 0, 1) / pivot.Is(CompareFunction::NotEqual, 0).Select(pivot, 1);
        rest = below.Narrow(2, 1, size) - factors * top.Narrow(2, 1, size);
    }
    return product.Reshape(SymShape(rank - 2, shape.begin())).As(matrices.Type());
}

} // namespace ulna::compose
