#include "graph/ir/GraphRecorder.hpp"

#include "base/Format.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "graph/ir/FoldingCost.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Per-channel scales match the shape that the model declares, but the actual shape may differ from that.
void RequireScalesFit(const SymInfo& info)
{
    if (!info.HasMultipleQuantizationScales())
        return;
    const unsigned axis = info.GetQuantizationDim().value_or(0);
    const std::size_t count = info.GetQuantizationScales().size();
    if (axis >= info.GetNumDimensions() || info.GetShape()[axis] != count)
        Throw<LayerValidationException>("{} cannot have {} scales along axis {}", info, count, axis);
}

/// Guards that each size stays 0, stays 1, or stays above 1. So which tensors are empty, and which axes broadcast, is
/// the same in every run of a plan.
void SpecialiseSmallSizes(SymShape& shape)
{
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        shape[axis] = shape[axis] <= 1 ? Dim(shape[axis].Pin()) : shape[axis].Simplified();
}

void RequireSizeType(const SymValue& value)
{
    if (!IsSizeType(value.info.GetDataType()))
        Throw<LayerValidationException>("'{}' must be int32 or int64, not {}", value.name.Get(),
                                        value.info.GetDataType());
}

/// Of a constant or a size tensor.
KnownTensor ToKnown(const SymValue& value)
{
    return {value.info, value.constant, value.elements ? *value.elements : std::vector<Dim>()};
}

} // namespace

ConstantPtr internal::GenerateConstant(const TensorInfo& info, std::string_view formula,
                                       std::function<void(void*)> fill)
{
    const ConstantId identity = Fingerprint().AddBytes(formula.data(), formula.size()).Add(info).Get();
    return MakeGeneratedConstant(info, identity, std::move(fill));
}

void GraphRecorder::Reserve(std::size_t layers, std::size_t values)
{
    m_Graph.nodes.reserve(layers);
    m_Graph.values.reserve(values);
}

void GraphRecorder::BeginLayer(std::string name, std::string type)
{
    SetOrigin(std::make_shared<Origin>(Origin{std::move(name), std::move(type)}));
}

void GraphRecorder::SetOrigin(OriginPtr origin)
{
    m_Origin = std::move(origin);
    m_Graph.env->SetOrigin(m_Origin);
}

ValueId GraphRecorder::AddInput(const SymInfo& info, std::string name)
{
    info.Hint().GetNumBytes(); // Refuses a tensor that is too large to count.
    SymValue value = {info, std::move(name)};
    value.info.SetConstant(false);
    return m_Graph.inputs.emplace_back(m_Graph.AddValue(std::move(value)));
}

ValueId GraphRecorder::AddConstant(ConstantPtr constant, std::string name)
{
    const TensorInfo& info = constant->GetInfo();
    return m_Graph.AddValue({info, std::move(name), std::move(constant)});
}

ValueId GraphRecorder::AddConstant(const TensorInfo& info, const void* bytes)
{
    return AddConstant(MakeConstant(info, bytes));
}

ValueId GraphRecorder::AddSizes(const SymInfo& info, Span<Dim> elements)
{
    if (info.GetNumElements() != elements.size() || (!elements.empty() && !IsSizeType(info.GetDataType())))
        Throw<LayerValidationException>("{} cannot hold {} sizes", info, elements.size());
    std::vector<Dim> sizes(elements.begin(), elements.end());
    if (elements.size() > MaxSizeElements ||
        (info.GetShape().IsConstant() && std::ranges::all_of(sizes, &Dim::IsConstant)))
        return AddConstant(KnownTensor{info, nullptr, std::move(sizes)}.ToConstant());
    SymValue value = {.info = info, .name = {}, .elements = std::make_shared<std::vector<Dim>>(std::move(sizes))};
    value.info.SetConstant(false);
    return m_Graph.AddValue(std::move(value));
}

