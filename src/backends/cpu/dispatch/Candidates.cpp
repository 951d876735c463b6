#include "backends/cpu/dispatch/Candidates.hpp"

#include "backends/cpu/workloads/Quantizer.hpp"

namespace ulna::cpu
{
namespace
{

template <typename Predicate>
bool AllTensors(const FusedOp& op, const Predicate& holds)
{
    return std::ranges::all_of(op.whole.GetInputs(), holds, &Port::info) &&
           std::ranges::all_of(op.whole.GetOutputs(), holds, &Port::info);
}

bool NotEmpty(const FusedOp& op) { return AllTensors(op, &TensorInfo::GetNumElements); }
bool Quantized(const FusedOp& op) { return NotEmpty(op) && AllTensors(op, IsPerTensorQuantized); }
bool NotFloatData(const FusedOp& op) { return op.Input(0).info.GetDataType() != DataType::Float32; }
bool DoubleData(const FusedOp& op) { return op.Input(0).info.GetDataType() == DataType::Float64; }
bool Strict(const FusedOp& op) { return op.IsLast() && op.head.GetOperation().IsStrict(); }
bool WholeNumbers(const FusedOp& op) { return IsWhole(op.Input(0).info.GetDataType()); }

bool Floats(const FusedOp& op)
{
    return AllTensors(op, [](const TensorInfo& info) { return info.GetDataType() == DataType::Float32; });
}

bool FloatChain(const FusedOp& op) { return !op.IsLast() && Floats(op); }
bool FloatDepthwise(const FusedOp& op) { return IsDepthwise(op.head) && Floats(op); }
bool FloatVaryingFilters(const FusedOp& op) { return HasVaryingFilters(op.head) && Floats(op); }
bool IntegerImages(const FusedOp& op) { return NotFloatData(op) && NotEmpty(op); }
bool NotDequantizing(const FusedOp& op) { return !op.head.As<GatherDescriptor>()->dequantize; }

/// The conversions that have vector kernels: between float32 and a quantized type, and to float32 from pixels or from
/// the int32 results of a GEMM.
bool VectorConversion(const FusedOp& op)
{
    using enum DataType;
    const TensorInfo& input = op.Input(0).info;
    const TensorInfo& output = op.head.GetOutputs()[0].info;
    const DataType from = input.GetDataType();
    if (from == Float32)
        return NotEmpty(op) && IsPerTensorQuantized(output);
    return NotEmpty(op) && output.GetDataType() == Float32 &&
           (IsPerTensorQuantized(input) || from == Unsigned8 || from == Signed8 || from == Signed32);
}

Span<Candidate> GetCandidates()
{
    using enum LayerKind;
    using enum Strided;
    // A row says first what it serves, and then how it runs.
    // clang-format off
    static const Candidate table[] = {
        {.name = "depth-first chain", .applies = FloatChain,
         .make = MakeDepthFirst},

        // GEMM and convolution.
        {.name = "integer winograd", .kinds = {Convolution}, .applies = IntegerImages,
         .check = CheckIntegerWinograd, .make = MakeIntegerWinograd, .inPlace = InPlace::Residual},
        {.name = "integer depthwise", .kinds = {Convolution}, .applies = IntegerImages,
         .check = CheckIntegerDepthwise, .make = MakeIntegerDepthwise},
        {.name = "integer gemm", .kinds = {Convolution, TransposedConvolution, MatMul}, .applies = NotFloatData,
         .check = CheckIntegerGemm, .make = MakeIntegerGemm, .inPlace = InPlace::Residual},
        {.name = "depthwise", .kinds = {Convolution}, .applies = FloatDepthwise,
         .check = CheckFloatGemm, .make = MakeDepthFirst},
        {.name = "winograd", .kinds = {Convolution}, .applies = Floats,
         .check = CheckWinograd, .make = MakeWinograd},
        {.name = "dynamically quantized gemm", .kinds = {MatMul}, .applies = Floats,
         .check = CheckDynamicGemm, .make = MakeDynamicGemm, .inPlace = InPlace::Residual},
        {.name = "gemm of varying filters", .kinds = {Convolution, TransposedConvolution}, .applies = FloatVaryingFilters,
         .check = CheckFloatGemm, .make = MakeFloatGemm, .firstDenseInput = 1, .inPlace = InPlace::Residual},
        {.name = "gemm", .kinds = {Convolution, TransposedConvolution, MatMul}, .applies = Floats,
         .check = CheckFloatGemm, .make = MakeFloatGemm, .inPlace = InPlace::Residual},

        // Sequences.
        {.name = "attention", .kinds = {Attention},
         .check = CheckAttention, .make = MakeAttention, .firstDenseInput = 3},
        {.name = "integer lstm", .kinds = {Recurrent}, .applies = NotEmpty,
         .check = CheckIntegerLstm, .make = MakeIntegerLstm, .inputs = Never},
        {.name = "recurrent", .kinds = {Recurrent},
         .check = CheckRecurrent, .make = MakeRecurrent},

        // Elementwise layers.
        {.name = "elementwise", .kinds = {Unary, Binary}, .applies = Floats,
         .check = CheckElementwise, .make = MakeElementwise, .inPlace = InPlace::Elementwise},
        {.name = "int8 elementwise", .kinds = {Unary, Binary, Convert}, .applies = Quantized,
         .check = CheckByteElementwise, .make = MakeByteElementwise, .inPlace = InPlace::Elementwise},
        {.name = "quantized through floats", .kinds = {Unary, Binary, Convert}, .applies = Quantized,
         .check = CheckWidenedElementwise, .make = MakeWidenedElementwise, .inPlace = InPlace::Elementwise},
        {.name = "int16 table", .kinds = {Unary}, .applies = Quantized,
         .check = CheckInt16Table, .make = MakeInt16Table, .inPlace = InPlace::Elementwise},
        {.name = "convert", .kinds = {Convert}, .applies = VectorConversion,
         .make = MakeConvert},
        {.name = "scalar fallback", .kinds = {Unary, Binary}, .applies = WholeNumbers,
         .check = CheckScalarFallback, .make = MakeScalarFallback, .inputs = AnyAxis, .outputs = Never,
         .inPlace = InPlace::Elementwise},
        {.name = "scalar fallback", .kinds = {Convert, Compare, Select},
         .check = CheckScalarFallback, .make = MakeScalarFallback, .inputs = AnyAxis, .outputs = Never},
        {.name = "running sum", .kinds = {CumSum},
         .check = CheckScalarFallback, .make = MakeCumSum, .inputs = AnyAxis, .outputs = Never},

        // Pooling and reductions.
        {.name = "pooling", .kinds = {Pooling}, .applies = Floats,
         .check = CheckPooling, .make = MakeDepthFirst},
        {.name = "quantized pooling", .kinds = {Pooling}, .applies = Quantized,
         .check = CheckPooling, .make = MakeQuantizedPooling},
        {.name = "reduce", .kinds = {Reduce}, .applies = Floats,
         .check = CheckReduce, .make = MakeReduce},
        {.name = "quantized reduce", .kinds = {Reduce}, .applies = Quantized,
         .check = CheckQuantizedReduce, .make = MakeQuantizedReduce},
        {.name = "softmax", .kinds = {Softmax}, .applies = Floats,
         .make = MakeNormalization, .inPlace = InPlace::Elementwise},
        {.name = "quantized softmax", .kinds = {Softmax}, .applies = Quantized,
         .check = CheckQuantizedSoftmax, .make = MakeQuantizedSoftmax, .inPlace = InPlace::Elementwise},
        {.name = "normalization", .kinds = {Normalization}, .applies = Floats,
         .make = MakeNormalization, .inPlace = InPlace::FirstInput},
        {.name = "arg reduce", .kinds = {ArgReduce},
         .check = CheckArgReduce, .make = MakeArgReduce},
        {.name = "top one", .kinds = {TopK}, .applies = NotEmpty,
         .check = CheckArgReduce, .make = MakeArgReduce},
        {.name = "dynamic quantize", .kinds = {DynamicQuantize}, .applies = NotEmpty,
         .make = MakeDynamicQuantize, .inputs = Never},

        // Data movement.
        {.name = "copy", .kinds = {MemCopy, Reshape, Transpose, Slice, Concat, Pad, Bitcast},
         .check = CheckCopy, .make = MakeCopy, .inputs = AnyAxis},
        {.name = "gather and dequantize", .kinds = {Gather},
         .check = CheckDequantizingGather, .make = MakeGather, .inputs = Never},
        {.name = "gather", .kinds = {Gather}, .applies = NotDequantizing,
         .make = MakeGather, .inputs = AnyAxis},
        {.name = "scatter", .kinds = {Scatter},
         .check = CheckScatter, .make = MakeScatter, .inputs = Never, .inPlace = InPlace::FirstInput},
        {.name = "resize", .kinds = {Resize}, .applies = Floats,
         .check = CheckResize, .make = MakeResize},
        {.name = "quantized resize", .kinds = {Resize}, .applies = Quantized,
         .check = CheckResize, .make = MakeResize},

        // Layers that take too little time in models to need a fast kernel.
        {.name = "reference",
         .kinds = {NonZero, TopK, Unique, NonMaxSuppression, Fourier, Convert, Gather, DynamicQuantize},
         .make = MakeReference, .inputs = Never},
        {.name = "reference", .kinds = {Unary, Binary, Compare, Pooling, Resize, Softmax, Recurrent, Reduce, ArgReduce},
         .applies = NotFloatData, .make = MakeReference, .inputs = Never, .inPlace = InPlace::Elementwise},
        {.name = "reference", .kinds = {Convolution, TransposedConvolution, MatMul}, .applies = DoubleData,
         .make = MakeReference, .inputs = Never},
        // A rewrite splits a pooling over a volume into two passes that have kernels, unless it is strict.
        {.name = "reference", .kinds = {Pooling}, .applies = Strict,
         .make = MakeReference, .inputs = Never},
    };
    // clang-format on
    return {table, std::size(table)};
}

} // namespace

Choice ChooseCandidate(const Query& query)
{
    const FusedOp& op = query.op;
    if (op.whole.GetKind() == LayerKind::PreCompiled)
        return {nullptr, "it compiles no layers"};
    const char* reason = Floats(op) ? "it has no kernel for this kind of layer" : "it computes in float32 only";
    for (const Candidate& row : GetCandidates())
    {
        const bool hasKind = row.kinds.size() == 0 || std::ranges::count(row.kinds, op.head.GetKind()) > 0;
        if (!hasKind || (row.applies && !row.applies(op)))
            continue;
        reason = row.check ? row.check(query) : nullptr;
        if (!reason)
            return {&row, nullptr};
    }
    return {nullptr, reason};
}

bool Candidate::TakesStrides(const FusedOp& op, PortSide side, unsigned slot, const ByteStrides& strides) const
{
    const bool isInput = side == PortSide::Input;
    for (std::size_t index = firstDenseInput; isInput && index < op.slots.size(); ++index)
    {
        if (op.Slot(index) == slot)
            return false;
    }
    if (const Strided strided = isInput ? inputs : outputs; strided != Strided::Rows)
        return strided == Strided::AnyAxis;
    const TensorInfo& info = (isInput ? op.whole.GetInputs() : op.whole.GetOutputs())[slot].info;
    const unsigned last = info.GetNumDimensions() - 1;
    const Size size = GetDataTypeSize(info.GetDataType());
    return (info.GetShape()[last] == 1 || strides[last] == size) &&
           std::ranges::all_of(BroadcastStrides(info.GetShape(), strides), [size](Size s) { return s % size == 0; });
}

bool Candidate::RunsInPlace(const FusedOp& op, unsigned slot) const
{
    const LayerKind kind = op.head.GetKind();
    const std::vector<Port>& ports = op.whole.GetInputs();
    if (inPlace == InPlace::Elementwise)
        return kind == LayerKind::Unary || kind == LayerKind::Binary || kind == LayerKind::Softmax;
    if (inPlace == InPlace::FirstInput)
        return slot == 0 && std::ranges::count(ports, ports[0].value, &Port::value) == 1;
    return inPlace == InPlace::Residual && op.residualSlot == slot && std::ranges::count(op.slots, slot) == 0;
}

} // namespace ulna::cpu
