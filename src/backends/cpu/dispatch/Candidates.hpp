// How CpuAcc chooses a layer's workload: one ordered table, in which the first row that accepts the layer wins.
#pragma once

#include "backends/cpu/workloads/Workloads.hpp"

#include <initializer_list>

namespace ulna::cpu
{

/// Which input's memory a workload may overwrite with its output.
enum class InPlace
{
    Never,
    Elementwise, ///< Any input of a Unary, a Binary or a Softmax.
    Group,       ///< Any input, if there is one output: only the last step writes that.
    FirstInput,  ///< Unless the same tensor is another input too.
    Residual,    ///< A tile reads its residuals just before it writes the same places.
};

/// One row of the table. A row *serves* an op if `kinds` and `applies` match, and *accepts* it if its type's check
/// passes too.
struct Candidate
{
    const char* name;
    /// Of the op's head. An empty list matches all kinds.
    std::initializer_list<LayerKind> kinds = {};
    /// The types or forms that the row is for. Null matches all.
    bool (*applies)(const FusedOp&) = nullptr;
    const WorkloadType& type;
    Strided inputs = Strided::Rows;
    Strided outputs = inputs;
    /// The head's inputs from this one on must be dense, whatever `inputs` says.
    std::size_t firstDenseInput = SIZE_MAX;
    /// This input of the head takes Strided::RowsOrSecondAxis.
    std::size_t transposableInput = SIZE_MAX;
    InPlace inPlace = InPlace::Never;

    Strided StridedInput(const FusedOp& op, unsigned slot) const;
    bool TakesStrides(const FusedOp& op, PortSide side, unsigned slot, const ByteStrides& strides) const;
    bool RunsInPlace(const FusedOp& op, unsigned slot) const;
};

/// The first row that accepts an op. If there is none, the reason is that of the last row that serves it, since
/// special cases come before the general one.
struct Choice
{
    const Candidate* candidate;
    const char* unsupportedReason;
};
Choice ChooseCandidate(const Query& query);

} // namespace ulna::cpu
