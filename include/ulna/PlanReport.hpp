// Describes what an engine will do for one set of input shapes, and why.
//
//     const ulna::PlanReport plan = engine.Inspect({input.GetInfo()});
//     for (const ulna::PlanReport::Layer& layer : plan.layers)
//         std::cout << layer.name << " runs on " << layer.backend << '\n';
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
        /// The shape in the model's own symbols, such as "[1,length,384]". Empty if no size of it varies.
        std::string symbolicShape = {};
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

    /// A range of an arena that is in use from `firstLayer` to `lastLayer` inclusive. Those are indices into `layers`.
    struct Block
    {
        std::string name;
        std::string memorySpace;
        std::uint64_t offset = 0;
        std::uint64_t bytes = 0;
        std::size_t firstLayer = 0;
        std::size_t lastLayer = 0;
        bool isScratch = false; ///< True for a workload's scratch memory, and false for a tensor.
    };

    /// A condition on the sizes that the plan relies on. Sizes that fail it are compiled again.
    struct Guard
    {
        std::string condition; ///< "length <= 512"
        /// The model's layer that caused it. Empty for an open size of 0 or 1, which is always compiled as a constant.
        std::string layer;
        std::string layerType;
    };

    std::vector<Value> values;
    std::vector<std::size_t> inputs; ///< Indices into `values`, in the model's order.
    std::vector<std::size_t> outputs;
    std::vector<Layer> layers; ///< In the order in which they run.
    std::vector<Copy> copies;
    std::vector<Block> blocks;
    std::uint64_t weightBytes = 0; ///< The constants that layers read, before any backend packs them.
    std::uint64_t arenaBytes = 0;  ///< Over all memory spaces. The caller's buffers are not part of it.
    /// The most bytes that are live at any one step, including scratch. No arena could be smaller.
    std::uint64_t peakLiveBytes = 0;
    /// The model's variables after the run, outside the arena. One that a run changes is held twice.
    std::uint64_t stateBytes = 0;
    /// The first graph break, if there is one: it names the layer from which the plan depends on the inputs' values.
    /// The report then covers only the layers before it, and `outputs` is empty.
    std::string cut;
    std::vector<Guard> guards;
    /// Only from Engine::InspectLaterStages(): the graph break that the stage follows, and the value assumed there.
    std::string assumption;
};

} // namespace ulna
