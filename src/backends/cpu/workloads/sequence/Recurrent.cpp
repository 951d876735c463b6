#include "backends/cpu/workloads/sequence/RecurrentWorkload.hpp"
#include "backends/cpu/workloads/sequence/RowMath.hpp"

#include <cmath>

namespace ulna::cpu
{
namespace
{

using Bounds = RowMath::Bounds;
using SourceRows = RowMath::Source;
using TargetRows = RowMath::Target;

bool Clips(const Bounds& bounds) { return std::isfinite(bounds.low) || std::isfinite(bounds.high); }

/// Null unless one kernel does all of the layer's gate arithmetic.
GateKernel FindGateKernel(const Kernels& kernels, const RecurrentDescriptor& layer)
{
    const RecurrentDescriptor::Functions& functions = layer.functions;
    if (layer.parts.peepholes || layer.parts.normalization || Clips(layer.clips.sums) ||
        functions.gate.function != UnaryFunction::Sigmoid || functions.candidate.function != UnaryFunction::Tanh)
        return nullptr;
    if (layer.cell == RecurrentCell::Lstm && functions.cell.function == UnaryFunction::Tanh)
        return kernels.lstmGates;
    return layer.cell == RecurrentCell::LateResetGru ? kernels.gruGates : nullptr;
}

/// Each step is a GEMM for all the gates, then their arithmetic, then the projection if there is one. A step reads the
/// state where the previous step wrote it, in the output.
///
/// The rows of the batch are independent, so each thread takes some of them through all the steps. Only if there are
/// too few for that, and the weights are large, do the threads share each GEMM and wait for each other after it.
class FloatRecurrent final : public RecurrentWorkload
{
public:
    explicit FloatRecurrent(const Setup& setup) : RecurrentWorkload(setup)
    {
        const auto panelsFor = [&](Size columns, Size depth) {
            return Panels(ChooseFloatMicrokernel(m_Kernels, columns), columns, depth);
        };
        const Size together = m_At.isGru && !m_Gates ? m_Sums - m_Cells : m_Sums;
        AddMatrix(setup.op, {panelsFor(together, m_Size), 0, At::weights});
        if (together < m_Sums)
            AddMatrix(setup.op, {panelsFor(m_Cells, m_Size), together, At::weights});
        if (m_Layer.parts.projection)
            AddMatrix(setup.op, {panelsFor(m_Size, m_Cells), 0, m_At.projection, m_At.projectionBias});

        m_KernelName = Format("recurrent gemm {}{}", m_Matrices[0].panels.TileName(), m_Gates ? " fused gates" : "");
    }

private:
    /// What a step works on, for some rows of the batch.
    struct Step
    {
        RowMath math;
        SourceRows inputProjection;
        SourceRows state;
        TargetRows memory; ///< The last output, which holds an LSTM's cell or a GRU's state from step to step.
        TargetRows sums;
        TargetRows spare;
        TargetRows hidden;
        // The vectors that the gates read, or null.
        const float* peepholes;
        const float* gain;
        const float* bias;
    };

    bool Adapt(const Layer& layer) override
    {
        if (!RecurrentWorkload::Adapt(layer))
            return false;
        // The sums, one spare row and the hidden row, for each member of the batch.
        m_ScratchBytes += m_Batch * (m_Sums + 2 * m_Cells) * FloatSize;
        const Panels& panels = m_Matrices[0].panels;
        m_SharesGemms =
            m_Batch < Threads() * panels.Kernel().mr && CountTasks(panels.Count(), PanelCycles(panels, m_Batch)) > 1;
        return true;
    }

    void Configure() override
    {
        RecurrentWorkload::Configure();
        m_InputProjectionStrides = InputStrides(At::inputProjection, FloatSize);
        m_SequenceStrides = OutputStrides(FloatSize);
        for (unsigned k = 0; k + 1 < m_Data.m_Outputs.size(); ++k)
        {
            m_FirstStrides[k] = InputStrides(At::state + k, FloatSize)[0];
            m_LastStrides[k] = StridesOf(m_Data.m_Outputs[k + 1], FloatSize)[0];
        }
    }

