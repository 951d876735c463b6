// The operators on spectra and complex numbers.
#include "graph/compose/Spectral.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{
namespace
{

Results Rfft2d(const Call& call)
{
    const SymShape lengths = call.ReadShape(1);
    rules::Require(lengths.GetNumDimensions() == 2, "expects two lengths, but has {}", lengths);
    return {compose::RealFourier(call.builder, call.Input(0), lengths)};
}

template <auto Part>
Results OfComplex(const Call& call)
{
    return {Part(call.builder, call.Input(0))};
}

} // namespace

Span<OperatorEntry> SpectralOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {.name = "RFFT2D", .lower = Rfft2d},
        {.name = "REAL", .lower = OfComplex<compose::RealPart>, .takes = Takes::Complex64},
        {.name = "IMAG", .lower = OfComplex<compose::ImaginaryPart>, .takes = Takes::Complex64},
        {.name = "COMPLEX_ABS", .lower = OfComplex<compose::Magnitude>, .takes = Takes::Complex64},
    };
    return entries;
}

} // namespace ulna::tflite
