// What libulna exports beyond its public headers, for the Arm NN libraries and the Python extension.
//
// Those are built and shipped with libulna, so this header is not installed, and any release may change it. It includes
// only public headers and its neighbours: no graph, program or plan crosses it. Add to it only what the public API
// cannot do.
#pragma once

#include "internal/SymOperation.hpp"

#include <ulna/Export.hpp>
#include <ulna/Model.hpp>
#include <ulna/Span.hpp>
#include <ulna/backends/IBackend.hpp>

#include <functional>
#include <map>
#include <optional>

namespace armnn::layers
{
struct LayerGraph;
}

namespace ulna::internal
{

// Building a model.

/// How every front end adds layers to a graph. It validates each layer, infers its outputs, and folds it if its inputs
/// are constant. The helpers in graph/compose need nothing else, so other libraries can link copies of them.
///
/// Sizes are Dims, so a graph that is built from them serves many input shapes. Code that converts a shape or an info
/// to its concrete type, or reads a value as a constant, pins the sizes in it, and is lowered again when they change.
class ULNA_API GraphBuilder
{
public:
    virtual ~GraphBuilder() = default;

    /// Names the model's own layer that the next primitives stand for. `type` is spelled as in the model's format.
    virtual void BeginLayer(std::string name, std::string type) = 0;

    virtual ValueId AddInput(const SymInfo& info, std::string name) = 0;
    virtual ValueId AddConstant(ConstantPtr constant, std::string name = {}) = 0;
    /// Copies the bytes.
    virtual ValueId AddConstant(const TensorInfo& info, const void* bytes) = 0;
    /// An int32 or int64 tensor of a few sizes, such as a shape. Arithmetic on it folds to expressions.
    virtual ValueId AddSizes(const SymInfo& info, Span<Dim> elements) = 0;

    /// Each output has the type and quantization of the matching entry of `like`, if both are quantized.
    virtual ValueIds AddLayer(const SymOperation& operation, Span<ValueId> inputs, Span<SymInfo> like = {}) = 0;
    /// For the primitives that have one output.
    ValueId Add(const SymOperation& operation, Span<ValueId> inputs, Span<SymInfo> like = {})
    {
        return AddLayer(operation, inputs, like).front();
    }

    /// Gives a value the name that it has in the model, unless it already has a name.
    virtual void Name(ValueId value, const std::string& name) = 0;
    virtual const std::string& GetName(ValueId value) const = 0;

    // These return copies, because adding a layer invalidates references into the graph.
    SymInfo Info(ValueId value) const { return FindInfo(value); }
    SymShape Shape(ValueId value) const { return FindInfo(value).GetShape(); }
    unsigned Rank(ValueId value) const { return FindInfo(value).GetNumDimensions(); }
    DataType Type(ValueId value) const { return FindInfo(value).GetDataType(); }
    /// Null if the value is not constant.
    virtual ConstantPtr GetConstant(ValueId value) const = 0;

