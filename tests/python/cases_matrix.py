"""Matrix products and softmax."""

import math

import numpy as np
import products
from operator_cases import (
    APPROXIMATED,
    QUANTIZED,
    Case,
    Tolerance,
    broadcastable,
    dequantize,
    draws,
    quantize,
)
from products import FLOAT_FORMS, FORMS, weights_and_bias
from tflite_builder import quantization, table


@draws("FULLY_CONNECTED", forms=(*FORMS, "float16"), accelerated=FLOAT_FORMS)
def fully_connected(c: Case) -> Tolerance:
    shape, results, keep = c.shape(2), c.channels(), c.flag()
    depth = shape[-1] if keep or c.flag() else math.prod(shape[1:])
    options = table("FullyConnectedOptions", keepNumDims=keep, fusedActivationFunction=c.activation())
    weights, bias = weights_and_bias(c, [results, depth], depth)
    return products.finish(c, [c.input(shape), weights, bias if c.flag() else None], options, depth)


@draws("BATCH_MATMUL", forms=("float32", "float16", "qint8", "qint16", "dynamic"), accelerated=FLOAT_FORMS)
def batch_matmul(c: Case) -> Tolerance:
    rows, depth, columns, flip_a, flip_b = c.channels(), c.channels(), c.channels(), c.flag(), c.flag()
    batch = [c.randint(1, 3) for _ in range(c.randint(0, 2))]
    a = c.input(broadcastable(c, batch) + ([depth, rows] if flip_a else [rows, depth]))
    shape = broadcastable(c, batch) + ([columns, depth] if flip_b else [depth, columns])
    if c.form == "dynamic":
        b, _ = weights_and_bias(c, shape, depth, per_channel=False)
        c.reference = False  # That kernel is far from NumPy and from the default one on some broadcast batches.
    else:
        b = c.operand(shape, -(depth**-0.5), depth**-0.5)
    return products.finish(c, [a, b], table("BatchMatMulOptions", adjX=flip_a, adjY=flip_b), depth)


@draws("SOFTMAX", forms=QUANTIZED)
def quantized_softmax(c: Case) -> Tolerance:
    reach, beta = c.choice([1, 4, 20]), c.choice([1, 1, 0.5, 1.7])
    q = {"quint8": quantization(2**-8), "qint8": quantization(2**-8, -128), "qint16": quantization(2**-15)}[c.form]
    c.finish([c.input(c.shape(), -reach, reach)], table("SoftmaxOptions", beta=beta), q=q)
    if c.form == "qint16":
        # LiteRT interpolates in two tables of 512 entries, which costs it some ten steps.
        terms = np.exp(beta * dequantize(c.inputs[0], c.quantization(-reach, reach)))
        c.expected = [quantize(terms / terms.sum(-1, keepdims=True), q, np.int16)]
    return Tolerance()


@draws("SOFTMAX")
def softmax(c: Case) -> Tolerance:
    offset = c.choice([0, 1000])
    c.finish([c.input(c.shape(), offset - 4, offset + 4)], table("SoftmaxOptions", beta=c.choice([1, 1, 0.5, 1.7])))
    return APPROXIMATED


@draws("SOFTMAX", forms=("float16",))
def half_softmax(c: Case) -> Tolerance:
    """Against NumPy in double, so that the only difference is one rounding of the result."""
    beta = c.choice([1, 0.5])
    c.finish([c.input(c.shape())], table("SoftmaxOptions", beta=beta))
    terms = np.exp(beta * c.inputs[0].astype(np.float64))
    c.expected = [(terms / terms.sum(-1, keepdims=True)).astype(np.float16)]
    return Tolerance(2**-10, 2**-24)
