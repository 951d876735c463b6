// A file of packed weights, in the byte order of the machine that wrote it:
//
//     | header | index: key, offset and size of each blob, by key | blob | blob | ...
//
// Each blob is aligned to 64 bytes.
//
// Reading all of a model, or all of its blobs, would take about as long as packing them again. So each of the two has
// a quick check by timestamps. Only if that fails, as it does for a copy, are the contents hashed.
#pragma once

#include "base/CacheFiles.hpp"
#include "runtime/cache/ModelIdentity.hpp"

#include <ulna/backends/WeightStore.hpp>

namespace ulna
{

class BlobFile
{
public:
    /// Nothing unless the file is whole and unchanged, and was written by this `packer` for this model.
    static std::optional<BlobFile> Open(const std::string& path, const ConstantId& packer, ModelIdentity& model);
    /// Replaces the file, unless another writer is doing so. The blobs are sorted by key. Throws as FileReplacer does.
    static void Write(const std::string& path, const ConstantId& packer, ModelIdentity& model,
                      const std::vector<WeightStore::Blob>& blobs);

    /// Sorted by key. Each keeps the file mapped.
    const std::vector<WeightStore::Blob>& GetBlobs() const { return m_Blobs; }
    /// Null if it has no such blob.
    const WeightStore::Blob* Find(const ConstantId& key) const;

private:
    std::vector<WeightStore::Blob> m_Blobs;
};

} // namespace ulna
