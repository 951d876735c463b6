#include "compat/tflite/Options.hpp"

#include "base/Format.hpp"

#include <algorithm>
#include <cstring>

namespace armnnDelegate
{
namespace
{

/// What a member of a struct is.
enum Kind
{
    Word,   ///< An int or a float.
    Flag,   ///< A bool.
    Enum,   ///< An int, which the table has as a byte.
    Mode,   ///< The same, but the struct counts from 1, since it has 0 for "unknown".
    Sizes,  ///< Eight ints, and then how many of them count.
    Floats, ///< A count, and then a pointer.
};

struct Member
{
    Kind kind;
    int field;
    /// If not 0, the operator's version that added it. Interpreters from release 2.5 on have all the other members.
    int since = 0;
};

struct Layout
{
    std::vector<std::int32_t> codes; ///< Of the builtin operators.
    std::uint8_t member;
    std::vector<Member> members; ///< In the struct's order, up to the last one that lowering reads.
};

const Layout* FindLayout(std::int32_t code)
{
    // clang-format off
    static const std::vector<Layout> layouts = {
        {{0}, 11, {{Enum, 0}}}, // ADD
        {{41}, 28, {{Enum, 0}}}, // SUB
        {{18}, 21, {{Enum, 0}}}, // MUL
        {{42}, 29, {{Enum, 0}}}, // DIV
        {{11}, 12, {{Enum, 0}}}, // L2_NORMALIZATION
        {{3}, 1, {{Mode, 0}, {Word, 1}, {Word, 2}, {Enum, 3}, {Word, 4}, {Word, 5}}}, // CONV_2D
        {{4}, 2, {{Mode, 0}, {Word, 1}, {Word, 2}, {Word, 3}, {Enum, 4}, {Word, 5}, {Word, 6}}}, // DEPTHWISE_CONV_2D
        // The two 3-D convolutions.
        {{132, 141}, 106, {{Mode, 0}, {Word, 2}, {Word, 3}, {Word, 1}, {Word, 6}, {Word, 7}, {Word, 5}, {Enum, 4}}},
        {{67}, 49, {{Mode, 0}, {Word, 1}, {Word, 2}, {Enum, 3, 4}}}, // TRANSPOSE_CONV
        {{1, 17, 12}, 5, {{Mode, 0}, {Word, 1}, {Word, 2}, {Word, 3}, {Word, 4}, {Enum, 5}}}, // The pools.
        {{9}, 8, {{Enum, 0}, {Enum, 1}, {Flag, 2}}}, // FULLY_CONNECTED
        {{126}, 101, {{Flag, 0}, {Flag, 1}}}, // BATCH_MATMUL
        {{25}, 9, {{Word, 0}}}, // SOFTMAX
        {{2}, 10, {{Word, 0}, {Enum, 1}}}, // CONCATENATION
        {{13}, 13, {{Word, 0}, {Word, 1}, {Word, 2}, {Word, 3}}}, // LOCAL_RESPONSE_NORMALIZATION
        {{16}, 14, {{Enum, 0}, {Word, 1}, {Word, 2}, {Enum, 3}}}, // LSTM
        {{44}, 71, {{Enum, 0}, {Word, 1}, {Word, 2}, {Flag, 3}}}, // UNIDIRECTIONAL_SEQUENCE_LSTM
        {{52}, 69, {{Enum, 0}, {Word, 1}, {Word, 2}, {Flag, 3}, {Flag, 4}}}, // BIDIRECTIONAL_SEQUENCE_LSTM
        {{24}, 7, {{Enum, 0}}}, // RNN
        {{35}, 31, {{Flag, 0}, {Enum, 1}}}, // UNIDIRECTIONAL_SEQUENCE_RNN
        {{46}, 70, {{Flag, 0}, {Enum, 1}, {Flag, 2}}}, // BIDIRECTIONAL_SEQUENCE_RNN
        {{27}, 6, {{Word, 0}, {Enum, 1}}}, // SVDF
        {{23}, 15, {{Flag, 2}, {Flag, 3}}}, // RESIZE_BILINEAR
        {{97}, 74, {{Flag, 0}, {Flag, 1}}}, // RESIZE_NEAREST_NEIGHBOR
        {{22}, 17, {{Sizes, 0}}}, // RESHAPE
        {{43}, 30, {{Sizes, 0}}}, // SQUEEZE
        {{26}, 19, {{Word, 0}}}, // SPACE_TO_DEPTH
        {{5}, 94, {{Word, 0}}}, // DEPTH_TO_SPACE
        {{36}, 23, {{Word, 0}, {Word, 1}}}, // GATHER
        {{40, 74, 81, 82, 89, 91, 140}, 27, {{Flag, 0}}}, // The reductions.
        {{45}, 32, {{Word, 0}, {Word, 1}, {Word, 2}, {Word, 3}, {Word, 4}, {Flag, 5, 8}}}, // STRIDED_SLICE
        {{80}, 58, {{Word, 0}, {Word, 1}, {Word, 2}, {Flag, 3}}}, // FAKE_QUANT
        {{83}, 59, {{Word, 0}, {Word, 1}}}, // PACK
        {{88}, 64, {{Word, 0}, {Word, 1}}}, // UNPACK
        {{85}, 61, {{Word, 0}}}, // ONE_HOT
        {{98}, 75, {{Word, 0}}}, // LEAKY_RELU
        {{100}, 77, {{Mode, 0}}}, // MIRROR_PAD
        {{112}, 87, {{Word, 0}, {Word, 1}}}, // REVERSE_SEQUENCE
        {{128}, 102, {{Flag, 0}, {Flag, 1}}}, // CUMSUM
        {{147}, 115, {{Floats, 0}}}, // BUCKETIZE
        {{150}, 116, {{Flag, 0}}}, // GELU
    };
    // clang-format on
    const auto found =
        std::ranges::find_if(layouts, [&](const Layout& layout) { return std::ranges::count(layout.codes, code) > 0; });
    return found == layouts.end() ? nullptr : &*found;
}

/// Reads a struct's members one after another, each at its natural alignment.
class StructReader
{
public:
    explicit StructReader(const void* start) : m_Start(static_cast<const std::byte*>(start)) {}

