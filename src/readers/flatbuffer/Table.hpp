#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::flatbuffer
{

/// A FlatBuffers table whose fields are read by number, so that no build needs generated code. Every access is
/// verified, and throws ParseException if it leaves the file. An absent table reads as all defaults.
class Table
{
public:
    Table() = default;
    static Table Root(const std::byte* file, std::uint64_t size);

    explicit operator bool() const { return m_Table != nullptr; }

    template <typename T>
    T Scalar(int field, T otherwise = {}) const
    {
        if (const void* stored = Locate(field, sizeof(T)))
            std::memcpy(&otherwise, stored, sizeof(T));
        return otherwise;
    }
    std::int32_t Int(int field, std::int32_t otherwise = 0) const { return Scalar(field, otherwise); }
    /// For the schema's enums, which are all one byte.
    int Enum(int field) const { return Scalar<std::uint8_t>(field); }
    bool Flag(int field, bool otherwise = false) const { return Scalar<std::uint8_t>(field, otherwise) != 0; }

    template <typename T>
    std::vector<T> Vector(int field) const
    {
        const std::string_view bytes = Bytes(field, sizeof(T));
        std::vector<T> items(bytes.size() / sizeof(T));
        if (!items.empty())
            std::memcpy(items.data(), bytes.data(), bytes.size());
        return items;
    }
    /// A vector's or a string's bytes, where they lie in the file.
    std::string_view Bytes(int field, std::size_t elementSize = 1) const;
    std::string String(int field) const { return std::string(Bytes(field)); }

    bool Has(int field) const { return Locate(field, 1) != nullptr; }
    /// The length of a vector of tables, or of 32-bit numbers.
    std::size_t Count(int field) const { return Bytes(field, sizeof(std::uint32_t)).size() / sizeof(std::uint32_t); }
    Table Child(int field) const;
    std::vector<Table> Children(int field) const;

private:
    const std::uint8_t* Locate(int field, std::size_t size) const;
    const std::uint8_t* Follow(const std::uint8_t* offset) const;
    Table At(const std::uint8_t* table) const;

    const std::uint8_t* m_File = nullptr;
    std::size_t m_Size = 0;
    const std::uint8_t* m_Table = nullptr;
};

} // namespace ulna::flatbuffer
