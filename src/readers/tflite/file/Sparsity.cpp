// Expands TFLite's sparse tensors.
//
// A sparse tensor is a tree with one level for each axis, and one more for each axis that is split into blocks. A node
// of a dense level has a child for every index. A compressed level lists each node's children, as CSR lists a row's
// columns. The leaves, in order, are the stored elements.
#include "readers/tflite/file/Sparsity.hpp"

#include "base/File.hpp"
#include "base/Format.hpp"
#include "graph/ir/Constants.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "tensor/Strides.hpp"

#include <numeric>

namespace ulna::tflite
{

using flatbuffer::Table;

namespace
{

// Field numbers and enumerators in the schema.
// clang-format off
namespace parameters { enum { TraversalOrder, BlockMap, Dimensions }; }
namespace dimension { enum { Format, DenseSize, SegmentsType, Segments, IndicesType, Indices }; }
enum { Int32Vector = 1, Uint16Vector, Uint8Vector };
// clang-format on

void RequireSparse(bool condition, const char* problem)
{
    if (!condition)
        Throw<ParseException>("the file is damaged: its sparse form {}", problem);
}

/// One of the schema's three kinds of index vector, where it lies in the file.
class IndexList
{
public:
    IndexList() = default;
    IndexList(int type, const Table& table) : m_Width(type == Int32Vector ? 4 : type == Uint16Vector ? 2 : 1)
    {
        RequireSparse(type >= Int32Vector && type <= Uint8Vector, "has indices of an unknown type");
        m_Bytes = table.Bytes(0, m_Width);
    }

    std::uint64_t Size() const { return m_Bytes.size() / m_Width; }
    /// A negative int32 reads as too large for any use.
    std::uint64_t operator[](std::uint64_t index) const
    {
        std::uint32_t value = 0;
        std::memcpy(&value, m_Bytes.data() + index * m_Width, m_Width);
        return value;
    }

private:
    std::size_t m_Width = 1;
    std::string_view m_Bytes;
};

struct Level
{
    std::uint64_t size = 0;
    std::uint64_t stride = 0; ///< In bytes of the dense tensor.
    bool isCompressed = false;
    IndexList segments;
    IndexList indices;
};

std::vector<Level> ReadLevels(const TensorInfo& info, const Table& sparsity)
{
    const std::vector<std::uint32_t> order = sparsity.Vector<std::uint32_t>(parameters::TraversalOrder);
    const std::vector<std::uint32_t> blocked = sparsity.Vector<std::uint32_t>(parameters::BlockMap);
    const std::vector<Table> tables = sparsity.Children(parameters::Dimensions);
    const unsigned rank = info.GetNumDimensions();
    std::vector<std::uint32_t> axes(rank + std::min<std::size_t>(blocked.size(), rank));
    std::iota(axes.begin(), axes.end(), 0U);
    RequireSparse(blocked.size() <= rank && tables.size() == axes.size() && std::ranges::is_permutation(order, axes),
                  "does not list each axis once");

    // The axes past the rank run within the blocks.
    std::vector<Level> byAxis(axes.size());
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        byAxis[axis].size = info.GetShape()[axis];
        byAxis[axis].stride = static_cast<std::uint64_t>(DenseStrides(info)[axis]);
    }
    for (std::size_t k = 0; k < blocked.size(); ++k)
    {
        const auto level = static_cast<std::size_t>(std::ranges::find(order, rank + k) - order.begin());
        const auto block = tables[level].Scalar<std::uint32_t>(dimension::DenseSize);
        RequireSparse(blocked[k] < rank && block > 0 && byAxis[blocked[k]].size % block == 0,
                      "has blocks that do not fit");
        Level& outer = byAxis[blocked[k]];
        byAxis[rank + k].size = block;
        byAxis[rank + k].stride = outer.stride;
        outer.size /= block;
        outer.stride *= block;
    }

