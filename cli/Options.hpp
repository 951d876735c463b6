// The parsed command line.
#pragma once

#include <ulna/Engine.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace ulna::cli
{

constexpr int ExitError = 1;
constexpr int ExitUsage = 2;

/// What --mean and --std give for images: nothing, one number, or one for each channel.
struct Normalization
{
    std::vector<float> mean;
    std::vector<float> deviation;

    bool IsGiven() const { return !mean.empty() || !deviation.empty(); }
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
    Normalization normalization;
    EngineOptions engine;

    std::string outputFolder;
    std::string layerFolder; ///< Where `run` writes every intermediate tensor.
    std::string labels;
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
