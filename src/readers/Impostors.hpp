#pragma once

#include "base/Platform.hpp"

namespace ulna
{

/// Throws ParseException, with what the file is and the remedy, if it is one of those that a failed download or a
/// mix-up leaves in place of a model or its data. Weights can begin with anything, so ask only about a file that is
/// known to be wrong.
void RefuseImpostor(const platform::Bytes& file);

} // namespace ulna