    template <typename T>
    T Next()
    {
        m_Offset += -m_Offset % alignof(T);
        T value;
        std::memcpy(static_cast<void*>(&value), m_Start + m_Offset, sizeof(T));
        m_Offset += sizeof(T);
        return value;
    }

private:
    const std::byte* m_Start;
    std::size_t m_Offset = 0;
};

} // namespace

BuiltinOptions::BuiltinOptions(std::int32_t code, int version, const void* parsed)
{
    const Layout* layout = FindLayout(code);
    if (!layout || !parsed)
        return;
    m_Member = layout->member;
    StructReader reader(parsed);
    for (const auto& [kind, field, since] : layout->members)
    {
        if (kind == Word)
            m_Words.emplace_back(field, reader.Next<std::uint32_t>());
        else if (kind == Sizes)
        {
            const auto sizes = reader.Next<std::array<std::uint32_t, 8>>();
            m_List.assign(sizes.begin(), sizes.begin() + std::min(reader.Next<std::uint32_t>(), 8U));
        }
        else if (kind == Floats)
        {
            m_List.resize(reader.Next<std::uint32_t>());
            std::copy_n(reader.Next<const std::uint32_t*>(), m_List.size(), m_List.begin());
        }
        else
        {
            const int value = kind == Flag ? reader.Next<std::uint8_t>() : reader.Next<int>() - (kind == Mode ? 1 : 0);
            // Either the file understates the version, or this is the padding of an older interpreter's allocation.
            if (version < since && value != 0)
                ulna::Throw<ulna::UnimplementedException>(
                    "builtin operator {} has version {}, but an option that came with version {}", code, version,
                    since);
            m_Bytes.emplace_back(field, static_cast<std::uint8_t>(value));
        }
    }
}

void BuiltinOptions::Write(ulna::flatbuffer::TableWriter& table) const
{
    for (const auto& [field, value] : m_Bytes)
        table.Scalar(field, value);
    for (const auto& [field, value] : m_Words)
        table.Scalar(field, value);
    if (m_Bytes.empty() && m_Words.empty())
        table.Vector(0, m_List);
}

} // namespace armnnDelegate
