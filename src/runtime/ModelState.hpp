#pragma once

#include "base/Budget.hpp"
#include "base/Platform.hpp"
#include "graph/program/FrontEnd.hpp"

#include <ulna/backends/WeightStore.hpp>

namespace ulna
{

struct ModelState
{
    std::string name;
    std::unique_ptr<const FrontEnd> frontEnd;
    std::shared_ptr<budget::Account> account = std::make_shared<budget::Account>();
    std::shared_ptr<WeightStore> weights = std::make_shared<WeightStore>();
    platform::Bytes file = {}; ///< Empty for a model that a program built.
};

/// Model::FromBytes(), for bytes that were once the file at `path`, beside which any external data still lies.
Model CopyModel(const void* bytes, std::size_t size, const std::string& name, const std::optional<std::string>& path,
                const Limits& limits);

/// Throws UnimplementedException, with every operator that Ulna lacks.
void RequireSupported(const Model& model);

/// Throws InvalidArgumentException, with the keys that there are.
const Entry& FindEntry(const Model& model, std::string_view signature);

} // namespace ulna
