#pragma once

#include "graph/program/Program.hpp"

namespace ulna
{

/// A parsed model of some format. It never changes, and several threads may lower it at once.
class FrontEnd
{
public:
    virtual ~FrontEnd() = default;

    /// The program may be lowered only if GetUnsupported() is empty.
    const Program& GetProgram() const { return m_Program; }
    const std::vector<UnsupportedOperator>& GetUnsupported() const { return m_Unsupported; }

    /// `entry` is one of the program's. The lists of inputs and outputs may be left empty.
    virtual Metadata ReadMetadata(const Entry& /*entry*/) const { return {}; }
    /// Nothing if there is no such file.
    virtual std::optional<std::string> ReadPackedFile(std::string_view /*name*/) const { return std::nullopt; }

protected:
    void NoteUnsupported(const std::string& name, const std::string& layer)
    {
        for (UnsupportedOperator& known : m_Unsupported)
        {
            if (known.name == name)
                return known.layers.push_back(layer);
        }
        m_Unsupported.push_back({name, {layer}});
    }

    Program m_Program;

private:
    std::vector<UnsupportedOperator> m_Unsupported;
};

} // namespace ulna