    /// The state for 0, and the cell for 1.
    SourceRows First(unsigned k) const { return {Input(At::state + k), m_FirstStrides[k]}; }
    TargetRows Last(unsigned k) const { return {Output(k + 1), m_LastStrides[k]}; }

    void Run() const override
    {
        PackVaryingMatrices();
        const std::int32_t* lengths = m_Layer.parts.lengths ? Input<std::int32_t>(m_At.lengths) : nullptr;
        for (Size row = 0; lengths && row < m_Batch; ++row)
        {
            if (lengths[row] < 0 || lengths[row] > m_Steps)
                Throw<InvalidArgumentException>("a sequence of {} steps cannot have the length {}", m_Steps,
                                                lengths[row]);
        }
        const auto runRows = [&](Size begin, Size end, unsigned /*thread*/) {
            if (!lengths)
                return RunSteps(begin, end - begin, m_Steps);
            // Neighbours of one length go together.
            for (Size row = begin, next = begin; row < end; row = next)
            {
                while (next < end && lengths[next] == lengths[row])
                    ++next;
                RunSteps(row, next - row, lengths[row]);
            }
        };
        if (m_SharesGemms)
            return runRows(0, m_Batch, 0);
        // A sigmoid or a tanh takes some twenty cycles for each vector.
        const Size tile = m_Matrices[0].panels.Kernel().mr;
        const double cycles = static_cast<double>(m_Steps * tile * m_Sums) * (20 + static_cast<double>(m_Size) / 2) /
                              static_cast<double>(m_Kernels.lanes);
        const Size tiles = DivideUp(m_Batch, tile);
        Split(tiles, cycles, [&](Size begin, Size end, unsigned thread) {
            runRows(m_Batch * begin / tiles, m_Batch * end / tiles, thread);
        });
    }

    Step FirstStep(Size row, Size rows) const
    {
        const RecurrentDescriptor::Parts& parts = m_Layer.parts;
        const TargetRows sums = {reinterpret_cast<float*>(m_Scratch + m_MatrixBytes), m_Sums};
        const TargetRows spare = {sums[m_Batch], m_Cells};
        const unsigned kept = m_At.isLstm ? 1 : 0;
        Step step = {{m_Kernels, rows},
                     {},
                     First(0).From(row),
                     Last(kept).From(row),
                     sums.From(row),
                     spare.From(row),
                     spare.From(m_Batch + row),
                     parts.peepholes ? Input(m_At.peepholes) : nullptr,
                     parts.normalization ? Input(m_At.gain) : nullptr,
                     parts.normalization ? Input(m_At.gainBias) : nullptr};
        if (m_Layer.cell == RecurrentCell::LateResetGru)
            step.bias = Input(At::resetBias);
        step.math.Copy(m_Cells, First(kept).From(row), step.memory);
        return step;
    }

    /// Takes some rows through their first `length` steps.
    void RunSteps(Size row, Size rows, Size length) const
    {
        const SourceRows inputProjections = {Input(At::inputProjection) + row * m_InputProjectionStrides[1],
                                             m_InputProjectionStrides[0]};
        const TargetRows results = {Output() + row * m_SequenceStrides[1], m_SequenceStrides[0]};
        Step step = FirstStep(row, rows);
        CancelCheck cancel;
        for (Size done = 0; done < length; ++done)
        {
            cancel.Count(rows * m_Sums);
            const Size time = m_Layer.reverse ? length - 1 - done : done;
            const TargetRows result = {results[time], m_SequenceStrides[1]};
            step.inputProjection = {inputProjections[time], m_InputProjectionStrides[1]};
            if (!m_Layer.parts.projection)
                step.hidden = result;
            Advance(step);
            if (m_Layer.parts.projection)
                Multiply(m_Matrices[1], rows, step.hidden, {}, result, m_Layer.clips.projection);
            step.state = result;
        }
        step.math.Copy(m_Size, step.state, Last(0).From(row));
        for (Size time = length; time < m_Steps; ++time)
        {
            for (Size r = 0; r < rows; ++r)
                std::fill_n(results[time] + r * m_SequenceStrides[1], m_Size, 0.0F);
        }
    }

