#include "graph/layers/Recurrent.hpp"

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/Panels.hpp"
#include "tensor/Format.hpp"

#include <cmath>

namespace ulna::cpu
{
namespace
{

using At = RecurrentLayout;
using Bounds = RecurrentDescriptor::Bounds;

/// A matrix with a row for each member of the batch. A stride of 0 gives them all the same row.
template <typename T>
struct Rows
{
    T* first;
    Size stride;

    T* operator[](Size row) const { return first + row * stride; }
    Rows From(Size row, Size column = 0) const { return {first + row * stride + column, stride}; }
    operator Rows<const float>() const { return {first, stride}; }
};

using Source = Rows<const float>;
using Target = Rows<float>;

/// Null for a function that recurrent layers seldom have.
RowKernel UnaryKernels::* FindKernel(const UnaryDescriptor& function)
{
    switch (function.function)
    {
        case UnaryFunction::Clamp: return &UnaryKernels::clamp;
        case UnaryFunction::LeakyRelu: return &UnaryKernels::leakyRelu;
        case UnaryFunction::Sigmoid: return &UnaryKernels::sigmoid;
        case UnaryFunction::Tanh: return &UnaryKernels::tanh;
        default: return nullptr;
    }
}

/// The row kernels, on some rows of the batch.
struct RowMath
{
    const Kernels& kernels;
    Size rows;

    void Unary(const UnaryDescriptor& function, Size length, Source a, Target result) const
    {
        (kernels.unary.*FindKernel(function))({rows, length, result.first, result.stride, a.first, a.stride, nullptr, 0,
                                               false, false, function.alpha, function.beta});
    }
    void Clip(const Bounds& bounds, Size length, Source a, Target result) const
    {
        Unary({UnaryFunction::Clamp, bounds.low, bounds.high}, length, a, result);
    }
    void Binary(RowKernel kernel, Size length, Source a, Source b, Target result, const Bounds& bounds = {}) const
    {
        kernel({rows, length, result.first, result.stride, a.first, a.stride, b.first, b.stride, false, false,
                bounds.low, bounds.high});
    }
    void WithScalar(RowKernel kernel, Size length, Source a, float b, Target result) const
    {
        const Bounds none;
        kernel({rows, length, result.first, result.stride, a.first, a.stride, &b, 0, false, true, none.low, none.high});
    }
};

/// Each step is a product for all the gates, then a pass over each row of the batch, then the projection if there is
/// one. A step reads the state where the one before has written it in the output.
class RecurrentWorkload final : public CpuWorkload
{
public:
    explicit RecurrentWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Layer(*setup.chain.head.As<RecurrentDescriptor>()), m_At(m_Layer),
          m_Steps(setup.chain.OutputShape()[0]), m_Batch(setup.chain.OutputShape()[1]),
          m_Size(setup.chain.OutputShape()[2]), m_Sums(setup.chain.InputShape(At::drive)[2]),
          m_Cells(m_Sums / m_At.gates)
    {
        // The sums, one spare row and the hidden row, for each member of the batch.
        Size scratch = RoundUp(m_Batch * (m_Sums + 2 * m_Cells), m_Kernels.lanes);
        m_Matrices.reserve(2);
        const auto addMatrix = [&](Size columns, Size depth, unsigned slot, std::optional<unsigned> biasSlot) {
            Matrix matrix = {Panels(m_Kernels, columns, depth), slot, biasSlot};
            matrix.bias = biasSlot ? setup.chain.Constant(*biasSlot) : nullptr;
            matrix.weights = !biasSlot || matrix.bias ? setup.chain.Constant(slot) : nullptr;
            if (matrix.weights)
                PackInput(slot);
            else
                matrix.scratchOffset = std::exchange(scratch, scratch + matrix.panels.TotalSize());
            m_Matrices.push_back(std::move(matrix));
        };
        addMatrix(m_Sums, m_Size, At::weights, std::nullopt);
        if (m_Layer.parts.projection)
            addMatrix(m_Size, m_Cells, m_At.projection, m_At.projectionBias);
        m_ScratchBytes = scratch * FloatSize;
        m_KernelName = Format("recurrent gemm {}x{}", m_Matrices[0].panels.TileRows(), m_Matrices[0].panels.Width());
    }

private:
    /// Constant weights are packed once, and others into scratch on each run.
    struct Matrix
    {
        Panels panels;
        unsigned slot;
        std::optional<unsigned> biasSlot;
        ConstantPtr weights = {};
        ConstantPtr bias = {};
        std::shared_ptr<const void> packed = {};
        Size rowStride = 0;
        Size scratchOffset = 0;
    };

    /// The vectors that the gates read, or null.
    struct Vectors
    {
        const float* peepholes;
        const float* gain;
        const float* bias;
    };

