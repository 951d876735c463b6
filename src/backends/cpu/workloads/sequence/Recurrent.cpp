#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "backends/cpu/workloads/sequence/RowMath.hpp"
#include "base/Format.hpp"

#include <ulna/backends/Cancellation.hpp>
#include <ulna/backends/RecurrentLayout.hpp>

#include <cmath>

namespace ulna::cpu
{
namespace
{

using At = RecurrentLayout;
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

/// Each step is a product for all the gates, then their arithmetic, then the projection if there is one. A step reads
/// the state where the one before has written it in the output.
///
/// The rows of the batch never meet, so a thread takes some through all the steps. Only if they are too few for that,
/// and the weights are large, do the threads share each product and wait for each other after it.
class RecurrentWorkload final : public CpuWorkload
{
public:
    explicit RecurrentWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Layer(*setup.op.head.As<RecurrentDescriptor>()), m_At(m_Layer),
          m_Gates(FindGateKernel(m_Kernels, m_Layer)), m_Steps(setup.op.OutputShape()[0]),
          m_Batch(setup.op.OutputShape()[1]), m_Size(setup.op.OutputShape()[2]),
          m_Sums(setup.op.InputShape(At::inputProjection)[2]), m_Cells(m_Sums / m_At.gates)
    {
        // The sums, one spare row and the hidden row, for each member of the batch.
        Size scratch = RoundUp(m_Batch * (m_Sums + 2 * m_Cells), m_Kernels.lanes);
        m_Matrices.reserve(2);
        const auto addMatrix = [&](Size first, Size columns, Size depth, unsigned slot,
                                   std::optional<unsigned> biasSlot) {
            Matrix matrix = {Panels(m_Kernels, columns, depth), first, slot, biasSlot};
            matrix.bias = biasSlot ? setup.op.Constant(*biasSlot) : nullptr;
            matrix.weights = !biasSlot || matrix.bias ? setup.op.Constant(slot) : nullptr;
            if (matrix.weights)
                PackInput(slot);
            else
                matrix.scratchOffset = std::exchange(scratch, scratch + matrix.panels.TotalSize());
            m_Matrices.push_back(std::move(matrix));
        };
        const Size together = m_At.isGru && !m_Gates ? m_Sums - m_Cells : m_Sums;
        addMatrix(0, together, m_Size, At::weights, std::nullopt);
        if (together < m_Sums)
            addMatrix(together, m_Cells, m_Size, At::weights, std::nullopt);
        if (m_Layer.parts.projection)
            addMatrix(0, m_Size, m_Cells, m_At.projection, m_At.projectionBias);
        m_ScratchBytes = scratch * FloatSize;

        const Panels& panels = m_Matrices[0].panels;
        m_SharesProducts =
            m_Batch < Threads() * panels.TileRows() && CountTasks(panels.Count(), PanelCycles(panels, m_Batch)) > 1;
        m_KernelName =
            Format("recurrent gemm {}x{}{}", panels.TileRows(), panels.Width(), m_Gates ? " fused gates" : "");
    }

private:
    /// Constant weights are packed once, and others into scratch on each run.
    struct Matrix
    {
        Panels panels;
        Size firstRow; ///< Of the weights.
        unsigned slot;
        std::optional<unsigned> biasSlot;
        ConstantPtr weights = {};
        ConstantPtr bias = {};
        std::shared_ptr<const void> packed = {};
        Size rowStride = 0;
        Size scratchOffset = 0;
    };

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

    static void PackAll(const Matrix& matrix, float* packed, const float* weights, const float* bias)
    {
        for (Size panel = 0; panel < matrix.panels.Count(); ++panel)
        {
            CheckCancelled();
            matrix.panels.Pack(packed, panel, weights + matrix.firstRow * matrix.rowStride, matrix.rowStride, 1, bias);
        }
    }

    void Configure() override
    {
        for (Matrix& matrix : m_Matrices)
        {
            matrix.rowStride = matrix.weights ? matrix.panels.Depth() : InputStrides(matrix.slot, FloatSize)[0];
            const auto fill = [&](float* packed) {
                PackAll(matrix, packed, static_cast<const float*>(matrix.weights->Read().get()),
                        matrix.bias ? static_cast<const float*>(matrix.bias->Read().get()) : nullptr);
            };
            if (matrix.weights)
                matrix.packed = Pack({matrix.weights, matrix.bias},
                                     Format("recurrent panels {} from {}", matrix.panels.Width(), matrix.firstRow),
                                     matrix.panels.TotalSize(), fill);
        }
        m_InputProjectionStrides = InputStrides(At::inputProjection, FloatSize);
        m_SequenceStrides = OutputStrides(FloatSize);
        for (unsigned k = 0; k + 1 < m_Data.m_Outputs.size(); ++k)
        {
            m_FirstStrides[k] = InputStrides(At::state + k, FloatSize)[0];
            m_LastStrides[k] = StridesOf(m_Data.m_Outputs[k + 1], FloatSize)[0];
        }
    }

