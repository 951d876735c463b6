// A run's outputs and their meaning, in words.
#pragma once

#include "answers/Answer.hpp"

namespace ulna::cli
{

/// Each output's range, first values and best classes, and then any boxes or mask.
void PrintOutputs(const std::vector<TensorSpec>& specs, const std::vector<OwnedTensor>& outputs, const Answer& answer);

/// The answer on one line, which suits grep and sort. It is empty if the outputs have no known meaning.
std::string DescribeBriefly(const Answer& answer);

} // namespace ulna::cli
