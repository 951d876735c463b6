// From -i, --shape and --dim to the tensors that a model takes.
#pragma once

#include "Options.hpp"
#include "io/Fitting.hpp"
#include "io/OpenSizes.hpp"

#include <optional>
#include <set>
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
    Inputs(const Model& model, const Options& options) : Inputs(model, options, false) {}

    /// For `run`, which alone takes folders. Their inputs stay empty until LoadItem.
    static Inputs WithFolders(const Model& model, const Options& options) { return {model, options, true}; }
    /// The folders that were given in place of files, in the order of their inputs.
    std::vector<std::string> GetFolders() const;
    /// Loads one file for each folder. Returns a note for each conversion that no earlier file needed.
    std::vector<std::string> LoadItem(const std::vector<std::string>& files);

    /// Throws unless every input has a file or a folder.
    void RequireFiles() const;

    std::vector<TensorInfo> GetInfos() const;
    /// That of the first input whose file is an image, or null.
    const Picture* FindPicture() const;

    /// These two are empty, after a warning, if the model's metadata is damaged.
    const Metadata& GetMetadata() const { return m_Metadata; }
    const UltralyticsInfo& GetUltralyticsInfo() const { return m_Yolo; }

    /// Has the engine compile for these sizes, and gives its outputs unless only a run can tell them. If it refuses,
    /// the error names the files too. It is also an error if the model leaves a size open, and nothing gives it.
    std::optional<std::vector<TensorInfo>> Compile(Engine& engine) const;
    /// Gives the plan instead, even one that needs more memory than a run may have. For open sizes that nothing gives,
    /// it assumes values that the model accepts, and GetInfos() has those from then on.
    PlanReport Inspect(Engine& engine);
    const NamedSizes& GetAssumedSizes() const { return m_Assumed; }

    /// An input with no file gets seeded values. The tensors live as long as this object.
    std::vector<ConstTensor> GetTensors();

private:
    struct Input
    {
        TensorInfo info;
        std::optional<TensorShape> shape = {}; ///< From --shape.
        std::string folder = {};
        std::optional<OwnedTensor> tensor = {};
        std::string source = {}; ///< "cat.npy holds uint8 [224,224,3]". Empty if there is no file.
        std::optional<Picture> picture = {};
        bool isGiven = false; ///< A file or --shape has set its sizes.
    };

    Inputs(const Model& model, const Options& options, bool takesFolders);

    void ReadMetadata();
    TensorShape ParseShape(const TensorSpec& spec, const std::string& sizes) const;
    void Load(std::size_t index, const std::string& path);
    /// Returns the pending notes, and adds one the first time that an option for images finds no image to apply to.
    std::vector<std::string> TakeNotes();
    /// An input that is not given takes its open sizes from those of the same name in the others.
    void FillOpenSizes();
    void SetOpenSizes(const NamedSizes& sizes);
    /// `source` says what gave the shape: "cat.npy holds uint8 [224,224,3]".
    void RequireDims(const TensorSpec& spec, const TensorShape& shape, const std::string& source) const;
    /// A line with the remedy for each input whose shape is not known.
    std::vector<std::string> ListMissingSizes() const;
    void RequireSizes() const;
    /// The error's message, with the files whose shapes the model does not declare.
    std::string BlameFiles(const Exception& error) const;

    Model m_Model;
    std::string m_Signature;
    std::vector<TensorSpec> m_Specs;
    ImageOptions m_ImageOptions;
    Metadata m_Metadata;
    UltralyticsInfo m_Yolo;
    bool m_AllowsResize;
    NamedSizes m_Dims;  ///< From --dim.
    NamedSizes m_Known; ///< From --dim, --shape and the files.
    NamedSizes m_Assumed;
    std::vector<Input> m_Inputs;
    std::vector<std::string> m_Notes;
    std::set<std::string> m_Noted; ///< The conversions that have had a note.
};

} // namespace ulna::cli
