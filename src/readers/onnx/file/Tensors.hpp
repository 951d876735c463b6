#pragma once

#include "base/Platform.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "readers/onnx/file/Message.hpp"
#include "readers/onnx/file/NodeAttributes.hpp"

#include <map>

namespace ulna::onnx
{

/// Throws UnimplementedException if there are too many sizes, and ParseException for one that cannot be.
TensorShape ReadShape(Span<std::int64_t> sizes);

/// Makes constants of a model's tensors. Those that are stored as plain bytes stay in their file.
class TensorReader
{
public:
    /// `path` is the model's, or nothing if it did not come from a file.
    TensorReader(platform::Bytes model, std::optional<std::string> path);

    static std::string_view GetName(const Message& tensor);
    static std::string_view GetSparseName(const Message& sparse);

    FileTensor Read(const Message& tensor);
    FileTensor ReadSparse(const Message& sparse);

    /// Of the first bytes of each external tensor that has been read.
    ConstantId GetExternalDigest() const { return m_ExternalDigest.Get(); }
    const std::map<std::string_view, platform::Bytes>& GetExternalFiles() const { return m_ExternalFiles; }

private:
    ConstantPtr ReadElements(const Message& tensor, const TensorInfo& info);
    ConstantPtr InModel(std::string_view bytes, const TensorInfo& info) const;
    std::uint64_t OffsetOf(std::string_view bytes) const;
    ConstantPtr ReadExternal(const Message& tensor, const TensorInfo& info);
    platform::Bytes OpenExternal(const std::string& location) const;

    platform::Bytes m_Model;
    std::optional<std::string> m_Path;
    std::map<std::string_view, platform::Bytes> m_ExternalFiles;
    Fingerprint m_ExternalDigest;
    /// A decoder has thousands of tiny constants, but only a few dozen that differ. Sharing them keeps them in the
    /// cache.
    std::map<ConstantId, ConstantPtr> m_Tiny;
};

} // namespace ulna::onnx
