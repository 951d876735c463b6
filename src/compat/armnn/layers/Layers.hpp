// The table of Arm NN's layers, which networks, workloads and support queries all go through.
#pragma once

#include "graph/compose/Compose.hpp"
#include "graph/layers/Rules.hpp"

#include <armnn/Descriptors.hpp>
#include <armnn/backends/TensorHandle.hpp>

namespace armnn
{
class NetworkImpl;
}

namespace armnn::layers
{

namespace compose = ulna::compose;
using ulna::Format;
using ulna::GraphBuilder;
using ulna::Span;
using ulna::Throw;
using ulna::ValueId;
using ulna::rules::Require;

using Results = std::vector<ValueId>;
/// What the caller has said about each output. A shape may be wholly or partly unspecified.
using Declared = std::vector<std::optional<TensorInfo>>;

/// A layer apart from its connections.
struct LayerSpec
{
    LayerSpec(LayerType layerType, const BaseDescriptor& descriptor, std::string layerName);

    LayerType type;
    std::string name;
    std::shared_ptr<const BaseDescriptor> parameters;
    /// The tensors that came as arguments and not on slots, with null for one that was left out.
    std::vector<ulna::ConstantPtr> constants;
    std::shared_ptr<const NetworkImpl> precompiled;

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

/// It shares the handle's memory. Null for null.
/// Its identity is its place in the network: the index of its layer, and its index among that layer's constants.
ulna::ConstantPtr ShareConstant(std::shared_ptr<const ConstTensorHandle> handle, std::size_t layer, std::size_t slot);

/// Without the quantization that Arm NN lets a tensor carry to no effect.
TensorInfo Canonical(TensorInfo info);

/// The same bytes with that info.
ValueId Reinterpret(GraphBuilder& builder, ValueId value, const TensorInfo& info);

/// Adds the layer's primitives, and holds its results to what is declared. Errors name the layer.
/// `operands` are the values on its input slots.
Results Lower(GraphBuilder& builder, const LayerSpec& layer, Span<ValueId> operands, const Declared& declared,
              bool allowExpandedDims);

/// Whether a Switch's predicate holds, as a bool scalar.
ValueId IsTrue(GraphBuilder& builder, ValueId predicate);

// What follows is for the files of this folder.

/// One layer, as its lowering sees it.
struct Call
{
    GraphBuilder& builder;
    const LayerSpec& layer;
    /// The values on its slots, and then its constants.
    std::vector<std::optional<ValueId>> inputs;
    const Declared& declared;

    /// Throws LayerValidationException if it is missing.
    ValueId Input(std::size_t index) const;
    std::optional<ValueId> Optional(std::size_t index) const;
    /// The type and quantization of a result that is of the input's kind.
    TensorInfo Like(std::size_t output = 0, std::size_t input = 0) const;
    /// The info of an output that cannot be inferred.
    const TensorInfo& Output() const;
    /// Null unless every size is given.
    const TensorShape* DeclaredShape(std::size_t output = 0) const;

    /// The numbers that a quantized tensor stands for, in float32. Any other tensor stays as it is.
    ValueId Real(ValueId value) const;
    /// The same numbers as Like() has them.
    ValueId Requantize(ValueId value) const { return compose::Convert(builder, value, Like()); }
    /// The same bytes as Like() has them.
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
    /// Its 16-bit float inputs are widened to float32 and its results narrowed, and its scales must be positive.
    Computes,
};

struct Rule
{
    LayerType type;
    BaseDescriptor* (*copyDescriptor)(const BaseDescriptor&);
    Results (*lower)(const Call&);
    Work work;
    SlotCounts slots; ///< Unless CountSlots() finds others in the descriptor.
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

/// The entry of a list that has one for each enumerator.
template <typename Enum, typename Entry>
Entry Pick(Enum value, std::initializer_list<Entry> entries)
{
    const auto index = static_cast<std::size_t>(value);
    Require(index < entries.size(), "its descriptor holds the unknown enumerator {}", static_cast<int>(value));
    return entries.begin()[index];
}

} // namespace armnn::layers
