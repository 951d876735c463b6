// An Estimate is a tensor that CpuRef has computed, together with how far each element of a correct backend's result
// may differ from it.
#pragma once

#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Constant.hpp>
#include <ulna/backends/Operation.hpp>

#include <limits>

namespace ulna::verify
{

constexpr double Infinity = std::numeric_limits<double>::infinity();

/// A dense float32 tensor of absolute error bounds. A tensor without memory stands for all zeros.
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
    /// The absolute value, or 0 if the element is not finite, because rounding error is not proportional to such a
    /// value.
    double Size(std::uint64_t i) const;
    Bounds Sizes() const;
    bool HasNaN() const;

    bool IsExact() const { return !m_Tolerances.GetMemoryArea(); }
    /// An infinite tolerance allows any value, including NaN.
    double Tolerance(std::uint64_t i) const { return At(m_Tolerances, i); }
    /// It has memory even if it is all zeros.
    Bounds Tolerances() const;
    Estimate Within(const Bounds& tolerances) const;

private:
    std::shared_ptr<const void> m_Memory;
    ConstTensor m_Value;
    Bounds m_Tolerances;
};

/// The distance between element `i` of two tensors of the same type, as real numbers. NaN is at distance 0 from NaN,
/// and infinitely far from anything else. An infinity counts as the largest finite float, because one rounding can turn
/// either into the other.
double Distance(const Estimate& a, const Estimate& b, std::uint64_t i);

/// CpuRef's kernel, for a primitive that has one output.
OwnedTensor Compute(const Operation& operation, Span<ConstTensor> inputs, const TensorInfo& output);
/// The same on bounds, which gives bounds.
Bounds ComputeBounds(const Operation& operation, Span<ConstTensor> inputs);

} // namespace ulna::verify
