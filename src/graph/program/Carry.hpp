#pragma once

#include "graph/program/Program.hpp"

#include <map>

namespace ulna
{

/// Does the work of Model::WithCarry(). Each input that is fed back becomes a variable, which an entry reads before its
/// first instruction and assigns after its last.
Program Carry(Program program, const std::map<std::string, std::string>& outputsToInputs);

} // namespace ulna
