#include "runtime/cache/WeightCache.hpp"

#include "base/Format.hpp"
#include "graph/ir/Fingerprint.hpp"

#include <ulna/Backends.hpp>

#include <algorithm>

namespace ulna
{
namespace
{

/// Any change to the code may change how weights are packed, so a file serves only the build that wrote it.
ConstantId IdentifyPacker()
{
    const std::string text = Format("{} {} {}", GetLibraryVersion(), GetCpuLevel(), platform::GetBuildId());
    return Fingerprint().AddBytes(text.data(), text.size()).Get();
}

} // namespace

std::string WeightCache::Open(const std::string& folder)
{
    const std::string absolute = WithContext([&] { return Format("cannot make the cache folder '{}'", folder); },
                                             [&] { return platform::MakeFolder(folder); });
    const std::scoped_lock lock(m_Mutex);
    std::string path =
        Format("{}/{:016x}-{}-{}.weights", absolute, m_Model.GetPlace()[0], GetLibraryVersion(), GetCpuLevel());
    if (std::optional<BlobFile>& file = m_Files[path]; !file)
        file = BlobFile::Open(path, IdentifyPacker(), m_Model);
    return path;
}

WeightStore::Packed WeightCache::Find(const ConstantId& key, std::uint64_t size)
{
    const std::scoped_lock lock(m_Mutex);
    for (const auto& [path, file] : m_Files)
    {
        if (const WeightStore::Blob* blob = file ? file->Find(key) : nullptr; blob && blob->size == size)
        {
            platform::Prefault(blob->data.get(), size);
            return blob->data;
        }
    }
    return nullptr;
}

void WeightCache::Save(const std::string& path, const WeightStore& store)
{
    // A store that is packing holds its own lock while it calls Find(), so it is asked before this one is taken.
    const std::vector<WeightStore::Blob> held = store.ListBlobs();
    const std::scoped_lock lock(m_Mutex);
    std::optional<BlobFile>& file = m_Files[path];
    std::vector<WeightStore::Blob> blobs;
    // The file must grow by an eighth. Weights that depend on an input's shape would otherwise have it written again
    // for each new shape, and grow without end.
    const auto isWorthWriting = [&] {
        blobs = file ? file->GetBlobs() : std::vector<WeightStore::Blob>();
        std::uint64_t saved = 0;
        for (const WeightStore::Blob& blob : blobs)
            saved += blob.size;
        std::uint64_t added = 0;
        for (const WeightStore::Blob& blob : held)
        {
            if (!file || !file->Find(blob.key))
                added += blobs.emplace_back(blob).size;
        }
        return 8 * added > saved;
    };
    if (!isWorthWriting())
        return;
    // Another process may have written it since.
    file = BlobFile::Open(path, IdentifyPacker(), m_Model);
    if (!isWorthWriting())
        return;
    std::ranges::sort(blobs, {}, &WeightStore::Blob::key);
    BlobFile::Write(path, IdentifyPacker(), m_Model, blobs);
    file = BlobFile::Open(path, IdentifyPacker(), m_Model);
}

} // namespace ulna
