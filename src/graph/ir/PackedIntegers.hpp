// Constants of 2-, 4- or 8-bit integers that are packed into bytes, with the first integer in the lowest bits of the
// first byte. Every format packs in that order, and so does WeightQuantization.
#pragma once

#include <ulna/backends/Constant.hpp>

namespace ulna
{

/// Writes a byte for each of `count` integers of 2 or 4 bits. Signed ones are sign-extended.
void UnpackIntegers(const void* packed, std::uint64_t count, unsigned bits, bool isSigned, void* bytes);

/// The 2- or 4-bit integers of `packed`, as a lazy constant of `info`, which is plain int8 or uint8.
ConstantPtr MakeUnpackedConstant(const ConstantPtr& packed, const TensorInfo& info, unsigned bits);

/// The `bits` that MakeUnpackedConstant() was given for this constant. It is 8 for any other constant.
unsigned GetPackedBits(const Constant& bytes);

/// The lowest `bits` bits of each byte, as a lazy vector of uint8. If the bytes were unpacked and since then only
/// reshaped, the result is their packed source, and reading it repacks nothing.
ConstantPtr MakePackedConstant(const ConstantPtr& bytes, unsigned bits);

} // namespace ulna
