#pragma once

#include "answers/Answer.hpp"

namespace ulna::cli
{

/// A PNG file of the picture, with the answer's mask, boxes and labels on it.
std::string Draw(const Frame& picture, const Scene& scene, const Answer& answer);

} // namespace ulna::cli
