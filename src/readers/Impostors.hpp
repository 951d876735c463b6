#pragma once

#include "base/Platform.hpp"

namespace ulna
{

/// Recognises the files that a failed download or a mix-up leaves in place of a model or its data, such as a Git LFS
/// pointer or an HTML page. For those it throws ParseException, which says what the file is and the remedy. Raw weights
/// can begin with any bytes, so call this only for a file that is already known to be wrong.
void RefuseImpostor(const platform::Bytes& file);

} // namespace ulna
