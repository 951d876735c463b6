// The only file that compiles CLI11.
#include "Options.hpp"

#include "commands/Commands.hpp"
#include "io/Inputs.hpp"
#include "report/Text.hpp"

#include <ulna/Backends.hpp>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cmath>

namespace ulna::cli
{
namespace
{

constexpr unsigned MaxThreads = 1024;

std::string CheckShape(const std::string& word)
{
    return ParseSizes(word.substr(word.rfind('=') + 1)) ? "" : Format("'{}' is not a shape such as 1x224x224x3", word);
}

std::string CheckDim(const std::string& word)
{
    return ParseDim(word) ? "" : Format("'{}' is not a name and a size, such as batch_size=1", word);
}

std::string CheckPositive(const std::string& word)
{
    const double value = std::strtod(word.c_str(), nullptr);
    return std::isfinite(value) && value > 0 ? "" : Format("'{}' is not a number above 0", word);
}

/// Refuses a negative number, which CLI11 would wrap around to a large unsigned one.
std::string CheckNoSign(const std::string& word)
{
    return word.starts_with('-') ? Format("'{}' is negative", word) : "";
}

std::string CheckFinite(const std::string& word)
{
    return std::isfinite(std::strtof(word.c_str(), nullptr)) ? "" : Format("'{}' is not a finite number", word);
}

std::string CheckNotEmpty(const std::string& word) { return word.empty() ? "the path is empty" : ""; }

std::string CheckBackendOption(const std::string& word)
{
    const std::size_t dot = word.find('.');
    const std::size_t equals = word.find('=');
    const bool isWellFormed = dot > 0 && equals != std::string::npos && dot < equals && dot + 1 < equals;
    return isWellFormed ? "" : Format("'{}' is not of the form Backend.name=value", word);
}

std::string CheckCarry(const std::string& word)
{
    const bool isWellFormed = std::ranges::count(word, '=') == 1 && !word.starts_with('=') && !word.ends_with('=');
    return isWellFormed ? ""
                        : Format("'{}' is not of the form OUTPUT=INPUT, such as 'present.*=past_key_values.*'", word);
}

/// Each use of a repeatable option takes one word, or it would swallow a MODEL that follows it. CLI11's own text for
/// the help would still promise several.
CLI::Option* TakeOneWord(CLI::Option* option, const char* form)
{
    return option->allow_extra_args(false)->option_text(form);
}

void AddSharedOptions(CLI::App& command, Options& options, std::vector<std::string>& backends)
{
    const auto addList = [&](const char* flags, auto& words, const char* form, const char* help) {
        return TakeOneWord(command.add_option(flags, words, help), form);
    };
    const auto addPairs = [&](const char* flag, std::map<std::string, std::string>& pairs, const char* form,
                              const char* help) {
        const auto split = [&pairs](const std::vector<std::string>& words) {
            for (const std::string& word : words)
                pairs[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
        };
        return TakeOneWord(command.add_option_function<std::vector<std::string>>(flag, split, help), form);
    };
    addList("-i,--input", options.inputs, "[NAME=]FILE",
            "One input: a JPEG, PNG, WebP, .npy or raw .bin file, or for run a folder; in the model's order "
            "unless named")
        ->check(CheckNotEmpty);
    addList("--shape", options.shapes, "[NAME=]SIZES", "Sizes for one input, such as 1x224x224x3")->check(CheckShape);
    addList("--dim", options.dims, "NAME=N", "One size that the model leaves open, in every input that has it")
        ->check(CheckDim);
    command.add_flag("--allow-resize", options.allowResize,
                     "Let arrays have other sizes than those that the model fixes");
    addList("--mean", options.image.mean, "M|R,G,B", "An image's pixels, 0 to 255, become (pixel - mean) / std")
        ->delimiter(',')
        ->check(CheckFinite);
    addList("--std", options.image.deviation, "S|R,G,B", "If below 1, both are for pixels from 0 to 1")
        ->delimiter(',')
        ->check(CheckFinite)
        ->check(CheckPositive);
    command
        .add_option_function<std::string>(
            "--fit",
            [&options](const std::string& name) {
                options.image.fit = name == "crop" ? Fit::Crop : name == "letterbox" ? Fit::Letterbox : Fit::Stretch;
            },
            "For an image of other proportions: stretch (the default), crop or letterbox")
        ->check(CLI::IsMember({"stretch", "crop", "letterbox"}).description(""))
        ->type_name("HOW");
    command.add_flag("--bgr", options.image.isBgr, "Give the model blue first; --mean and --std then list B,G,R");
    command.add_option("--signature", options.signature, "Which of the model's functions (default: its main graph)")
        ->type_name("KEY");
    addPairs("--carry", options.carry, "OUTPUT=INPUT",
             "Feed an output back to an input, also from file to file of a folder; * stands for any text")
        ->check(CheckCarry);
    command.add_option("--threads", options.engine.threads, "How many threads to use (default: one for each big CPU)")
        ->type_name("N")
        ->check(CLI::Range(0U, MaxThreads).description(""));
    command.add_flag("--strict-math", options.engine.strictMath,
                     "Keep float arithmetic as the model writes it, with no regrouping");
    command
        .add_option_function<std::string>(
            "--precision",
            [&options](const std::string& name) {
                options.engine.precision = name == "float16" ? DataType::Float16 : DataType::Float32;
            },
            "With float16, weights and tensors may be rounded to it (default: float32)")
        ->check(CLI::IsMember({"float32", "float16"}).description(""))
        ->type_name("TYPE");
    command.add_option("--cache", options.engine.cacheFolder, "Keep packed weights in this folder, for later loads")
        ->type_name("DIR")
        ->check(CheckNotEmpty);
    addList("--backends", backends, "A,B", "The whole list, in order of preference (default: CpuAcc,CpuRef)")
        ->delimiter(',');
    command.add_option("--backend-path", options.engine.backendPath, "A folder of backend plug-ins")->type_name("DIR");
    addPairs("--backend-option", options.engine.backendOptions, "BACKEND.NAME=VALUE", "One setting for one backend")
        ->check(CheckBackendOption);
}

void AddLimitOptions(CLI::App& command, Limits& limits)
{
    const auto add = [&](const char* flag, auto& limit, const char* unit, const char* help) {
        return command.add_option(flag, limit, help)->type_name(unit)->check(CheckNoSign)->group("Limits");
    };
    const CLI::Validator bytes = CLI::AsSizeValue(false).description("");
    add("--max-rank", limits.maxRank, "N", "Dimensions of a tensor")->capture_default_str();
    add("--max-layers", limits.maxLayers, "N", "Layers")->capture_default_str();
    add("--max-nesting", limits.maxNesting, "N", "Depth of branches, loops and functions")->capture_default_str();
    add("--max-loop-trips", limits.maxLoopTrips, "N", "Trips of all loops in one run")->capture_default_str();
    add("--max-constant", limits.maxConstantBytes, "SIZE", "One computed constant (default: 2GiB)")->transform(bytes);
    add("--max-memory", limits.maxMemoryBytes, "SIZE", "Tensors and weights (default: 3/4 of the machine's memory)")
        ->transform(bytes);
}

void AddTimingOptions(CLI::App& command, Options& options)
{
    CLI::Option* seconds = command.add_option("--seconds", options.seconds, "Time runs for this long (default: 2)")
                               ->type_name("S")
                               ->check(CheckPositive);
    command.add_option("--iterations", options.iterations, "Time this many runs")
        ->type_name("N")
        ->check(CheckPositive)
        ->excludes(seconds);
    command.add_flag("--json", options.json, "Print JSON");
}

void AddCommands(CLI::App& app, Options& options, std::vector<std::string>& backends)
{
    const auto add = [&](const char* name, void (*action)(const Options&), const char* help) {
        CLI::App* command = app.add_subcommand(name, help);
        command->callback([&options, action] { options.command = action; });
        if (action != Backends)
            command->add_option("MODEL", options.model, "A TFLite, ONNX or .armnn file")->type_name("")->required();
        AddSharedOptions(*command, options, backends);
        if (action != Backends)
            AddLimitOptions(*command, options.limits);
        return command;
    };

    CLI::App* run = add("run", Run, "Run a model on its inputs, and tell or draw what it finds");
    run->add_option("-o,--output", options.outputFolder,
                    "Write output_K.npy here, or FILE/output_K.npy for a folder's files")
        ->type_name("DIR")
        ->check(CheckNotEmpty);
    run->add_option("--layers", options.layerFolder, "Write each layer's results here, as layer_K.npy, and list them")
        ->type_name("DIR")
        ->check(CheckNotEmpty);
    run->add_option("--labels", options.labels, "Name the classes from this file, one to a line (default: the model's)")
        ->type_name("FILE")
        ->check(CheckNotEmpty);
    run->add_option("--draw", options.drawing, "Draw the boxes or the mask on the image; for a folder, give a folder")
        ->type_name("FILE.png")
        ->check(CheckNotEmpty);
    run->add_option_function<float>(
           "--threshold", [&options](float score) { options.threshold = score; },
           "The least score of a box (default: the model's, or 0.5, or for YOLO 0.25)")
        ->type_name("SCORE")
        ->check(CheckFinite)
        ->check(CLI::Range(0.0, 1.0).description(""));
    run->add_flag("--json", options.json, "Print the classes, boxes or mask as JSON")->excludes("--layers");

    AddTimingOptions(*add("bench", Bench, "Time a model"), options);

    CLI::App* inspect =
        add("inspect", Inspect,
            "Tell where each layer would run, the guards on sizes, what is copied, and the memory needed");
    inspect->add_flag("--json", options.json, "Print JSON");
    inspect->add_option("--dot", options.dot, "Draw the plan, for Graphviz")->type_name("FILE")->check(CheckNotEmpty);

    CLI::App* profile = add("profile", Profile, "Time each layer, and tell how far it is from the machine's limits");
    AddTimingOptions(*profile, options);
    profile->add_option("--html", options.html, "Write a page with the layers, a timeline, a roofline and the arena")
        ->type_name("FILE")
        ->check(CheckNotEmpty);
    profile->add_option("--trace", options.trace, "Write the first runs as Chrome trace events, for Perfetto")
        ->type_name("FILE")
        ->check(CheckNotEmpty);

    add("verify", Verify, "Compare each layer with CpuRef's, and name the first that differs or makes a NaN")
        ->add_flag("--json", options.json, "Print JSON");

    // A script may give every command the same options, but the help shows only those that affect this one.
    for (CLI::Option* option : add("backends", Backends, "List the backends on this machine")->get_options())
    {
        if (const std::string name = option->get_name(); name != "--help" && !name.starts_with("--backend-"))
            option->group("");
    }
}

/// The engine refuses an option of a backend that does not exist, but not of one that it does not use.
void WarnOfIdleBackendOptions(const EngineOptions& engine)
{
    for (const auto& [key, value] : engine.backendOptions)
    {
        const BackendId backend = key.substr(0, key.find('.'));
        if (std::ranges::find(engine.backends, backend) == engine.backends.end())
            Tell("warning",
                 Format("the option {} has no effect, since --backends does not name {}", key, backend.Get()));
    }
}

} // namespace

Model LoadModel(const Options& options) { return Model::Load(options.model, options.limits).WithCarry(options.carry); }

std::variant<Options, int> ParseOptions(int argc, const char* const* argv)
{
    Options options;
    std::vector<std::string> backends;
    CLI::App app("Ulna runs neural networks.", "ulna");
    app.set_version_flag("--version", Format("ulna {}", GetLibraryVersion()));
    // A missing command is looked for afterwards, so that a misspelt one is named in the error.
    app.require_subcommand(0, 1);
    AddCommands(app, options, backends);
    try
    {
        app.parse(argc, argv);
        if (!options.command)
            throw CLI::RequiredError("A command (run, bench, inspect, profile, verify or backends)");
    }
    catch (const CLI::Success& request)
    {
        return app.exit(request);
    }
    catch (const CLI::ParseError& error)
    {
        const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
        const bool hasStrayWords = dynamic_cast<const CLI::ExtrasError*>(&error) && !options.model.empty() &&
                                   std::string_view(error.what()).find(" -") == std::string_view::npos;
        const char* hint = hasStrayWords ? "\n  each input needs an -i of its own, and a list takes commas" : "";
        Tell("error", Format("{}{}\n  see 'ulna {}--help'", error.what(), hint, command));
        return ExitUsage;
    }
    if (!backends.empty())
        options.engine.backends.assign(backends.begin(), backends.end());
    // The engine's switch covers all inputs, but --shape frees only the one that it names. So the Inputs class checks
    // the fixed sizes itself, and its error can name the file and the option.
    options.engine.allowResize = true;
    options.engine.keepIntermediates = !options.layerFolder.empty();
    if (options.command != Backends)
        WarnOfIdleBackendOptions(options.engine);
    return options;
}

} // namespace ulna::cli
