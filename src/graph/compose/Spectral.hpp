// Operators on spectra and complex numbers, decomposed into primitives.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

/// The Fourier transform of float32 over its last axes, each first cut or padded to its size in `lengths`. The
/// innermost keeps its first length / 2 + 1 frequencies.
ValueId RealFourier(GraphBuilder& builder, ValueId value, const SymShape& lengths);

/// From complex64 to float32.
ValueId RealPart(GraphBuilder& builder, ValueId value);
ValueId ImaginaryPart(GraphBuilder& builder, ValueId value);
ValueId Magnitude(GraphBuilder& builder, ValueId value);

} // namespace ulna::compose
