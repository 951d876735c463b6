// Helpers for the weight-only layers: WeightOnlyConvolution, WeightOnlyTransposedConvolution, WeightOnlyMatMul and
// DynamicBlockMatMul. WeightQuantization, in Descriptors.hpp, defines their inputs.
#pragma once

#include <ulna/Export.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Layer.hpp>

namespace ulna
{

/// Null unless the operation is of a weight-only kind.
ULNA_API const WeightQuantization* GetWeightQuantization(const Operation& operation);

/// The Convolution, TransposedConvolution or MatMul within a weight-only operation. Any other is returned as it is.
ULNA_API Operation GetFloatOperation(const Operation& operation);

/// The WeightOnlyMatMul that a DynamicBlockMatMul is if its data is not quantized. Any other is returned as it is.
ULNA_API Operation GetWeightOnlyOperation(const Operation& operation);

/// Writes the float32 weights that three of a weight-only layer's inputs stand for.
ULNA_API void DequantizeWeights(const WeightQuantization& quantization, const ConstTensor& packed,
                                const ConstTensor& scales, const ConstTensor& zeroPoints, float* weights);

/// The float32 weights of a weight-only layer, as a lazy constant. Nothing is dequantized until Read() is called.
class ULNA_API DequantizedWeights final : public Constant
{
public:
    /// Throws InvalidArgumentException unless the layer is weight-only, with constant weights, scales and zero points.
    explicit DequantizedWeights(const Layer& layer);

    const TensorInfo& GetInfo() const override { return m_Info; }
    ConstantId GetIdentity() const override;
    std::shared_ptr<const void> Read() const override;

    const WeightQuantization& GetQuantization() const { return m_Quantization; }
    const Constant& GetPacked() const { return *m_Packed; }
    const Constant& GetScales() const { return *m_Scales; }
    const Constant& GetZeroPoints() const { return *m_ZeroPoints; }
    /// The integers with a byte for each: int8 if they are signed, and otherwise uint8.
    std::shared_ptr<const void> ReadBytes() const;

private:
    WeightQuantization m_Quantization;
    TensorInfo m_Info;
    ConstantPtr m_Packed;
    ConstantPtr m_Scales;
    ConstantPtr m_ZeroPoints;
};

/// The float layer that gives the same results as a weight-only one. Its inputs are the data, DequantizedWeights under
/// the value id of the packed weights, and any bias. It throws as that constant's constructor does.
///
/// With this, one code path can serve both kinds, and use the integers only where it has a kernel for them:
///
///     const Layer product = GetWeightQuantization(layer.GetOperation()) ? WidenWeights(layer) : layer;
///     const auto* quantized = dynamic_cast<const DequantizedWeights*>(product.GetInputs()[1].constant.get());
ULNA_API Layer WidenWeights(const Layer& layer);

} // namespace ulna
