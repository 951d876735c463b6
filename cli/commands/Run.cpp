#include "answers/Drawing.hpp"
#include "answers/Interpreter.hpp"
#include "commands/Commands.hpp"
#include "io/Files.hpp"
#include "io/Folders.hpp"
#include "io/Inputs.hpp"
#include "io/images/Image.hpp"
#include "report/Outputs.hpp"
#include "report/Progress.hpp"
#include "report/Results.hpp"
#include "report/Text.hpp"

#include <ulna/Npy.hpp>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <new>
#include <optional>

namespace ulna::cli
{
namespace
{

void AddArray(PendingFiles& files, const std::string& path, const ConstTensor& tensor)
{
    const std::string_view elements(static_cast<const char*>(tensor.GetMemoryArea()), tensor.GetNumBytes());
    files.Add(path, {EncodeNpyHeader(tensor.GetInfo()), elements});
}

/// What all the runs of one command share.
class Runner
{
public:
    explicit Runner(const Options& options)
        : m_Options(options), m_Model(LoadModel(options)), m_Engine(m_Model, options.engine),
          m_Inputs(Inputs::WithFolders(m_Model, options)), m_Interpreter(options, m_Inputs)
    {
        Warn(m_Engine.GetWarnings());
        m_Inputs.RequireFiles();
        if (!options.layerFolder.empty() && !m_Inputs.GetFolders().empty())
            Fail("--layers is for one run: give each input a file, not a folder");
    }

    void Run()
    {
        const std::vector<std::string>& warnings = m_Engine.GetWarnings();
        const auto shown = std::ssize(warnings);
        if (const std::vector<std::string> folders = m_Inputs.GetFolders(); !folders.empty())
            RunItems(ListItems(folders, {m_Options.outputFolder, m_Options.drawing}));
        else
            RunOnce();
        Warn({warnings.begin() + shown, warnings.end()});
    }

private:
    void RunOnce()
    {
        // The run may be long, so everything that can be checked is checked before it.
        if (!m_Options.drawing.empty() && !HasExtension(m_Options.drawing, {".png"}))
            Fail("--draw writes a PNG, so its file's name must end in .png, which '{}' does not", m_Options.drawing);
        RequireDrawable(m_Options.drawing);
        if (const std::optional<std::vector<TensorInfo>> infos = m_Inputs.Compile(m_Engine))
            m_Interpreter.CheckEarly(*infos);
        CreateOutputFolder();
        if (!m_Options.layerFolder.empty())
            CollectLayers();
        const std::vector<OwnedTensor> outputs = Infer();
        const Answer answer = m_Interpreter.Interpret(outputs);
        // The files come first, so that a reader such as `head` cannot cut them short by closing the pipe.
        Write(outputs, answer, m_Options.outputFolder, m_Options.drawing);
        m_LayerFiles.Commit();
        if (m_Options.json)
        {
            std::puts(ToJson(MakeResult(outputs, answer, "")).c_str());
            return;
        }
        for (const std::string& line : m_LayerLines)
            PrintLine("{}", line);
        PrintOutputs(m_Model.GetOutputs(m_Options.signature), outputs, answer);
    }

    /// The files are numbered in running order, since a model's names may be any text.
    void CollectLayers()
    {
        CreateFolder(m_Options.layerFolder);
        m_Engine.SetDebugCallback([this](const DebugEvent& event) {
            const std::string file = Format("layer_{}.npy", m_LayerLines.size());
            AddArray(m_LayerFiles, Format("{}/{}", m_Options.layerFolder, file), event.tensor);
            m_LayerLines.push_back(
                Format("{} '{}': {}", file, event.tensorName, DescribeTensor(event.tensor.GetInfo())));
        });
    }

    /// A file that cannot be read or run gets an error, and the rest still run. An error that every file would get,
    /// such as wrong labels or a full disk, stops the command. So does any error with --carry, since the files are then
    /// the steps of one stream.
    void RunItems(std::vector<FolderItem> items)
    {
        // Steps are often numbered without leading zeros.
        if (!m_Options.carry.empty())
            std::ranges::sort(
                items, [](const auto& a, const auto& b) { return strverscmp(a.name.c_str(), b.name.c_str()) < 0; });
        CreateOutputFolder();
        ProgressBar progress(items.size());
        std::size_t failures = 0;
        std::vector<RunResult> results;
        for (std::size_t k = 0; k < items.size(); ++k)
        {
            progress.Show(k);
            const std::optional<std::vector<OwnedTensor>> outputs = TryItem(items[k], progress);
            if (!outputs)
            {
                if (!m_Options.carry.empty())
                    Fail("stopped at run {} of {}, since each carries its state to the next", k + 1, items.size());
                ++failures;
                continue;
            }
            const Answer answer = m_Interpreter.Interpret(*outputs);
            Write(*outputs, answer, Format("{}/{}", m_Options.outputFolder, items[k].name), NameDrawing(items[k]));
            if (m_Options.json)
                results.push_back(MakeResult(*outputs, answer, items[k].files[0]));
            else
                PrintItem(items[k], *outputs, answer);
            std::fflush(stdout);
        }
        if (m_Options.json)
            std::puts(ToJson(results).c_str());
        if (failures > 0)
            Fail("{} of {} failed", failures, Count(items.size(), "run"));
    }

