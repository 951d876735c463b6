// Derives the tolerances of `ulna verify`. A layer's tolerance has two sources: its own rounding errors and, inside a
// fused group, the tolerances of its inputs. docs/verify.md gives the rules.
#pragma once

#include "runtime/verify/Estimate.hpp"

#include <ulna/backends/IWorkload.hpp>

namespace ulna::verify
{

/// Independent rounding errors add in quadrature, and a tolerance is this many standard deviations of their sum. Chance
/// exceeds it less than once in 10^8. A single operation is allowed this many roundings, which covers OpenCL's division
/// and square root.
constexpr double Deviations = 6;
/// The roundings of a function such as exp or erf: 16 units in the last place, the most that OpenCL allows.
constexpr double FunctionRoundings = 32;

using Estimates = std::vector<Estimate>;

class Estimator
{
public:
    explicit Estimator(const Precision& precision) : m_Precision(precision) {}
    /// An estimator for the model's own layers, each of which rounds only its result. A workload may also perturb its
    /// arguments, as it does when it adds in another order, but allowing that here would excuse any cancellation.
    static Estimator AsWritten();
    bool RoundsArguments() const { return m_RoundsArguments; }

    /// Runs a layer on CpuRef and derives its outputs' tolerances. `observed` is the backend's own first output, if
    /// that is available. A recurrent layer starts each time step from it, so that its tolerance does not compound.
    Estimates Apply(const Operation& operation, const Estimates& inputs, Span<TensorInfo> outputs,
                    const Estimate* observed = nullptr) const;
    /// For a primitive with one output that is not quantized.
    Estimate operator()(const Operation& operation, const Estimates& inputs) const;

    /// The unit roundoff: the largest relative error of one rounding, for an element of that type and for a running sum
    /// of such elements.
    double Unit(DataType type) const;
    double SumUnit(DataType type) const;
    const Precision& GetPrecision() const { return m_Precision; }

private:
    Bounds Propagate(const Operation& operation, const Estimates& inputs, const Estimate& output) const;
    Estimate MultiplyRoundedBlocks(const Operation& operation, const Estimates& inputs, const TensorInfo& output) const;
    Estimate Load(const Estimate& input) const;
    Estimate Store(const Estimate& output, const Bounds& bounds, bool rounds) const;
    /// The format in which the workload really keeps a tensor of that type.
    DataType FormatOf(DataType type) const { return type == DataType::Float32 ? m_Precision.floats : type; }

    Precision m_Precision;
    bool m_RoundsArguments = true;
};

/// A layer whose first output needs a tolerance. The Bound functions below give its error before the final rounding.
struct Problem
{
    const Estimator& estimator;
    const Operation& operation;
    const Estimates& inputs;
    const Estimate& output;
};

/// Whether it rounds, where others pick or compare. For Unary, Binary, Compare, Select and Convert.
bool RoundsElements(const Operation& operation, const TensorInfo& input, const TensorInfo& output);
Bounds BoundElementwise(const Problem& problem);

Bounds BoundGemm(const Problem& problem);
/// For Pooling, Reduce, CumSum, and a Scatter that combines.
Bounds BoundFold(const Problem& problem);
Bounds BoundBlend(const Problem& problem);
Bounds BoundFourier(const Problem& problem);
Bounds BoundSoftmax(const Problem& problem);

Bounds BoundNormalization(const Problem& problem);
/// For both kinds.
Bounds BoundAttention(const Problem& problem);
Bounds BoundRotary(const Problem& problem);
/// For float32, and at least one step.
Estimates EstimateRecurrence(const Estimator& estimator, const RecurrentDescriptor& layer, const Estimates& inputs,
                             const Estimate* observed);

} // namespace ulna::verify
