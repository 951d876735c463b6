#include "runtime/memory/GrowingBuffer.hpp"

#include "backends/common/Picker.hpp"
#include "base/Platform.hpp"
#include "tensor/Strides.hpp"

#include <cstring>
#include <limits>
#include <new>
#include <utility>

namespace ulna
{
namespace
{

/// At the start of a growing tensor's block.
struct ClaimedRows
{
    std::uint64_t begin;
    std::uint64_t end;
};

constexpr std::uint64_t HeaderBytes = platform::MemoryAlignment;
constexpr std::uint64_t MaxRows = std::numeric_limits<unsigned>::max();

TensorInfo WithHeldShape(TensorInfo info, const HeldBuffer& held)
{
    if (held.growth)
        info.SetShape(held.growth->shape);
    return info;
}

ByteStrides StridesInBlock(const HeldBuffer& held, TensorInfo info)
{
    if (held.growth)
        info.GetShape()[held.growth->axis] = held.growth->capacity;
    return DenseStrides(info);
}

std::byte* RowInBlock(const HeldBuffer& held, const ByteStrides& strides, std::uint64_t row)
{
    return static_cast<std::byte*>(held.owner.get()) + HeaderBytes +
           row * static_cast<std::uint64_t>(strides[held.growth->axis]);
}

/// Brings the buffer up to date with the growth.
void Locate(HeldBuffer& held, const TensorInfo& given)
{
    const TensorInfo info = WithHeldShape(given, held);
    const ByteStrides strides = StridesInBlock(held, info);
    held.buffer.memory = RowInBlock(held, strides, held.growth->first);
    held.buffer.span = SpanBytes(info, strides);
    held.buffer.strides = FindStridesInBlock(info, held.growth->axis, held.growth->capacity);
}

TensorPool::Block TakeRows(TensorPool& pool, TensorInfo info, unsigned axis, std::uint64_t rows)
{
    info.GetShape()[axis] = static_cast<unsigned>(rows);
    return pool.TakeBlock(info.GetNumBytes() + std::min(HeaderBytes, ~info.GetNumBytes()));
}

/// Copies the tensor to its place in a new block.
HeldBuffer MoveTo(std::shared_ptr<void> block, const Growth& growth, const HeldBuffer& held, const TensorInfo& info)
{
    const std::uint64_t length = info.GetShape()[growth.axis];
    new (block.get()) ClaimedRows{growth.first, growth.first + length};
    HeldBuffer moved = {held.buffer, std::move(block), growth};
    const ByteStrides strides = StridesInBlock(moved, info);
    if (length > 0)
    {
        CopyStrided(info, RowInBlock(moved, strides, growth.first), strides, held.buffer.memory,
                    StridesInBlock(held, info));
    }
    return moved;
}

std::uint64_t CountRowBytes(TensorInfo info, unsigned axis)
{
    info.GetShape()[axis] = 1;
    return info.GetNumBytes();
}

/// Whether the tensor may add so many rows where it lies.
bool HasRoom(const HeldBuffer& held, unsigned axis, bool atFront, std::uint64_t rows)
{
    if (!held.growth || held.growth->axis != axis)
        return false;
    const ClaimedRows own = {held.growth->first, std::uint64_t{held.growth->first} + held.growth->shape[axis]};
    auto& claimed = *static_cast<ClaimedRows*>(held.owner.get());
    if (TensorPool::IsUnshared(held))
        claimed = own;
    return atFront ? own.begin == claimed.begin && own.begin >= rows
                   : own.end == claimed.end && held.growth->capacity - own.end >= rows;
}

/// A copy with at least so many spare rows at one end. The other end keeps those that it has.
HeldBuffer Relocate(TensorPool& pool, const HeldBuffer& held, const TensorInfo& info, unsigned axis, bool atFront,
                    std::uint64_t spare)
{
    const std::uint64_t length = info.GetShape()[axis];
    std::uint64_t opposite = 0;
    if (held.growth && held.growth->axis == axis)
        opposite = atFront ? held.growth->capacity - held.growth->first - length : held.growth->first;
    spare = std::min(spare, MaxRows - length);
    opposite = std::min(opposite, MaxRows - length - spare);

    // A larger block that an earlier run left behind is used whole.
    TensorPool::Block block = TakeRows(pool, info, axis, opposite + length + spare);
    const auto capacity =
        static_cast<unsigned>(std::min((block.bytes - HeaderBytes) / CountRowBytes(info, axis), MaxRows));
    const auto first = static_cast<unsigned>(atFront ? capacity - opposite - length : opposite);
    return MoveTo(std::move(block.memory), {info.GetShape(), axis, first, capacity}, held, info);
}

/// Like Relocate(), but reserves fewer spare rows when memory is near the limit. Rows that may never be needed should
/// not make a run fail.
HeldBuffer RelocateWithinLimit(TensorPool& pool, const HeldBuffer& held, const TensorInfo& info, unsigned axis,
                               bool atFront, std::uint64_t rows)
{
    // The first extension reserves no spare rows, because many tensors are extended only once.
    for (std::uint64_t extra = held.growth ? info.GetShape()[axis] : 0;; extra /= 2)
    {
        try
        {
            return Relocate(pool, held, info, axis, atFront, rows + extra);
        }
        catch (const LimitExceededException&)
        {
            if (extra == 0)
                throw;
        }
    }
}

} // namespace

void Extend(TensorPool& pool, HeldBuffer& held, const TensorInfo& given, unsigned axis, bool atFront,
            const ConstTensor& part, std::optional<std::uint64_t> furtherParts)
{
    const TensorInfo info = WithHeldShape(given, held);
    const unsigned length = info.GetShape()[axis];
    const unsigned rows = part.GetShape()[axis];
    if (rows > MaxRows - length)
        Throw<LayerValidationException>("axis {} of {} cannot grow by {}: an axis has at most {} elements", axis, info,
                                        rows, MaxRows);
    if (!HasRoom(held, axis, atFront, rows))
    {
        HeldBuffer moved =
            furtherParts ? Relocate(pool, held, info, axis, atFront, rows * (std::min(*furtherParts, MaxRows) + 1))
                         : RelocateWithinLimit(pool, held, info, axis, atFront, rows);
        pool.Discard(std::exchange(held, std::move(moved)));
    }

    Growth& growth = *held.growth;
    const ByteStrides strides = StridesInBlock(held, info);
    const std::uint64_t at = atFront ? growth.first -= rows : growth.first + length;
    CopyStrided(part.GetInfo(), RowInBlock(held, strides, at), strides, part.GetMemoryArea(),
                DenseStrides(part.GetInfo()));
    auto& claimed = *static_cast<ClaimedRows*>(held.owner.get());
    (atFront ? claimed.begin : claimed.end) = atFront ? at : at + rows;
    growth.shape[axis] += rows;
    Locate(held, info);
}

unsigned ChooseCapacity(const std::optional<Growth>& growth, const TensorInfo& grown, unsigned axis, bool savesMemory)
{
    const std::uint64_t length = grown.GetShape()[axis];
    if (growth && growth->axis == axis && growth->first + length < growth->capacity)
        return growth->capacity;
    // A short tensor gets this much, so that it does not move after each of its first few rows.
    constexpr std::uint64_t leastSpareBytes = 64 << 10;
    const std::uint64_t spare = std::max(length, leastSpareBytes / CountRowBytes(grown, axis));
    return static_cast<unsigned>(std::min(length + (savesMemory ? 1 : spare), MaxRows));
}

std::optional<ByteStrides> FindStridesInBlock(const TensorInfo& info, unsigned axis, unsigned capacity)
{
    TensorShape whole = info.GetShape();
    whole[axis] = capacity;
    const ByteStrides strides = DenseStrides(whole, GetDataTypeSize(info.GetDataType()));
    return IsDense(info, strides) ? std::nullopt : std::optional(strides);
}

HeldBuffer Lengthen(TensorPool& pool, const HeldBuffer& held, const TensorInfo& given, unsigned axis, unsigned length,
                    unsigned capacity, bool mayStay)
{
    const TensorInfo info = WithHeldShape(given, held);
    const bool stays = mayStay && held.growth && held.growth->axis == axis && held.growth->capacity == capacity &&
                       capacity - held.growth->first >= length;
    HeldBuffer longer =
        stays ? held
              : MoveTo(TakeRows(pool, info, axis, capacity).memory, {info.GetShape(), axis, 0, capacity}, held, info);
    Growth& growth = longer.growth.value();
    growth.shape[axis] = length;
    *static_cast<ClaimedRows*>(longer.owner.get()) = {growth.first, std::uint64_t{growth.first} + length};
    Locate(longer, info);
    return longer;
}

HeldBuffer CopyDense(TensorPool& pool, const HeldBuffer& held, const TensorInfo& given)
{
    const TensorInfo info = WithHeldShape(given, held);
    HeldBuffer copy = pool.Take(info);
    CopyStrided(info, copy.owner.get(), DenseStrides(info), held.buffer.memory, StridesInBlock(held, info));
    return copy;
}

void Overwrite(TensorPool& pool, HeldBuffer& held, const TensorInfo& given, const Addressing& addressing,
               const ConstTensor& indices, const ConstTensor& updates)
{
    const TensorInfo info = WithHeldShape(given, held);
    if (!TensorPool::IsUnshared(held) || !IsDense(info, StridesInBlock(held, info)))
        held = CopyDense(pool, held, info);

    const Picker picker(addressing, info.GetShape(), indices.GetInfo());
    const std::int64_t sliceBytes = picker.Inner() * GetDataTypeSize(info.GetDataType());
    auto* data = static_cast<std::byte*>(const_cast<void*>(held.buffer.memory));
    const auto* slices = static_cast<const std::byte*>(updates.GetMemoryArea());
    picker.ForEachSlice(indices.GetMemoryArea(), DenseStrides(info), [&](std::int64_t offset, std::int64_t slice) {
        std::memcpy(data + offset, slices + slice * sliceBytes, static_cast<std::size_t>(sliceBytes));
    });
}

HeldBuffer MakeDense(TensorPool& pool, const HeldBuffer& held, const TensorInfo& given)
{
    const TensorInfo info = WithHeldShape(given, held);
    return IsDense(info, StridesInBlock(held, info)) ? held : CopyDense(pool, held, info);
}

} // namespace ulna
