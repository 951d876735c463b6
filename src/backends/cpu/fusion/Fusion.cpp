#include "backends/cpu/fusion/Fusion.hpp"

#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/fusion/DepthFirstPlanner.hpp"
#include "backends/cpu/fusion/Groups.hpp"
#include "backends/cpu/workloads/Quantized.hpp"
#include "backends/cpu/workloads/conv/Phases.hpp"
#include "backends/cpu/workloads/conv/PlanarChoice.hpp"
#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"
#include "base/PooledMap.hpp"

#include <ulna/backends/WeightOnly.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

namespace ulna::cpu
{
namespace
{

bool IsFloat(const Layer& layer) { return layer.GetOutputs()[0].info.GetDataType() == DataType::Float32; }

bool IsFloat16(const Layer& layer) { return layer.GetOutputs()[0].info.GetDataType() == DataType::Float16; }

bool IsResidualAdd(const Layer& layer)
{
    const auto* binary = layer.As<BinaryDescriptor>();
    return binary && binary->function == BinaryFunction::Add &&
           (IsFloat(layer) || IsFloat16(layer) || ArithmeticOf(layer)) &&
           layer.GetInputs()[0].info.GetShape() == layer.GetInputs()[1].info.GetShape();
}

/// The input of a Binary that `earlier` does not make.
const Port& OtherOperand(const Layer& binary, const Layer& earlier)
{
    return binary.GetInputs()[binary.GetInputs()[0].value == earlier.GetOutputs()[0].value ? 1 : 0];
}

/// Whether a layer applies that function to the result of `earlier`, with one float or one for each column.
bool AppliesByColumn(BinaryFunction function, const Layer& earlier, const Layer& layer)
{
    const auto* binary = layer.As<BinaryDescriptor>();
    if (!binary || binary->function != function || !IsFloat(layer))
        return false;
    const TensorShape& terms = OtherOperand(layer, earlier).info.GetShape();
    return layer.GetOutputs()[0].info.GetShape() == earlier.GetOutputs()[0].info.GetShape() &&
           terms.GetNumElements() == terms[terms.GetNumDimensions() - 1];
}

/// Whether these are a product of plain bytes, with their zero points, and the two layers that scale its sums.
bool ScalesSums(const Layer& head, const Layer& convert, const Layer& multiply)
{
    return IsGemm(head) && head.GetInputs().size() == 4 && !IsPlainDepthwise(head) &&
           convert.GetKind() == LayerKind::Convert && IsFloat(convert) &&
           AppliesByColumn(BinaryFunction::Mul, convert, multiply);
}

/// Null if the function is not one of FusedOp::activation.
RowKernel UnaryKernels::* KernelOfActivation(UnaryFunction function)
{
    return function == UnaryFunction::Silu       ? &UnaryKernels::silu
           : function == UnaryFunction::Gelu     ? &UnaryKernels::gelu
           : function == UnaryFunction::GeluTanh ? &UnaryKernels::geluTanh
                                                 : nullptr;
}

/// A matrix product of plain bytes or of quantized weights, which is quick enough for another pass to matter.
bool IsQuantizedMatMul(const Layer& layer)
{
    return layer.GetKind() == LayerKind::MatMul &&
           (layer.GetInputs().size() == 4 ||
            dynamic_cast<const DequantizedWeights*>(layer.GetInputs()[1].constant.get()));
}

bool IsActivationOf(const Layer& head, const Layer& layer)
{
    const auto* unary = layer.As<UnaryDescriptor>();
    if (!unary)
        return false;
    if (IsGemm(head) && !IsFloat(layer) && !IsFloat16(layer))
        return HasTable(layer);
    if (unary->function == UnaryFunction::Clamp && head.GetKind() == LayerKind::Binary)
    {
        // Any other Binary runs in scalar loops or on CpuRef's kernels, which have no epilogue.
        const Span<Layer> tail(&layer, 1);
        return IsFloat(head) || IsFloat16(head) ||
               (IsQuantizedLayer(head) && (RunsOnBytes(head, tail) || RunsThroughFloats(head, tail)));
    }
    if (unary->function == UnaryFunction::Clamp)
        return IsGemm(head);
    // A GEMM flushes denormals, which a strict layer must keep.
    if (KernelOfActivation(unary->function))
        return IsQuantizedMatMul(head) && !layer.GetOperation().IsStrict();
    // The epilogue's hard-swish multiplies by 1 / 6.
    return unary->function == UnaryFunction::HardSwish && IsGemm(head) && !layer.GetOperation().IsStrict();
}

unsigned SlotOf(const Layer& layer, ValueId value)
{
    return static_cast<unsigned>(std::ranges::find(layer.GetInputs(), value, &Port::value) - layer.GetInputs().begin());
}

/// The workloads read float weights from their handle if the bias comes at run time. So such a weight-only layer is
/// not widened here: no workload accepts it, and the compiler then offers its float form. The same goes for a
/// DynamicBlockMatMul that has no kernel, which must not run as a float layer.
bool CanWiden(const Layer& layer)
{
    const auto* dynamic = layer.As<DynamicBlockMatMulDescriptor>();
    return GetWeightQuantization(layer.GetOperation()) && (!dynamic || BlockWeights::SuitsDynamic(dynamic->weights)) &&
           std::all_of(layer.GetInputs().begin() + 1, layer.GetInputs().end(),
                       [](const Port& port) { return port.constant; });
}

Layer AsFloat(const Layer& layer) { return CanWiden(layer) ? WidenWeights(layer) : layer; }

/// A fused layer of the same parts as float layers, with the same slots. Null if no part is weight-only.
std::shared_ptr<const Layer> MakeFloatTwin(const Layer& layer, std::vector<unsigned>& unreadSlots)
{
    if (std::ranges::none_of(PartsOf(layer), CanWiden))
        return nullptr;
    std::vector<Port> inputs = layer.GetInputs();
    std::vector<Layer> parts;
    for (const Layer& part : PartsOf(layer))
    {
        parts.push_back(AsFloat(part));
        if (!CanWiden(part))
            continue;
        const auto slotOf = [&](unsigned index) { return SlotOf(layer, part.GetInputs()[index].value); };
        inputs[slotOf(WeightOnlyInputs::packed)] = parts.back().GetInputs()[1];
        unreadSlots.insert(unreadSlots.end(), {slotOf(WeightOnlyInputs::scales), slotOf(WeightOnlyInputs::zeroPoints)});
    }
    return std::make_shared<const Layer>(FusedDescriptor{{layer.GetOutputs()[0].info}}, layer.GetName(),
                                         std::move(inputs), layer.GetOutputs(), std::move(parts));
}

bool TakesResidual(const Layer& head) { return IsGemm(head) && !IsDepthwise(head); }

/// For each layer, the only one that reads its result, if there is such a one. A value can vanish into a fused layer
/// only if one port, of a layer in this subgraph, is all that reads it.
using SoleReaders = std::vector<std::optional<std::size_t>>;

SoleReaders FindSoleReaders(const Subgraph& subgraph)
{
    PooledMap<ValueId, std::optional<std::size_t>> ofValues;
    ofValues.reserve(2 * subgraph.layers.size());
    for (const ValueId output : subgraph.outputs)
        ofValues[output] = std::nullopt;
    for (std::size_t index = 0; index < subgraph.layers.size(); ++index)
    {
        for (const Port& input : subgraph.layers[index].GetInputs())
        {
            if (const auto [entry, isNew] = ofValues.try_emplace(input.value, index); !isNew)
                entry->second = std::nullopt;
        }
    }
    SoleReaders readers;
    for (const Layer& layer : subgraph.layers)
        readers.push_back(ofValues[layer.GetOutputs()[0].value]);
    return readers;
}

/// For each layer, the fused op that it heads, which is empty if it is in an earlier one.
std::vector<Members> FindFusedOps(const std::vector<Layer>& layers, const SoleReaders& readers)
{
    std::vector<Members> ops(layers.size());
    std::vector<bool> taken(layers.size());
    for (std::size_t index = 0; index < layers.size(); ++index)
    {
        if (taken[index])
            continue;
        const Layer& head = layers[index];
        Members& op = ops[index] = {index};
        const auto extend = [&](const auto& suits) {
            if (const auto next = readers[op.back()]; next && !taken[*next] && suits(layers[*next]))
                taken[op.emplace_back(*next)] = true;
        };
        const auto convert = readers[index];
        if (const auto multiply = convert ? readers[*convert] : std::nullopt;
            multiply && !taken[*multiply] && ScalesSums(head, layers[*convert], layers[*multiply]))
        {
            taken[op.emplace_back(*convert)] = true;
            taken[op.emplace_back(*multiply)] = true;
            extend([&](const Layer& layer) { return AppliesByColumn(BinaryFunction::Add, layers[*multiply], layer); });
        }
        if (TakesResidual(head))
            extend(IsResidualAdd);
        extend([&](const Layer& layer) { return IsActivationOf(head, layer); });
    }
    return ops;
}

/// Takes from `ops` each window layer that runs on planes and absorbs a transpose, and adds it to `fused`.
void FuseTransposes(const std::vector<Layer>& layers, const SoleReaders& readers, const Kernels& kernels,
                    std::vector<Members>& ops, std::vector<Substitution>& fused)
{
    std::vector<std::optional<std::size_t>> transposeBefore(layers.size());
    for (std::size_t index = 0; index < layers.size(); ++index)
    {
        Members& op = ops[index];
        if (op.empty())
            continue;
        if (const auto reader = readers[index]; reader && MovesChannels(layers[index], true))
            transposeBefore[*reader] = index;
        const std::optional<std::size_t> before = transposeBefore[index];
        const std::optional<std::size_t> after = readers[op.back()];
        const bool hasAfter = after && MovesChannels(layers[*after], false);
        const bool hasResidual = op.size() > 1 && layers[op[1]].GetKind() == LayerKind::Binary;
        if ((!before && !hasAfter) || hasResidual ||
            !SuitsPlanes(layers[index], kernels, before.has_value(), hasAfter) ||
            (IsGemm(layers[index]) && Phases::Refusal(FusedOp(layers[index]))))
            continue;
        std::vector<std::size_t>& members = fused.emplace_back().layers;
        for (const auto& member : {before, std::optional(index), hasAfter ? after : std::nullopt})
        {
            if (const Members taken = member ? std::exchange(ops[*member], {}) : Members(); member)
                members.insert(members.end(), taken.begin(), taken.end());
        }
    }
}

/// Takes from `ops` the layers of each weighted gather, and adds them to `fused`.
void FuseGathers(const std::vector<Layer>& layers, const SoleReaders& readers, std::vector<Members>& ops,
                 std::vector<Substitution>& fused)
{
    for (std::size_t index = 0; index < layers.size(); ++index)
    {
        const auto multiply = layers[index].GetKind() == LayerKind::Gather ? readers[index] : std::nullopt;
        const auto reduce = multiply ? readers[*multiply] : std::nullopt;
        if (!multiply || !reduce || ops[*multiply].size() != 1 ||
            !IsWeightedGather(layers[index], layers[*multiply], layers[*reduce]))
            continue;
        fused.push_back({{index, *multiply, *reduce}});
        ops[index] = ops[*multiply] = ops[*reduce] = {};
    }
}

/// Adds the groups among the `loose` ops, which are in no chain with a window or a GEMM, and then the ops that are
/// left.
void FuseGroups(const std::vector<Layer>& layers, const std::vector<Members>& loose, std::vector<Substitution>& fused)
{
    std::vector<bool> isFree(layers.size());
    for (const Members& op : loose)
    {
        for (const std::size_t member : op)
            isFree[member] = !IsGemm(layers[op.front()]);
    }
    for (const Members& group : FindGroups(layers, isFree))
    {
        fused.push_back({group});
        for (const std::size_t member : group)
            isFree[member] = false;
    }
    for (const Members& op : loose)
    {
        if (op.size() > 1 &&
            (IsGemm(layers[op.front()]) || std::ranges::all_of(op, [&](std::size_t k) { return isFree[k]; })))
            fused.push_back({op});
    }
}

} // namespace

bool IsGemm(const Layer& layer)
{
    return layer.GetKind() == LayerKind::Convolution || layer.GetKind() == LayerKind::TransposedConvolution ||
           layer.GetKind() == LayerKind::MatMul;
}

bool IsWeightedGather(const Layer& gather, const Layer& multiply, const Layer& reduce)
{
    const auto* picks = gather.As<GatherDescriptor>();
    const auto* binary = multiply.As<BinaryDescriptor>();
    const auto* sum = reduce.As<ReduceDescriptor>();
    if (!picks || picks->dequantize || picks->addressing.axis != 0 || !binary ||
        binary->function != BinaryFunction::Mul || !sum || sum->function != ReduceFunction::Sum || !IsFloat(reduce) ||
        multiply.GetOperation().IsStrict() || reduce.GetOperation().IsStrict())
        return false;
    const TensorShape& indices = gather.GetInputs()[1].info.GetShape();
    const unsigned last = indices.GetNumDimensions() - 1;
    const std::uint64_t results = reduce.GetOutputs()[0].info.GetNumElements();
    return gather.GetInputs()[0].info.GetNumDimensions() == 2 && indices[last] == 1 && !sum->axes[last] &&
           OtherOperand(multiply, gather).info.GetShape() == indices && results > 0 && indices.GetNumElements() > 0 &&
           multiply.GetOutputs()[0].info.GetNumElements() / results <= LongSum;
}

bool HasVaryingFilters(const Layer& layer)
{
    const std::vector<Port>& inputs = layer.GetInputs();
    return (layer.GetKind() == LayerKind::Convolution || layer.GetKind() == LayerKind::TransposedConvolution) &&
           std::any_of(inputs.begin() + 1, inputs.end(), [](const Port& port) { return !port.constant; });
}

bool IsDepthwise(const Layer& layer)
{
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    if (!convolution || HasVaryingFilters(layer))
        return false;
    const TensorShape& weights = layer.GetInputs()[1].info.GetShape();
    return weights.GetNumDimensions() == 4 && convolution->groups == weights[0] && weights[3] == 1;
}

bool IsPlainDepthwise(const Layer& layer)
{
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    const std::vector<Port>& inputs = layer.GetInputs();
    if (!convolution || inputs.size() != 4 || !inputs[1].constant || !inputs[3].constant)
        return false;
    // The kernels sum in float32, which is exact for so many products of bytes.
    constexpr std::uint64_t mostTaps = 256;
    const TensorShape& weights = inputs[1].info.GetShape();
    return weights.GetNumDimensions() == 4 && convolution->groups == weights[0] && weights[0] > 1 && weights[3] == 1 &&
           weights.GetNumElements() > 0 && weights.GetNumElements() <= mostTaps * weights[0];
}

std::vector<Substitution> Fuse(const Subgraph& subgraph, const Kernels& kernels, Size threads)
{
    std::vector<Layer> floatLayers;
    if (std::ranges::any_of(subgraph.layers, CanWiden))
        std::ranges::transform(subgraph.layers, std::back_inserter(floatLayers), AsFloat);
    const std::vector<Layer>& layers = floatLayers.empty() ? subgraph.layers : floatLayers;
    const SoleReaders readers = FindSoleReaders(subgraph);
    std::vector<Members> ops = FindFusedOps(layers, readers);
    std::vector<Substitution> fused;
    FuseTransposes(layers, readers, kernels, ops, fused);
    FuseGathers(layers, readers, ops, fused);
    std::vector<Members> loose;
    for (std::size_t first = 0; first < layers.size(); ++first)
    {
        if (ops[first].empty())
            continue;
        SmallVector<Members, 4> chain = {std::exchange(ops[first], {})};
        SmallVector<const Layer*, 4> heads = {&layers[first]};
        while (CanStartChain(layers[first], kernels))
        {
            const std::size_t last = chain.back().back();
            const auto next = readers[last];
            if (!next || ops[*next].empty() ||
                !CanContinueChain(layers[*next], layers[last].GetOutputs()[0].value, kernels))
                break;
            chain.push_back(std::exchange(ops[*next], {}));
            heads.push_back(&layers[*next]);
        }
        const Members* op = chain.begin();
        for (const std::size_t length : CutChain(heads, kernels, threads))
        {
            const Span<Members> part(std::exchange(op, op + length), length);
            const auto isElementwise = [&](const Members& step) { return CyclesPerVector(layers[step.front()]) > 0; };
            if (length == 1 || std::ranges::all_of(part, isElementwise))
            {
                loose.insert(loose.end(), part.begin(), part.end());
                continue;
            }
            std::vector<std::size_t>& members = fused.emplace_back().layers;
            for (const Members& step : part)
                members.insert(members.end(), step.begin(), step.end());
        }
    }
    FuseGroups(layers, loose, fused);
    return fused;
}

Span<Layer> FusedOp::Parts() const { return {&head, static_cast<std::size_t>(PartsOf(whole).begin() + end - &head)}; }

FusedOp::FusedOp(const Layer& layer, std::size_t begin)
    : floatTwin(MakeFloatTwin(layer, unreadSlots)), whole(floatTwin ? *floatTwin : layer), head(PartsOf(whole)[begin]),
      quantizesBlocks(IsGemm(head) && PartsOf(layer)[begin].GetKind() == LayerKind::DynamicBlockMatMul),
      epilogue(NoEpilogue), end(begin + 1)
{
    for (const Port& input : head.GetInputs())
        slots.push_back(&head == &layer ? static_cast<unsigned>(slots.size()) : SlotOf(layer, input.value));
    const std::vector<Layer>& parts = whole.GetParts();
    const auto takeBinary = [&] {
        ++end;
        return SlotOf(layer, OtherOperand(parts[end - 1], parts[end - 2]).value);
    };
    if (end + 1 < parts.size() && ScalesSums(head, parts[end], parts[end + 1]))
    {
        ++end;
        scaleSlot = takeBinary();
        if (!IsLast() && AppliesByColumn(BinaryFunction::Add, parts[end - 1], parts[end]))
            biasSlot = takeBinary();
    }
    if (!IsLast() && head.GetKind() == LayerKind::Gather)
        weightSlot = takeBinary();
    if (!IsLast() && TakesResidual(head) && IsResidualAdd(parts[end]))
        residualSlot = takeBinary();
    if (!IsLast() && IsActivationOf(head, parts[end]))
    {
        const UnaryDescriptor& unary = *parts[end++].As<UnaryDescriptor>();
        if (unary.function == UnaryFunction::HardSwish)
            epilogue.hardSwish = true;
        else if (KernelOfActivation(unary.function))
        {
            // A quantized result is activated by the Requantizer's table.
            if (IsFloat(parts[end - 1]))
                activation = KernelOfActivation(unary.function);
        }
        else
            epilogue = {unary.alpha, unary.beta, false};
    }
}

} // namespace ulna::cpu
