#include "runtime/cache/BlobFile.hpp"

#include "base/Budget.hpp"
#include "base/Rounding.hpp"
#include "graph/ir/Fingerprint.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>

namespace ulna
{
namespace
{

struct BlobFileHeader
{
    std::array<char, 16> title = {"Ulna's weights\n"};
    ConstantId packer = {};
    ConstantId modelStamp = {};
    ConstantId modelContents = {};
    ConstantId blobsHash = {};
    std::uint64_t fileBytes = 0;
    std::uint64_t blobs = 0;
    /// What the writer set the file's time of last modification to. Any later write moves that.
    std::int64_t modifiedSeconds = 0;
    ConstantId hash = {}; ///< Of the fields above, and the index.
};

struct IndexEntry
{
    ConstantId key;
    std::uint64_t offset;
    std::uint64_t size;
};

ConstantId HashIndex(const BlobFileHeader& header, const void* index)
{
    return Fingerprint()
        .AddBytes(&header, offsetof(BlobFileHeader, hash))
        .AddBytes(index, header.blobs * sizeof(IndexEntry))
        .Get();
}

ConstantId HashBlobs(const std::vector<WeightStore::Blob>& blobs)
{
    Fingerprint print;
    for (const WeightStore::Blob& blob : blobs)
    {
        budget::CheckCancelled();
        print.AddBytes(blob.data.get(), blob.size);
    }
    return print.Get();
}

} // namespace

std::optional<BlobFile> BlobFile::Open(const std::string& path, const ConstantId& packer, ModelIdentity& model)
{
    const std::optional<platform::MappedFile> mapped = platform::MapFile(path);
    BlobFileHeader header;
    if (!mapped || mapped->size < sizeof header)
        return std::nullopt;
    std::memcpy(&header, mapped->data.get(), sizeof header);
    const std::byte* index = mapped->data.get() + sizeof header;
    if (header.packer != packer || header.fileBytes != mapped->size ||
        header.blobs > (mapped->size - sizeof header) / sizeof(IndexEntry) || header.hash != HashIndex(header, index) ||
        (header.modelStamp != model.GetStamp() && header.modelContents != model.GetContents()))
        return std::nullopt;

    BlobFile file;
    for (std::uint64_t k = 0; k < header.blobs; ++k)
    {
        IndexEntry entry = {};
        std::memcpy(&entry, index + k * sizeof entry, sizeof entry);
        if (entry.offset % platform::MemoryAlignment != 0 || entry.offset > mapped->size ||
            entry.size > mapped->size - entry.offset)
            return std::nullopt;
        file.m_Blobs.push_back({entry.key, {mapped->data, mapped->data.get() + entry.offset}, entry.size});
    }
    const bool isUntouched =
        mapped->modifiedNs % 1'000'000'000 == 0 && mapped->modifiedNs / 1'000'000'000 == header.modifiedSeconds;
    if (!isUntouched && header.blobsHash != HashBlobs(file.m_Blobs))
        return std::nullopt;
    return file;
}

void BlobFile::Write(const std::string& path, const ConstantId& packer, ModelIdentity& model,
                     const std::vector<WeightStore::Blob>& blobs)
{
    platform::FileReplacer file(path);
    if (!file.HasLock())
        return;
    // The time is in the past and even, so that a file system with two seconds to a tick keeps it, and no write gets
    // it.
    BlobFileHeader header = {.packer = packer,
                             .modelStamp = model.GetStamp(),
                             .modelContents = model.GetContents(),
                             .blobsHash = HashBlobs(blobs),
                             .fileBytes = sizeof(BlobFileHeader) + blobs.size() * sizeof(IndexEntry),
                             .blobs = blobs.size(),
                             .modifiedSeconds = std::time(nullptr) / 2 * 2 - 4};
    std::vector<IndexEntry> index;
    for (const WeightStore::Blob& blob : blobs)
    {
        budget::CheckCancelled();
        const std::uint64_t offset = blob.size > 0 ? RoundUp(header.fileBytes, platform::MemoryAlignment) : 0;
        file.Write(offset, blob.data.get(), blob.size);
        index.push_back({blob.key, offset, blob.size});
        header.fileBytes = std::max(header.fileBytes, offset + blob.size);
    }
    header.hash = HashIndex(header, index.data());
    file.Write(0, &header, sizeof header);
    file.Write(sizeof header, index.data(), index.size() * sizeof(IndexEntry));
    file.Commit(header.modifiedSeconds);
}

const WeightStore::Blob* BlobFile::Find(const ConstantId& key) const
{
    const auto found = std::ranges::lower_bound(m_Blobs, key, {}, &WeightStore::Blob::key);
    return found != m_Blobs.end() && found->key == key ? &*found : nullptr;
}

} // namespace ulna
