#include "graph/ir/Fingerprint.hpp"

#include "graph/ir/Visit.hpp"
#include "graph/sizes/ShapeEnv.hpp"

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

/// Collects fields as words, so that they are hashed in one call. A descriptor has up to some 60 of them.
class Words
{
public:
    explicit Words(Fingerprint& print) : m_Print(print) {}
    Words(const Words&) = delete;
    Words& operator=(const Words&) = delete;
    ~Words() { Flush(); }

    void Add(std::uint64_t word)
    {
        if (m_Count == m_Words.size())
            Flush();
        m_Words[m_Count++] = word;
    }

private:
    void Flush() { m_Print.AddBytes(m_Words.data(), std::exchange(m_Count, 0) * sizeof(std::uint64_t)); }

    Fingerprint& m_Print;
    std::array<std::uint64_t, 64> m_Words;
    std::size_t m_Count = 0;
};

template <typename T>
void AddField(Words& print, const T& value);

template <typename T>
void AddStruct(Words& print, const T& value)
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
void AddField(Words& print, const T& value)
{
    if constexpr (std::is_scalar_v<T>)
    {
        static_assert(sizeof value <= sizeof(std::uint64_t));
        std::uint64_t word = 0;
        std::memcpy(&word, &value, sizeof value);
        print.Add(word);
    }
    else if constexpr (std::is_same_v<T, Dim>)
    {
        const internal::Expression* expression = value.Simplified().GetExpression();
        print.Add(expression ? expression->id + std::uint64_t{1} : 0);
        AddField(print, value.Hint());
    }
    else if constexpr (std::is_same_v<T, TensorInfo> || std::is_same_v<T, SymInfo>)
    {
        AddField(print, value.GetShape());
        AddField(print, value.GetDataType());
        if (value.IsQuantized() || value.HasPerAxisQuantization())
        {
            AddField(print, value.GetQuantizationScales());
            AddField(print, value.GetQuantizationOffset());
            print.Add(value.GetQuantizationDim().value_or(MaxNumOfTensorDimensions));
        }
    }
    else if constexpr (requires { value.begin(); })
    {
        print.Add(static_cast<std::uint64_t>(value.end() - value.begin()));
        std::ranges::for_each(value, [&](const auto& item) { AddField(print, item); });
    }
    else
        AddStruct(print, value);
}

template <typename T>
Fingerprint& AddWhole(Fingerprint& print, const T& value)
{
    Words words(print);
    if constexpr (requires { value.GetKind(); })
    {
        AddField(words, value.GetKind());
        VisitPrimitive(value, [&](const auto& descriptor) { AddStruct(words, descriptor); });
    }
    else
        AddField(words, value);
    return print;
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

Fingerprint& Fingerprint::Add(const ConstantId& id)
{
    const std::array hashes = {m_State, id};
    m_State = Hash128(hashes.data(), sizeof hashes);
    return *this;
}

Fingerprint& Fingerprint::AddBytes(const void* bytes, std::size_t size) { return Add(Hash128(bytes, size)); }

Fingerprint& Fingerprint::Add(const TensorShape& shape) { return AddWhole(*this, shape); }
Fingerprint& Fingerprint::Add(const TensorInfo& info) { return AddWhole(*this, info); }
Fingerprint& Fingerprint::Add(const Operation& operation) { return AddWhole(*this, operation); }
Fingerprint& Fingerprint::AddSymbolic(const SymInfo& info) { return AddWhole(*this, info); }
Fingerprint& Fingerprint::AddSymbolic(const SymOperation& operation) { return AddWhole(*this, operation); }

} // namespace ulna
