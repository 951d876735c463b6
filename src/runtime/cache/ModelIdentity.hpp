#pragma once

#include "base/Platform.hpp"

#include <ulna/backends/Constant.hpp>

#include <optional>
#include <vector>

namespace ulna
{

/// Tells a model from every other, and from what its files held earlier.
class ModelIdentity
{
public:
    /// The model's own file comes first, and then any with its external data.
    explicit ModelIdentity(std::vector<platform::Bytes> files) : m_Files(std::move(files)) {}

    /// Stays the same when a model is saved over, so that its new cache replaces the old. It comes from the path or,
    /// for a model that was given as bytes, from those.
    ConstantId GetPlace();
    /// Equal stamps mean equal contents, but not the reverse. It reads only those files that are small, or whose
    /// timestamps cannot be relied on.
    ConstantId GetStamp();
    /// The first call reads every file. It throws as File::Read() does.
    ConstantId GetContents();

private:
    const ConstantId& HashOf(std::size_t file);

    const std::vector<platform::Bytes> m_Files;
    std::vector<std::optional<ConstantId>> m_Hashes{m_Files.size()};
};

} // namespace ulna
