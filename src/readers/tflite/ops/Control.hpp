// The operators that call subgraphs or use resource variables. They become control instructions of the Program, and add
// no layers.
#pragma once

#include "graph/program/Program.hpp"
#include "readers/tflite/file/ModelFile.hpp"

#include <map>

namespace ulna::tflite
{

class ControlTranslator
{
public:
    /// It adds to `variables` those that it meets.
    ControlTranslator(const ModelFile& file, std::vector<Variable>& variables) : m_File(file), m_Variables(variables) {}

    /// For an operator that ControlOperators() lists. Routines have the indices of their subgraphs.
    void Append(Routine& routine, const FileOperator& op, const Table& options);

    /// The subgraphs that the operators so far call, with repeats.
    const std::vector<std::size_t>& GetCalled() const { return m_Called; }

private:
    Instruction::Action Translate(const FileOperator& op, const Table& options);
    std::size_t Call(std::int32_t subgraph);
    std::size_t FindVariable(const std::string& key, const std::string& name);

    const ModelFile& m_File;
    std::vector<Variable>& m_Variables;
    std::map<std::string, std::size_t> m_Indices;
    std::vector<std::size_t> m_Called;
};

} // namespace ulna::tflite
