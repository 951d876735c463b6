// Changes part of a tensor that the engine holds, at the cost of that part alone.
//
// A tensor that grows along an axis lies in a block as [outer, capacity, inner], with spare rows before or after its
// own. Several tensors may share a block, as one does with its longer successor, so the block starts with the range of
// rows that any of them has claimed:
//
//     | claimed range | spare | rows of x | rows that Concat(x, y) added | spare |
//
// Rows are only ever added outside that range. A tensor's own rows thus never change while another holder has them,
// and whoever keeps the shorter tensor, as the state does until a run succeeds, needs no undoing after a failure.
#pragma once

#include "runtime/memory/TensorPool.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna
{

/// In all of these, `info` describes the held tensor, but for its shape if it has grown.

/// Joins a dense `part` to one end of an axis. If there is no room, the tensor moves to a block with room for
/// `furtherParts` more such parts, or for as many rows again as it has if that number is not known.
void Extend(TensorPool& pool, HeldBuffer& held, const TensorInfo& info, unsigned axis, bool atFront,
            const ConstTensor& part, std::optional<std::uint64_t> furtherParts);

/// As a Scatter that replaces. It first copies a tensor that anything else holds, the state included.
void Overwrite(TensorPool& pool, HeldBuffer& held, const TensorInfo& info, const Addressing& addressing,
               const ConstTensor& indices, const ConstTensor& updates);

/// The tensor itself if its rows lie side by side, and otherwise a dense copy.
HeldBuffer MakeDense(TensorPool& pool, const HeldBuffer& held, const TensorInfo& info);

} // namespace ulna
