#include "graph/ir/Fingerprint.hpp"

#include "graph/ir/Visit.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

namespace ulna
{
namespace
{

ConstantId Hash128(const void* bytes, std::size_t size)
{
    const XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return {hash.low64, hash.high64};
}

// C++20 cannot list a struct's fields. They are counted by how many initializers the struct takes, and then named by
// a structured binding of that length.
struct AnyField
{
    template <typename T>
    operator T() const;
};

template <typename T, typename... Fields>
constexpr std::size_t CountFields()
{
    if constexpr (requires { T{Fields{}..., AnyField{}}; })
        return CountFields<T, Fields..., AnyField>();
    else
        return sizeof...(Fields);
}

template <typename T>
void AddField(Fingerprint& print, const T& value);

template <typename T>
void AddStruct(Fingerprint& print, const T& value)
{
    [[maybe_unused]] const auto add = [&](const auto&... fields) { (AddField(print, fields), ...); };
    constexpr std::size_t count = CountFields<T>();
    static_assert(count <= 8, "group a descriptor's fields into structs of at most eight");
    // clang-format off
    if constexpr (count == 1) { const auto& [a] = value; add(a); }
    if constexpr (count == 2) { const auto& [a, b] = value; add(a, b); }
    if constexpr (count == 3) { const auto& [a, b, c] = value; add(a, b, c); }
    if constexpr (count == 4) { const auto& [a, b, c, d] = value; add(a, b, c, d); }
    if constexpr (count == 5) { const auto& [a, b, c, d, e] = value; add(a, b, c, d, e); }
    if constexpr (count == 6) { const auto& [a, b, c, d, e, f] = value; add(a, b, c, d, e, f); }
    if constexpr (count == 7) { const auto& [a, b, c, d, e, f, g] = value; add(a, b, c, d, e, f, g); }
    if constexpr (count == 8) { const auto& [a, b, c, d, e, f, g, h] = value; add(a, b, c, d, e, f, g, h); }
    // clang-format on
}

template <typename T>
void AddField(Fingerprint& print, const T& value)
{
    if constexpr (std::is_scalar_v<T>)
    {
        static_assert(sizeof value <= sizeof(std::uint64_t));
        std::uint64_t word = 0;
        std::memcpy(&word, &value, sizeof value);
        print.Add(word);
    }
    else if constexpr (std::is_same_v<T, TensorShape> || std::is_same_v<T, TensorInfo>)
        print.Add(value);
    else if constexpr (requires { value.begin(); })
        std::ranges::for_each(value, [&](const auto& item) { AddField(print, item); });
    else
        AddStruct(print, value);
}

} // namespace

// Each step hashes the previous hash together with the new value. XXH3's streaming state would give the same quality,
// but it has over 500 bytes to set up and to copy, and most fingerprints take in less than that.
Fingerprint& Fingerprint::Add(std::uint64_t word)
{
    const std::array words = {m_State[0], m_State[1], word};
    m_State = Hash128(words.data(), sizeof words);
    return *this;
}

Fingerprint& Fingerprint::AddBytes(const void* bytes, std::size_t size)
{
    const std::array hashes = {m_State, Hash128(bytes, size)};
    m_State = Hash128(hashes.data(), sizeof hashes);
    return *this;
}

Fingerprint& Fingerprint::Add(const TensorShape& shape)
{
    return Add(shape.GetNumDimensions()).AddBytes(shape.begin(), shape.GetNumDimensions() * sizeof(unsigned));
}

Fingerprint& Fingerprint::Add(const TensorInfo& info)
{
    Add(info.GetShape()).Add(static_cast<std::uint64_t>(info.GetDataType()));
    if (info.IsQuantized() || info.HasPerAxisQuantization())
    {
        AddField(*this, info.GetQuantizationScales());
        AddField(*this, info.GetQuantizationOffset());
        Add(info.GetQuantizationDim().value_or(MaxNumOfTensorDimensions));
    }
    return *this;
}

Fingerprint& Fingerprint::Add(const Operation& operation)
{
    Add(static_cast<std::uint64_t>(operation.GetKind()));
    VisitPrimitive(operation, [this](const auto& descriptor) { AddStruct(*this, descriptor); });
    return *this;
}

} // namespace ulna
