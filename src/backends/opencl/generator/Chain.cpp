#include "generator/Chain.hpp"

#include "Text.hpp"
#include "generator/Axes.hpp"
#include "generator/Formulas.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace ulna::opencl
{
namespace
{

// These limits keep the kernel's arguments within the 1024 bytes that OpenCL guarantees, with half left for the head.
constexpr std::size_t MaxSteps = 8;
constexpr std::size_t MaxOperands = 5;

/// Writes the statements that take n elements through a site's layers, in registers, and store the last results.
class ChainWriter
{
public:
    ChainWriter(Kernel& kernel, const Site& site, bool includesHead) : m_Kernel(kernel), m_Tensors{&site.output}
    {
        if (includesHead)
            AddLayer(site.head, site.inputs.data());
        else
            m_Names[site.head.GetOutputs()[0].value] = "ep_head";
        const Operand* operands = site.operands.data();
        for (const Layer& layer : site.chain)
        {
            AddLayer(layer, operands);
            operands += layer.GetInputs().size();
        }
        AddFormulaMacros(kernel);
    }

    /// The strides of the output, then of each tensor that is loaded.
    std::vector<PerAxis<int>> GetStrides() const
    {
        std::vector<PerAxis<int>> strides;
        for (const Operand* tensor : m_Tensors)
            strides.push_back(tensor->strides);
        return strides;
    }

    /// A macro's body, with the parameters n, row and channel. `head` declares ep_head, if the chain starts from that.
    std::string Write(const std::string& head, const MergedAxis& channels, const std::vector<MergedAxis>& rows)
    {
        std::string text = "do {\nconst int ep_row = (row), ep_channel = (channel);\n" + head;
        text += "{\ntypedef VEC(float, n) floats; typedef VEC(int, n) ints; typedef VEC(long, n) longs;\n";
        text += WriteIndices(rows);
        for (std::size_t k = 1; k < m_Tensors.size(); ++k)
        {
            const DataType type = m_Tensors[k]->info.GetDataType();
            const bool repeats = channels.strides[k] == 0;
            m_Kernel.Tensor(Format("ep_in{}", k), *m_Tensors[k]);
            const std::string loaded = Format("CONVERT({0}, {1}, LOAD({1}, ep_in{2}, {3}))", GetRegisterType(type),
                                              repeats ? "1" : "n", k, WriteOffset(k, rows, repeats));
            text += Format("const {0}s ep_loaded{1} = ({0}s)({2});\n", GetRegisterType(type), k,
                           type == DataType::Boolean ? Format("({} != 0) & 1", loaded) : loaded);
        }
        m_Kernel.Tensor("ep_out", *m_Tensors[0]);
        return text + m_Steps +
               Format("STORE(n, CONVERT(ep_out_T, n, {}), ep_out, {});\n}}\n}} while (0)", m_Result,
                      WriteOffset(0, rows, false));
    }

    /// Puts a statement before the layers' own.
    void Open(const std::string& statement) { m_Steps = statement + m_Steps; }

private:
    void AddLayer(const Layer& layer, const Operand* operands)
    {
        const std::string result = Format("ep_step{}", m_Count++);
        m_Steps += Format("{}s {};\n{{", GetRegisterType(layer.GetOutputs()[0].info.GetDataType()), result);
        for (std::size_t k = 0; k < layer.GetInputs().size(); ++k)
        {
            const Port& port = layer.GetInputs()[k];
            const auto known = m_Names.find(port.value);
            const std::string name = known != m_Names.end() ? known->second : Format("ep_loaded{}", m_Tensors.size());
            if (known == m_Names.end())
                m_Tensors.push_back(&operands[k]);
            m_Steps += Format(" const {}s {} = {};", GetRegisterType(port.info.GetDataType()), "abc"[k], name);
        }
        m_Steps += Format(" {} = {}; }}\n", result, WriteFormula(layer, m_Kernel, result + "_"));
        m_Result = m_Names[layer.GetOutputs()[0].value] = result;
    }

    /// Splits the row into an index along each merged axis. Mostly there is only one, which needs no division.
    std::string WriteIndices(const std::vector<MergedAxis>& rows)
    {
        std::string text = "int ep_rest = ep_row;\n";
        for (std::size_t axis = 0; axis + 1 < rows.size(); ++axis)
        {
            m_Kernel.Int(Format("ep_size{}", axis), rows[axis].size);
            text += Format("const int ep_index{0} = ep_rest % ep_size{0}; ep_rest /= ep_size{0};\n", axis);
        }
        return text + Format("const int ep_index{} = ep_rest;\n", rows.size() - 1);
    }

    std::string WriteOffset(std::size_t tensor, const std::vector<MergedAxis>& rows, bool repeats)
    {
        std::string text = repeats ? "0" : "ep_channel";
        for (std::size_t axis = 0; axis < rows.size(); ++axis)
        {
            const std::string stride = Format("ep_stride{}_{}", tensor, axis);
            m_Kernel.Int(stride, rows[axis].strides[tensor]);
            text += Format(" + ep_index{} * {}", axis, stride);
        }
        return text;
    }

    Kernel& m_Kernel;
    std::vector<const Operand*> m_Tensors;
    std::map<ValueId, std::string> m_Names; ///< Of the results so far.
    std::size_t m_Count = 0;
    std::string m_Steps;
    std::string m_Result = "ep_head";
};

/// The readers of each value, in running order.
using Readers = std::map<ValueId, std::set<std::size_t>>;

/// Grows a chain by repeatedly adding the earliest reader of its results, for as long as that layer can be fused. It
/// then keeps the longest prefix whose only result read outside is the last one. No path can leave such a group and
/// come back.
std::vector<std::size_t> GrowChain(const Subgraph& subgraph, std::size_t head, const Readers& readers,
                                   const std::vector<bool>& taken)
{
    std::vector<std::size_t> chain = {head};
    std::set<ValueId> results;
    std::set<std::size_t> waiting;
    std::size_t closed = 1;
    std::size_t operands = 0;
    for (;;)
    {
        const Port& last = subgraph.layers[chain.back()].GetOutputs()[0];
        results.insert(last.value);
        if (const auto found = readers.find(last.value); found != readers.end())
            waiting.insert(found->second.begin(), found->second.end());
        // Registers hold float32, so a float16 result ends the chain: it has to be stored in order to be rounded.
        if (waiting.empty() || chain.size() > MaxSteps || last.info.GetDataType() == DataType::Float16)
            break;
        const std::size_t next = waiting.extract(waiting.begin()).value();
        if (next == subgraph.layers.size() || taken[next])
            break;
        const Layer& layer = subgraph.layers[next];
        operands += std::ranges::count_if(layer.GetInputs(), [&](const Port& p) { return !results.contains(p.value); });
        if (!IsElementwise(layer.GetKind()) || layer.GetOutputs()[0].info.GetShape() != last.info.GetShape() ||
            operands > MaxOperands)
            break;
        chain.push_back(next);
        if (waiting.empty())
            closed = chain.size();
    }
    chain.resize(closed);
    return chain;
}

} // namespace

std::vector<Substitution> FindChains(const Subgraph& subgraph, bool (*canLead)(const Layer& layer))
{
    const std::size_t count = subgraph.layers.size();
    Readers readers;
    for (std::size_t index = 0; index < count; ++index)
    {
        for (const Port& port : subgraph.layers[index].GetInputs())
            readers[port.value].insert(index);
    }
    // Whatever is outside counts as one more layer.
    for (const ValueId output : subgraph.outputs)
        readers[output].insert(count);

    std::vector<Substitution> chains;
    std::vector<bool> taken(count);
    for (std::size_t head = 0; head < count; ++head)
    {
        if (taken[head] || !canLead(subgraph.layers[head]))
            continue;
        std::vector<std::size_t> chain = GrowChain(subgraph, head, readers, taken);
        for (const std::size_t index : chain)
            taken[index] = true;
        if (chain.size() > 1)
            chains.push_back({std::move(chain)});
    }
    return chains;
}

void AddEpilogue(Kernel& kernel, const Site& site)
{
    ChainWriter writer(kernel, site, false);
    const TensorInfo& result = site.HeadResult();
    writer.Open(Format("const {}s ep_head = {};\n", GetRegisterType(result.GetDataType()),
                       result.IsQuantized() ? WriteQuantize("ep_given", result, kernel, "ep_head_") : "ep_given"));
    const std::vector<PerAxis<int>> strides = writer.GetStrides();
    const unsigned last = std::max(result.GetNumDimensions(), 1U) - 1;
    MergedAxis channels = {};
    for (const PerAxis<int>& tensor : strides)
        channels.strides.push_back(tensor[last]);
    const std::string body =
        writer.Write("const VEC(EMITTED, n) ep_given = (x);\n", channels, MergeAxes(result.GetShape(), last, strides));
    kernel.Define("EMITTED", result.IsQuantized() ? "float" : GetRegisterType(result.GetDataType()))
        .Define("EMIT(n, x, row, channel)", body);
}

std::pair<int, int> AddWholeChain(Kernel& kernel, const Site& site)
{
    ChainWriter writer(kernel, site, true);
    const TensorInfo& result = site.output.info;
    const std::vector<PerAxis<int>> strides = writer.GetStrides();
    std::vector<MergedAxis> rows = MergeAxes(result.GetShape(), result.GetNumDimensions(), strides);
    const MergedAxis single = {1, std::vector<int>(strides.size())};
    MergedAxis channels = single;
    if (rows[0].strides[0] == 1 && std::ranges::all_of(rows[0].strides, [](int stride) { return stride <= 1; }))
    {
        channels = rows[0];
        rows.erase(rows.begin());
    }
    if (rows.empty())
        rows.push_back(single);
    kernel.Define("CHAIN(n, row, channel)", writer.Write({}, channels, rows));
    return {channels.size, static_cast<int>(result.GetNumElements()) / channels.size};
}

} // namespace ulna::opencl
