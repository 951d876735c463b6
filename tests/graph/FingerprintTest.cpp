#include "graph/ir/Fingerprint.hpp"

#include <gtest/gtest.h>

#include <string>

namespace ulna::test
{

/// The expected words come from Python's xxhash package, as h(h(1, 2, 7) + h(text)) with h = XXH3-128.
TEST(Fingerprints, DependOnNothingButTheirValues)
{
    std::string text;
    for (int k = 0; k < 100; ++k)
        text += "weights";
    EXPECT_EQ(Fingerprint().Add(7).AddBytes(text.data(), text.size()).Get(),
              (ConstantId{0x348E6375B6E5FCEF, 0xA95A966C1F68F3DF}));
}

TEST(Fingerprints, TellApartOrderAndLength)
{
    EXPECT_NE(Fingerprint().Add(1).Add(2).Get(), Fingerprint().Add(2).Add(1).Get());
    EXPECT_NE(Fingerprint().AddBytes("a", 1).Get(), Fingerprint().AddBytes("a\0", 2).Get());
    EXPECT_NE(Fingerprint().AddBytes("ab", 2).AddBytes("c", 1).Get(),
              Fingerprint().AddBytes("a", 1).AddBytes("bc", 2).Get());
}

} // namespace ulna::test
