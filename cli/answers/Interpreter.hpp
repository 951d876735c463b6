#pragma once

#include "Options.hpp"
#include "answers/Labels.hpp"
#include "io/Inputs.hpp"

namespace ulna::cli
{

/// Finds what the outputs of a command's runs mean. Both arguments must outlive it.
class Interpreter
{
public:
    Interpreter(const Options& options, const Inputs& inputs);

    /// Throws if it is clear before the run that the user's labels will not fit these outputs.
    void CheckEarly(const std::vector<TensorInfo>& outputs) const;
    /// For the run on the inputs as they are now. Throws if the user's labels or --draw have no use. The first call
    /// says how the outputs were read.
    Answer Interpret(const std::vector<OwnedTensor>& outputs);

private:
    void RequireLabelsFit(const std::vector<TensorInfo>& outputs) const;

    const Options& m_Options;
    const Inputs& m_Inputs;
    std::vector<Labels> m_Labels; ///< For each output.
    bool m_HasExplained = false;
};

} // namespace ulna::cli
