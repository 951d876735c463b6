"""Writes constants in TFLite's sparse form."""

import numpy as np
from tflite_builder import Subgraph, Tensor, schema, table


def sparse_constant(
    graph: Subgraph,
    values: np.ndarray,
    order: list[int],
    blocks: dict[int, int],
    compressed: list[bool],
    width: str = "Int32",
    **fields,
) -> Tensor:
    """`blocks` has the size for each axis that is cut. `order` and `compressed` have an entry for each level."""
    split, outer, inner = [], [], []
    for axis, size in enumerate(values.shape):
        outer.append(len(split))
        split.append(size // blocks.get(axis, 1))
        if axis in blocks:
            inner.append(len(split))
            split.append(blocks[axis])
    nodes = values.reshape(split).transpose(outer + inner).transpose(order)[None]

    levels = []
    for is_compressed in compressed:
        level = table("DimensionMetadata", format=int(is_compressed))
        if is_compressed:
            filled = (nodes != 0).any(tuple(range(2, nodes.ndim)))
            level.arraySegmentsType = level.arrayIndicesType = getattr(schema.SparseIndexVector, f"{width}Vector")
            level.arraySegments = table(f"{width}Vector", values=[0, *filled.sum(1).cumsum().tolist()])
            level.arrayIndices = table(f"{width}Vector", values=filled.nonzero()[1].tolist())
            nodes = nodes[filled]
        else:
            level.denseSize = nodes.shape[1]
            nodes = nodes.reshape(-1, *nodes.shape[2:])
        levels.append(level)
    sparsity = table("SparsityParameters", traversalOrder=order, blockMap=list(blocks), dimMetadata=levels)
    buffer = graph.model.buffer(nodes.tobytes())
    return graph.tensor(values.shape, values.dtype, buffer=buffer, sparsity=sparsity, **fields)
