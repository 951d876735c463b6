// What an engine will do for one set of input shapes, and why.
#pragma once

#include <ulna/TensorInfo.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace ulna
{

struct PlanReport
{
    struct Value
    {
        std::string name;
        TensorInfo info;
        /// The id of the handle factory. For an output it is the deferred id, since the caller's buffer decides.
        std::string factory;
        bool isConstant = false;
    };

    struct Layer
    {
        std::string name;
        std::string type;
        std::string backend;              ///< "engine" for a copy or an import that no backend makes.
        std::string kernel;               ///< "view" if the layer does no work.
        std::string reason;               ///< Why each earlier backend refused it. Empty on the first backend.
        std::vector<std::string> origins; ///< The model's own layers that it stands for.
        std::vector<std::size_t> inputs;  ///< Indices into `values`.
        std::vector<std::size_t> outputs;
    };

    struct Copy
    {
        std::string value;
        std::uint64_t bytes = 0;
        std::string reason;
    };

    /// A stretch of an arena, in use from one index of `layers` to another, both included.
    struct Block
    {
        std::string name;
        std::string memorySpace;
        std::uint64_t offset = 0;
        std::uint64_t bytes = 0;
        std::size_t firstLayer = 0;
        std::size_t lastLayer = 0;
        bool isScratch = false; ///< Of the intra-layer pool, not the inter-layer one.
    };

    std::vector<Value> values;
    std::vector<std::size_t> inputs; ///< Indices into `values`, in the model's order.
    std::vector<std::size_t> outputs;
    std::vector<Layer> layers; ///< In the order in which they run.
    std::vector<Copy> copies;
    std::vector<Block> blocks;
    std::uint64_t weightBytes = 0; ///< The constants that layers read, before any backend packs them.
    std::uint64_t arenaBytes = 0;  ///< Over all memory spaces. The caller's buffers are not part of it.
    /// The most that is alive at one step, scratch included: no arena could be smaller.
    std::uint64_t peakLiveBytes = 0;
    /// The model's variables after the run, outside the arena. One that a run changes is held twice.
    std::uint64_t stateBytes = 0;
    /// If not empty, it names the layer from which the plan depends on the inputs' values. The report then covers
    /// only what comes before that layer, and `outputs` is empty.
    std::string cut;
};

} // namespace ulna
