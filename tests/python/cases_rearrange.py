"""The operators that fill, repeat, pad, reverse or interleave, and sparse constants."""

import math

import numpy as np
from moving import moves
from operator_cases import IDENTICAL, Case, Tolerance, broadcastable, draws, integers
from sparse import sparse_constant
from tflite_builder import table


def sizes(c: Case, values) -> np.ndarray:
    return np.array(values, c.choice(["int32", "int64"]))


@moves("PAD", "PADV2")
def pad(c: Case) -> None:
    shape = c.shape(1, 5)
    amounts = sizes(c, [[c.choice([0, 0, 1, 3]), c.choice([0, 1, 2])] for _ in shape])
    c.finish([c.input(shape), amounts, *([c.operand([])] if c.operator == "PADV2" else [])])


@moves("MIRROR_PAD")
def mirror_pad(c: Case) -> None:
    shape, symmetric = c.shape(), c.randrange(2)
    amounts = [[c.randrange(min(size + symmetric, 6)) for _ in range(2)] for size in shape]
    c.finish([c.input(shape), sizes(c, amounts)], table("MirrorPadOptions", mode=symmetric))


@moves("FILL")
def fill(c: Case) -> None:
    c.finish([sizes(c, c.shape()), c.operand([])])


@moves("ZEROS_LIKE")
def zeros_like(c: Case) -> None:
    c.finish([c.input(c.shape())])


@moves("BROADCAST_TO")
def broadcast_to(c: Case) -> None:
    shape = c.shape(1, 5)
    c.finish([c.input([c.choice([1, size]) for size in broadcastable(c, shape)]), sizes(c, shape)], version=2)


@draws("BROADCAST_ARGS", forms=("int32", "int64"))
def broadcast_args(c: Case) -> Tolerance:
    shape = c.shape()
    c.finish([np.array(broadcastable(c, shape) or [1], c.dtype) for _ in range(2)])
    return IDENTICAL


@moves("TILE")
def tile(c: Case) -> None:
    shape = c.shape(1, 5)
    c.finish([c.input(shape), sizes(c, [c.choice([1, 1, 2, 3]) for _ in shape])])


@moves("REVERSE_V2")
def reverse(c: Case) -> None:
    """LiteRT takes only neighbouring axes."""
    shape = c.shape()
    first = c.randrange(len(shape))
    axes = [axis - c.choice([0, len(shape)]) for axis in range(first, c.randint(first + 1, len(shape)))]
    c.finish([c.input(shape), integers(axes)])


@moves("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def blocks_of_channels(c: Case) -> None:
    batch, height, width, channels = c.shape(4)
    block = c.randint(1, 3)
    if c.operator == "SPACE_TO_DEPTH":
        shape, kind = [batch, height * block, width * block, channels], "SpaceToDepthOptions"
    else:
        shape, kind = [batch, height, width, channels * block * block], "DepthToSpaceOptions"
    c.finish([c.input(shape)], table(kind, blockSize=block))


@moves("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def blocks_of_batch(c: Case) -> None:
    batch, *counts, channels = c.shape(3, 4)
    blocks = [c.randint(1, 3) for _ in counts]
    wholes = [count * block for count, block in zip(counts, blocks, strict=True)]
    margins = [[c.randint(0, (whole - 1) // 2) for _ in range(2)] for whole in wholes]
    if c.operator == "SPACE_TO_BATCH_ND":
        shape = [batch, *(whole - sum(pair) for whole, pair in zip(wholes, margins, strict=True)), channels]
    else:
        shape = [batch * math.prod(blocks), *counts, channels]
    c.finish([c.input(shape), integers(blocks), integers(margins)])


@draws("DENSIFY", forms=("float32", "float16", "qint8"), accelerated=("float32", "float16", "qint8"))
def densify(c: Case) -> Tolerance:
    rank = c.randint(1, 4)
    blocks = {axis: c.randint(1, 4) for axis in range(rank) if c.flag()}
    shape = [c.randint(1, 4) * blocks.get(axis, 1) for axis in range(rank)]
    values, q = c.stored(shape, -4, 4)
    values[c.values(shape) < c.choice([0, 3])] = 0
    values.flat[0] = 1
    order = [*c.sample(range(rank), rank), *range(rank, rank + len(blocks))]
    compressed = [level < rank and c.flag() for level in range(len(order))]
    width = c.choice(["Int32", "Uint16", "Uint8" if values.size < 256 else "Int32"])
    c.finish([sparse_constant(c.graph, values, order, blocks, compressed, width, quantization=q)])
    return IDENTICAL
