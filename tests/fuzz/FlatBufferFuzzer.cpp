#include "Fuzzing.hpp"

#include <cstring>

using namespace ulna::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size)
{
    RunModel(data, size);
    return 0;
}

/// A byte that is inserted or erased spoils every offset across it, so most changes are to one word where it lies.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t maxSize, unsigned seed)
{
    Random random(seed);
    if (size < 16 || random() % 8 == 0)
        return LLVMFuzzerMutate(data, size, maxSize);
    // Sizes, indices and options are small numbers, and most other words are weights or text. Offsets are small too,
    // but multiples of four.
    std::uint8_t* place = nullptr;
    std::int32_t word = 0;
    for (std::uint64_t draws = 1 + random() % 16; draws > 0; --draws)
    {
        place = data + random() % (size / sizeof word) * sizeof word;
        std::memcpy(&word, place, sizeof word);
        if (word >= -4 && word < 256 && (word <= 4 || word % 4 != 0))
            break;
    }
    switch (random() % 8)
    {
        case 0: LLVMFuzzerMutate(place, sizeof word, sizeof word); return size;
        case 1: place[3] = static_cast<std::uint8_t>(random() % 20); return size; // Where a lone enum lies.
        case 2: word = static_cast<std::int32_t>(random() % 210); break;          // Any operator's code.
        default: word = static_cast<std::int32_t>(OtherInteger(random, word));
    }
    std::memcpy(place, &word, sizeof word);
    return size;
}
