// What the fuzzers share. An ulna::Exception is a right answer to any file, and any other exception is a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>

/// libFuzzer's own mutations. It returns the new size.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t maxSize);

namespace ulna::fuzz
{

using Random = std::mt19937_64;

/// One that is near `old`, or small, or at the edge of some type's range.
std::int64_t OtherInteger(Random& random, std::int64_t old);

/// Loads the file, and runs each of its signatures on the default backends and on CpuRef alone. The inputs' values
/// depend on nothing but the file, so a finding repeats.
void RunModel(const std::uint8_t* data, std::size_t size);

} // namespace ulna::fuzz
