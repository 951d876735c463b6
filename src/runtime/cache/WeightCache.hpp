#pragma once

#include "runtime/cache/BlobFile.hpp"

#include <map>
#include <mutex>

namespace ulna
{

/// One model's saved weights, in the folders that its engines name: see EngineOptions::cacheFolder. In each folder the
/// model has one file for each release of Ulna and level of CpuAcc. Any thread may use it.
class WeightCache
{
public:
    /// As for ModelIdentity.
    explicit WeightCache(std::vector<platform::Bytes> files) : m_Model(std::move(files)) {}

    /// Creates the folder, and maps the model's file in it if that is sound. Returns the file's path.
    std::string Open(const std::string& folder);
    /// For WeightStore::SetSavedBlobs().
    WeightStore::Packed Find(const ConstantId& key, std::uint64_t size);
    /// Adds the store's blobs to that file, if it lacks enough of them to be worth writing again. Throws
    /// RuntimeException if it cannot.
    void Save(const std::string& path, const WeightStore& store);

private:
    std::mutex m_Mutex;
    ModelIdentity m_Model;
    std::map<std::string, std::optional<BlobFile>> m_Files; ///< By path.
};

} // namespace ulna
