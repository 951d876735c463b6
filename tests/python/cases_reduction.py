"""Reductions, and the normalizations that are made of them."""

import math

import numpy as np
from cases_elementwise import BYTES, F32, SIGNED, WIDE, draws, reach_of, spanning
from operator_cases import EPSILON, EXACT, IDENTICAL, QUANTIZED, Case, Tolerance, integers, summed
from tflite_builder import quantization, schema, table


def axes_of(c: Case, shape: list[int]) -> tuple[np.ndarray, int]:
    """Some may repeat. Also gives how many elements go into each result."""
    axes = [c.axis(len(shape)) for _ in range(c.randint(1, len(shape)))]
    return integers(axes), math.prod(shape[axis] for axis in {axis % len(shape) for axis in axes})


@draws("MEAN", "SUM", forms=(*F32, *WIDE, *QUANTIZED))
def total(c: Case) -> Tolerance:
    shape = c.shape()
    axes, depth = axes_of(c, shape)
    reach, growth = max(reach_of(c) // depth, 4), math.sqrt(depth) if c.operator == "SUM" else 1
    q = spanning(c, -3 * growth, 4 * growth)
    c.finish([c.input(shape, -reach, reach), axes], table("ReducerOptions", keepDims=c.flag()), q=q)
    return summed(depth, 4 * growth)


@draws("REDUCE_PROD", forms=(*F32, *WIDE, *SIGNED), accelerated=())
def product(c: Case) -> Tolerance:
    shape = [c.randint(1, 3) for _ in range(c.randint(1, 3))]
    axes, depth = axes_of(c, shape)
    reach = 2 if c.form in WIDE else 1.3
    x = c.input(shape, c.choice([-reach, 0.8]), reach)
    c.finish([x, axes], table("ReducerOptions", keepDims=c.flag()), q=spanning(c, -2, 3))
    return Tolerance(depth * EPSILON)


@draws("REDUCE_MAX", "REDUCE_MIN", forms=(*F32, *WIDE, "bool", "int8", "uint8", "int16", *QUANTIZED))
def extreme(c: Case) -> Tolerance:
    shape, reach = c.shape(), reach_of(c)
    c.finish([c.input(shape, -reach, reach), axes_of(c, shape)[0]], table("ReducerOptions", keepDims=c.flag()))
    return IDENTICAL


@draws("REDUCE_ANY", "REDUCE_ALL", forms=["bool"])
def quantifier(c: Case) -> Tolerance:
    shape = c.shape()
    axes, depth = axes_of(c, shape)
    rare = c.values(shape, 0, 2 * depth) < 1
    c.finish([c.feed(rare if c.operator == "REDUCE_ANY" else ~rare), axes], table("ReducerOptions", keepDims=c.flag()))
    return EXACT


@draws("ARG_MAX", "ARG_MIN", forms=(*F32, "bool", "int8", "uint8", "int32", *BYTES))
def index_of_extreme(c: Case) -> Tolerance:
    shape, dtype = c.shape(), c.choice(WIDE)
    values, q = c.stored(shape, -4, 4)
    x = c.feed(np.round(values) if c.form == "float32" and c.flag() else values, q)
    kind = "ArgMaxOptions" if c.operator == "ARG_MAX" else "ArgMinOptions"
    options = table(kind, outputType=getattr(schema.TensorType, dtype.upper()))
    c.finish([x, np.array(c.axis(len(shape)), c.choice(WIDE))], options, dtype=dtype)
    return EXACT


@draws("CUMSUM", forms=(*F32, *WIDE), accelerated=())
def running_sum(c: Case) -> Tolerance:
    shape, reach = c.shape(), max(reach_of(c) // 33, 4)
    axis = c.axis(len(shape))
    options = table("CumsumOptions", exclusive=c.flag(), reverse=c.flag())
    c.finish([c.input(shape, -reach, reach), integers(axis)], options)
    return summed(shape[axis], 4 * math.sqrt(shape[axis]))


@draws("LOG_SOFTMAX", forms=(*F32, *BYTES))
def log_softmax(c: Case) -> Tolerance:
    shape, offset = c.shape(), 0 if c.quantized else c.choice([0, 1000])
    q = quantization(1 / 16, np.iinfo(c.dtype).max) if c.quantized else None
    c.finish([c.input(shape, offset - 4, offset + 4)], q=q)
    # The sum's relative error is its logarithm's absolute one.
    return Tolerance(4 * EPSILON, summed(shape[-1], 2).absolute)


@draws("L2_NORMALIZATION", forms=(*F32, *BYTES))
def l2_normalization(c: Case) -> Tolerance:
    shape, reach = c.shape(), 4 if c.quantized else c.choice([4, 4, 1e-7])
    q = quantization(1 / 128, np.iinfo(c.dtype).min + 128) if c.quantized else None
    c.finish([c.input(shape, -reach, reach)], table("L2NormOptions"), q=q)
    return Tolerance(summed(shape[-1], 2).absolute)


@draws("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(c: Case) -> Tolerance:
    options = table("LocalResponseNormalizationOptions", radius=c.choice([0, 1, 2, 3, 5, 100]))
    options.bias, options.alpha, options.beta = c.uniform(0.5, 2), c.uniform(0, 1), c.choice([0.5, 0.75, 1, 1.3])
    shape = c.image(c.channels())
    c.finish([c.input(shape)], options)
    # LiteRT's reference kernel ends each window one channel early. Its default one agrees with TensorFlow's formula.
    c.reference = False
    # The sum's error, and as much again for the power.
    return Tolerance(2 * summed(shape[-1], 4).absolute)
