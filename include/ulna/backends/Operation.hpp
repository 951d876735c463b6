#pragma once

#include <ulna/Span.hpp>
#include <ulna/backends/Descriptors.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace ulna
{

/// Any one descriptor. Copies share it.
class Operation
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

    /// Applies the primitive's one rule. A quantized output gets the first input's parameters, which a front end
    /// may replace. Throws LayerValidationException if the inputs do not suit.
    std::vector<TensorInfo> InferOutputs(Span<TensorInfo> inputs) const;

private:
    LayerKind m_Kind;
    std::shared_ptr<const void> m_Descriptor;
};

} // namespace ulna
