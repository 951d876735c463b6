"""Float layers with quantized weights become weight-only layers, however the format spells them."""

from itertools import product

import numpy as np
import pytest
from oracle import run_litert
from test_onnx_quantized import MS, Draw
from tflite_builder import Model, quantization, table

# Float32 sums of some hundred terms of up to about 1, added in another order.
SUMS = 2e-5
# CpuAcc rounds the rows of an int8 matrix product to 16 bits: a few parts in 2^15 of a result of about 3.
ROUNDED_ROWS = 1e-3
BITS = {"int8": 8, "uint8": 8, "int4": 4, "uint4": 4}


def weight_only(ulna, model="model.onnx"):
    """The kind, the kernel and the bytes of the packed weights of each such layer, once `verify` has passed them."""
    plan = ulna.json("verify", model)
    layers = [layer for layer in plan["layers"] if layer["type"].startswith("WeightOnly")]
    return [(layer["type"], layer["kernel"], *layer["inputs"][1]["shape"]) for layer in layers]


def dequantized(g, dtype, shape, axis, granularity, with_zero):
    block = 16 if granularity == "block" else None
    counts = {"tensor": [], "axis": [shape[axis]], "block": list(shape)}[granularity]
    if block:
        counts[axis] = -(-shape[axis] // block)
    zero = g.integers(dtype, counts, 1 / 4) if with_zero else None
    if zero is not None:
        zero = np.asarray(zero.astype(np.int32) | 1).astype(dtype)  # Odd, and so never 0.
    scale = g.scale(0.25 ** (BITS[dtype] / 2 + 1), *counts)
    return g.op("DequantizeLinear", g.integers(dtype, shape), scale, zero, axis=axis, block_size=block)


@pytest.mark.parametrize("with_zero", [False, True])
@pytest.mark.parametrize("granularity", ["tensor", "axis", "block"])
@pytest.mark.parametrize("dtype", BITS)
def test_dequantize_linear(ulna, dtype, granularity, with_zero):
    g = Draw()

    def weights(shape, axis):
        return dequantized(g, dtype, shape, axis, granularity, with_zero)

    rows, image = g.input(g.reals(3, 200)), g.input(g.reals(1, 20, 4, 4))
    g.output(g.op("MatMul", rows, weights((200, 170), 0 if granularity == "block" else 1)))
    part = g.op("Slice", weights((40, 200), 1 if granularity == "block" else 0), np.array([3]), np.array([36]))
    g.output(g.op("MatMul", rows, g.op("Transpose", part)))
    g.output(g.op("Conv", image, weights((6, 20, 2, 2), 1 if granularity == "block" else 0), g.reals(6)))
    g.output(g.op("ConvTranspose", image, weights((20, 6, 2, 2), 0 if granularity == "block" else 1)))
    g.check(ulna, atol=ROUNDED_ROWS)
    g.check(ulna, "--backends", "CpuRef", atol=SUMS)
    kinds = ["MatMul", "MatMul", "Convolution", "TransposedConvolution"]
    # Symmetric int4 without blocks is held as int8, which has the faster kernel.
    bits = 8 if dtype == "int4" and granularity != "block" and not with_zero else BITS[dtype]
    sizes = [count * bits // 8 for count in (200 * 170, 33 * 200, 480, 480)]
    found = [(kind, size) for kind, _, size in weight_only(ulna)]
    assert found == [("WeightOnly" + kind, size) for kind, size in zip(kinds, sizes, strict=True)]


@pytest.mark.parametrize(("depth", "block"), [(256, 32), (200, 64), (256, 256)])
@pytest.mark.parametrize(("bits", "zero"), [*product([2, 4, 8], [None, "packed"]), (4, "float")])
def test_matmul_nbits(ulna, bits, depth, block, zero):
    g = Draw()
    columns, blocks = 170, -(-depth // block)
    zeros = {
        None: None,
        "packed": g.integers("uint8", (columns, -(-blocks * bits // 8))),
        "float": g.reals(columns * blocks) + 8,
    }[zero]
    packed = g.integers("uint8", (columns, blocks, block * bits // 8))
    operands = g.input(g.reals(2, depth)), packed, g.scale(0.5 ** (bits + 2), columns, blocks), zeros
    g.output(g.op(MS + "MatMulNBits", *operands, K=depth, N=columns, bits=bits, block_size=block))
    g.check(ulna, atol=ROUNDED_ROWS if bits == 8 and block == depth else SUMS)
    [(kind, _, size)] = weight_only(ulna)
    assert (kind, size) == ("WeightOnlyMatMul", columns * depth * bits // 8)


@pytest.mark.parametrize(("dtype", "kernel"), [("int8", "of scaled rows"), ("int4", "of int4")])
def test_tflite_weights(ulna, dtype, kernel):
    random = np.random.default_rng(0)
    integers = random.integers(-8, 8, (170, 200)).astype(np.int8)
    scales = random.uniform(0.005, 0.01, 170).astype(np.float32)
    nibbles = integers.view(np.uint8).ravel() & 15
    stored = integers if dtype == "int8" else nibbles[::2] | nibbles[1::2] << 4

    def save(name, weights):
        model = Model()
        graph = model.main
        operands = [graph.input([3, 200]), weights(graph), None]
        graph.output(graph.op("FULLY_CONNECTED", operands, table("FullyConnectedOptions")))
        return model.save(ulna.folder / name)

    def quantized(graph):
        buffer = graph.model.buffer(stored.tobytes())
        return graph.tensor(integers.shape, dtype, buffer=buffer, quantization=quantization(scales))

    x = random.normal(size=(3, 200)).astype(np.float32)
    # LiteRT would round the data to 8 bits, so it gets the same weights as floats.
    (expected,) = run_litert(save("float.tflite", lambda _: integers * scales[:, None]).read_bytes(), [x])
    (found,) = ulna.run(save("model.tflite", quantized), [x])
    np.testing.assert_allclose(found, expected, atol=ROUNDED_ROWS if dtype == "int8" else SUMS)
    [(kind, name, size)] = weight_only(ulna, "model.tflite")
    assert (kind, size) == ("WeightOnlyMatMul", stored.size)
    assert kernel in name
