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
    const TensorShape lengths = compose::MakeShape(call.Integers(1));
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
        {"RFFT2D", Rfft2d},
        {"REAL", OfComplex<compose::RealPart>, 0, Takes::Complex64},
        {"IMAG", OfComplex<compose::ImaginaryPart>, 0, Takes::Complex64},
        {"COMPLEX_ABS", OfComplex<compose::Magnitude>, 0, Takes::Complex64},
    };
    return entries;
}

} // namespace ulna::tflite
