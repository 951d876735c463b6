#pragma once

#include <flatbuffers/flatbuffers.h>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace ulna::flatbuffer
{

/// Writes one FlatBuffers table, with its fields given by number. A builder cannot start a table while it writes a
/// vector or another table, so the fields are collected, and the table itself is written by Finish(). Every field
/// that is given is stored, whatever its default.
class TableWriter
{
public:
    /// A table or vector that has been written. 0 stands for none.
    using Offset = flatbuffers::Offset<void>;

    explicit TableWriter(flatbuffers::FlatBufferBuilder& builder) : m_Builder(builder) { builder.ForceDefaults(true); }

    template <typename T>
    TableWriter& Scalar(int field, T value)
    {
        using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
        return Defer([=, this] { m_Builder.AddElement<Stored>(Slot(field), value, 0); });
    }
    template <typename T>
    TableWriter& Struct(int field, T value)
    {
        return Defer([=, this] { m_Builder.AddStruct(Slot(field), &value); });
    }
    TableWriter& Child(int field, Offset child)
    {
        return Defer([=, this] { m_Builder.AddOffset(Slot(field), child); });
    }
    /// Of numbers, or of the offsets of tables.
    template <typename Range>
    TableWriter& Vector(int field, const Range& items)
    {
        // An empty range may have a null pointer, which the builder would pass to memcpy.
        static const std::ranges::range_value_t<Range> none = {};
        const auto* first = std::ranges::empty(items) ? &none : std::to_address(std::ranges::begin(items));
        return Child(field, m_Builder.CreateVector(first, std::ranges::size(items)).Union());
    }
    TableWriter& String(int field, const std::string& text)
    {
        return Child(field, m_Builder.CreateString(text).Union());
    }

    Offset Finish()
    {
        const flatbuffers::uoffset_t start = m_Builder.StartTable();
        for (const std::function<void()>& add : m_Fields)
            add();
        return m_Builder.EndTable(start);
    }

private:
    static flatbuffers::voffset_t Slot(int field)
    {
        return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
    }
    TableWriter& Defer(std::function<void()> add)
    {
        m_Fields.push_back(std::move(add));
        return *this;
    }

    flatbuffers::FlatBufferBuilder& m_Builder;
    std::vector<std::function<void()>> m_Fields;
};

} // namespace ulna::flatbuffer