/// Folds integer arithmetic on size tensors. Arithmetic in floats is left to layers, because it is seldom about shapes,
/// and folding it takes guards. WorkOut() folds it if it is read.
std::optional<ValueId> GraphRecorder::AddFoldedSizes(const SymOperation& operation, Span<ValueId> inputs,
                                                     const SymInfo& output)
{
    // These two are most of a model's shape arithmetic.
    if (const SizeElements elements = m_Graph.values[inputs[0]].elements)
    {
        if (operation.GetKind() == LayerKind::Reshape)
            return AddSizes(output, *elements);
        if (const auto* slice = operation.As<SymSlice>(); slice && Rank(inputs[0]) == 1 && slice->step[0] == 1)
            return AddSizes(
                output, {elements->data() + slice->begin[0].Pin(), static_cast<std::size_t>(slice->shape[0].Pin())});
    }
    SmallVector<KnownTensor, 4> operands;
    for (const ValueId input : inputs)
    {
        const SymValue& value = m_Graph.values[input];
        if (value.fromSizes || !value.info.GetShape().IsConstant())
            return std::nullopt;
        operands.push_back(ToKnown(value));
    }
    const std::optional<KnownTensor> folded =
        IsFloatType(output.GetDataType()) ? std::nullopt : FoldSizes(operation, operands, output, m_Folder);
    if (!folded)
        return std::nullopt;
    return folded->constant ? AddConstant(folded->constant) : AddSizes(output, folded->elements);
}

ValueIds GraphRecorder::AddLayer(const SymOperation& operation, Span<ValueId> inputs, Span<SymInfo> like)
{
    m_InputInfos.clear();
    bool areConstant = true;
    bool areKnown = true;
    for (const ValueId input : inputs)
    {
        const SymValue& value = m_Graph.values[input];
        if (inputs.size() > 1)
            m_InputInfos.push_back(value.info);
        areConstant = areConstant && value.constant;
        areKnown = areKnown && value.IsKnown();
    }
    SymInfos infos = operation.InferOutputs(inputs.size() == 1 ? Span<SymInfo>(&FindInfo(inputs[0]), 1) : m_InputInfos);
    for (std::size_t k = 0; k < infos.size(); ++k)
    {
        SpecialiseSmallSizes(infos[k].GetShape());
        if (k < like.size() && infos[k].IsQuantized() && like[k].IsQuantized())
        {
            const SymShape shape = infos[k].GetShape();
            infos[k] = like[k];
            infos[k].SetShape(shape);
            infos[k].SetConstant(false);
            RequireScalesFit(infos[k]);
        }
    }

    ValueIds outputs;
    if (std::ranges::all_of(infos, [](const SymInfo& info) { return info.GetShape().IsEmpty(); }))
    {
        // An empty result does not depend on the inputs. Giving it no producer means that backends never see an empty
        // layer.
        for (const SymInfo& info : infos)
            outputs.push_back(AddSizes(info, {}));
        return outputs;
    }
    const bool folds = areKnown && operation.IsConstant() &&
                       std::ranges::all_of(infos, [](const SymInfo& info) { return info.GetShape().IsConstant(); });
    if (folds && areConstant)
    {
        // Shape arithmetic reshapes thousands of scalars.
        if (const Constant& first = *m_Graph.values[inputs[0]].constant; operation.GetKind() == LayerKind::Reshape &&
                                                                         first.GetInfo().GetNumBytes() <= TinyBytes &&
                                                                         !GetLazyOp(first))
            return {AddConstant(infos[0], first.Read().get())};
        LazyOp lazyOp = {operation.Pin(), {}, {infos.begin(), infos.end()}, m_Folder};
        lazyOp.operands.reserve(inputs.size());
        for (const ValueId input : inputs)
            lazyOp.operands.push_back(m_Graph.values[input].constant);
        for (ConstantPtr& result : FoldConstants(std::move(lazyOp)))
            outputs.push_back(AddConstant(std::move(result)));
        return outputs;
    }
    if (const auto sizes = folds && infos.size() == 1 ? AddFoldedSizes(operation, inputs, infos[0]) : std::nullopt)
        return {*sizes};

    for (SymInfo& info : infos)
        outputs.push_back(m_Graph.AddValue({std::move(info), {}}));
    m_Graph.nodes.push_back({operation, {inputs.begin(), inputs.end()}, outputs, {m_Origin}});
    const auto fromSizes = areKnown ? std::make_shared<SymNode>(m_Graph.nodes.back()) : nullptr;
    for (const ValueId output : outputs)
        m_Graph.values[output].fromSizes = fromSizes;
    return outputs;
}