    /// Reads a value on which a shape or the choice of layers depends. If it follows from the sizes, those are pinned.
    /// If only a run can tell it, this is a graph break: the model runs up to here, and the rest is lowered once for
    /// each content that the value turns out to have. So keep such values few and small.
    virtual ConstantPtr ReadConstant(ValueId value) const = 0;
    /// The same, for the elements of an int32 or int64 tensor.
    virtual std::vector<std::int64_t> ReadIntegers(ValueId value) const = 0;
    /// Like ReadIntegers(), but pins nothing. After a graph break each element is a new symbol, so the rest of the
    /// model is lowered once for all contents.
    virtual std::vector<Dim> ReadSizes(ValueId value) const = 0;

private:
    virtual const SymInfo& FindInfo(ValueId value) const = 0;
};

/// A builder whose graph never runs. It serves to validate layers and infer their outputs.
ULNA_API std::unique_ptr<GraphBuilder> CreateGraphBuilder();

/// A constant that holds no memory: each read calls `fill` on an uninitialised buffer. Constants with the same info and
/// the same `formula`, which is any name for what `fill` writes, are taken to be equal.
ULNA_API ConstantPtr GenerateConstant(const TensorInfo& info, std::string_view formula,
                                      std::function<void(void*)> fill);

/// Adds all the layers of a model, and returns its outputs. It is called again for input shapes that fail its guards.
using LowerModel = std::function<std::vector<ValueId>(GraphBuilder& builder, Span<ValueId> inputs)>;

/// A model that has no control flow and no state.
ULNA_API Model BuildModel(std::string name, std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs,
                          LowerModel lower);

/// A TFLite model whose buffers have offsets, which count from `weights`. That memory must outlive the model.
ULNA_API Model BuildTfLiteModel(std::string name, std::vector<std::byte> flatBuffer, const void* weights,
                                std::uint64_t weightsSize);

/// What a model is lowered to, for the shapes that it declares.
struct Primitives
{
    std::vector<Layer> layers; ///< In running order.
    std::vector<Port> inputs;
    std::vector<Port> outputs;
};

/// Throws UnimplementedException if the model has state or a graph break, and so is not one graph.
ULNA_API Primitives ListPrimitives(const Model& model, bool rewritten);

// Deriving one model from another. Both functions change only the main graph, and share the original's weights.

/// Declares the named inputs with these shapes, and the outputs with the shapes that result, unless only a run can tell
/// those. Throws if the model has an unsupported operator or cannot run on these shapes.
ULNA_API Model FixShapes(const Model& model, const std::map<std::string, TensorShape>& inputShapes);

/// Layers that stand between the caller and one input or output of a model.
struct Conversion
{
    std::size_t index; ///< Among the original model's inputs, or among its outputs.
    TensorSpec spec;   ///< The tensor that the caller sees.
    std::function<ValueId(GraphBuilder& builder, ValueId value)> lower;
};

struct Conversions
{
    std::vector<Conversion> inputs;       ///< Each computes the original input from the caller's.
    std::vector<Conversion> outputs;      ///< Each computes the caller's output from the original.
    std::vector<Conversion> extraOutputs; ///< The same, but the result is a further output after the model's own.
};

ULNA_API Model AddConversions(const Model& model, const Conversions& conversions);

// The file behind a model. These take only a model that was read from a file or from bytes.

/// Model::FromBorrowedBytes(), for bytes that were once the file at `path`. Any external data still lies beside that.
ULNA_API Model RestoreModel(const void* bytes, std::size_t size, const std::shared_ptr<const void>& owner,
                            const std::string& path, const Limits& limits);

enum class FileFormat
{
    TfLite,
    Onnx,
    Armnn,
};

struct FileInfo
{
    FileFormat format;
    std::uint64_t size;
    /// A hash of the start of each tensor that lies in another file, or 0. It tells whether RestoreModel() has found
    /// the same weights.
    std::uint64_t externalDigest;
};

ULNA_API FileInfo GetFileInfo(const Model& model);
/// `to` must have room for FileInfo::size bytes. Throws RuntimeException if the file has changed since it was opened.
ULNA_API void CopyFile(const Model& model, void* to);

/// The layers of an .armnn file, which live as long as the model. Null for another format.
ULNA_API const armnn::layers::LayerGraph* GetArmnnLayers(const Model& model);

/// An input or output of a subgraph, with its index among that subgraph's tensors.
struct SubgraphPort
{
    std::size_t tensor;
    std::string name;
    TensorInfo info;
};

struct SubgraphPorts
{
    std::vector<SubgraphPort> inputs;
    std::vector<SubgraphPort> outputs;
};

/// For a TFLite model, in the file's order. Unlike ReadTfLiteFile(), it does not parse the file again.
ULNA_API std::vector<SubgraphPorts> ListSubgraphs(const Model& model);

/// All the tensors of a TFLite file, by the indices that LiteRT's interfaces use for them.
struct TfLiteFile
{
    struct Tensor
    {
        std::string name;
        TensorInfo info;
        ConstantPtr constant;
        bool isNumeric; ///< False for a string or a resource, say. The type in `info` then means nothing.
        bool isVariable;
        std::vector<std::int32_t> shapeSignature;
        std::vector<float> scales; ///< Empty if the tensor is not quantized.
        std::vector<std::int32_t> zeroPoints;
        unsigned quantizedAxis;
    };

    struct Subgraph
    {
        std::vector<Tensor> tensors;
        std::vector<std::int32_t> inputs;
        std::vector<std::int32_t> outputs;
    };

    struct Signature
    {
        /// A tensor's index, which is not checked, and a name for it. One tensor may have several names.
        using Names = std::vector<std::pair<std::int32_t, std::string>>;

        std::string key;
        std::size_t subgraph;
        Names inputs;
        Names outputs;
    };

    std::vector<Subgraph> subgraphs;
    std::vector<Signature> signatures;
};

/// For a TFLite model.
ULNA_API TfLiteFile ReadTfLiteFile(const Model& model);

/// What an ONNX file says about its main graph's inputs, beyond Model::GetInputs().
struct OnnxInputs
{
    /// For each input and axis, what it stands for, such as "DATA_BATCH", or nothing.
    std::vector<std::vector<std::string>> denotations;
    /// The initializers that the file also lists as inputs. Each is a default, for which a caller may give a value.
    std::vector<TensorSpec> overridable;
    std::vector<std::string> initializers; ///< The names of all.
};

/// Throws ParseException for a model of another format.
ULNA_API OnnxInputs ListOnnxInputs(const Model& model);

/// The same ONNX model, in which each name is an input that takes any shape. Those that were initializers come after
/// the model's own inputs, in the order of `names`. It shares the original's weights.
ULNA_API Model OpenOnnxInputs(const Model& model, const std::vector<std::string>& names);

// Running.

/// The Arm NN library exports a function of this type and name, by which the loader adapts a plug-in that is written
/// for Arm NN. It takes the plug-in's BackendFactory, and gives null if that makes no such backend.
using AdaptPlugin = IBackend*(void* (*factory)());
constexpr const char* AdaptPluginName = "UlnaAdaptArmnnPlugin";

/// Between these two calls, a fork() on any other thread waits. Put them around a lock that a forked child may need,
/// since the thread that holds it does not exist in the child. Pairs may nest.
ULNA_API void BeginDelayingForks();
ULNA_API void EndDelayingForks();

} // namespace ulna::internal
