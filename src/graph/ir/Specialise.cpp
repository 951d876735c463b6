#include "graph/ir/Specialise.hpp"

#include "graph/ir/FoldingCost.hpp"
#include "graph/ir/SizeFolding.hpp"
#include "graph/sizes/ConvertSizes.hpp"

#include <unordered_map>

namespace ulna
{
namespace
{

class Specialiser
{
public:
    Specialiser(const SymGraph& source, const SizeValues& sizes, SizeLayers sizeLayers, ConstantFolder folder)
        : m_Source(source), m_Sizes(sizes), m_FoldsAll(sizeLayers == SizeLayers::Fold), m_Folder(folder),
          m_IsOutput(source.values.size()), m_IsListed(source.values.size())
    {}

    Graph Make() &&
    {
        m_Graph.inputs = m_Source.inputs;
        m_Graph.outputs = m_Source.outputs;
        for (const ValueId output : m_Source.outputs)
            m_IsOutput[output] = true;
        m_Graph.values.reserve(m_Source.values.size());
        for (const SymValue& value : m_Source.values)
            AddValue(value);
        m_Graph.nodes.reserve(m_Source.nodes.size());
        for (const SymNode& node : m_Source.nodes)
            AddNode(node);
        return std::move(m_Graph);
    }

private:
    static void MakeConstantOf(Value& value, ConstantPtr constant)
    {
        value.info = constant->GetInfo();
        value.constant = std::move(constant);
        value.openShape.reset();
    }

    /// Equal shapes share an entry, so that a resize evaluates each once.
    std::uint32_t ListShape(const SymShape& shape)
    {
        std::uint64_t hash = 0;
        for (const Dim& size : shape)
            hash = hash * 0x9E3779B1 + static_cast<std::uint64_t>(size.Hint()) +
                   reinterpret_cast<std::uintptr_t>(size.Simplified().GetExpression());
        for (auto [entry, end] = m_ShapeIds.equal_range(hash); entry != end; ++entry)
        {
            if (Same(m_Graph.openShapes[entry->second], shape))
                return entry->second;
        }
        m_Graph.openShapes.push_back(shape);
        return m_ShapeIds.emplace(hash, m_Graph.openShapes.size() - 1)->second;
    }

    void AddValue(const SymValue& source)
    {
        Value& value = m_Graph.values.emplace_back(
            Value{m_Sizes(source.info), source.name, source.constant, source.standsForFloat16});
        if (!source.info.GetShape().IsConstant())
            value.openShape = ListShape(source.info.GetShape());
        if (!source.elements ||
            (!m_FoldsAll && (value.openShape || !std::ranges::all_of(*source.elements, &Dim::IsConstant))))
            return;
        KnownTensor known = {value.info};
        for (const Dim& element : *source.elements)
            known.elements.emplace_back(m_Sizes(element));
        MakeConstantOf(value, known.ToConstant());
    }

    /// A guard that came after a layer was added may have made it constant, so this also serves SizeLayers::Run.
    bool Fold(const SymNode& node, const Operation& operation)
    {
        const auto staysALayer = [&](ValueId output) {
            return m_IsOutput[output] || !m_Source.values[output].fromSizes ||
                   (!m_FoldsAll && m_Graph.values[output].openShape);
        };
        if (std::ranges::any_of(node.outputs, staysALayer) || (!m_FoldsAll && !node.operation.IsConstant()))
            return false;
        LazyOp lazyOp = {operation, {}, {}, m_Folder};
        for (const ValueId input : node.inputs)
        {
            if (!lazyOp.operands.emplace_back(m_Graph.values[input].constant))
                return false;
        }
        for (const ValueId output : node.outputs)
            lazyOp.outputs.push_back(m_Graph.values[output].info);
        std::vector<ConstantPtr> results = FoldConstants(std::move(lazyOp));
        for (std::size_t k = 0; k < results.size(); ++k)
            MakeConstantOf(m_Graph.values[node.outputs[k]], std::move(results[k]));
        return true;
    }

    void AddNode(const SymNode& source)
    {
        const bool isConstant = source.operation.IsConstant();
        Operation operation = isConstant ? source.operation.Hint() : ToConcrete(source.operation, m_Sizes).value();
        if (WithContext([&] { return source.Describe(); }, [&] { return Fold(source, operation); }))
            return;
        operation.SetStrict(source.isStrict);
        Node& node =
            m_Graph.nodes.emplace_back(Node{std::move(operation), source.inputs, source.outputs, source.origins});
        if (!isConstant)
            node.openOperations.push_back({0, source.operation});
        for (const ValueId input : node.inputs)
        {
            if (!m_Source.values[input].elements || m_Graph.values[input].constant || m_IsListed[input])
                continue;
            m_IsListed[input] = true;
            m_Graph.inputs.push_back(input);
            m_Graph.sizeInputs.push_back(m_Source.values[input].elements);
        }
    }

    const SymGraph& m_Source;
    const SizeValues& m_Sizes;
    bool m_FoldsAll;
    ConstantFolder m_Folder;
    Graph m_Graph;
    std::vector<bool> m_IsOutput;
    std::vector<bool> m_IsListed;                                     ///< Among the size inputs.
    std::unordered_multimap<std::uint64_t, std::uint32_t> m_ShapeIds; ///< By a hash of the sizes.
};

} // namespace

Graph Specialise(const SymGraph& graph, const SizeValues& sizes, SizeLayers sizeLayers, ConstantFolder folder)
{
    return Specialiser(graph, sizes, sizeLayers, folder).Make();
}

} // namespace ulna
