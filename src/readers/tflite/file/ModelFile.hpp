// A TFLite file as plain data, with every index and every buffer checked.
#pragma once

#include "base/Platform.hpp"
#include "graph/ir/Graph.hpp"
#include "readers/flatbuffer/Table.hpp"

namespace ulna::tflite
{

using flatbuffer::Table;

/// Stands for an optional input that is left out.
constexpr std::int32_t NoTensor = -1;

/// The schema has two unions of options, since one has room for only so many members.
constexpr int SecondOptions = 256;

/// Stored integers stand for scale * (stored - zeroPoint).
struct FileQuantization
{
    std::vector<float> scales;            ///< One, or one for each index along `axis`. None if it is not quantized.
    std::vector<std::int32_t> zeroPoints; ///< As many as there are scales.
    unsigned axis = 0;

    bool HasChannelZeroPoints() const;
};

/// Each block of a constant's integers has a scale, and there are no zero points.
struct FileBlocks
{
    std::int32_t scales;     ///< The index of a constant tensor of floats, with one for each block in row-major order.
    PerAxis<unsigned> block; ///< The size of a block along each axis. The last one of an axis may be shorter.
};

struct FileTensor
{
    std::string name;
    /// Only the shapes of constants and inputs are reliable. The others may be stale, and are never used.
    TensorInfo info;
    ConstantPtr constant;
    /// What keeps Ulna from holding the tensor, such as "string". If it is not empty, `info` has no real type.
    std::string unsupportedReason;
    /// It keeps its value from one run to the next. Its shape is real, and it has no constant.
    bool isVariable = false;
    /// It names a resource variable, by an int32 scalar.
    bool isResource = false;
    /// The shape with -1 for each size that the converter left open. It may be empty if none is, and is not checked.
    std::vector<std::int32_t> shapeSignature = {};
    /// The file's quantization parameters. `info` has them too, if a quantized type can express them. None can for
    /// int32 or for per-channel zero points. `info` then describes the plain stored integers, and only this field gives
    /// their meaning.
    FileQuantization quantization = {};
    /// Set if it is quantized in blocks. `constant` then gives an int8 for each integer, and `unsupportedReason` is for
    /// the operators that do not take such weights.
    std::optional<FileBlocks> blocks = {};
};

struct FileOperator
{
    std::string type; ///< A builtin's name in the schema, or a custom operator's own.
    bool isCustom = false;
    std::int32_t version = 1;
    std::vector<std::int32_t> inputs;
    std::vector<std::int32_t> outputs;
    std::vector<std::int32_t> intermediates;
    int optionsType = 0; ///< A member of the schema's BuiltinOptions, or SecondOptions + one of its BuiltinOptions2.
    Table options;
    std::string_view customOptions;
    OriginPtr origin; ///< Operators have no names, so it has that of the first output.
};

struct FileSubgraph
{
    std::vector<FileTensor> tensors;
    std::vector<FileOperator> operators;
    std::vector<std::int32_t> inputs;
    std::vector<std::int32_t> outputs;

    const FileTensor& TensorAt(std::int32_t index) const { return tensors[static_cast<std::size_t>(index)]; }
};

struct FileSignature
{
    /// The index of a tensor, which is not checked, and a name for it. One tensor may have several.
    using Names = std::vector<std::pair<std::int32_t, std::string>>;

    std::string key;
    std::size_t subgraph = 0;
    Names inputs;
    Names outputs;
};

struct ModelFile
{
    platform::Bytes bytes;
    std::vector<FileSubgraph> subgraphs; ///< Never empty. The first is the model's main one.
    std::vector<FileSignature> signatures = {};
};

/// Throws ParseException. If `weights` is given, the buffers that have an offset lie in that, and not in `bytes`.
ModelFile ParseFile(const platform::Bytes& bytes, const platform::Bytes* weights = nullptr);

} // namespace ulna::tflite
