#include "runtime/verify/Estimate.hpp"

#include "backends/reference/Integers.hpp"
#include "backends/reference/RefBackend.hpp"

namespace ulna::verify
{
namespace
{

double DistanceOfReals(double a, double b)
{
    if (std::isnan(a) || std::isnan(b))
        return std::isnan(a) == std::isnan(b) ? 0 : Infinity;
    const auto finite = [](double x) {
        return std::isinf(x) ? std::copysign(std::numeric_limits<float>::max(), x) : x;
    };
    return std::abs(finite(a) - finite(b));
}

const float* PartsOf(const Estimate& complex, std::uint64_t i)
{
    return reference::Data<float>(complex.Value()) + 2 * i;
}

} // namespace

Estimate::Estimate(const OwnedTensor& value) : m_Memory(std::make_shared<OwnedTensor>(value)), m_Value(value) {}

Estimate::Estimate(const Constant& constant) : m_Memory(constant.Read()), m_Value(constant.GetInfo(), m_Memory.get()) {}

double Estimate::Real(std::uint64_t i) const
{
    if (Type() == DataType::Float32)
        return reference::Data<float>(m_Value)[i];
    if (Type() == DataType::Complex64)
        return std::hypot(PartsOf(*this, i)[0], PartsOf(*this, i)[1]);
    return reference::LoadReal(m_Value, i);
}

double Estimate::Size(std::uint64_t i) const
{
    const double real = Real(i);
    return std::isfinite(real) ? std::abs(real) : 0;
}

Bounds Estimate::Sizes() const
{
    return Tabulate(Shape(), [this](std::uint64_t i) { return Size(i); });
}

bool Estimate::HasNaN() const
{
    const std::uint64_t count = IsFloatType(Type()) || Type() == DataType::Complex64 ? Count() : 0;
    for (std::uint64_t i = 0; i < count; ++i)
    {
        if (std::isnan(Real(i)))
            return true;
    }
    return false;
}

Bounds Estimate::Tolerances() const
{
    return IsExact() ? Tabulate(Shape(), [](std::uint64_t) { return 0; }) : m_Tolerances;
}

Estimate Estimate::Within(const Bounds& tolerances) const
{
    const auto* first = reference::Data<float>(tolerances);
    Estimate estimate = *this;
    const bool isExact = !first || std::all_of(first, first + Count(), [](float bound) { return bound == 0; });
    estimate.m_Tolerances = isExact ? Bounds() : tolerances;
    return estimate;
}

double Distance(const Estimate& a, const Estimate& b, std::uint64_t i)
{
    if (a.Type() == DataType::Complex64)
        return std::hypot(DistanceOfReals(PartsOf(a, i)[0], PartsOf(b, i)[0]),
                          DistanceOfReals(PartsOf(a, i)[1], PartsOf(b, i)[1]));
    const double distance = DistanceOfReals(a.Real(i), b.Real(i));
    // A double cannot tell all 64-bit integers apart.
    if (!reference::IsReal(a.Type()) && reference::LoadInteger(a.Value(), i) != reference::LoadInteger(b.Value(), i))
        return std::max(distance, 1.0);
    return distance;
}

OwnedTensor Compute(const Operation& operation, Span<ConstTensor> inputs, const TensorInfo& output)
{
    OwnedTensor result(output);
    reference::Evaluate(operation, inputs, {result});
    return result;
}

Bounds ComputeBounds(const Operation& operation, Span<ConstTensor> inputs)
{
    std::vector<TensorInfo> infos;
    for (const ConstTensor& input : inputs)
        infos.push_back(input.GetInfo());
    return Compute(operation, inputs, operation.InferOutputs(infos)[0]);
}

} // namespace ulna::verify
