#include "commands/Commands.hpp"
#include "io/Elements.hpp"
#include "io/Files.hpp"
#include "io/Folders.hpp"
#include "io/Inputs.hpp"
#include "io/Labels.hpp"
#include "report/Progress.hpp"
#include "report/Text.hpp"

#include <ulna/Npy.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <new>
#include <optional>

namespace ulna::cli
{
namespace
{

/// NaNs are counted apart, so that one of them does not hide the range of the rest.
std::string DescribeRange(const Tensor& tensor)
{
    const std::uint64_t count = tensor.GetNumElements();
    std::uint64_t numbers = 0;
    std::uint64_t lowest = 0;
    std::uint64_t highest = 0;
    double low = 0;
    double high = 0;
    double sum = 0;
    for (std::uint64_t k = 0; k < count; ++k)
    {
        const double value = GetReal(tensor, k);
        if (std::isnan(value))
            continue;
        if (numbers == 0 || value < low)
        {
            low = value;
            lowest = k;
        }
        if (numbers == 0 || value > high)
        {
            high = value;
            highest = k;
        }
        sum += value;
        ++numbers;
    }
    if (numbers == 0)
        return "all values are NaN";
    return Format("min {}, max {}, mean {:.6g}{}", DescribeElement(tensor, lowest), DescribeElement(tensor, highest),
                  sum / static_cast<double>(numbers), numbers < count ? ", and " + Count(count - numbers, "NaN") : "");
}

void PrintSummary(std::size_t index, const std::string& name, const Tensor& tensor)
{
    PrintLine("output {} '{}': {}", index, name, DescribeTensor(tensor.GetInfo()));
    const std::uint64_t count = tensor.GetNumElements();
    if (count == 0)
        return;
    const std::uint64_t shown = std::min<std::uint64_t>(count, 8);
    std::string values;
    for (std::uint64_t k = 0; k < shown; ++k)
        values += ' ' + DescribeElement(tensor, k);
    PrintLine("  {}", DescribeRange(tensor));
    PrintLine("  values{}{}", values, shown < count ? " ..." : "");
}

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
          m_Inputs(Inputs::WithFolders(m_Model, options))
    {
        Warn(m_Engine.GetWarnings());
        m_Inputs.RequireFiles();
        if (!options.layerFolder.empty() && !m_Inputs.GetFolders().empty())
            Fail("--layers is for one run: give each input a file, not a folder");
        if (!options.labels.empty())
            m_Labels.emplace(options.labels);
    }

    void Run()
    {
        const std::vector<std::string>& warnings = m_Engine.GetWarnings();
        const auto shown = std::ssize(warnings);
        if (const std::vector<std::string> folders = m_Inputs.GetFolders(); !folders.empty())
            RunItems(ListItems(folders, m_Options.outputFolder));
        else
            RunOnce();
        Warn({warnings.begin() + shown, warnings.end()});
    }

private:
    void RunOnce()
    {
        // The run may be long, so everything that can be checked is checked before it.
        if (const std::optional<std::vector<TensorInfo>> infos = m_Inputs.Compile(m_Engine); infos && m_Labels)
            m_Labels->RequireFit(m_Model.GetName(), *infos);
        CreateOutputFolder();
        if (!m_Options.layerFolder.empty())
            CollectLayers();
        const std::vector<OwnedTensor> outputs = Infer();
        RequireLabelsFit(outputs);
        // The files come first, so that a reader such as `head` cannot cut them short by closing the pipe.
        Write(outputs, m_Options.outputFolder);
        m_LayerFiles.Commit();
        for (const std::string& line : m_LayerLines)
            PrintLine("{}", line);
        PrintSummaries(outputs);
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
            RequireLabelsFit(*outputs);
            Write(*outputs, Format("{}/{}", m_Options.outputFolder, items[k].name));
            PrintItem(items[k], *outputs);
            std::fflush(stdout);
        }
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

    void RequireLabelsFit(const std::vector<OwnedTensor>& outputs) const
    {
        std::vector<TensorInfo> infos(outputs.size());
        std::ranges::transform(outputs, infos.begin(), [](const Tensor& output) { return output.GetInfo(); });
        if (m_Labels)
            m_Labels->RequireFit(m_Model.GetName(), infos);
    }

    void CreateOutputFolder() const
    {
        if (!m_Options.outputFolder.empty())
            CreateFolder(m_Options.outputFolder);
    }

    void Write(const std::vector<OwnedTensor>& outputs, const std::string& folder) const
    {
        if (m_Options.outputFolder.empty())
            return;
        CreateFolder(folder);
        PendingFiles files;
        for (std::size_t k = 0; k < outputs.size(); ++k)
            AddArray(files, Format("{}/output_{}.npy", folder, k), outputs[k]);
        files.Commit();
    }

    void PrintSummaries(const std::vector<OwnedTensor>& outputs) const
    {
        for (std::size_t k = 0; k < outputs.size(); ++k)
        {
            PrintSummary(k, m_Model.GetOutputs(m_Options.signature)[k].name, outputs[k]);
            if (m_Labels)
                m_Labels->PrintBest(outputs[k]);
        }
    }

    /// With labels, each file gets one line of output, which suits grep and sort.
    void PrintItem(const FolderItem& item, const std::vector<OwnedTensor>& outputs) const
    {
        if (!m_Labels)
        {
            PrintLine("{}:", item.files[0]);
            PrintSummaries(outputs);
            return;
        }
        std::vector<std::string> winners;
        for (const Tensor& output : outputs)
            std::ranges::move(m_Labels->NameWinners(output), std::back_inserter(winners));
        PrintLine("{}: {}", item.files[0], Join(winners, "; "));
    }

    const Options& m_Options;
    Model m_Model;
    Engine m_Engine;
    Inputs m_Inputs;
    std::optional<Labels> m_Labels;
    PendingFiles m_LayerFiles;
    std::vector<std::string> m_LayerLines;
};

} // namespace

void Run(const Options& options) { Runner(options).Run(); }

} // namespace ulna::cli