    std::vector<Level> levels;
    for (const Table& table : tables)
    {
        Level& level = levels.emplace_back(byAxis[order[levels.size()]]);
        level.isCompressed = table.Enum(dimension::Format) != 0;
        if (level.isCompressed)
        {
            level.segments = {table.Enum(dimension::SegmentsType), table.Child(dimension::Segments)};
            level.indices = {table.Enum(dimension::IndicesType), table.Child(dimension::Indices)};
        }
        else
            RequireSparse(table.Scalar<std::uint32_t>(dimension::DenseSize) == level.size, "disagrees with its shape");
    }
    return levels;
}

/// Counts the stored elements. It also checks that every traversal stays within the index lists and the tensor, and
/// that no level has more nodes than positions.
std::uint64_t CountLeaves(const std::vector<Level>& levels)
{
    std::uint64_t nodes = 1;
    for (const Level& level : levels)
    {
        if (!level.isCompressed)
        {
            nodes *= level.size;
            continue;
        }
        RequireSparse(level.segments.Size() > nodes && level.segments[0] == 0, "lacks some segments");
        for (std::uint64_t node = 0; node < nodes; ++node)
        {
            const std::uint64_t begin = level.segments[node];
            const std::uint64_t end = level.segments[node + 1];
            RequireSparse(begin <= end && end - begin <= level.size && end <= level.indices.Size(),
                          "has a segment that is out of range");
        }
        nodes = level.segments[nodes];
        for (std::uint64_t child = 0; child < nodes; ++child)
            RequireSparse(level.indices[child] < level.size, "has an index that is out of range");
    }
    return nodes;
}

void Expand(const Level* level, const Level* end, std::uint64_t node, const std::byte* stored, std::byte* dense,
            std::size_t elementSize)
{
    if (level == end)
    {
        std::memcpy(dense, stored + node * elementSize, elementSize);
        return;
    }
    const std::uint64_t first = level->isCompressed ? level->segments[node] : node * level->size;
    const std::uint64_t last = level->isCompressed ? level->segments[node + 1] : first + level->size;
    for (std::uint64_t child = first; child < last; ++child)
    {
        const std::uint64_t index = level->isCompressed ? level->indices[child] : child - first;
        Expand(level + 1, end, child, stored, dense + index * level->stride, elementSize);
    }
}

} // namespace

ConstantPtr MakeSparseConstant(const TensorInfo& info, const Table& sparsity, const platform::Bytes& model,
                               std::uint64_t offset, std::uint64_t size)
{
    const std::uint64_t denseBytes = info.GetNumBytes();
    const std::size_t elementSize = GetDataTypeSize(info.GetDataType());
    const std::vector<Level> levels = ReadLevels(info, sparsity);
    const std::uint64_t leaves = CountLeaves(levels);
    RequireSparse(leaves <= size / elementSize, "has more elements than its buffer");

    // Tensors may share their elements, so the place of the indices is part of the identity.
    const auto* indices = reinterpret_cast<const std::byte*>(sparsity.Bytes(parameters::Dimensions).data());
    Fingerprint print;
    print.Add(static_cast<std::uint64_t>(indices ? indices - model.data.get() : 0)).Add(offset).Add(info);
    for (const Level& level : levels)
        print.Add(level.stride);
    // What is not stored is 0 and not the zero point, as in TFLite. The copy of `model` keeps the lists alive.
    const auto fill = [levels, model, offset, leaves, denseBytes, elementSize](void* memory) {
        if (denseBytes == 0)
            return;
        std::memset(memory, 0, denseBytes);
        const std::shared_ptr<void> stored = platform::AllocatePages(leaves * elementSize);
        platform::CopyBytes(model, {offset, leaves * elementSize}, stored.get());
        Expand(levels.data(), levels.data() + levels.size(), 0, static_cast<const std::byte*>(stored.get()),
               static_cast<std::byte*>(memory), elementSize);
    };
    return MakeGeneratedConstant(info, print.Get(), fill);
}

} // namespace ulna::tflite