    /// Prints the conversion notes or the error, and leaves the progress bar hidden.
    std::optional<std::vector<OwnedTensor>> TryItem(const FolderItem& item, ProgressBar& progress)
    {
        try
        {
            if (const std::vector<std::string> notes = m_Inputs.LoadItem(item.files); !notes.empty())
            {
                progress.Hide();
                Note(notes);
            }
            RequireDrawable(NameDrawing(item));
            if (m_Options.carry.empty())
                m_Engine.ResetState();
            m_Inputs.Compile(m_Engine);
            std::vector<OwnedTensor> outputs = Infer();
            progress.Hide();
            return outputs;
        }
        catch (const std::exception& error)
        {
            progress.Hide();
            const std::string message = dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what();
            const bool namesFile = message.find(item.files[0]) != message.npos;
            Tell("error", namesFile ? message : Format("{}: {}", item.files[0], message));
            return std::nullopt;
        }
    }

    std::vector<OwnedTensor> Infer() { return m_Engine.RunSignature(m_Options.signature, m_Inputs.GetTensors()); }

    std::string NameDrawing(const FolderItem& item) const { return Format("{}/{}.png", m_Options.drawing, item.name); }

    const Picture& GetPicture() const
    {
        const Picture* picture = m_Inputs.FindPicture();
        if (!picture)
            Fail("--draw needs a picture to draw on: give -i a JPEG, a PNG or a WebP");
        return *picture;
    }

    void RequireDrawable(const std::string& path) const
    {
        if (!m_Options.drawing.empty() && AreSame(GetPicture().path, path))
            Fail("--draw would write over the picture {}: give it another name", path);
    }

    RunResult MakeResult(const std::vector<OwnedTensor>& outputs, Answer answer, const std::string& file) const
    {
        RunResult result = {file, m_Model.GetOutputs(m_Options.signature), std::move(answer)};
        for (std::size_t k = 0; k < outputs.size(); ++k)
            result.outputs[k] = {result.outputs[k].name, outputs[k].GetInfo()};
        // A folder's results are all kept until the end, and JSON has no use for the cells.
        if (result.answer.mask)
            result.answer.mask->classes = std::vector<std::int32_t>();
        return result;
    }

    void CreateOutputFolder() const
    {
        if (!m_Options.outputFolder.empty())
            CreateFolder(m_Options.outputFolder);
    }

    void Write(const std::vector<OwnedTensor>& outputs, const Answer& answer, const std::string& folder,
               const std::string& drawing) const
    {
        PendingFiles files;
        if (!m_Options.drawing.empty() && answer.scene)
        {
            if (const std::filesystem::path parent = std::filesystem::path(drawing).parent_path(); !parent.empty())
                CreateFolder(parent);
            files.Add(drawing, {Draw(GetPicture().image->GetFrame(), *answer.scene, answer)});
        }
        if (!m_Options.outputFolder.empty())
        {
            CreateFolder(folder);
            for (std::size_t k = 0; k < outputs.size(); ++k)
                AddArray(files, Format("{}/output_{}.npy", folder, k), outputs[k]);
        }
        files.Commit();
    }

    void PrintItem(const FolderItem& item, const std::vector<OwnedTensor>& outputs, const Answer& answer) const
    {
        const std::string line = DescribeBriefly(answer);
        PrintLine("{}:{}{}", item.files[0], line.empty() ? "" : " ", line);
        if (line.empty())
            PrintOutputs(m_Model.GetOutputs(m_Options.signature), outputs, answer);
    }

    const Options& m_Options;
    Model m_Model;
    Engine m_Engine;
    Inputs m_Inputs;
    Interpreter m_Interpreter;
    PendingFiles m_LayerFiles;
    std::vector<std::string> m_LayerLines;
};

} // namespace

void Run(const Options& options) { Runner(options).Run(); }

} // namespace ulna::cli
