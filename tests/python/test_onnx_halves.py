"""Runs of float16 layers are computed in float32."""

import numpy as np
from onnx import TensorProto
from onnx_builder import Graph, assert_same

RANDOM = np.random.default_rng(0)


def halves(*shape):
    return RANDOM.normal(size=shape).astype(np.float16)


def test_a_network_converts_only_at_its_ends(ulna):
    g = Graph()
    x = g.op("Relu", g.op("Conv", g.input(halves(1, 3, 6, 6)), halves(8, 3, 3, 3), halves(8)))
    x = g.op("Transpose", g.op("Reshape", g.op("Add", x, g.op("Sigmoid", x)), np.array([8, 16])))
    x = g.op("LayerNormalization", g.op("MatMul", x, halves(8, 5)), halves(5))
    g.output(g.op("Softmax", g.op("Concat", x, g.op("Neg", x), axis=1)))
    g.check(ulna, atol=1e-3)  # One step of float16 below 1, and as much again for the oracle's own roundings.
    layers = ulna.json("inspect", "model.onnx")["layers"]
    assert [layer["type"] for layer in layers].count("Convert") == 2


def test_only_a_cast_or_an_output_rounds(ulna):
    g = Graph()
    small = np.array([1e-4], np.float16)
    total = g.op("Add", g.input(small), np.float16(1))
    cast = g.op("Cast", g.input(np.array([1.0001], np.float32)), to=TensorProto.FLOAT16)
    g.output(total, g.op("Sub", total, np.float16(1)), g.op("Sub", cast, np.float16(1)))
    assert_same(g.run(ulna), [np.ones(1, np.float16), small, np.zeros(1, np.float16)], rtol=2e-3)
