#include "report/Results.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace ulna::cli
{
namespace
{

/// One fill colour for each backend. They are light enough for black text, and none is the red that marks copies.
constexpr std::array Palette = {"#a6cee3", "#fdbf6f", "#b2df8a", "#cab2d6", "#ffff99", "#8dd3c7"};

/// Graphviz reads backslashes and HTML entities even inside quotes, and refuses strings of over 16 KB.
std::string Label(const std::vector<std::string>& lines)
{
    constexpr std::size_t maxLineBytes = 80;
    std::vector<std::string> quoted;
    for (const std::string& line : lines)
    {
        std::string& text = quoted.emplace_back();
        for (const char c : Escape(line))
        {
            if (const bool startsCharacter = (c & 0xC0) != 0x80; startsCharacter && text.size() >= maxLineBytes)
            {
                text += "...";
                break;
            }
            if (c == '"' || c == '\\')
                text += '\\';
            text += c;
            if (c == '&')
                text += "amp;";
        }
    }
    return Format("label=\"{}\"", Join(quoted, "\\n"));
}

class Drawing
{
public:
    explicit Drawing(const Inspection& inspection)
    {
        const PlanReport& plan = inspection.plan;
        AddTerminals("input", inspection.inputs, plan, plan.inputs);
        if (inspection.laterStages.empty())
            AddTerminals("output", inspection.outputs, plan, plan.outputs);
        AddStage("", plan);
        for (std::size_t k = 0; k < inspection.laterStages.size(); ++k)
            AddLaterStage(Format("stage{}_", k + 2), inspection.laterStages[k], inspection.outputs);
        for (std::size_t k = 0; k < inspection.unsupported.size(); ++k)
            m_Text +=
                Format("  missing{} [{}, color=red];\n", k, Label({"unsupported", inspection.unsupported[k].name}));
    }

    std::string GetText() const
    {
        return Format("digraph plan {{\n  node [shape=box, style=filled, fillcolor=white];\n{}}}\n", m_Text);
    }

private:
    void AddTerminal(const std::string& node, const std::string& name, const std::string& shape)
    {
        m_Text += Format("  {} [{}, shape=ellipse];\n", node, Label({name, shape}));
    }

    /// `indices` has each spec's value in the plan, or is empty.
    void AddTerminals(const std::string& side, const std::vector<TensorSpec>& specs, const PlanReport& plan,
                      const std::vector<std::size_t>& indices)
    {
        for (std::size_t k = 0; k < specs.size(); ++k)
            AddTerminal(Format("{}{}", side, k), specs[k].name,
                        indices.empty() ? ToString(specs[k]) : DescribeValue(plan.values[indices[k]]));
    }

    /// The names of its nodes start with `prefix`.
    void AddStage(const std::string& prefix, const PlanReport& plan)
    {
        m_Plan = &plan;
        m_Copied.clear();
        m_Producers.clear();
        for (const PlanReport::Copy& copy : plan.copies)
            m_Copied.insert(copy.value);
        for (std::size_t k = 0; k < plan.inputs.size(); ++k)
            m_Producers[plan.inputs[k]] = Format("{}input{}", prefix, k);
        for (std::size_t k = 0; k < plan.layers.size(); ++k)
            AddLayer(Format("{}layer{}", prefix, k), plan.layers[k]);
        for (std::size_t k = 0; k < plan.outputs.size(); ++k)
            AddEdge(plan.outputs[k], Format("{}output{}", prefix, k));
        for (std::size_t k = 0; k < plan.guards.size(); ++k)
            AddGuard(prefix, k);
        if (!plan.cut.empty())
            m_Text += Format("  {}cut [{}, shape=octagon];\n", prefix, Label({"graph break", plan.cut}));
    }

    void AddLaterStage(const std::string& prefix, const PlanReport& stage, const std::vector<TensorSpec>& outputs)
    {
        // The assumed value ends the text. On a line of its own, it stays even if the rest is cut short.
        const std::size_t comma = stage.assumption.rfind(", ");
        const std::string value = comma == std::string::npos ? "" : stage.assumption.substr(comma + 2);
        m_Text += Format("  subgraph cluster_{} {{\n  graph [{}];\n", prefix,
                         Label({stage.assumption.substr(0, comma), value}));
        for (std::size_t k = 0; k < stage.inputs.size(); ++k)
        {
            const PlanReport::Value& input = stage.values[stage.inputs[k]];
            AddTerminal(Format("{}input{}", prefix, k), input.name, DescribeValue(input));
        }
        if (stage.cut.empty())
            AddTerminals(prefix + "output", outputs, stage, stage.outputs);
        AddStage(prefix, stage);
        m_Text += "  }\n";
    }

    /// A dotted line joins it to the layer that caused it, unless that was folded away.
    void AddGuard(const std::string& prefix, std::size_t index)
    {
        const PlanReport::Guard& guard = m_Plan->guards[index];
        m_Text +=
            Format("  {}guard{} [{}, shape=note];\n", prefix, index, Label({"guard", guard.condition, guard.layer}));
        const auto cause = std::ranges::find_if(m_Plan->layers, [&](const PlanReport::Layer& layer) {
            return std::ranges::count(layer.origins, guard.layer) > 0;
        });
        if (cause != m_Plan->layers.end())
            m_Text +=
                Format("  {0}guard{1} -> {0}layer{2} [style=dotted];\n", prefix, index, cause - m_Plan->layers.begin());
    }

    void AddLayer(const std::string& node, const PlanReport::Layer& layer)
    {
        const std::size_t colour = m_Colours.try_emplace(layer.backend, m_Colours.size()).first->second;
        const char* mark = IsView(layer)             ? ", style=\"filled,dashed\""
                           : layer.type == "MemCopy" ? ", color=red, penwidth=2"
                                                     : "";
        m_Text += Format("  {} [{}, fillcolor=\"{}\"{}];\n", node,
                         Label({layer.name, layer.type, Format("{}: {}", layer.backend, layer.kernel)}),
                         Palette[colour % Palette.size()], mark);
        for (const std::size_t input : layer.inputs)
            AddEdge(input, node);
        for (const std::size_t output : layer.outputs)
            m_Producers[output] = node;
    }

    /// Constants have no producer and are left out: they would double the size of the drawing.
    void AddEdge(std::size_t index, const std::string& consumer)
    {
        const auto producer = m_Producers.find(index);
        if (producer == m_Producers.end())
            return;
        const PlanReport::Value& value = m_Plan->values[index];
        const std::string shape = DescribeValue(value);
        m_Text += Format("  {} -> {} [{}];\n", producer->second, consumer,
                         m_Copied.contains(value.name) ? Label({shape, "copied"}) + ", color=red" : Label({shape}));
    }

    const PlanReport* m_Plan = nullptr; ///< The stage that is being drawn.
    std::set<std::string> m_Copied;
    std::map<std::size_t, std::string> m_Producers;
    std::map<std::string, std::size_t> m_Colours;
    std::string m_Text;
};

} // namespace

std::string ToDot(const Inspection& inspection) { return Drawing(inspection).GetText(); }

} // namespace ulna::cli
