#pragma once

#include <ulna/Export.hpp>
#include <ulna/Span.hpp>
#include <ulna/backends/Descriptors.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace ulna
{

/// Holds the descriptor of any one kind of layer. Copies share the descriptor.
///
///     const ulna::Operation add = ulna::BinaryDescriptor{ulna::BinaryFunction::Add};
///     const std::vector<ulna::TensorInfo> outputs = add.InferOutputs({left, right});
class ULNA_API Operation
{
public:
    template <typename Descriptor, LayerKind Kind = Descriptor::kind>
    Operation(Descriptor descriptor) : m_Kind(Kind), m_Descriptor(std::make_shared<Descriptor>(std::move(descriptor)))
    {}

    LayerKind GetKind() const { return m_Kind; }

    /// Null if the operation is of another kind.
    template <typename Descriptor>
    const Descriptor* As() const
    {
        return m_Kind == Descriptor::kind ? static_cast<const Descriptor*>(m_Descriptor.get()) : nullptr;
    }

    /// Whether a backend must keep to the arithmetic as it is written: the result reaches a comparison or a truncation,
    /// or the user has asked for strict math. It may then add the terms of a sum in any order, but may not transform
    /// them as Winograd's convolution does, nor multiply by a reciprocal in place of a division.
    bool IsStrict() const { return m_IsStrict; }
    void SetStrict(bool isStrict) { m_IsStrict = isStrict; }

    /// Validates the inputs and returns the outputs' types and shapes. A quantized output gets the first input's
    /// quantization parameters, which a front end may replace. Throws LayerValidationException if the inputs are
    /// invalid.
    std::vector<TensorInfo> InferOutputs(Span<TensorInfo> inputs) const;

private:
    LayerKind m_Kind;
    bool m_IsStrict = false;
    std::shared_ptr<const void> m_Descriptor;
};

} // namespace ulna
