#include "runtime/verify/Verdicts.hpp"

#include "backends/reference/Elements.hpp"

namespace ulna::verify
{
namespace
{

std::vector<unsigned> Locate(const TensorShape& shape, std::uint64_t offset)
{
    std::vector<unsigned> index(shape.GetNumDimensions());
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; offset /= shape[axis])
        index[axis] = static_cast<unsigned>(offset % shape[axis]);
    return index;
}

double ShareOfTolerance(double distance, double tolerance)
{
    return distance == 0 || std::isinf(tolerance) ? 0 : distance / tolerance;
}

} // namespace

Verdict Compare(const Estimate& found, const Estimate& expected)
{
    Verdict verdict;
    verdict.elements = found.Count();
    if (verdict.elements == 0)
        return verdict;
    const TensorInfo& info = found.Info();
    const auto inQuantizedUnits = [&](double real, std::uint64_t i) {
        return info.IsQuantized() ? std::rint(real / reference::ScaleAt(info, i)) : real;
    };
    std::uint64_t shown = 0;
    for (std::uint64_t i = 0; i < verdict.elements; ++i)
    {
        const double share = ShareOfTolerance(inQuantizedUnits(Distance(found, expected, i), i),
                                              inQuantizedUnits(expected.Tolerance(i), i));
        if (verdict.elementsAtFault == 0 && share > verdict.share)
        {
            shown = i;
            verdict.share = share;
        }
        verdict.elementsAtFault += share > 1;
    }
    const double zero = info.IsQuantized() ? info.GetQuantizationOffset() : 0;
    verdict.finding = verdict.elementsAtFault > 0 ? Verdict::Finding::Differs : Verdict::Finding::Agrees;
    verdict.element = Locate(info.GetShape(), shown);
    verdict.found = inQuantizedUnits(found.Real(shown), shown) + zero;
    verdict.expected = inQuantizedUnits(expected.Real(shown), shown) + zero;
    verdict.tolerance = inQuantizedUnits(expected.Tolerance(shown), shown);
    return verdict;
}

void PointAtNaN(Verdict& verdict, const Estimate& found, const Estimate& expected)
{
    for (std::uint64_t i = 0; i < verdict.elements; ++i)
    {
        if (!std::isnan(found.Real(i)) || verdict.elementsAtFault++ > 0)
            continue;
        verdict.element = Locate(found.Shape(), i);
        verdict.found = found.Real(i);
        verdict.expected = expected.Real(i);
        verdict.tolerance = expected.Tolerance(i);
    }
}

} // namespace ulna::verify
