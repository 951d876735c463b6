#include "backends/cpu/dispatch/Candidates.hpp"

#include "backends/cpu/fusion/Groups.hpp"
#include "backends/cpu/workloads/Quantized.hpp"
#include "backends/reference/RefBackend.hpp"

namespace ulna::cpu
{
namespace
{

bool NotEmpty(const FusedOp& op) { return AllTensors(op.whole, &TensorInfo::GetNumElements); }
bool Quantized(const FusedOp& op) { return IsQuantizedLayer(op.whole); }
bool NotFloatData(const FusedOp& op) { return op.Input(0).info.GetDataType() != DataType::Float32; }
bool DoubleData(const FusedOp& op) { return op.Input(0).info.GetDataType() == DataType::Float64; }
bool Strict(const FusedOp& op) { return op.IsLast() && op.head.GetOperation().IsStrict(); }
bool Booleans(const FusedOp& op) { return op.Input(0).info.GetDataType() == DataType::Boolean; }
bool WholeNumbers(const FusedOp& op)
{
    const DataType type = op.Input(0).info.GetDataType();
    return IsWhole(type) || type == DataType::Unsigned64;
}

bool Floats(const FusedOp& op)
{
    return AllTensors(op.whole, [](const TensorInfo& info) { return info.GetDataType() == DataType::Float32; });
}

bool ComputesInFloat16(const FusedOp& op)
{
    const LayerKind kind = op.head.GetKind();
    return (IsGemm(op.head) || kind == LayerKind::Unary || kind == LayerKind::Binary || kind == LayerKind::Pooling) &&
           AllTensors(op.whole, [](const TensorInfo& info) { return info.GetDataType() == DataType::Float16; });
}

bool Chain(const FusedOp& op) { return !op.IsLast(); }
bool Depthwise(const FusedOp& op) { return IsDepthwise(op.head); }
bool FloatChain(const FusedOp& op) { return !op.IsLast() && Floats(op); }
bool OneFloatOp(const FusedOp& op) { return op.IsLast() && Floats(op); }
bool FloatDepthwise(const FusedOp& op) { return IsDepthwise(op.head) && Floats(op); }
bool FloatVaryingFilters(const FusedOp& op) { return HasVaryingFilters(op.head) && Floats(op); }
bool QuantizesBlocks(const FusedOp& op) { return op.quantizesBlocks; }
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

/// CpuRef's own workload, so that a model with a rare layer still runs on CpuAcc alone. Such a layer is never fused.
constexpr WorkloadType ReferenceKernels = {.make = [](const Setup& setup) {
    return reference::CreateWorkload({setup.queue, setup.op.whole.GetOperation()}, setup.info);
}};

Span<Candidate> GetCandidates()
{
    using enum LayerKind;
    using enum Strided;
    using namespace workload;
    // A row says first what it serves, and then how it runs.
    // clang-format off
    static const Candidate table[] = {
        {.name = "group", .applies = IsGroup, .type = group, .inputs = LongRows, .outputs = LongRows,
         .inPlace = InPlace::Group},
        {.name = "weighted gather", .kinds = {Gather}, .applies = Chain, .type = weightedGather, .inputs = Never},
        {.name = "overlap add", .kinds = {TransposedConvolution}, .applies = OneFloatOp, .type = overlapAdd,
         .outputs = Never},
        {.name = "planar convolution", .kinds = {Transpose, Convolution, TransposedConvolution, Pooling},
         .applies = Floats, .type = planar},
        {.name = "depth-first chain", .applies = FloatChain, .type = chain},

        // GEMM and convolution.
        {.name = "integer winograd", .kinds = {Convolution}, .applies = IntegerImages, .type = integerWinograd,
         .inPlace = InPlace::Residual},
        {.name = "integer depthwise", .kinds = {Convolution}, .applies = IntegerImages, .type = integerDepthwise},
        {.name = "integer gemm", .kinds = {Convolution, TransposedConvolution, MatMul}, .applies = NotFloatData,
         .type = integerGemm, .inPlace = InPlace::Residual},
        {.name = "depthwise", .kinds = {Convolution}, .applies = FloatDepthwise, .type = depthwise},
        {.name = "winograd", .kinds = {Convolution}, .applies = Floats, .type = winograd},
        {.name = "winograd", .kinds = {Convolution}, .applies = Floats, .type = lineWinograd},
        {.name = "dynamic block gemm", .kinds = {MatMul}, .applies = QuantizesBlocks, .type = dynamicBlockGemm,
         .inPlace = InPlace::Residual},
        {.name = "dynamically quantized gemm", .kinds = {MatMul}, .applies = Floats, .type = dynamicGemm,
         .inPlace = InPlace::Residual},
        {.name = "gemm of varying filters", .kinds = {Convolution, TransposedConvolution},
         .applies = FloatVaryingFilters, .type = floatGemm, .firstDenseInput = 1, .inPlace = InPlace::Residual},
        {.name = "unpacked gemm", .kinds = {MatMul}, .applies = Floats, .type = unpackedGemm},
        {.name = "gemm", .kinds = {Convolution, TransposedConvolution, MatMul}, .applies = Floats, .type = floatGemm,
         .inPlace = InPlace::Residual},

        // Sequences.
        {.name = "attention", .kinds = {Attention, DecoderAttention}, .type = attention, .firstDenseInput = 3,
         .transposableInput = 2},
        {.name = "rotary", .kinds = {Rotary}, .type = rotary, .firstDenseInput = 1, .inPlace = InPlace::FirstInput},
        {.name = "integer lstm", .kinds = {Recurrent}, .applies = NotEmpty, .type = integerLstm, .inputs = Never},
        {.name = "recurrent", .kinds = {Recurrent}, .type = recurrent},
        {.name = "fft", .kinds = {Fourier}, .applies = NotEmpty, .type = fourier},

        // Elementwise layers.
        {.name = "elementwise", .kinds = {Unary, Binary}, .applies = Floats, .type = elementwise,
         .inPlace = InPlace::Elementwise},
        {.name = "int8 elementwise", .kinds = {Unary, Binary, Convert}, .applies = Quantized, .type = byteElementwise,
         .inPlace = InPlace::Elementwise},
        {.name = "quantized through floats", .kinds = {Unary, Binary, Convert}, .applies = Quantized,
         .type = widenedElementwise, .inPlace = InPlace::Elementwise},
        {.name = "int16 table", .kinds = {Unary}, .applies = Quantized, .type = int16Table,
         .inPlace = InPlace::Elementwise},
        {.name = "convert", .kinds = {Convert}, .applies = VectorConversion, .type = convert},
        {.name = "vector compare", .kinds = {Compare}, .type = masks, .inputs = AnyAxis, .outputs = Never},
        {.name = "vector select", .kinds = {Select}, .type = masks, .inputs = AnyAxis, .outputs = Never},
        {.name = "vector cast", .kinds = {Convert}, .type = masks, .inputs = AnyAxis, .outputs = Never},
        {.name = "vector logic", .kinds = {Unary, Binary}, .applies = Booleans, .type = masks, .inputs = AnyAxis,
         .outputs = Never, .inPlace = InPlace::Elementwise},
        {.name = "vector integers", .kinds = {Unary, Binary}, .applies = WholeNumbers, .type = masks, .inputs = AnyAxis,
         .outputs = Never, .inPlace = InPlace::Elementwise},
        {.name = "vector doubles", .kinds = {Unary, Binary}, .applies = DoubleData, .type = masks, .inputs = AnyAxis,
         .outputs = Never, .inPlace = InPlace::Elementwise},
        {.name = "scalar fallback", .kinds = {Unary, Binary}, .applies = WholeNumbers, .type = scalarFallback,
         .inputs = AnyAxis, .outputs = Never, .inPlace = InPlace::Elementwise},
        {.name = "scalar fallback", .kinds = {Convert, Compare, Select}, .type = scalarFallback, .inputs = AnyAxis,
         .outputs = Never},
        {.name = "running sum", .kinds = {CumSum}, .type = cumSum, .inputs = AnyAxis, .outputs = Never},

        // Pooling and reductions.
        {.name = "pooling", .kinds = {Pooling}, .applies = Floats, .type = pooling},
        {.name = "quantized pooling", .kinds = {Pooling}, .applies = Quantized, .type = quantizedPooling},
        {.name = "reduce", .kinds = {Reduce}, .applies = Floats, .type = reduce},
        {.name = "quantized reduce", .kinds = {Reduce}, .applies = Quantized, .type = quantizedReduce},
        {.name = "softmax", .kinds = {Softmax}, .applies = Floats, .type = normalization,
         .inPlace = InPlace::Elementwise},
        {.name = "quantized softmax", .kinds = {Softmax}, .applies = Quantized, .type = quantizedSoftmax,
         .inPlace = InPlace::Elementwise},
        {.name = "log softmax", .kinds = {LogSoftmax}, .applies = Floats, .type = normalization,
         .inPlace = InPlace::FirstInput},
        {.name = "quantized log softmax", .kinds = {LogSoftmax}, .applies = Quantized, .type = quantizedSoftmax},
        {.name = "normalization", .kinds = {Normalization}, .applies = Floats, .type = normalization,
         .inPlace = InPlace::FirstInput},
        {.name = "arg reduce", .kinds = {ArgReduce}, .type = argReduce},
        {.name = "scalar reduce", .kinds = {Reduce, ArgReduce}, .type = plainReduce, .inputs = AnyAxis},
        {.name = "top one", .kinds = {TopK}, .applies = NotEmpty, .type = argReduce},
        {.name = "top k", .kinds = {TopK}, .type = topK, .inputs = Never},
        {.name = "unique", .kinds = {Unique}, .type = unique, .inputs = Never},
        {.name = "non-zero", .kinds = {NonZero}, .type = nonZero, .inputs = Never},
        {.name = "dynamic quantize", .kinds = {DynamicQuantize}, .applies = NotEmpty, .type = dynamicQuantize,
         .inputs = Never},

        // Data movement.
        {.name = "copy", .kinds = {MemCopy, Reshape, Transpose, Slice, Concat, Pad, Bitcast}, .type = copy,
         .inputs = AnyAxis},
        {.name = "gather and dequantize", .kinds = {Gather}, .type = dequantizingGather, .inputs = Never},
        {.name = "gather", .kinds = {Gather}, .applies = NotDequantizing, .type = gather, .inputs = AnyAxis},
        {.name = "scatter", .kinds = {Scatter}, .type = scatter, .firstDenseInput = 1, .inPlace = InPlace::FirstInput},
        {.name = "resize", .kinds = {Resize}, .applies = Floats, .type = resize},
        {.name = "quantized resize", .kinds = {Resize}, .applies = Quantized, .type = resize},

        // Layers that take too little time in models to need a fast kernel.
        {.name = "reference",
         .kinds = {NonZero, TopK, Unique, NonMaxSuppression, Fourier, Convert, Gather, DynamicQuantize, Bitcast},
         .type = ReferenceKernels, .inputs = Never},
        {.name = "reference", .kinds = {Unary, Binary, Compare, Pooling, Resize, Softmax, Recurrent, Reduce, ArgReduce,
                                        CumSum, LogSoftmax},
         .applies = NotFloatData, .type = ReferenceKernels, .inputs = Never, .inPlace = InPlace::Elementwise},
        {.name = "reference", .kinds = {Convolution, TransposedConvolution, MatMul}, .applies = DoubleData,
         .type = ReferenceKernels, .inputs = Never},
        // A rewrite splits a pooling over a volume into two passes that have kernels, unless it is strict.
        {.name = "reference", .kinds = {Pooling}, .applies = Strict, .type = ReferenceKernels, .inputs = Never},
    };
    // clang-format on
    return {table, std::size(table)};
}

/// For the layers that compute in float16, where the level does. One that no row accepts is offered again in float32.
Span<Candidate> GetFloat16Candidates()
{
    using enum LayerKind;
    using namespace workload;
    // clang-format off
    static const Candidate table[] = {
        {.name = "depth-first chain", .applies = Chain, .type = chain},
        {.name = "depthwise", .kinds = {Convolution}, .applies = Depthwise, .type = depthwise},
        {.name = "gemm", .kinds = {Convolution, TransposedConvolution, MatMul}, .type = float16Gemm,
         .inPlace = InPlace::Residual},
        {.name = "elementwise", .kinds = {Unary, Binary}, .type = float16Elementwise, .inPlace = InPlace::Elementwise},
        {.name = "pooling", .kinds = {Pooling}, .type = pooling},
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
    if (op.head.GetKind() == LayerKind::DynamicBlockMatMul)
        return {nullptr, "its weights and bias must be constant, and its blocks neither tiny nor very many"};
    const char* reason = Floats(op) ? "it has no kernel for this kind of layer" : "it computes in float32 only";
    const bool isFloat16 = query.kernels.float16 && ComputesInFloat16(op);
    for (const Candidate& row : isFloat16 ? GetFloat16Candidates() : GetCandidates())
    {
        const bool hasKind = row.kinds.size() == 0 || std::ranges::count(row.kinds, op.head.GetKind()) > 0;
        if (!hasKind || (row.applies && !row.applies(op)))
            continue;
        reason = row.type.check ? row.type.check(query) : nullptr;
        if (!reason)
            return {&row, nullptr};
    }
    return {nullptr, reason};
}

Strided Candidate::StridedInput(const FusedOp& op, unsigned slot) const
{
    for (std::size_t index = firstDenseInput; index < op.slots.size(); ++index)
    {
        if (op.Slot(index) == slot)
            return Strided::Never;
    }
    return transposableInput < op.slots.size() && op.Slot(transposableInput) == slot ? Strided::RowsOrSecondAxis
                                                                                     : inputs;
}

bool Candidate::TakesStrides(const FusedOp& op, PortSide side, unsigned slot, const ByteStrides& strides) const
{
    return side == PortSide::Input ? cpu::TakesStrides(StridedInput(op, slot), op.whole.GetInputs()[slot].info, strides)
                                   : cpu::TakesStrides(outputs, op.whole.GetOutputs()[slot].info, strides);
}

bool Candidate::RunsInPlace(const FusedOp& op, unsigned slot) const
{
    const LayerKind kind = op.head.GetKind();
    const std::vector<Port>& ports = op.whole.GetInputs();
    if (inPlace == InPlace::Elementwise)
        return kind == LayerKind::Unary || kind == LayerKind::Binary || kind == LayerKind::Softmax;
    if (inPlace == InPlace::Group)
        return op.whole.GetOutputs().size() == 1 &&
               op.whole.GetOutputs()[0].info.GetShape() == DomainOf(op.head).GetShape();
    if (inPlace == InPlace::FirstInput)
        return slot == 0 && std::ranges::count(ports, ports[0].value, &Port::value) == 1;
    return inPlace == InPlace::Residual && op.residualSlot == slot && std::ranges::count(op.slots, slot) == 0;
}

} // namespace ulna::cpu
