#include "readers/onnx/Translator.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "base/PooledMap.hpp"
#include "readers/OperatorIndex.hpp"
#include "readers/onnx/file/Schemas.hpp"
#include "readers/onnx/ops/Operators.hpp"

#include <algorithm>
#include <unordered_set>

namespace ulna::onnx
{
namespace
{

const StructureEntry* FindStructure(std::string_view name)
{
    static const OperatorIndex<StructureEntry> index(ListStructureFamilies());
    return index.Find(name);
}

Symbols AddOutputs(const Site& site)
{
    Symbols outputs(site.CountOutputs());
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        if (site.Wants(k))
            outputs[k] = site.routine.AddTensor(site.OutputName(k));
    }
    return outputs;
}

action::Compute::Results Lower(const OperatorEntry& entry, const Call& call)
{
    Results results = entry.lower(call);
    std::size_t wanted = 0;
    for (std::size_t k = 0; k < call.CountOutputs(); ++k)
    {
        if (!call.Wants(k))
            continue;
        if (k >= results.size())
            Throw<LayerValidationException>("it has no output {}", k);
        results[wanted++] = results[k];
    }
    results.resize(wanted);
    return {std::move(results)};
}

Symbols AddOperator(const Site& site, const OperatorEntry& entry)
{
    std::vector<LocalId> inputs;
    for (const Symbol& input : site.inputs)
        inputs.push_back(input.locals.empty() ? NoLocal : input.Tensor());
    auto lower = [&entry, attrs = static_cast<const NodeAttributes&>(site)](GraphBuilder& builder,
                                                                            OptionalValues values) {
        return Lower(entry, {attrs, builder, std::move(values)});
    };
    Symbols outputs = AddOutputs(site);
    site.routine.Add({action::Compute{std::move(lower)}, std::move(inputs), ListLocals(outputs), site.origin});
    return outputs;
}

Symbols Inline(const Site& site, const FileFunction& function)
{
    if (site.CountInputs() > function.body.inputs.size())
        Throw<LayerValidationException>("its function takes {} inputs, not {}", function.body.inputs.size(),
                                        site.CountInputs());
    std::vector<const Attribute*> attributes = site.attributes;
    for (const Attribute& fallback : function.defaults)
        attributes.push_back(&fallback);
    Symbols inputs = site.inputs;
    inputs.resize(function.body.inputs.size());
    const Setting setting = {function.opsets, attributes, site.origin->name + '/', site.setting.depth};
    return TranslateGraph(site.routine, setting, function.body, inputs);
}

/// The words that follow the operator's name in the list of what is unsupported.
std::string FindUnsupportedReason(const Site& site, std::string (*findOwn)(const NodeAttributes&))
{
    if (std::string reason = CheckSchemaSupport(site.origin->type, site); !reason.empty())
        return reason;
    for (const Symbol& input : site.inputs)
    {
        if (input.constant && !input.constant->constant)
            return Format("on {} tensors", GetTypeName(input.constant->type));
    }
    for (const Attribute* attribute : site.attributes)
    {
        if (attribute->tensor && !attribute->tensor->constant)
            return Format("of {} tensors", GetTypeName(attribute->tensor->type));
    }
    return findOwn ? findOwn(site) : "";
}

class GraphTranslator
{
public:
    GraphTranslator(RoutineMaker& routine, Setting setting)
        : m_Routine(routine), m_Translation(routine.GetTranslation()), m_Setting(std::move(setting))
    {
        budget::CheckNesting(m_Setting.depth++);
    }

    Symbols Translate(const FileGraph& graph, Span<Symbol> inputs, const Captures& captures)
    {
        if (inputs.size() != graph.inputs.size())
            Throw<LayerValidationException>("its subgraph must take {} inputs, but takes {}", inputs.size(),
                                            graph.inputs.size());
        for (std::size_t k = 0; k < captures.names.size(); ++k)
            Bind(captures.names[k], captures.symbols[k]);
        for (std::size_t k = 0; k < inputs.size(); ++k)
            Bind(graph.inputs[k].name, inputs[k]);
        for (const auto& [name, tensor] : graph.initializers)
            Bind(name, m_Routine.AddConstant(name, tensor));
        for (const FileNode& node : graph.nodes)
            AddNode(node);
        Symbols outputs;
        for (const FileValue& output : graph.outputs)
            outputs.push_back(Find(output.name));
        return outputs;
    }

private:
    void Bind(std::string_view name, Symbol symbol)
    {
        m_Translation.Spend(sizeof symbol);
        if (name.empty())
            return;
        Bound& bound = m_Symbols[name] = {{}, symbol.locals.size(), std::move(symbol.constant)};
        std::ranges::copy(symbol.locals, bound.locals.begin());
    }

    Symbol Find(std::string_view name) const
    {
        m_Translation.Spend(sizeof(Symbol));
        if (name.empty())
            return {};
        const auto found = m_Symbols.find(name);
        if (found == m_Symbols.end())
            Throw<ParseException>("'{}' is read, but nothing makes it", name);
        const auto& [locals, count, constant] = found->second;
        return {{locals.data(), locals.data() + count}, constant};
    }

