#include "report/Results.hpp"
#include "report/Text.hpp"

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
    explicit Drawing(const Inspection& inspection) : m_Plan(inspection.plan)
    {
        for (const PlanReport::Copy& copy : m_Plan.copies)
            m_Copied.insert(copy.value);
        AddTerminals("input", inspection.inputs);
        AddTerminals("output", inspection.outputs);
        for (std::size_t k = 0; k < m_Plan.inputs.size(); ++k)
            m_Producers[m_Plan.inputs[k]] = Format("input{}", k);
        for (std::size_t k = 0; k < m_Plan.layers.size(); ++k)
            AddLayer(Format("layer{}", k), m_Plan.layers[k]);
        for (std::size_t k = 0; k < m_Plan.outputs.size(); ++k)
            AddEdge(m_Plan.outputs[k], Format("output{}", k));
        for (std::size_t k = 0; k < inspection.unsupported.size(); ++k)
            m_Text +=
                Format("  missing{} [{}, color=red];\n", k, Label({"unsupported", inspection.unsupported[k].name}));
    }

    std::string GetText() const
    {
        return Format("digraph plan {{\n  node [shape=box, style=filled, fillcolor=white];\n{}}}\n", m_Text);
    }

private:
    void AddTerminals(const char* side, const std::vector<TensorSpec>& specs)
    {
        for (std::size_t k = 0; k < specs.size(); ++k)
            m_Text += Format("  {}{} [{}, shape=ellipse];\n", side, k, Label({specs[k].name, ToString(specs[k].info)}));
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
        const PlanReport::Value& value = m_Plan.values[index];
        const std::string shape = ToString(value.info);
        m_Text += Format("  {} -> {} [{}];\n", producer->second, consumer,
                         m_Copied.contains(value.name) ? Label({shape, "copied"}) + ", color=red" : Label({shape}));
    }

    const PlanReport& m_Plan;
    std::set<std::string> m_Copied;
    std::map<std::size_t, std::string> m_Producers;
    std::map<std::string, std::size_t> m_Colours;
    std::string m_Text;
};

} // namespace

std::string ToDot(const Inspection& inspection) { return Drawing(inspection).GetText(); }

} // namespace ulna::cli
