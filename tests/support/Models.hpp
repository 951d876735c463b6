// Models that a test builds layer by layer, and the oracle for their results.
#pragma once

#include "graph/ir/GraphRecorder.hpp"

#include <ulna/Ulna.hpp>

#include <functional>

namespace ulna::test
{

using Floats = std::vector<float>;
using Values = std::vector<ValueId>;
using Shapes = std::vector<TensorShape>;
using Infos = std::vector<TensorInfo>;
using AxisNames = std::vector<std::vector<std::string>>;

TensorInfo F32(const TensorShape& shape);
/// From -range to range. Their sums and products are exact in any order, so results need no tolerance.
Floats SmallIntegers(std::uint64_t count, unsigned seed, int range = 4);
Floats ToFloats(const ConstTensor& tensor);

/// Each layer, and its output, is named by the last call of As(), or else "n0", "n1" and so on.
class Net
{
public:
    explicit Net(GraphBuilder& itsBuilder) : builder(itsBuilder) {}

    Net& As(std::string name);
    /// A quantized output takes its type and quantization from `like`.
    ValueId Layer(const SymOperation& operation, const Values& inputs, Span<SymInfo> like = {});

    ValueId Constant(const TensorShape& shape, unsigned seed = 0);
    ValueId Neg(ValueId x) { return Layer(UnaryDescriptor{UnaryFunction::Neg}, {x}); }
    ValueId Abs(ValueId x) { return Layer(UnaryDescriptor{UnaryFunction::Abs}, {x}); }
    ValueId Relu(ValueId x);
    ValueId Add(ValueId a, ValueId b) { return Layer(BinaryDescriptor{}, {a, b}); }
    ValueId Reshape(ValueId x, const SymShape& shape) { return Layer(SymReshape{shape}, {x}); }
    ValueId Concat(const Values& parts, unsigned axis) { return Layer(ConcatDescriptor{axis}, parts); }
    ValueId Narrow(ValueId x, unsigned axis, const Dim& begin, const Dim& size, std::int64_t step = 1);
    ValueId Pad(ValueId x, const PadDescriptor& pad, float with = 0);
    /// Of an image of rank 4, with an odd `kernel`. It keeps the height and width. Weights are -1, 0 or 1.
    ValueId Convolve(ValueId x, unsigned channels, unsigned kernel, unsigned seed = 0);

    GraphBuilder& builder;

private:
    std::string m_NextName;
    unsigned m_Count = 0;
};

using Build = std::function<Values(Net& net, const Values& inputs)>;

/// The inputs are float32, and are named "in0", "in1" and so on.
SymGraph MakeSymGraph(const Shapes& inputs, const Build& build);
Graph MakeGraph(const Shapes& inputs, const Build& build);
Model MakeModel(const Shapes& inputs, const Build& build);
/// The same, with inputs of any type.
Model MakeTypedModel(const Infos& inputs, const Build& build);
/// The same, with open sizes. `names` holds TensorSpec::dimensionNames for each input, and `examples` any valid shapes.
Model MakeOpenModel(const Shapes& examples, const AxisNames& names, const Build& build, const Limits& limits = {});

/// For the sizes that it was built with.
Graph Concrete(const SymGraph& graph);
/// Evaluates each node in turn into memory of its own, with no compiler and no runtime.
std::vector<Floats> Interpret(const Graph& graph, const std::vector<Floats>& inputs);

/// Expects the engine, whose model is from MakeModel(), to agree with Interpret() on inputs of those shapes, or else
/// of the declared ones, and its plan to be sound. Returns the plan.
PlanReport Verify(Engine& engine, Shapes shapes = {});
PlanReport Verify(const Shapes& inputs, const Build& build, const EngineOptions& options);

/// Expects blocks that are alive at one step to be apart, and within the arena.
void ExpectSoundBlocks(const PlanReport& report);
/// Passes over copies and imports, which bear the name of the layer that they serve. Throws if there is none.
const PlanReport::Layer& FindLayer(const PlanReport& report, const std::string& name);
std::size_t CountLayers(const PlanReport& report, const std::string& type);
/// One line, "value: reason", for each copy.
std::string ListCopies(const PlanReport& report);

} // namespace ulna::test
