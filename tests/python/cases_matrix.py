"""Matrix products and softmax."""

import math

from operator_cases import (
    APPROXIMATED,
    Case,
    Tolerance,
    broadcastable,
    draws,
    summed,
)
from tflite_builder import table


@draws("FULLY_CONNECTED")
def fully_connected(c: Case) -> Tolerance:
    shape, results, keep = c.shape(2), c.channels(), c.flag()
    depth = shape[-1] if keep or c.flag() else math.prod(shape[1:])
    options = table("FullyConnectedOptions", keepNumDims=keep, fusedActivationFunction=c.activation())
    c.finish([c.input(shape), c.weights([results, depth], depth), c.weights([results]) if c.flag() else None], options)
    return summed(depth)


@draws("BATCH_MATMUL")
def batch_matmul(c: Case) -> Tolerance:
    rows, depth, columns, flip_a, flip_b = c.channels(), c.channels(), c.channels(), c.flag(), c.flag()
    batch = [c.randint(1, 3) for _ in range(c.randint(0, 2))]
    a = c.input(broadcastable(c, batch) + ([depth, rows] if flip_a else [rows, depth]))
    shape = broadcastable(c, batch) + ([columns, depth] if flip_b else [depth, columns])
    c.finish([a, c.operand(shape, -(depth**-0.5), depth**-0.5)], table("BatchMatMulOptions", adjX=flip_a, adjY=flip_b))
    return summed(depth)


@draws("SOFTMAX")
def softmax(c: Case) -> Tolerance:
    offset = c.choice([0, 1000])
    c.finish([c.input(c.shape(), offset - 4, offset + 4)], table("SoftmaxOptions", beta=c.choice([1, 1, 0.5, 1.7])))
    return APPROXIMATED