    static void PackAll(const Matrix& matrix, float* packed, const float* weights, const float* bias)
    {
        for (Size panel = 0; panel < matrix.panels.Count(); ++panel)
            matrix.panels.Pack(packed, panel, weights, matrix.rowStride, 1, bias);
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
                matrix.packed =
                    Pack({matrix.weights, matrix.bias}, Format("recurrent panels {}", matrix.panels.Width()),
                         matrix.panels.TotalSize(), fill);
        }
        m_DriveStrides = InputStrides(At::drive, FloatSize);
        m_SequenceStrides = OutputStrides(FloatSize);
        for (unsigned k = 0; k + 1 < m_Data.m_Outputs.size(); ++k)
        {
            m_FirstStrides[k] = InputStrides(At::state + k, FloatSize)[0];
            m_LastStrides[k] = StridesOf(m_Data.m_Outputs[k + 1], FloatSize)[0];
        }
    }

    float* Scratch() const { return reinterpret_cast<float*>(m_Scratch); }

    /// The state for 0, and the cell for 1.
    Source First(unsigned k) const { return {Input(At::state + k), m_FirstStrides[k]}; }
    Target Last(unsigned k) const { return {static_cast<float*>(m_Data.m_Outputs[k + 1]->Map()), m_LastStrides[k]}; }

    void Run() const override
    {
        for (const Matrix& matrix : m_Matrices)
        {
            if (!matrix.weights)
                PackAll(matrix, Scratch() + matrix.scratchOffset, Input(matrix.slot),
                        matrix.biasSlot ? Input(*matrix.biasSlot) : nullptr);
        }
        const RecurrentDescriptor::Parts& parts = m_Layer.parts;
        const Vectors vectors = {parts.peepholes ? Input(m_At.peepholes) : nullptr,
                                 parts.normalization ? Input(m_At.gain) : nullptr,
                                 parts.normalization ? Input(m_At.gainBias) : nullptr};
        const RowMath all = {m_Kernels, m_Batch};
        const bool isLstm = m_Layer.cell != RecurrentCell::Simple;
        const Target cell = isLstm ? Last(1) : Target{};
        if (isLstm)
            all.Clip({}, m_Cells, First(1), cell);

        const Source drives = {Input(At::drive), m_DriveStrides[0]};
        const Target results = {Output(), m_SequenceStrides[0]};
        const Target sums = {Scratch(), m_Sums};
        const Target spare = {sums[m_Batch], m_Cells};
        Source state = First(0);
        for (Size done = 0; done < m_Steps; ++done)
        {
            const Size time = m_Layer.reverse ? m_Steps - 1 - done : done;
            const Target result = {results[time], m_SequenceStrides[1]};
            const Target hidden = parts.projection ? Target{spare[m_Batch], m_Cells} : result;
            Multiply(m_Matrices[0], state, {drives[time], m_DriveStrides[1]}, sums, {});
            // A sigmoid or a tanh takes some twenty cycles for each vector.
            const double cycles = static_cast<double>(20 * (m_Sums + m_Cells)) / static_cast<double>(m_Kernels.lanes);
            Split(m_Batch, cycles, [&](Size begin, Size end, unsigned /*thread*/) {
                const RowMath math = {m_Kernels, end - begin};
                if (isLstm)
                    UpdateCell(math, vectors, sums.From(begin), cell.From(begin), spare.From(begin),
                               hidden.From(begin));
                else
                    Activate(math, m_Layer.functions.candidate, m_Cells, sums.From(begin), hidden.From(begin));
            });
            if (parts.projection)
                Multiply(m_Matrices[1], hidden, {}, result, m_Layer.clips.projection);
            state = result;
        }
        all.Clip({}, m_Size, state, Last(0));
    }

    /// `addend` may be null.
    void Multiply(const Matrix& matrix, Source source, Source addend, Target target, const Bounds& bounds) const
    {
        const Panels& panels = matrix.panels;
        const float* packed =
            matrix.weights ? static_cast<const float*>(matrix.packed.get()) : Scratch() + matrix.scratchOffset;
        const Size tiles = DivideUp(m_Batch, panels.TileRows());
        const auto multiplyPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            std::array<const float*, MaxTileRows> rows = {};
            std::array<const float*, MaxTileRows> addends = {};
            std::array<float*, MaxTileRows> results = {};
            GemmTile tile = {};
            tile.rows = rows.data();
            tile.segments = 1;
            tile.segmentDepth = panels.Depth();
            tile.outputs = results.data();
            tile.residuals = addend.first ? addends.data() : nullptr;
            tile.epilogue = {bounds.low, bounds.high, false};
            tile.prefetch = reinterpret_cast<std::uintptr_t>(packed);
            for (Size index = 0; index < tiles; ++index)
            {
                const Size first = m_Batch * index / tiles;
                const Size count = m_Batch * (index + 1) / tiles - first;
                for (Size r = 0; r < count; ++r)
                {
                    rows[static_cast<std::size_t>(r)] = source[first + r];
                    addends[static_cast<std::size_t>(r)] = addend[first + r];
                    results[static_cast<std::size_t>(r)] = target[first + r];
                }
                panels.Multiply(tile, count, packed, begin, end);
            }
        };
        // A tile of few rows is bound by its loads.
        Split(panels.Count(),
              static_cast<double>(panels.PanelSize() * (m_Batch + 4)) / static_cast<double>(2 * m_Kernels.lanes),
              multiplyPanels);
    }

