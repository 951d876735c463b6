// The sizes that a model's inputs leave open, by name: those that --dim gives, and those that `inspect` assumes.
#pragma once

#include <ulna/Model.hpp>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ulna::cli
{

using NamedSizes = std::map<std::string, unsigned>;

/// The file's name for the size, or "x.shape[2]" if it has none, as in the engine's reports. Empty for a fixed size.
std::string NameSize(const TensorSpec& spec, unsigned axis);
/// Hugging Face's exports leave every size open, and call one "num_channels".
bool NamesChannels(std::string name);

/// Reads "NAME=N". The name may have equals signs of its own.
std::optional<std::pair<std::string, unsigned>> ParseDim(std::string_view word);
/// Reads every --dim. Throws for a name that no input has, or that is given two values.
NamedSizes ReadDims(const std::string& modelName, const std::vector<TensorSpec>& specs,
                    const std::vector<std::string>& words);
/// The spec as it would be if the file fixed those sizes.
TensorSpec FixSizes(TensorSpec spec, const NamedSizes& sizes);
/// "batch=2, length=10"
std::string DescribeSizes(const NamedSizes& sizes);

/// Sets of values for the open sizes that are not `known`, in the order in which to try them. There is at least one.
/// Only the later sets replace the default sizes that a TFLite file gives its open axes.
std::vector<NamedSizes> GuessSizes(const std::vector<TensorSpec>& specs, const NamedSizes& known);

} // namespace ulna::cli
