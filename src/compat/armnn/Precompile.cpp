#include "compat/armnn/Precompile.hpp"

#include "compat/armnn/Network.hpp"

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
    std::map<const void*, std::shared_ptr<const NetworkImpl>> networks;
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
    auto resolved = std::static_pointer_cast<const NetworkImpl>(Resolve(network, {}).layers);
    void* address = const_cast<NetworkImpl*>(resolved.get());
    const std::scoped_lock lock(GetBlobs()->mutex);
    GetBlobs()->networks.emplace(address, std::move(resolved));
    return {address, [blobs = GetBlobs()](const void* blob) {
                const std::scoped_lock erasing(blobs->mutex);
                blobs->networks.erase(blob);
            }};
}

std::shared_ptr<const NetworkImpl> FindPrecompiled(const void* blob)
{
    Blobs& blobs = *GetBlobs();
    const std::scoped_lock lock(blobs.mutex);
    const auto found = blobs.networks.find(blob);
    return found == blobs.networks.end() ? nullptr : found->second;
}

} // namespace armnn
