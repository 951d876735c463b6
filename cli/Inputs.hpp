// From -i and --shape to the tensors that a model takes.
#pragma once

#include "Options.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli
{

/// Reads "1x224x224x3".
std::optional<TensorShape> ParseSizes(std::string_view text);

class Inputs
{
public:
    /// Reads the files and converts them to the model's types and ranks, with a note for each conversion.
    Inputs(const Model& model, const Options& options);

    /// Throws unless every input has a file.
    void RequireFiles() const;

    std::vector<TensorInfo> GetInfos() const;

    /// Has the engine compile for these sizes, and gives its outputs unless only a run can tell them. If it refuses,
    /// the error names the files too. It is also an error if the model leaves a size open, and nothing gives it.
    std::optional<std::vector<TensorInfo>> Compile(Engine& engine) const;

    /// An input with no file gets seeded values. The tensors live as long as this object.
    std::vector<ConstTensor> GetTensors();

private:
    struct Input
    {
        TensorInfo info;
        std::optional<OwnedTensor> tensor = {};
        std::string source = {};                    ///< "cat.npy holds uint8 [224,224,3]". Empty if there is no file.
        bool isGiven = false;                       ///< A file or --shape has set its sizes.
        std::vector<std::string> unknownSizes = {}; ///< The quoted names of those that are still open.
    };

    Input Load(const TensorSpec& spec, const std::string& path) const;
    void Resize(const TensorSpec& spec, const std::string& sizes, Input& input) const;
    /// An input that is not given takes its open sizes from those of the same name in the others.
    void FillOpenSizes();
    void RequireSizes() const;

    Model m_Model;
    std::string m_Signature;
    std::vector<TensorSpec> m_Specs;
    std::vector<Input> m_Inputs;
};

} // namespace ulna::cli