void GraphRecorder::Name(ValueId value, const std::string& name)
{
    if (m_Graph.values[value].name.IsEmpty())
        m_Graph.values[value].name = name;
}

void GraphRecorder::ShareName(ValueId value, const ValueName& name)
{
    if (m_Graph.values[value].name.IsEmpty())
        m_Graph.values[value].name = name;
}

void GraphRecorder::SetGuardValues(std::vector<SymValue> guardValues)
{
    m_GuardValues = std::move(guardValues);
    m_NextGuardValue = 0;
}

void GraphRecorder::ForgetGuardsSince(std::size_t mark)
{
    m_Graph.env->RollBack(mark);
    if (!m_WorkedOut.empty())
        m_WorkedOut.clear();
}

/// Works out the outputs of a layer whose inputs have been: as expressions if it can, and otherwise by pinning.
/// Returns false if it may not pin, and would have to.
bool GraphRecorder::WorkOut(const SymNode& node, bool mayPin) const
{
    const auto hasConstantShape = [this](ValueId value) { return FindInfo(value).GetShape().IsConstant(); };
    if (!mayPin && !(node.operation.IsConstant() && std::ranges::all_of(node.outputs, hasConstantShape)))
        return false;
    LazyOp lazyOp = {node.operation.Pin(), {}, {}, m_Folder};
    for (const ValueId output : node.outputs)
        lazyOp.outputs.push_back(Info(output));
    std::vector<KnownTensor> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId input : node.inputs)
        operands.push_back(m_WorkedOut.at(input));
    const auto isConstant = [](const KnownTensor& operand) { return operand.constant != nullptr; };
    if (node.outputs.size() == 1 && !std::ranges::all_of(operands, isConstant))
    {
        if (std::optional<KnownTensor> folded = FoldSizes(node.operation, operands, lazyOp.outputs[0], m_Folder))
        {
            m_WorkedOut[node.outputs[0]] = std::move(*folded);
            return true;
        }
    }
    const auto isFixed = [](const KnownTensor& operand) {
        return std::ranges::all_of(operand.elements, &Dim::IsConstant);
    };
    if (!mayPin && !std::ranges::all_of(operands, isFixed))
        return false;
    for (const KnownTensor& operand : operands)
        lazyOp.operands.push_back(operand.ToConstant());
    const std::vector<ConstantPtr> results = FoldConstants(std::move(lazyOp));
    for (std::size_t k = 0; k < results.size(); ++k)
        m_WorkedOut[node.outputs[k]] = {results[k]->GetInfo(), results[k]};
    return true;
}

/// The chain behind the value may be as long as an unrolled loop, so this does not recurse.
bool GraphRecorder::WorkOut(ValueId value, bool mayPin) const
{
    for (std::vector<ValueId> pending = {value}; !pending.empty();)
    {
        const ValueId id = pending.back();
        const SymValue& next = m_Graph.values[id];
        const auto isMissing = [&](ValueId input) { return !m_WorkedOut.contains(input); };
        if (!isMissing(id))
            pending.pop_back();
        else if (!next.fromSizes)
            m_WorkedOut[id] = ToKnown(next);
        else if (std::ranges::any_of(next.fromSizes->inputs, isMissing))
            std::ranges::copy_if(next.fromSizes->inputs, std::back_inserter(pending), isMissing);
        else if (!WorkOut(*next.fromSizes, mayPin))
            return false;
    }
    return true;
}