    void Advance(const Step& step) const
    {
        const Size rows = step.math.rows;
        Multiply(m_Matrices[0], rows, step.state, m_Gates ? SourceRows{} : step.inputProjection, step.sums);
        if (m_At.isGru && !m_Gates)
            return UpdateGru(step);
        if (m_Gates)
            m_Gates({rows, m_Cells, step.inputProjection.first, step.inputProjection.stride, step.sums.first, step.bias,
                     step.memory.first, step.memory.stride, step.hidden.first, step.hidden.stride,
                     m_Layer.clips.cell.low, m_Layer.clips.cell.high});
        else if (m_At.isLstm)
            UpdateLstm(step);
        else
            Activate(step.math, m_Layer.functions.candidate, m_Cells, step.sums, step.hidden);
    }

    /// Loading a panel takes as long as multiplying it by four rows.
    static double PanelCycles(const Panels& panels, Size rows)
    {
        return panels.CyclesPerRow() * static_cast<double>(rows + 4) / static_cast<double>(panels.Count());
    }

    /// `addend` may be null.
    void Multiply(const Matrix& matrix, Size rows, SourceRows source, SourceRows addend, TargetRows target,
                  const Bounds& bounds = {}) const
    {
        const Panels& panels = matrix.panels;
        const auto multiplyPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            const Size column = begin * panels.Kernel().nr;
            Macrokernel(panels, {bounds.low, bounds.high, false})
                .Multiply({rows, source.first, source.stride, target.first + column, target.stride,
                           addend.first ? addend.first + column : nullptr, addend.stride},
                          panels.Range(PanelsOf(matrix), begin, end));
        };
        if (m_SharesGemms)
            Split(panels.Count(), PanelCycles(panels, rows), multiplyPanels);
        else
            multiplyPanels(0, panels.Count(), 0);
    }

    void Activate(const RowMath& math, const UnaryDescriptor& function, Size length, TargetRows sums,
                  TargetRows result) const
    {
        if (Clips(m_Layer.clips.sums))
            math.Clip(m_Layer.clips.sums, length, sums, sums);
        math.Unary(function, length, sums, result);
    }

    /// Turns the sums of one of an LSTM's gates into its values, in place.
    TargetRows Gate(const Step& step, unsigned gate) const
    {
        const RowMath& math = step.math;
        const BinaryKernels& binary = m_Kernels.binary;
        const Size first = gate * m_Cells;
        const TargetRows sums = step.sums.From(0, first);
        const bool isCandidate = gate == m_At.candidate;
        if (step.peepholes && !isCandidate)
        {
            math.Binary(binary.mul, m_Cells, step.memory, {step.peepholes + first, 0}, step.spare);
            math.Binary(binary.add, m_Cells, sums, step.spare, sums);
        }
        if (step.gain)
        {
            m_Kernels.normalize({math.rows, m_Cells, sums.first, sums.stride, sums.first, sums.stride, nullptr, 0,
                                 false, false, At::varianceEpsilon, 0},
                                {step.gain + first, step.bias + first, true, m_Operation.IsStrict()});
        }
        Activate(math, isCandidate ? m_Layer.functions.candidate : m_Layer.functions.gate, m_Cells, sums, sums);
        return sums;
    }

