// Gives each layer to the first backend that supports it.
#include "base/Format.hpp"
#include "compiler/Schedule.hpp"

namespace ulna
{

void Place(Graph& graph, const Targets& targets)
{
    constexpr std::size_t maxListed = 10;
    std::vector<std::string> refused;
    std::size_t refusedCount = 0;
    for (Node& node : graph.nodes)
    {
        const Layer layer = graph.MakeLayer(node);
        Placement& placement = node.placement;
        for (std::size_t index = 0; index < targets.Count() && !placement.backend; ++index)
        {
            std::string reason;
            if (targets[index].workloads->IsLayerSupported(layer, std::nullopt, reason))
                placement.backend = index;
            else
                placement.reason += Format("{}{}: {}", index > 0 ? "; " : "", targets[index].Name(), reason);
        }
        if (!placement.backend && ++refusedCount <= maxListed)
            refused.push_back(Format("{}: {}", node.Describe(), placement.reason));
    }
    if (refusedCount > maxListed)
        refused.push_back(Format("and {} more", refusedCount - maxListed));
    if (refusedCount > 0)
        Throw<UnimplementedException>(
            "none of the chosen backends can run these layers; add CpuRef to fall back on:\n  {}",
            Join(refused, "\n  "));
}

} // namespace ulna
