#pragma once

#include <ulna/Exceptions.hpp>
#include <ulna/Export.hpp>
#include <ulna/Limits.hpp>
#include <ulna/Metadata.hpp>
#include <ulna/TensorInfo.hpp>

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ulna
{

struct ModelState;

/// An input or output as the file declares it. A run must keep to its fixed sizes, unless it asks to resize.
struct ULNA_API TensorSpec
{
    std::string name;
    TensorInfo info;
    std::string signatureName = {}; ///< What the model's signature calls it. Empty if there is none.
    /// For each axis, the name of its size if the file leaves that open, "?" if it has none, and otherwise nothing.
    /// `info` has 1 for an open size. The list is empty if no size is open.
    std::vector<std::string> dimensionNames = {};
    bool hasRank = true; ///< If not, the file declares no shape at all, and a run may use any.
    std::vector<std::string> signatureAliases = {}; ///< Further names, where the signature has several for one tensor.
    /// Bit k is set if axis k has a size in `info`, but only as a default: TFLite's shape signature has -1 there.
    unsigned resizableAxes = 0;

    bool IsOpen(unsigned axis) const { return axis < dimensionNames.size() && !dimensionNames[axis].empty(); }
    /// Whether the file declares a shape that this one is an instance of.
    bool Declares(const TensorShape& shape) const;
};

/// "float32 [batch,3,224,224]"
ULNA_API std::string ToString(const TensorSpec& spec);

struct UnsupportedOperator
{
    std::string name;                ///< As the format spells it, with the types if they are the obstacle.
    std::vector<std::string> layers; ///< Where the model uses it.
};

/// A parsed TFLite, ONNX or .armnn file. It never changes; copies share the file and the packed weights, and any thread
/// may use one.
class ULNA_API Model
{
public:
    /// Its format is known from its content. Weights stay in the file until a run needs them: if the file has been
    /// written to by then, that call throws RuntimeException. Removing it, or renaming another over it, does no harm.
    /// Throws FileNotFoundException or ParseException. The limits hold here and in every engine of the model, and
    /// whatever call goes past one throws LimitExceededException.
    static Model Load(const std::string& path, const Limits& limits = {});
    /// Copies the bytes. `name` stands for the file's in messages. An ONNX model with external data needs Load().
    static Model FromBytes(const void* bytes, std::size_t size, const std::string& name = "model",
                           const Limits& limits = {});
    /// Reads the bytes where they are, with no copy, and never writes to them. They must stay valid and unchanged until
    /// the last copy of this Model, and the last Engine made from it, are gone. Ulna holds `owner` for just that long:
    ///
    ///     auto bytes = std::make_shared<std::vector<char>>(Download());
    ///     Model model = Model::FromBorrowedBytes(bytes->data(), bytes->size(), bytes);
    ///
    /// Pass a null `owner` for bytes that outlive those anyway, such as an array in the program. A TFLite or .armnn
    /// model must start at a multiple of 4 bytes, or this throws InvalidArgumentException. An ONNX model may start
    /// anywhere.
    static Model FromBorrowedBytes(const void* bytes, std::size_t size, const std::shared_ptr<const void>& owner,
                                   const std::string& name = "model", const Limits& limits = {});

    /// Returns a model in which each of these outputs is fed back to an input, as a decoder's key-value cache is. They
    /// leave its inputs and outputs, and become state that each engine keeps in place. A `*` stands for any text, the
    /// same on both sides:
    ///
    ///     ulna::Engine decoder(ulna::Model::Load("model.onnx").WithCarry({{"present.*", "past_key_values.*"}}));
    ///
    /// A carried tensor starts as zeros, and is empty along any open axis that grows. Names may be those of signatures,
    /// which then share the state. Throws InvalidArgumentException if a name fits no output or no input, and
    /// UnimplementedException as Engine's constructor does.
    Model WithCarry(const std::map<std::string, std::string>& outputsToInputs) const;

    const std::string& GetName() const;
    /// The keys of the functions that the model offers. Wherever a key is taken, an empty one means its main graph,
    /// and an unknown one throws InvalidArgumentException.
    std::vector<std::string> GetSignatures() const;
    const std::vector<TensorSpec>& GetInputs(std::string_view signature = {}) const;
    const std::vector<TensorSpec>& GetOutputs(std::string_view signature = {}) const;
    /// If this is not empty, Engine refuses the model.
    const std::vector<UnsupportedOperator>& GetUnsupportedOperators() const;

    /// Parses what the file says of its labels, normalization and origin. Throws ParseException if that is damaged,
    /// which does not keep the model from running.
    Metadata ReadMetadata(std::string_view signature = {}) const;
    /// The content of one of Metadata::files. Throws InvalidArgumentException for any other name.
    std::string ReadPackedFile(std::string_view name) const;

private:
    friend struct ModelState;
    explicit Model(std::shared_ptr<const ModelState> state) : m_State(std::move(state)) {}

    std::shared_ptr<const ModelState> m_State;
};

} // namespace ulna