    void UpdateLstm(const Step& step) const
    {
        const RowMath& math = step.math;
        const BinaryKernels& binary = m_Kernels.binary;
        const TargetRows cell = step.memory;
        const TargetRows forget = Gate(step, m_At.forgetGate);
        const TargetRows candidate = Gate(step, m_At.candidate);
        const bool isCoupled = m_Layer.cell == RecurrentCell::CoupledLstm;
        // A coupled cell subtracts (forget - 1) * candidate.
        if (isCoupled)
            math.WithScalar(binary.sub, m_Cells, forget, 1, step.spare);
        math.Binary(binary.mul, m_Cells, isCoupled ? step.spare : Gate(step, At::inputGate), candidate, candidate);
        math.Binary(binary.mul, m_Cells, forget, cell, cell);
        math.Binary(isCoupled ? binary.sub : binary.add, m_Cells, cell, candidate, cell, m_Layer.clips.cell);

        const TargetRows output = Gate(step, m_At.outputGate);
        math.Unary(m_Layer.functions.cell, m_Cells, cell, step.spare);
        math.Binary(binary.mul, m_Cells, output, step.spare, step.hidden);
    }

    /// The candidate has a GEMM of its own, which follows the other two gates'.
    void UpdateGru(const Step& step) const
    {
        const RowMath& math = step.math;
        const BinaryKernels& binary = m_Kernels.binary;
        const TargetRows update = step.sums.From(0, At::updateGate * m_Cells);
        const TargetRows reset = step.sums.From(0, At::resetGate * m_Cells);
        const TargetRows candidate = step.sums.From(0, m_At.candidate * m_Cells);
        const SourceRows inputProjection = step.inputProjection.From(0, m_At.candidate * m_Cells);
        Activate(math, m_Layer.functions.gate, 2 * m_Cells, step.sums, step.sums);
        if (m_Layer.cell == RecurrentCell::Gru)
        {
            math.Binary(binary.mul, m_Cells, reset, step.state, step.spare);
            Multiply(m_Matrices[1], math.rows, step.spare, inputProjection, candidate);
        }
        else
        {
            Multiply(m_Matrices[1], math.rows, step.state, {step.bias, 0}, candidate);
            math.Binary(binary.mul, m_Cells, reset, candidate, candidate);
            math.Binary(binary.add, m_Cells, inputProjection, candidate, candidate);
        }
        Activate(math, m_Layer.functions.candidate, m_Cells, candidate, candidate);
        // update * state - (update - 1) * candidate, which keeps the state to the bit where the gate is saturated.
        math.WithScalar(binary.sub, m_Cells, update, 1, step.spare);
        math.Binary(binary.mul, m_Cells, step.spare, candidate, candidate);
        math.Binary(binary.mul, m_Cells, update, step.state, step.spare);
        math.Binary(binary.sub, m_Cells, step.spare, candidate, step.hidden);
    }

    const GateKernel m_Gates = FindGateKernel(m_Kernels, m_Layer);
    bool m_SharesGemms = false;
    ByteStrides m_InputProjectionStrides = {};
    ByteStrides m_SequenceStrides = {};
    std::array<Size, 2> m_FirstStrides = {};
    std::array<Size, 2> m_LastStrides = {};
};

const char* CheckRecurrent(const Query& query)
{
    const FusedOp& op = query.op;
    const RecurrentDescriptor& layer = *op.head.As<RecurrentDescriptor>();
    if (op.Input(RecurrentLayout::inputProjection).info.GetDataType() != DataType::Float32)
        return "it computes in float32 only";
    if (op.OutputShape().GetNumElements() == 0)
        return "it takes no empty sequence";
    if (layer.cell > RecurrentCell::LateResetGru)
        return "it has no kernel for that cell";
    if (!FindFunction(layer.functions.gate.function).name || !FindFunction(layer.functions.candidate.function).name ||
        !FindFunction(layer.functions.cell.function).name)
        return "it has no recurrence with this activation";
    return nullptr;
}

} // namespace

const WorkloadType workload::recurrent = {.check = CheckRecurrent, .make = Make<FloatRecurrent>};

} // namespace ulna::cpu