    float* Scratch() const { return reinterpret_cast<float*>(m_Scratch); }

    /// The state for 0, and the cell for 1.
    SourceRows First(unsigned k) const { return {Input(At::state + k), m_FirstStrides[k]}; }
    TargetRows Last(unsigned k) const
    {
        return {static_cast<float*>(m_Data.m_Outputs[k + 1]->Map()), m_LastStrides[k]};
    }

    void Run() const override
    {
        for (const Matrix& matrix : m_Matrices)
        {
            if (!matrix.weights)
                PackAll(matrix, Scratch() + matrix.scratchOffset, Input(matrix.slot),
                        matrix.biasSlot ? Input(*matrix.biasSlot) : nullptr);
        }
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
        if (m_SharesProducts)
            return runRows(0, m_Batch, 0);
        // A sigmoid or a tanh takes some twenty cycles for each vector.
        const Size tile = m_Matrices[0].panels.TileRows();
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
        const TargetRows sums = {Scratch(), m_Sums};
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

    /// A tile of few rows is bound by its loads.
    double PanelCycles(const Panels& panels, Size rows) const
    {
        return static_cast<double>(panels.PanelSize() * (rows + 4)) / static_cast<double>(2 * m_Kernels.lanes);
    }

    /// `addend` may be null.
    void Multiply(const Matrix& matrix, Size rows, SourceRows source, SourceRows addend, TargetRows target,
                  const Bounds& bounds = {}) const
    {
        const Panels& panels = matrix.panels;
        const float* packed =
            matrix.weights ? static_cast<const float*>(matrix.packed.get()) : Scratch() + matrix.scratchOffset;
        const auto multiplyPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            const float* sources[MaxTileRows];
            const float* addends[MaxTileRows];
            float* results[MaxTileRows];
            GemmTile tile = {};
            tile.rows = sources;
            tile.segments = 1;
            tile.segmentDepth = panels.Depth();
            tile.outputs = results;
            tile.residuals = addend.first ? addends : nullptr;
            tile.epilogue = {bounds.low, bounds.high, false};
            tile.prefetch = reinterpret_cast<std::uintptr_t>(packed);
            for (Size first = 0; first < rows; first += panels.TileRows())
            {
                const Size count = std::min(rows - first, panels.TileRows());
                for (Size r = 0; r < count; ++r)
                {
                    sources[r] = source[first + r];
                    addends[r] = addend[first + r];
                    results[r] = target[first + r];
                }
                panels.Multiply(tile, count, packed, begin, end);
            }
        };
        if (m_SharesProducts)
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
                                {step.gain + first, step.bias + first, true, m_Data.m_Operation.IsStrict()});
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

    /// The candidate has a product of its own, which follows the other two gates'.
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

    const RecurrentDescriptor m_Layer;
    const RecurrentLayout m_At;
    const GateKernel m_Gates;
    const Size m_Steps;
    const Size m_Batch;
    const Size m_Size;
    const Size m_Sums;
    const Size m_Cells;
    std::vector<Matrix> m_Matrices; ///< The recurrent weights, then perhaps the projection or a GRU's candidate.
    bool m_SharesProducts = false;
    ByteStrides m_InputProjectionStrides = {};
    ByteStrides m_SequenceStrides = {};
    std::array<Size, 2> m_FirstStrides = {};
    std::array<Size, 2> m_LastStrides = {};
};

} // namespace

KernelChoice ChooseRecurrent(const FusedOp& op)
{
    const RecurrentDescriptor& layer = *op.head.As<RecurrentDescriptor>();
    if (op.head.GetInputs()[At::inputProjection].info.GetDataType() != DataType::Float32)
        return {.refusal = "it computes in float32 only"};
    if (op.OutputShape().GetNumElements() == 0)
        return {.refusal = "it takes no empty sequence"};
    if (layer.cell > RecurrentCell::LateResetGru)
        return {.refusal = "it has no kernel for that cell"};
    if (!RowMath::FindKernel(layer.functions.gate) || !RowMath::FindKernel(layer.functions.candidate) ||
        !RowMath::FindKernel(layer.functions.cell))
        return {.refusal = "it has no recurrence with this activation"};
    return ChoiceOf<RecurrentWorkload>;
}

} // namespace ulna::cpu
