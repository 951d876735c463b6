#pragma once

#include "graph/FrontEnd.hpp"
#include "tensor/Platform.hpp"

namespace ulna::tflite
{

bool Recognise(const platform::Bytes& file);

/// Verifies all of the file that lowering will read. Throws ParseException.
std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file);

} // namespace ulna::tflite
