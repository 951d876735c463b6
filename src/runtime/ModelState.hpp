#pragma once

#include "graph/FrontEnd.hpp"
#include "tensor/Budget.hpp"

#include <ulna/backends/WeightStore.hpp>

namespace ulna
{

struct ModelState
{
    std::string name;
    std::unique_ptr<const FrontEnd> frontEnd;
    std::shared_ptr<budget::Account> account = std::make_shared<budget::Account>();
    std::shared_ptr<WeightStore> weights = std::make_shared<WeightStore>();
};

/// Throws UnimplementedException, with every operator that Ulna lacks.
void RequireSupported(const Model& model);

/// Throws InvalidArgumentException, with the keys that there are.
const Entry& FindEntry(const Model& model, std::string_view signature);

} // namespace ulna
