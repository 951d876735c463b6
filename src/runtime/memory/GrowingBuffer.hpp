// Appends to or updates an engine-owned tensor, at a cost proportional to the part that changes.
//
// A tensor that grows along an axis is stored in a block as [outer, capacity, inner], with spare rows before or after
// its own. Several tensors may share a block, as a tensor does with its longer successor. So the block starts with a
// header that gives the range of rows that any of them has claimed:
//
//   | claimed range | spare | rows of x | rows that Concat(x, y) added | spare |
//
// Rows are only ever added outside that range, so a tensor's rows never change while something else holds them. The
// state keeps the shorter tensor until a run succeeds, and therefore needs no rollback after a failure.
#pragma once

#include "runtime/memory/TensorPool.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna
{

/// In all these functions `info` describes the held tensor. If that has grown, its shape comes from `held` instead.

/// Appends a dense `part` at one end of an axis. If there is no room, the tensor moves to a new block. That block has
/// room for `furtherParts` more such parts or, if their number is unknown, for the tensor to double.
void Extend(TensorPool& pool, HeldBuffer& held, const TensorInfo& info, unsigned axis, bool atFront,
            const ConstTensor& part, std::optional<std::uint64_t> furtherParts);

/// Performs a replacing Scatter in place. If anything else holds the tensor, including the state, it is copied first.
void Overwrite(TensorPool& pool, HeldBuffer& held, const TensorInfo& info, const Addressing& addressing,
               const ConstTensor& indices, const ConstTensor& updates);

/// How many rows a block should have for a tensor that is to grow to `grown` along the axis, when it now lies as
/// `growth` says. It is the same block's if that has room. At least one row stays spare, so that whether the tensor is
/// dense does not depend on its length.
unsigned ChooseCapacity(const std::optional<Growth>& growth, const TensorInfo& grown, unsigned axis, bool savesMemory);

/// The strides of a tensor in a block with so many rows, unless those are dense.
std::optional<ByteStrides> FindStridesInBlock(const TensorInfo& info, unsigned axis, unsigned capacity);

/// Returns the tensor with `length` rows along the axis, of which the new ones are not initialised. It stays where it
/// is if its block has that capacity and `mayStay` is set, which promises that no other tensor shares the block.
HeldBuffer Lengthen(TensorPool& pool, const HeldBuffer& held, const TensorInfo& info, unsigned axis, unsigned length,
                    unsigned capacity, bool mayStay);

HeldBuffer CopyDense(TensorPool& pool, const HeldBuffer& held, const TensorInfo& info);

/// Returns the tensor itself if it is contiguous, and otherwise a dense copy.
HeldBuffer MakeDense(TensorPool& pool, const HeldBuffer& held, const TensorInfo& info);

} // namespace ulna
