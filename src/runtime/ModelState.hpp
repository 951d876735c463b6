#pragma once

#include "base/Budget.hpp"
#include "base/Platform.hpp"
#include "graph/program/FrontEnd.hpp"

#include <ulna/backends/WeightStore.hpp>

namespace ulna
{

class WeightCache;

/// What a Model holds, and all its copies share.
struct ModelState
{
    static const ModelState& Of(const Model& model) { return *model.m_State; }
    static Model Wrap(ModelState state) { return Model(std::make_shared<const ModelState>(std::move(state))); }

    std::string name;
    std::unique_ptr<const FrontEnd> frontEnd;
    std::shared_ptr<budget::Account> account = std::make_shared<budget::Account>();
    std::shared_ptr<WeightStore> weights = std::make_shared<WeightStore>();
    // These two are empty for a model that a program built.
    platform::Bytes file = {};
    std::shared_ptr<WeightCache> cache = {};
};

/// Throws UnimplementedException, with every operator that Ulna lacks.
void RequireSupported(const Model& model);

/// Throws InvalidArgumentException, with the keys that there are.
const Entry& FindEntry(const Model& model, std::string_view signature);

} // namespace ulna
