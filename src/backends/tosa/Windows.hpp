// Converts Ulna's windows to TOSA's, which have two or three axes and must end exactly where the padded image ends.
#pragma once

#include "Operators.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna::tosa
{

/// Level 8K's limit on a window's extent, stride and padding.
constexpr std::int64_t MaxWindow = 8192;

/// Gives an image or weights of one spatial axis a second, inner one of size 1.
TensorShape AtLeastPlanar(const TensorShape& shape);

struct Slide
{
    Value image; ///< The image, without the rows and columns that no window reaches.
    TensorShape result;
    Integers kernel;
    Integers stride;
    Integers dilation;
    Integers pad; ///< Before and after, for each axis.
};

Slide FitWindow(Value image, const Window& window, const unsigned* size, const TensorShape& result);

} // namespace ulna::tosa
