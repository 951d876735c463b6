#include "Commands.hpp"
#include "Elements.hpp"
#include "Files.hpp"
#include "Inputs.hpp"
#include "Labels.hpp"
#include "Npy.hpp"
#include "Text.hpp"

#include <algorithm>
#include <cmath>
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

} // namespace

void Run(const Options& options)
{
    const Model model = Model::Load(options.model, options.limits);
    Engine engine(model, options.engine);
    Warn(engine.GetWarnings());
    Inputs inputs(model, options);
    inputs.RequireFiles();
    const std::optional<std::vector<TensorInfo>> infos = inputs.Compile(engine);

    // Whatever can be refused is refused before the run, which may be long.
    std::optional<Labels> labels;
    if (!options.labels.empty())
        labels.emplace(options.labels);
    if (labels && infos)
        labels->RequireFit(model.GetName(), *infos);
    if (!options.outputFolder.empty())
        CreateFolder(options.outputFolder);

    const std::vector<OwnedTensor> outputs = engine.RunSignature(options.signature, inputs.GetTensors());
    if (labels && !infos)
    {
        std::vector<TensorInfo> found(outputs.size());
        std::ranges::transform(outputs, found.begin(), [](const Tensor& output) { return output.GetInfo(); });
        labels->RequireFit(model.GetName(), found);
    }
    // The files come first, so that a reader such as `head` cannot cut them short by closing the pipe.
    for (std::size_t k = 0; k < outputs.size() && !options.outputFolder.empty(); ++k)
        WriteNpy(Format("{}/output_{}.npy", options.outputFolder, k), outputs[k]);
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        PrintSummary(k, model.GetOutputs(options.signature)[k].name, outputs[k]);
        if (labels)
            labels->PrintBest(outputs[k]);
    }
}

} // namespace ulna::cli
