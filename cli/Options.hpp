// The parsed command line.
#pragma once

#include <ulna/Engine.hpp>
#include <ulna/Frame.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ulna::cli
{

constexpr int ExitError = 1;
constexpr int ExitUsage = 2;

/// How an image becomes an input, as far as the user says.
struct ImageOptions
{
    /// From --mean and --std: nothing, one number, or one for each channel.
    std::vector<float> mean;
    std::vector<float> deviation;
    std::optional<Fit> fit;
    bool isBgr = false;

    bool HasNormalization() const { return !mean.empty() || !deviation.empty(); }
};

struct Options
{
    void (*command)(const Options&) = nullptr;
    std::string model;
    std::string signature;                    ///< Empty for the main graph.
    std::vector<std::string> inputs;          ///< Each is [NAME=]FILE. Only the model can tell where a name ends.
    std::vector<std::string> shapes;          ///< Each is [NAME=]SIZES.
    std::vector<std::string> dims;            ///< Each is NAME=N.
    bool allowResize = false;                 ///< For every input, as --shape does for one.
    std::map<std::string, std::string> carry; ///< For Model::WithCarry().
    Limits limits;
    ImageOptions image;
    EngineOptions engine;

    std::string outputFolder;
    std::string layerFolder; ///< Where `run` writes every intermediate tensor.
    std::string labels;
    std::string drawing;            ///< Where `run` draws its answer.
    std::optional<float> threshold; ///< The least score of a detection.
    std::string dot;
    std::string trace;
    std::string html;
    double seconds = 2;
    std::uint64_t iterations = 0; ///< 0 if `seconds` decides.
    bool json = false;
};

/// The model that the options name, with its carried state.
Model LoadModel(const Options& options);

/// Gives an exit status in place of options once it has printed the help, the version or a usage error.
std::variant<Options, int> ParseOptions(int argc, const char* const* argv);

} // namespace ulna::cli
