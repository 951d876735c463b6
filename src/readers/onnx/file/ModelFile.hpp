// An ONNX file as plain data. Names and texts lie in the file's bytes.
#pragma once

#include "base/Platform.hpp"
#include "readers/onnx/file/NodeAttributes.hpp"

#include <ulna/Model.hpp>

#include <deque>
#include <map>

namespace ulna::onnx
{

/// An input or output of a graph or function.
struct FileValue
{
    std::string_view name;
    /// What the file declares, which for all but the model's inputs may be nothing, or stale.
    TensorSpec spec = {};
    bool isSequence = false;
    /// If a caller cannot pass such a value, its kind: "sequence" or "string", for example.
    std::string unsupportedReason = {};
    /// What each axis stands for, such as "DATA_BATCH". Most files leave these empty.
    std::vector<std::string_view> denotations = {};
};

struct FileNode
{
    std::string_view name;
    std::string_view type;
    std::string_view domain;   ///< Empty for ONNX's own.
    std::string_view overload; ///< Tells apart functions of one name.
    /// An empty name leaves one out.
    std::vector<std::string_view> inputs;
    std::vector<std::string_view> outputs;
    std::vector<Attribute> attributes = {};
};

struct FileGraph
{
    std::vector<FileValue> inputs;
    std::vector<FileValue> outputs;
    std::vector<std::pair<std::string_view, FileTensor>> initializers;
    /// Only the nodes that an output depends on, in topological order.
    std::vector<FileNode> nodes;
    /// The names that it or its subgraphs read from the graphs around it.
    std::vector<std::string_view> captures;
    /// What the file lists as inputs although they have initializers.
    std::vector<FileValue> initializedInputs;
};

/// The version of each domain.
using Opsets = std::map<std::string_view, int>;

struct FileFunction
{
    FileGraph body;
    Opsets opsets;
    std::vector<Attribute> defaults;
};

struct ModelFile
{
    /// A function's domain, name and overload.
    using FunctionKey = std::array<std::string_view, 3>;

    platform::Bytes bytes;
    Opsets opsets;
    /// An initializer is not among its inputs, even if the file lists it there.
    FileGraph graph;
    std::map<FunctionKey, FileFunction> functions;
    std::deque<FileGraph> subgraphs; ///< Attributes point to these.
    ConstantId externalDigest = {};  ///< See GetExternalDigest().
    std::vector<platform::Bytes> externalFiles = {};
};

/// `path` is needed only for external data. Throws ParseException.
ModelFile ParseFile(const platform::Bytes& bytes, const std::optional<std::string>& path);
/// Throws ParseException.
Metadata ParseMetadata(const platform::Bytes& bytes);

/// Sorts `nodes`, drops the unused ones, and fills `captures`. Throws ParseException if the nodes form a cycle.
void SortNodes(FileGraph& graph);

} // namespace ulna::onnx
