#include "graph/ir/SymGraph.hpp"

#include "base/Format.hpp"
#include "graph/sizes/ConvertSizes.hpp"

#include <algorithm>
#include <unordered_set>

namespace ulna
{

ValueId SymGraph::AddValue(SymValue&& value)
{
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size() - 1);
}

void SymGraph::Compact()
{
    const auto forEachUse = [this](const auto& visit) {
        std::ranges::for_each(inputs, visit);
        std::ranges::for_each(outputs, visit);
        for (SymNode& node : nodes)
        {
            std::ranges::for_each(node.inputs, visit);
            std::ranges::for_each(node.outputs, visit);
        }
    };
    std::vector<bool> isUsed(values.size());
    forEachUse([&](ValueId value) { isUsed[value] = true; });
    std::vector<ValueId> ids(values.size());
    std::vector<SymValue> kept;
    kept.reserve(static_cast<std::size_t>(std::ranges::count(isUsed, true)));
    for (ValueId value = 0; value < values.size(); ++value)
    {
        ids[value] = static_cast<ValueId>(kept.size());
        if (isUsed[value])
            kept.push_back(std::move(values[value]));
    }
    values = std::move(kept);
    nodes.shrink_to_fit();
    forEachUse([&](ValueId& value) { value = ids[value]; });
}

void SymGraph::Check() const
{
    std::vector<bool> made(values.size());
    for (const ValueId input : inputs)
        made[input] = true;
    std::vector<SymInfo> infos;
    for (const SymNode& node : nodes)
    {
        const std::size_t mark = env->Mark();
        infos.clear();
        for (const ValueId input : node.inputs)
        {
            if (!made[input] && !values[input].constant && !values[input].elements)
                Throw<RuntimeException>("{} reads '{}' before it is made", node.Describe(), values[input].name.Get());
            infos.push_back(values[input].info);
        }
        const SymInfos expected = node.operation.InferOutputs(infos);
        for (std::size_t k = 0; k < node.outputs.size(); ++k)
        {
            if (k >= expected.size() || expected[k].GetShape() != values[node.outputs[k]].info.GetShape())
                Throw<RuntimeException>("output {} of {} breaks the layer's rule", k, node.Describe());
            made[node.outputs[k]] = true;
        }
        env->Attribute(mark, node.origins.front());
    }
    if (!std::ranges::all_of(outputs, [&](ValueId output) { return made[output]; }))
        throw RuntimeException("an output of the graph is never made");
}

std::vector<Dim> SymGraph::ListSizes() const
{
    std::vector<Dim> sizes;
    std::unordered_set<const internal::Expression*> listed = {nullptr};
    const auto list = [&](const Dim& size) {
        if (size.GetExpression() && listed.insert(size.Simplified().GetExpression()).second)
            sizes.push_back(size);
        return size.Hint();
    };
    for (const SymNode& node : nodes)
    {
        if (!node.operation.IsConstant())
            ToConcrete(node.operation, list);
        for (const ValueIds* ports : {&node.inputs, &node.outputs})
        {
            for (const ValueId port : *ports)
            {
                std::ranges::for_each(values[port].info.GetShape(), list);
                if (values[port].elements)
                    std::ranges::for_each(*values[port].elements, list);
            }
        }
    }
    return sizes;
}

} // namespace ulna