    void Activate(const RowMath& math, const UnaryDescriptor& function, Size length, Target sums, Target result) const
    {
        if (const Bounds& clip = m_Layer.clips.sums; std::isfinite(clip.low) || std::isfinite(clip.high))
            math.Clip(clip, length, sums, sums);
        math.Unary(function, length, sums, result);
    }

    void Normalize(Target sums, Target spare) const
    {
        const RowMath math = {m_Kernels, 1};
        const BinaryKernels& binary = m_Kernels.binary;
        const auto mean = [&](const float* row) {
            return m_Kernels.reduceRow[static_cast<int>(Reduction::Sum)](row, m_Cells, 0) / static_cast<float>(m_Cells);
        };
        math.WithScalar(binary.sub, m_Cells, sums, mean(sums.first), sums);
        math.Binary(binary.mul, m_Cells, sums, sums, spare);
        math.WithScalar(binary.mul, m_Cells, sums, 1 / std::sqrt(mean(spare.first) + At::varianceEpsilon), sums);
    }

    /// Turns one gate's sums into its values, in place.
    Target Gate(const RowMath& math, const Vectors& vectors, unsigned gate, Target allSums, Source cell,
                Target spare) const
    {
        const BinaryKernels& binary = m_Kernels.binary;
        const Size first = gate * m_Cells;
        const Target sums = allSums.From(0, first);
        const bool isCandidate = gate == m_At.candidate;
        if (vectors.peepholes && !isCandidate)
        {
            math.Binary(binary.mul, m_Cells, cell, {vectors.peepholes + first, 0}, spare);
            math.Binary(binary.add, m_Cells, sums, spare, sums);
        }
        if (vectors.gain)
        {
            for (Size row = 0; row < math.rows; ++row)
                Normalize(sums.From(row), spare.From(row));
            math.Binary(binary.mul, m_Cells, sums, {vectors.gain + first, 0}, sums);
            math.Binary(binary.add, m_Cells, sums, {vectors.bias + first, 0}, sums);
        }
        Activate(math, isCandidate ? m_Layer.functions.candidate : m_Layer.functions.gate, m_Cells, sums, sums);
        return sums;
    }

    void UpdateCell(const RowMath& math, const Vectors& vectors, Target sums, Target cell, Target spare,
                    Target hidden) const
    {
        const BinaryKernels& binary = m_Kernels.binary;
        const auto gate = [&](unsigned index) { return Gate(math, vectors, index, sums, cell, spare); };
        const Target forget = gate(m_At.forgetGate);
        const Target candidate = gate(m_At.candidate);
        const bool isCoupled = m_Layer.cell == RecurrentCell::CoupledLstm;
        // A coupled cell subtracts (forget - 1) * candidate.
        if (isCoupled)
            math.WithScalar(binary.sub, m_Cells, forget, 1, spare);
        math.Binary(binary.mul, m_Cells, isCoupled ? spare : gate(At::inputGate), candidate, candidate);
        math.Binary(binary.mul, m_Cells, forget, cell, cell);
        math.Binary(isCoupled ? binary.sub : binary.add, m_Cells, cell, candidate, cell, m_Layer.clips.cell);

        const Target output = gate(m_At.outputGate);
        math.Unary(m_Layer.functions.cell, m_Cells, cell, spare);
        math.Binary(binary.mul, m_Cells, output, spare, hidden);
    }

    const RecurrentDescriptor m_Layer;
    const RecurrentLayout m_At;
    const Size m_Steps;
    const Size m_Batch;
    const Size m_Size;
    const Size m_Sums;
    const Size m_Cells;
    std::vector<Matrix> m_Matrices; ///< The recurrent weights, then perhaps the projection.
    ByteStrides m_DriveStrides = {};
    ByteStrides m_SequenceStrides = {};
    std::array<Size, 2> m_FirstStrides = {};
    std::array<Size, 2> m_LastStrides = {};
};

} // namespace

Offer OfferRecurrent(const Chain& chain)
{
    const RecurrentDescriptor& layer = *chain.head.As<RecurrentDescriptor>();
    if (layer.parts.lengths || chain.OutputShape().GetNumElements() == 0)
        return {.refusal = "it takes only sequences of one length, above 0"};
    if (layer.cell > RecurrentCell::CoupledLstm)
        return {.refusal = "it has no kernel for that cell"};
    if (!FindKernel(layer.functions.gate) || !FindKernel(layer.functions.candidate) ||
        !FindKernel(layer.functions.cell))
        return {.refusal = "it has no recurrence with this activation"};
    return OfferOf<RecurrentWorkload>;
}

} // namespace ulna::cpu
