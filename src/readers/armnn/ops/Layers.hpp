// The table of Arm NN's layers, which files, networks, workloads and support queries all go through.
//
// This folder is stateless, and both libulna and the Arm NN library link a copy of it.
#pragma once

#include "graph/compose/Compose.hpp"
#include "graph/layers/Rules.hpp"

#include <armnn/Descriptors.hpp>
#include <armnn/TypesUtils.hpp>

namespace armnn::layers
{

namespace compose = ulna::compose;
using ulna::Format;
using ulna::Span;
using ulna::Throw;
using ulna::ValueId;
using ulna::internal::GraphBuilder;
using ulna::rules::Require;

using Results = std::vector<ValueId>;
/// The info that the caller has set on each output, if any. A shape may be wholly or partly unspecified.
using Declared = std::vector<std::optional<TensorInfo>>;

struct LayerGraph;

/// A layer's type, parameters and constants, without its connections.
struct LayerSpec
{
    LayerSpec(LayerType layerType, const BaseDescriptor& descriptor, std::string layerName);

    LayerType type;
    std::string name;
    std::shared_ptr<const BaseDescriptor> parameters;
    /// The tensors that were passed to the Add...Layer function, such as weights. An omitted one is null.
    std::vector<ulna::ConstantPtr> constants;
    /// What a PreCompiled layer runs: a network from Precompile(), or an object of a backend's own.
    std::shared_ptr<const LayerGraph> precompiled;
    std::shared_ptr<void> object;

    template <typename Descriptor>
    const Descriptor& Get() const
    {
        return static_cast<const Descriptor&>(*parameters);
    }
    /// "layer 'conv1' (Convolution2d)"
    std::string Describe() const;
};

struct SlotCounts
{
    unsigned inputs;
    unsigned outputs;
};

/// Throws InvalidArgumentException if the layer has weights as arguments, but not the bias that it enables.
SlotCounts CountSlots(const LayerSpec& layer);

/// The same bytes and identity under another info, which must have their size.
ulna::ConstantPtr WithInfo(ulna::ConstantPtr constant, const TensorInfo& info);

/// Removes quantization parameters that Arm NN allows on a tensor but ignores.
TensorInfo Canonical(TensorInfo info);

/// Gives the value's bytes another shape and quantization.
ValueId Reinterpret(GraphBuilder& builder, ValueId value, const TensorInfo& info);

/// Adds the layer's primitives, and checks its results against `declared`. Errors name the layer. `operands` are the
/// values on its input slots. A declared shape may differ from the inferred one in sizes of 1.
Results Lower(GraphBuilder& builder, const LayerSpec& layer, Span<ValueId> operands, const Declared& declared);

/// Whether a depthwise layer's weights are [M, I, H, W] or [1, I * M, H, W], and not [1, H, W, I * M]. `output` may be
/// null. Throws LayerValidationException if they can be none of those.
bool HasChannelsFirstWeights(const LayerSpec& layer, const TensorShape& input, const TensorShape& weights,
                             const TensorShape* output);

/// Whether a Switch's predicate holds, as a bool scalar.
ValueId IsTrue(GraphBuilder& builder, ValueId predicate);

// The rest is used only by the files of this folder.

/// The arguments of a function that lowers one layer.
struct Call
{
    GraphBuilder& builder;
    const LayerSpec& layer;
    /// The values on the layer's input slots, followed by its constants.
    std::vector<std::optional<ValueId>> inputs;
    const Declared& declared;

    /// Throws LayerValidationException if it is missing.
    ValueId Input(std::size_t index) const;
    std::optional<ValueId> Optional(std::size_t index) const;
    /// The type and quantization for an output that normally has the same type as that input.
    TensorInfo Like(std::size_t output = 0, std::size_t input = 0) const;
    /// The declared info of the first output, for a layer that cannot infer it.
    const TensorInfo& Output() const;
    /// Null unless the caller has declared every size.
    const TensorShape* DeclaredShape(std::size_t output = 0) const;

    /// Dequantizes a quantized tensor to float32. Any other tensor stays as it is.
    ValueId Dequantized(ValueId value) const;
    /// Converts the value to the type and quantization of Like().
    ValueId Requantize(ValueId value) const { return compose::Convert(builder, value, Like()); }
    /// Keeps the value's bytes, and labels them with the type and quantization of Like().
    ValueId Relabel(ValueId value) const { return compose::Bitcast(builder, value, Like()); }

    /// These move the channels of an image to the end, and back.
    ValueId ToChannelsLast(ValueId image, DataLayout layout) const;
    ValueId FromChannelsLast(ValueId image, DataLayout layout) const;
};

bool IsChannelsFirst(DataLayout layout);
/// Throws LayerValidationException unless the value has that rank.
TensorShape ShapeOfRank(const Call& call, ValueId value, unsigned rank);

enum class Work
{
    Moves,
    /// The layer does arithmetic. Its 16-bit float inputs are widened to float32 and its results are narrowed again,
    /// and its quantization scales must be positive.
    Computes,
};

struct Rule
{
    LayerType type;
    BaseDescriptor* (*copyDescriptor)(const BaseDescriptor&);
    Results (*lower)(const Call&);
    Work work;
    SlotCounts slots; ///< The usual counts. For some layers, CountSlots() reads them from the descriptor.
};

template <typename Descriptor = NullDescriptor>
Rule MakeRule(LayerType type, Results (*lower)(const Call&), Work work, SlotCounts slots = {1, 1})
{
    const auto copy = [](const BaseDescriptor& descriptor) -> BaseDescriptor* {
        return new Descriptor(dynamic_cast<const Descriptor&>(descriptor));
    };
    return {type, copy, lower, work, slots};
}

std::vector<Rule> ArithmeticRules();
std::vector<Rule> MovementRules();
std::vector<Rule> RecurrentRules();
std::vector<Rule> SpatialRules();

/// Looks up an enumerator in a list that has one entry for each, in order.
template <typename Enum, typename Entry>
Entry Pick(Enum value, std::initializer_list<Entry> entries)
{
    const auto index = static_cast<std::size_t>(value);
    Require(index < entries.size(), "its descriptor holds the unknown enumerator {}", static_cast<int>(value));
    return entries.begin()[index];
}

} // namespace armnn::layers
