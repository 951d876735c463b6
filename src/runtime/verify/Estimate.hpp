// CpuRef's tensors, each with how far a correct backend's may be from it.
#pragma once

#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Constant.hpp>
#include <ulna/backends/Operation.hpp>

#include <limits>

namespace ulna::verify
{

constexpr double Infinity = std::numeric_limits<double>::infinity();

/// A dense float32 tensor of distances between real numbers. One without memory stands for zeros.
using Bounds = OwnedTensor;

inline double At(const Bounds& bounds, std::uint64_t i)
{
    return bounds.GetMemoryArea() ? static_cast<const float*>(bounds.GetMemoryArea())[i] : 0;
}

template <typename BoundAt>
Bounds Tabulate(const TensorShape& shape, const BoundAt& boundAt)
{
    Bounds bounds({shape, DataType::Float32});
    for (std::uint64_t i = 0, count = shape.GetNumElements(); i < count; ++i)
        static_cast<float*>(bounds.GetMemoryArea())[i] = static_cast<float>(boundAt(i));
    return bounds;
}

/// Copies share their memory.
class Estimate
{
public:
    Estimate() = default;
    Estimate(const OwnedTensor& value);
    explicit Estimate(const Constant& constant);

    const ConstTensor& Value() const { return m_Value; }
    const TensorInfo& Info() const { return m_Value.GetInfo(); }
    const TensorShape& Shape() const { return m_Value.GetShape(); }
    DataType Type() const { return m_Value.GetDataType(); }
    std::uint64_t Count() const { return m_Value.GetNumElements(); }

    /// What an element stands for. A complex one gives its magnitude.
    double Real(std::uint64_t i) const;
    /// The absolute value, or 0 if it is not finite: no rounding is in proportion to such a number.
    double Size(std::uint64_t i) const;
    Bounds Sizes() const;
    bool HasNaN() const;

    bool IsExact() const { return !m_Tolerances.GetMemoryArea(); }
    /// An infinite one lets the element be anything, NaN included.
    double Tolerance(std::uint64_t i) const { return At(m_Tolerances, i); }
    /// It has memory even if it is all zeros.
    Bounds Tolerances() const;
    Estimate Within(const Bounds& tolerances) const;

private:
    std::shared_ptr<const void> m_Memory;
    ConstTensor m_Value;
    Bounds m_Tolerances;
};

/// Between the elements at one place of two tensors of one type, as real numbers. NaN is at no distance from NaN and
/// infinitely far from the rest. An infinity counts as the largest float, from which one rounding may part it.
double Distance(const Estimate& a, const Estimate& b, std::uint64_t i);

/// CpuRef's kernel, for a primitive that has one output.
OwnedTensor Compute(const Operation& operation, Span<ConstTensor> inputs, const TensorInfo& output);
/// The same on bounds, which gives bounds.
Bounds ComputeBounds(const Operation& operation, Span<ConstTensor> inputs);

} // namespace ulna::verify
