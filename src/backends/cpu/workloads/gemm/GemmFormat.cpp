#include "backends/cpu/workloads/gemm/GemmFormat.hpp"

#include "backends/cpu/workloads/gemm/weights/SmallWeights.hpp"

#include <cmath>

namespace ulna::cpu
{

ElementType ElementTypeOf(DataType type)
{
    if (type == DataType::Float16)
        return ElementType::Float16;
    if (GetDataTypeSize(type) > 1)
        return type == DataType::Float32 ? ElementType::Float32 : ElementType::Signed16;
    return type == DataType::QAsymmU8 || type == DataType::Unsigned8 ? ElementType::Unsigned8 : ElementType::Signed8;
}

GemmFormat::GemmFormat(const CpuWorkload& owner, const FusedOp& op, Kind wanted)
    : integers(owner.GetIntegerKernels().gemm),
      quantizedWeights(wanted == Kind::WeightOnly ? WeightOnlyWeights::Find(op.head)
                       : wanted == Kind::Dynamic  ? WeightOnlyWeights::Find(op.head, LeastDynamicWeights)
                                                  : std::nullopt),
      blockWeights(wanted == Kind::DynamicBlocks ||
                           (wanted == Kind::WeightOnly && !quantizedWeights && BlockWeights::SuitsFloat(op))
                       ? std::optional(BlockWeights(owner, op))
                       : std::nullopt),
      shortWeights(wanted == Kind::WeightOnly && !quantizedWeights && !blockWeights ? FindShortWeights(owner, op)
                                                                                    : std::nullopt),
      kind(wanted == Kind::WeightOnly && !quantizedWeights && !blockWeights && !shortWeights ? Kind::Float : wanted),
      input(ElementTypeOf(op.Input(0).info.GetDataType())),
      outputBytes(GetDataTypeSize(op.head.GetOutputs()[0].info.GetDataType())), epilogue(op.epilogue),
      activation(op.activation ? owner.GetKernels().unary.*op.activation : nullptr),
      groupsShareColumns(op.head.GetKind() == LayerKind::MatMul), scalesSums(op.scaleSlot.has_value()),
      weightFlip(ElementTypeOf(op.Input(1).info.GetDataType()) == ElementType::Unsigned8 ? 0x80 : 0)
{
    if (kind != Kind::Integer)
        return;
    requantizer.emplace(owner.GetIntegerKernels(), op);
    smallWeights = FindSmallWeights(owner, op, weightFlip);
    const std::size_t columns = op.OutputShape()[op.OutputShape().GetNumDimensions() - 1];
    std::vector<std::int32_t> given = {op.Input(1).info.GetQuantizationOffset() - weightFlip};
    if (const ConstantPtr constant = op.Constant(3))
    {
        const std::shared_ptr<const void> bytes = constant->Read();
        given.resize(constant->GetInfo().GetNumDimensions() > 0 ? columns : 1);
        for (std::size_t c = 0; c < given.size(); ++c)
        {
            const Byte stored = static_cast<const Byte*>(bytes.get())[c];
            given[c] = static_cast<std::int8_t>(stored ^ weightFlip); // NOLINT(bugprone-signed-char-misuse)
        }
    }
    if (columns == 0 || std::ranges::all_of(given, [](std::int32_t zeroPoint) { return zeroPoint == 0; }))
        return;
    hasOneWeightZeroPoint = given.size() == 1;
    weightZeroPoints.resize(columns + WidenedSlack);
    std::fill_n(weightZeroPoints.begin(), columns, given.front());
    std::ranges::copy(given, weightZeroPoints.begin());
}

void GemmFormat::ExtendColumns(std::size_t columns)
{
    if (requantizer)
        requantizer->ExtendColumns(columns);
    if (!weightZeroPoints.empty() && columns + WidenedSlack > weightZeroPoints.size())
        weightZeroPoints.assign(columns + WidenedSlack, std::int32_t{weightZeroPoints.front()});
}

void GemmFormat::Store(const GemmOperands& operands, const PackedRows& rows, Size row, std::int32_t* accumulators,
                       Size stride, const Requantizer::Target& target) const
{
    if (requantizer && !scalesSums)
        return requantizer->Store(accumulators, stride, target);
    float* totals = rows.totals ? rows.totals + target.firstColumn : nullptr;
    for (Size r = 0; r < target.rows; ++r)
    {
        const float rowScale = rows.scales ? rows.scales[row + r] : 1;
        if (!totals && std::isnan(rowScale))
            continue;
        const float* residual =
            target.residual ? reinterpret_cast<const float*>(target.residual) + r * target.residualStride : nullptr;
        float* output = rows.isLastPart ? static_cast<float*>(target.output) + r * target.outputStride : totals;
        integers.dequantizeRow(
            {.columns = target.columns,
             .sums = accumulators + r * stride,
             .rowScale = rowScale,
             .scales = operands.scales + target.firstColumn,
             .biases = rows.isLastPart && operands.biases ? operands.biases + target.firstColumn : nullptr,
             .residual = totals ? totals : residual,
             .output = output},
            rows.isLastPart ? epilogue : NoEpilogue);
        if (activation && rows.isLastPart)
            activation({1, target.columns, output, 0, output, 0});
    }
}

} // namespace ulna::cpu
