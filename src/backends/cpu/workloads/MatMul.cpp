#include "backends/cpu/workloads/Product.hpp"
#include "tensor/Format.hpp"

namespace ulna::cpu
{
namespace
{

Size FromEnd(const TensorShape& shape, unsigned place) { return shape[shape.GetNumDimensions() - place]; }

/// Constant weights are packed once. Others, as in attention, are packed into scratch on each run.
class MatMulWorkload final : public CpuWorkload
{
public:
    explicit MatMulWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Product(*this, setup.chain.epilogue, FromEnd(setup.chain.OutputShape(), 1),
                                        FromEnd(setup.chain.InputShape(0), 1)),
          m_Panels(m_Product.GetPanels()), m_ResidualSlot(setup.chain.residualSlot),
          m_Transposed(setup.chain.head.As<MatMulDescriptor>()->transposeB), m_Slots(setup.chain.slots),
          m_Weights(setup.chain.Constant(1)), m_Bias(setup.chain.Constant(2)), m_WeightShape(setup.chain.InputShape(1)),
          m_OutputShape(setup.chain.OutputShape()),
          m_WeightBatch(m_WeightShape.GetNumDimensions() - 2, m_WeightShape.begin()),
          m_Matrices(static_cast<Size>(m_WeightBatch.GetNumElements())),
          m_IsConstant(m_Weights && (m_Slots.size() == 2 || m_Bias))
    {
        m_KernelName = m_Product.GetName();
        if (m_IsConstant)
            PackInputsFrom(setup.chain, 1);
        else
            m_ScratchBytes = m_Matrices * m_Panels.TotalSize() * FloatSize;
    }

private:
    /// The offset of the index'th element of `shape`, counted in memory order.
    static Size OffsetOf(Size index, const TensorShape& shape, const ByteStrides& strides)
    {
        Size offset = 0;
        for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; index /= shape[axis])
            offset += index % shape[axis] * strides[axis];
        return offset;
    }

    void PackAll(float* packed, const float* weights, const float* bias) const
    {
        const unsigned last = m_WeightShape.GetNumDimensions() - 1;
        const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size matrix = index / m_Panels.Count();
                m_Panels.Pack(packed + matrix * m_Panels.TotalSize(), index % m_Panels.Count(),
                              weights + OffsetOf(matrix, m_WeightBatch, m_WeightStrides),
                              m_WeightStrides[m_Transposed ? last - 1 : last],
                              m_WeightStrides[m_Transposed ? last : last - 1], bias);
            }
        };
        Split(m_Matrices * m_Panels.Count(), static_cast<double>(m_Panels.PanelSize()), packPanels);
    }

    void Configure() override
    {
        m_WeightStrides = m_IsConstant ? DenseStrides(m_WeightShape, 1) : InputStrides(m_Slots[1], FloatSize);
        const auto fill = [this](float* packed) {
            PackAll(packed, static_cast<const float*>(m_Weights->Read().get()),
                    m_Bias ? static_cast<const float*>(m_Bias->Read().get()) : nullptr);
        };
        if (m_IsConstant)
            m_Packed = Pack({m_Weights, m_Bias}, Format("panels {} transposed {}", m_Panels.Width(), m_Transposed),
                            m_Matrices * m_Panels.TotalSize(), fill);

        // Along a batch axis on which the weights do not vary, the matrices are just more rows.
        const unsigned rank = m_OutputShape.GetNumDimensions();
        TensorShape rows(rank - 1, m_OutputShape.begin());
        const TensorShape& groups = m_WeightBatch;
        for (unsigned axis = 0; axis < groups.GetNumDimensions(); ++axis)
        {
            if (groups[axis] != 1)
                rows[axis] = 1;
        }
        const ByteStrides source = InputStrides(m_Slots[0], FloatSize);
        const ByteStrides result = OutputStrides(FloatSize);
        const ByteStrides residual = m_ResidualSlot ? InputStrides(*m_ResidualSlot, FloatSize) : ByteStrides{};
        std::vector<Product::Group> matrices;
        for (Size k = 0; k < m_Matrices; ++k)
            matrices.push_back(
                {{OffsetOf(k, groups, source), OffsetOf(k, groups, result), OffsetOf(k, groups, residual)}, k});
        m_Product.Schedule(LoopNest(rows, {source, result, residual}), std::move(matrices),
                           static_cast<const float*>(m_Packed.get()));
    }

    void Run() const override
    {
        auto* scratch = reinterpret_cast<float*>(m_Scratch);
        if (!m_IsConstant)
            PackAll(scratch, Input(m_Slots[1]), m_Slots.size() > 2 ? Input(m_Slots[2]) : nullptr);
        m_Product.Run({Input(m_Slots[0]), Output(), m_ResidualSlot ? Input(*m_ResidualSlot) : nullptr,
                       m_IsConstant ? static_cast<const float*>(m_Packed.get()) : scratch});
    }

    Product m_Product;
    const Panels& m_Panels;
    const std::optional<unsigned> m_ResidualSlot;
    const bool m_Transposed;
    const std::vector<unsigned> m_Slots;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const TensorShape m_WeightShape;
    const TensorShape m_OutputShape;
    const TensorShape m_WeightBatch;
    const Size m_Matrices;
    const bool m_IsConstant;
    ByteStrides m_WeightStrides = {};
    std::shared_ptr<const void> m_Packed;
};

} // namespace

Offer OfferMatMul(const Chain& /*chain*/) { return OfferOf<MatMulWorkload>; }

} // namespace ulna::cpu
