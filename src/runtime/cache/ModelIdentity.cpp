#include "runtime/cache/ModelIdentity.hpp"

#include "base/Budget.hpp"
#include "base/File.hpp"
#include "graph/ir/Fingerprint.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// A file is hashed in pieces that stay in L2.
constexpr std::uint64_t HashedPieceBytes = std::uint64_t{256} * 1024;

} // namespace

const ConstantId& ModelIdentity::HashOf(std::size_t file)
{
    std::optional<ConstantId>& hash = m_Hashes[file];
    if (hash)
        return *hash;
    const platform::Bytes& bytes = m_Files[file];
    Fingerprint print;
    std::vector<std::byte> piece;
    for (std::uint64_t done = 0; done < bytes.size; done += piece.size())
    {
        budget::CheckCancelled();
        piece.resize(std::min(HashedPieceBytes, bytes.size - done));
        platform::CopyBytes(bytes, {done, piece.size()}, piece.data());
        print.AddBytes(piece.data(), piece.size());
    }
    return hash.emplace(print.Get());
}

ConstantId ModelIdentity::GetPlace()
{
    if (!m_Files.front().image)
        return GetContents();
    const std::string& path = m_Files.front().image->GetFile()->GetPath();
    return Fingerprint().AddBytes(path.data(), path.size()).Get();
}

ConstantId ModelIdentity::GetStamp()
{
    Fingerprint print;
    for (std::size_t k = 0; k < m_Files.size(); ++k)
    {
        const platform::Bytes& file = m_Files[k];
        const auto stamp =
            file.image && file.size > HashedPieceBytes ? file.image->GetFile()->GetStamp() : std::nullopt;
        if (stamp)
            print.AddBytes(stamp->data(), sizeof *stamp);
        else
            print.Add(HashOf(k));
    }
    return print.Get();
}

ConstantId ModelIdentity::GetContents()
{
    Fingerprint print;
    for (std::size_t k = 0; k < m_Files.size(); ++k)
        print.Add(HashOf(k));
    return print.Get();
}

} // namespace ulna
