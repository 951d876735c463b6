#include "compat/armnn/Precompile.hpp"

#include "compat/armnn/HostConstants.hpp"
#include "compat/armnn/Resolve.hpp"

#include <ulna/backends/Workload.hpp>

#include <map>
#include <mutex>

namespace armnn
{
namespace
{

/// The live results of Precompile(). A program passes a blob as a bare pointer that may be invalid, so we look it up
/// here and never dereference it.
struct Blobs
{
    std::mutex mutex;
    std::map<const void*, std::shared_ptr<const layers::LayerGraph>> networks;
};

const std::shared_ptr<Blobs>& GetBlobs()
{
    static const auto blobs = std::make_shared<Blobs>();
    return blobs;
}

} // namespace

CompiledBlobPtr Precompile(const INetwork& network)
{
    if (NetworkImpl::Of(network).parsed)
        throw UnimplementedException("a parsed network cannot be precompiled");
    auto resolved = std::make_shared<layers::LayerGraph>(*Resolve(network, {}).graph);
    // Its constants will lie beside those of other networks, whose identities count layers from 0 too.
    constexpr std::uint64_t pastEveryIndex = std::uint64_t{1} << 63;
    for (layers::GraphLayer& layer : resolved->layers)
    {
        for (ulna::ConstantPtr& constant : layer.spec.constants)
            constant = ShareConstant(HoldConstant(constant), pastEveryIndex + ulna::NewLayerGuid(), 0);
    }
    void* address = resolved.get();
    const std::scoped_lock lock(GetBlobs()->mutex);
    GetBlobs()->networks.emplace(address, std::move(resolved));
    return {address, [blobs = GetBlobs()](const void* blob) {
                const std::scoped_lock erasing(blobs->mutex);
                blobs->networks.erase(blob);
            }};
}

std::shared_ptr<const layers::LayerGraph> FindPrecompiled(const void* blob)
{
    Blobs& blobs = *GetBlobs();
    const std::scoped_lock lock(blobs.mutex);
    const auto found = blobs.networks.find(blob);
    return found == blobs.networks.end() ? nullptr : found->second;
}

} // namespace armnn
