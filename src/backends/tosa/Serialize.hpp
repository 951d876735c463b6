#pragma once

#include "Program.hpp"

#include <string>

namespace ulna::tosa
{

/// The names of a program's tensors in its file.
std::string InputName(std::size_t index);
std::string OutputName(std::size_t index);

/// The bytes of a .tosa file. Throws UnimplementedException if it would pass the 2 GiB of a FlatBuffer.
std::string Serialize(const Program& program);

} // namespace ulna::tosa