KnownTensor GraphRecorder::Read(ValueId value, bool asSizes) const
{
    const SymValue& wanted = m_Graph.values[value];
    const bool mayBreak = asSizes && wanted.fromSizes && value < m_BreakableValues && m_GuardValues.empty() &&
                          wanted.info.GetShape().IsConstant() &&
                          wanted.info.GetShape().CountAtHints() <= MaxSizeElements;
    if (wanted.IsKnown() && !(mayBreak && !WorkOut(value, false) && ChooseBreak()))
    {
        if (wanted.fromSizes)
            WorkOut(value, true);
        KnownTensor known = wanted.fromSizes ? m_WorkedOut.at(value) : ToKnown(wanted);
        if (known.constant && GetLazyOp(*known.constant))
            EstimateFolding({known.constant}).Check();
        return known;
    }
    if (m_NextGuardValue < m_GuardValues.size())
        return ToKnown(m_GuardValues[m_NextGuardValue++]);
    throw UnknownValueException(
        Format("a shape depends on '{}', whose values are known only at run time", wanted.name.Get()), value,
        asSizes && wanted.info.GetNumElements().Pin() <= std::int64_t{MaxSizeElements});
}

ConstantPtr GraphRecorder::ReadConstant(ValueId value) const { return Read(value, false).ToConstant(); }

std::vector<std::int64_t> GraphRecorder::ReadIntegers(ValueId value) const
{
    RequireSizeType(m_Graph.values[value]);
    return Shape(value).IsEmpty() ? std::vector<std::int64_t>() : ReadIntegerConstant(*ReadConstant(value));
}

std::vector<Dim> GraphRecorder::ReadSizes(ValueId value) const
{
    RequireSizeType(m_Graph.values[value]);
    if (Shape(value).IsEmpty())
        return {};
    if (const SizeElements& elements = m_Graph.values[value].elements)
        return *elements;
    KnownTensor known = Read(value, true);
    if (!known.constant)
        return std::move(known.elements);
    const std::vector<std::int64_t> integers = ReadIntegerConstant(*known.constant);
    return {integers.begin(), integers.end()};
}

SymValue GraphRecorder::DescribeContents(ValueId value) const
{
    const SymValue& own = m_Graph.values[value];
    SymValue described = {.info = own.info, .name = own.name, .constant = own.constant, .elements = own.elements};
    described.info.SetConstant(false);
    if (const auto found = m_WorkedOut.find(value); own.fromSizes && found != m_WorkedOut.end())
    {
        const KnownTensor& known = found->second;
        if (known.constant || !IsSizeType(known.info.GetDataType()))
            described.constant = known.ToConstant();
        else
            described.elements = std::make_shared<std::vector<Dim>>(known.elements);
    }
    return described;
}

SymGraph GraphRecorder::Finish(Span<ValueId> outputs) &&
{
    std::vector<bool> free(m_Graph.values.size());
    for (const SymNode& node : m_Graph.nodes)
    {
        for (std::size_t k = 0; k < node.outputs.size(); ++k)
        {
            free[node.outputs[k]] = true;
            if (ValueName& name = m_Graph.values[node.outputs[k]].name; name.IsEmpty())
                name = Format("{}:{}", node.Name(), GetLayerKindName(node.Kind()));
        }
    }
    for (ValueId output : outputs)
    {
        // An input, a constant or a repeated output already has its own memory, so it is copied to the caller's buffer.
        if (!free[output])
        {
            SymValue copy = {Info(output), m_Graph.values[output].name};
            copy.info.SetConstant(false);
            const auto origin = std::make_shared<Origin>(Origin{copy.name.Get(), "output"});
            const ValueId made = m_Graph.AddValue(std::move(copy));
            m_Graph.nodes.push_back({SymReshape{Shape(output)}, {output}, {made}, {origin}});
            output = made;
        }
        else
            free[output] = false;
        m_Graph.outputs.push_back(output);
    }
    return std::move(m_Graph);
}

} // namespace ulna