    /// Null if it refers to an attribute that its function was not given.
    const Attribute* Resolve(const Attribute& attribute) const
    {
        if (attribute.reference.empty())
            return &attribute;
        const Span<const Attribute*> given = m_Setting.functionAttributes;
        const auto* found = std::ranges::find(given, attribute.reference, &Attribute::name);
        if (found == given.end())
            return nullptr;
        const Attribute& value = **found;
        m_Translation.Spend(sizeof value + sizeof(std::string_view) *
                                               (value.integers.size() + value.floats.size() + value.texts.size()));
        Attribute& renamed = m_Translation.passedAttributes.emplace_back(value);
        renamed.name = attribute.name;
        return &renamed;
    }

    Site MakeSite(const FileNode& node) const
    {
        const std::string type = node.domain.empty() ? std::string(node.type) : Format("{}.{}", node.domain, node.type);
        const auto origin = std::make_shared<Origin>(Origin{m_Setting.prefix + std::string(node.name), type});
        m_Translation.Spend(sizeof(Site) + origin->name.size() + type.size() + sizeof(void*) * node.attributes.size());
        Site site = {{node.type}, m_Routine, m_Setting, node, origin, {}, {}};
        for (const Opsets* opsets : {&m_Translation.file.opsets, &m_Setting.opsets})
        {
            if (const auto found = opsets->find(node.domain); found != opsets->end())
                site.opset = found->second;
        }
        for (const std::string_view name : node.inputs)
        {
            const Symbol& input = site.inputs.emplace_back(Find(name));
            site.givenInputs.push_back(!input.locals.empty());
            site.constantTypes.push_back(input.constant ? input.constant->type : ElementType::Undefined);
        }
        for (const std::string_view name : node.outputs)
            site.wantedOutputs.push_back(!name.empty());

        std::unordered_set<std::string_view> captured;
        for (const Attribute& attribute : node.attributes)
        {
            if (const Attribute* resolved = Resolve(attribute))
                site.attributes.push_back(resolved);
            for (const std::string_view name :
                 attribute.graph ? Span(attribute.graph->captures) : Span<std::string_view>())
            {
                if (!captured.insert(name).second)
                    continue;
                site.captures.names.push_back(name);
                site.captures.symbols.push_back(Find(name));
            }
        }
        return site;
    }

    Symbols Refuse(const Site& site, const std::string& reason)
    {
        m_Translation.Refuse(site.origin->type + (reason.empty() ? "" : " ") + reason, site.origin->name);
        return AddOutputs(site);
    }

    Symbols Translate(const Site& site)
    {
        const OperatorEntry* entry = FindOperator(site.origin->type);
        const StructureEntry* structure = entry ? nullptr : FindStructure(site.origin->type);
        if (!entry && !structure)
        {
            const auto& functions = m_Translation.file.functions;
            const auto found = functions.find({site.node.domain, site.type, site.node.overload});
            if (found == functions.end())
                return Refuse(site, "");
            // Such a graph would have to see its caller's names from within the function.
            const bool passesGraph = std::ranges::any_of(site.attributes, [](auto* given) { return given->graph; });
            return passesGraph ? Refuse(site, "with a graph as an attribute") : Inline(site, found->second);
        }
        if (site.opset == 0)
            throw LayerValidationException("the model names no opset for its domain");
        const std::string reason =
            FindUnsupportedReason(site, entry ? entry->findUnsupportedReason : structure->findUnsupportedReason);
        if (!reason.empty())
            return Refuse(site, reason);
        return entry ? AddOperator(site, *entry) : structure->translate(site);
    }

    void AddNode(const FileNode& node)
    {
        budget::CheckLayers(++m_Translation.layers);
        const Site site = MakeSite(node);
        Symbols outputs;
        try
        {
            outputs = Translate(site);
            if (outputs.size() < node.outputs.size())
                Throw<LayerValidationException>("it gives {} outputs, but the file lists {}", outputs.size(),
                                                node.outputs.size());
        }
        catch (const UnimplementedException& error)
        {
            outputs = Refuse(site, Format("({})", error.what()));
        }
        catch (const InvalidArgumentException& error)
        {
            // After an unsupported node, its outputs are assumed to be tensors, so this error may be spurious.
            if (!m_Translation.hasUnsupported)
                Throw<ParseException>("layer '{}' ({}): {}", site.origin->name, site.origin->type, error.what());
            outputs = AddOutputs(site);
        }
        for (std::size_t k = 0; k < node.outputs.size(); ++k)
            Bind(node.outputs[k], std::move(outputs[k]));
    }

    RoutineMaker& m_Routine;
    Translation& m_Translation;
    Setting m_Setting;
    /// Like a Symbol, but with no heap allocation. One allocation for each name in the graph would fragment the heap.
    struct Bound
    {
        std::array<LocalId, Symbol::LocalsOfSequence> locals;
        std::size_t count;
        std::optional<FileTensor> constant;
    };
    PooledMap<std::string_view, Bound> m_Symbols;
};

} // namespace

Symbols TranslateGraph(RoutineMaker& routine, const Setting& setting, const FileGraph& graph, Span<Symbol> inputs,
                       const Captures& captures)
{
    return GraphTranslator(routine, setting).Translate(graph, inputs, captures);
}

std::vector<Span<StructureEntry>> ListStructureFamilies()
{
    return {NamingOperators(), ControlOperators(),   SequenceOperators(),
            RandomOperators(), DetectionOperators(), LinearAttentionOperators()};
}

} // namespace ulna::onnx
