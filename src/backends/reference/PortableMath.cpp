#include "backends/reference/PortableMath.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace ulna::reference::portable
{
namespace
{

// ln 2 in two parts, of which the first has few enough bits for its product with any exponent to be exact.
constexpr double Ln2High = 0x1.62e42feep-1;
constexpr double Ln2Low = 0x1.a39ef35793c76p-33;

/// Where erf's series hands over to erfc's continued fraction. Each needs about 40 terms there.
constexpr double ErfSeriesLimit = 2;

/// Taylor's series, for |x| <= ln(2) / 2.
double SmallExpM1(double x)
{
    double series = 1;
    for (int k = 13; k >= 2; --k)
        series = 1 + series * (x / k);
    return x * series;
}

} // namespace

double Exp(double x)
{
    if (std::isnan(x))
        return x;
    x = std::clamp(x, -800.0, 800.0);
    const double n = std::round(x * std::numbers::log2e);
    return std::ldexp(1 + SmallExpM1(x - n * Ln2High - n * Ln2Low), static_cast<int>(n));
}

double ExpM1(double x) { return std::abs(x) < Ln2High / 2 ? SmallExpM1(x) : Exp(x) - 1; }

double Log(double x)
{
    if (x == 0)
        return -std::numeric_limits<double>::infinity();
    if (x < 0)
        return std::numeric_limits<double>::quiet_NaN();
    if (!std::isfinite(x))
        return x;
    // x = m * 2^n, where m is in [sqrt(1/2), sqrt(2)). A denormal is first scaled until it has an exponent.
    const bool isDenormal = x < std::numeric_limits<double>::min();
    const auto bits = std::bit_cast<std::int64_t>(isDenormal ? x * 0x1p54 : x);
    const std::int64_t exponent = (bits - std::bit_cast<std::int64_t>(std::numbers::sqrt2 / 2)) >> 52;
    const auto m = std::bit_cast<double>(bits - exponent * (std::int64_t{1} << 52));
    const auto n = static_cast<double>(exponent - (isDenormal ? 54 : 0));
    // log(m) = 2 * atanh(s)
    const double s = (m - 1) / (m + 1);
    double series = 0;
#pragma GCC unroll 11
    for (int k = 21; k >= 1; k -= 2)
        series = 1.0 / k + series * (s * s);
    return n * Ln2High + (2 * s * series + n * Ln2Low);
}

double Log1P(double x)
{
    // The quotient makes up for the rounding of the sum.
    const double sum = 1 + x;
    return sum == 1 ? x : Log(sum) * (x / (sum - 1));
}

double Tanh(double x)
{
    const double lessOne = ExpM1(-2 * std::abs(x));
    return std::copysign(lessOne / (lessOne + 2), x);
}

double Sigmoid(double x) { return 1 / (1 + Exp(-x)); }

double Erf(double x)
{
    if (std::abs(x) >= ErfSeriesLimit)
        return std::copysign(1 - Erfc(std::abs(x)), x);
    // Of the two usual series, this is the one whose terms do not cancel.
    double series = 1;
    for (int k = 65; k >= 3; k -= 2)
        series = 1 + series * (2 * x * x / k);
    return 2 * std::numbers::inv_sqrtpi * x * Exp(-x * x) * series;
}

double Erfc(double x)
{
    if (x >= ErfSeriesLimit)
    {
        double fraction = x;
        for (int k = 48; k >= 1; --k)
            fraction = x + 0.5 * k / fraction;
        return std::numbers::inv_sqrtpi * Exp(-x * x) / fraction;
    }
    return 1 - Erf(x);
}

} // namespace ulna::reference::portable
