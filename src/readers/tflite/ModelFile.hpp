// A TFLite file as plain data, with every index and every buffer checked.
#pragma once

#include "graph/Graph.hpp"
#include "readers/tflite/Table.hpp"
#include "tensor/Platform.hpp"

#include <map>

namespace ulna::tflite
{

/// Stands for an optional input that is left out.
constexpr std::int32_t NoTensor = -1;

struct FileTensor
{
    std::string name;
    /// The shape of anything but a constant or an input may be stale, and is never used.
    TensorInfo info;
    ConstantPtr constant;
    /// What keeps Ulna from holding the tensor, such as "string". If it is not empty, `info` has no real type.
    std::string obstacle;
    /// It keeps its value from one run to the next. Its shape is real, and it has no constant.
    bool isVariable = false;
    /// It names a resource variable, by an int32 scalar.
    bool isResource = false;
    /// The shape with -1 for each size that the converter left open. It may be empty if none is, and is not checked.
    std::vector<std::int32_t> shapeSignature = {};
};

struct FileOperator
{
    std::string type; ///< A builtin's name in the schema, or a custom operator's own.
    bool isCustom = false;
    std::vector<std::int32_t> inputs;
    std::vector<std::int32_t> outputs;
    std::vector<std::int32_t> intermediates;
    int optionsType = 0;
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
    using Names = std::map<std::int32_t, std::string>; ///< By the index of the tensor, which is not checked.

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

/// Throws ParseException.
ModelFile ParseFile(const platform::Bytes& bytes);

} // namespace ulna::tflite
