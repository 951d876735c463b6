#include "graph/ir/PackedIntegers.hpp"

#include "base/Rounding.hpp"
#include "graph/ir/Constants.hpp"
#include "graph/ir/Fingerprint.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Unpacked bytes, which remember the constant that they came from.
struct UnpackedConstant final : Constant
{
    UnpackedConstant(ConstantPtr itsBytes, ConstantPtr itsPacked, unsigned itsBits)
        : bytes(std::move(itsBytes)), packed(std::move(itsPacked)), bits(itsBits)
    {}

    const TensorInfo& GetInfo() const override { return bytes->GetInfo(); }
    ConstantId GetIdentity() const override { return bytes->GetIdentity(); }
    std::shared_ptr<const void> Read() const override { return bytes->Read(); }

    ConstantPtr bytes;
    ConstantPtr packed;
    unsigned bits;
};

/// The width is a template argument so that the compiler unrolls the loop over one byte's integers.
template <unsigned Bits>
void UnpackBits(const std::uint8_t* packed, std::uint64_t count, bool isSigned, std::uint8_t* bytes)
{
    constexpr unsigned perByte = 8 / Bits;
    const unsigned sign = isSigned ? 1U << (Bits - 1) : 0;
    const auto extract = [sign](unsigned byte, std::uint64_t place) {
        return static_cast<std::uint8_t>((((byte >> (place * Bits)) & ((1U << Bits) - 1)) ^ sign) - sign);
    };
    for (std::uint64_t k = 0; k < count / perByte; ++k)
    {
        const unsigned byte = packed[k];
        for (unsigned place = 0; place < perByte; ++place)
            bytes[k * perByte + place] = extract(byte, place);
    }
    for (std::uint64_t k = count - count % perByte; k < count; ++k)
        bytes[k] = extract(packed[k / perByte], k % perByte);
}

void PackBits(const std::uint8_t* bytes, std::uint64_t count, unsigned bits, std::uint8_t* packed)
{
    const unsigned mask = (1U << bits) - 1;
    for (std::uint64_t k = 0; k < count; ++packed)
    {
        unsigned byte = 0;
        for (unsigned shift = 0; shift < 8 && k < count; shift += bits)
            byte |= (bytes[k++] & mask) << shift;
        *packed = static_cast<std::uint8_t>(byte);
    }
}

} // namespace

void UnpackIntegers(const void* packed, std::uint64_t count, unsigned bits, bool isSigned, void* bytes)
{
    (bits == 2 ? UnpackBits<2> : UnpackBits<4>)(static_cast<const std::uint8_t*>(packed), count, isSigned,
                                                static_cast<std::uint8_t*>(bytes));
}

ConstantPtr MakeUnpackedConstant(const ConstantPtr& packed, const TensorInfo& info, unsigned bits)
{
    const auto fill = [packed, info, bits](void* bytes) {
        UnpackIntegers(packed->Read().get(), info.GetNumElements(), bits, info.GetDataType() == DataType::Signed8,
                       bytes);
    };
    const ConstantId identity = Fingerprint().Add(packed->GetIdentity()).Add(info).Add(bits).Get();
    return std::make_shared<UnpackedConstant>(MakeGeneratedConstant(info, identity, fill), packed, bits);
}

unsigned GetPackedBits(const Constant& bytes)
{
    const auto* unpacked = dynamic_cast<const UnpackedConstant*>(&bytes);
    return unpacked ? unpacked->bits : 8;
}

ConstantPtr MakePackedConstant(const ConstantPtr& bytes, unsigned bits)
{
    const std::uint64_t count = bytes->GetInfo().GetNumElements();
    TensorShape shape;
    shape.Append(static_cast<std::int64_t>(DivideUp<std::uint64_t>(count, 8 / bits)));
    const TensorInfo info(shape, DataType::Unsigned8);
    const ConstantPtr& source = SkipReshapes(bytes);
    if (bits == 8)
        return ViewAs(source, info);
    if (GetPackedBits(*source) == bits)
        return ViewAs(static_cast<const UnpackedConstant&>(*source).packed, info);
    const auto fill = [source, count, bits](void* packed) {
        PackBits(static_cast<const std::uint8_t*>(source->Read().get()), count, bits,
                 static_cast<std::uint8_t*>(packed));
    };
    return MakeGeneratedConstant(info, Fingerprint().Add(bits).Add(source->GetIdentity()).Add(info).Get(), fill);
}

} // namespace ulna
