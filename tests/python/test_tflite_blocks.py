"""TFLite's blockwise weights."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from oracle import relative_error, run_litert
from test_block_weights import largest_table, products
from test_weight_only import SUMS
from tflite_builder import Model, table

# LiteRT rounds the data to 8 bits and the scales to bfloat16, and each costs up to 2^-8 of a term.
LITERT_ROUNDING = 0.015


class Weights:
    """Integers of a few bits, with a float16 scale for each block."""

    def __init__(self, shape, block, bits=4):
        random = np.random.default_rng(0)
        self.bits = bits
        self.integers = random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)
        self.scales = random.uniform(0.01, 0.02, -(-np.array(shape) // block)).astype("float16")
        spread = self.scales.repeat(block[0], 0).repeat(block[1], 1)[: shape[0], : shape[1]]
        self.reals = self.integers.astype("float32") * spread

    def add_to(self, graph, **details):
        places = np.arange(0, 8, self.bits)
        packed = ((self.integers.reshape(-1, len(places)) & (2**self.bits - 1)) << places).sum(1).astype("uint8")
        details = {"scales": graph.constant(self.scales).index, "zeroPoints": -1} | details
        quantization = table(
            "QuantizationParameters",
            detailsType=schema.QuantizationDetails.BlockwiseQuantization,
            details=table("BlockwiseQuantization", **details),
        )
        buffer = graph.model.buffer(packed.tobytes())
        return graph.tensor(self.integers.shape, f"int{self.bits}", buffer=buffer, quantization=quantization)


def dense(ulna, weights, bias=None, **details):
    model = Model()
    graph = model.main
    columns, depth = weights.integers.shape
    operands = [graph.input([3, depth]), weights.add_to(graph, **details), bias]
    result = graph.tensor([3, columns])
    graph.output(graph.op("FULLY_CONNECTED", operands, table("FullyConnectedOptions"), result, version=13))
    return model.save(ulna.folder / "model.tflite")


@pytest.mark.parametrize(
    ("block", "details"),
    [((1, 32), {"blockSize": 32}), ((1, 128), {"blockSize": 128}), ((1, 64), {"blockShape": [1, 64]})],
)
def test_fully_connected(ulna, block, details):
    weights = Weights((160, 256), block)
    random = np.random.default_rng(1)
    x, bias = random.normal(size=(3, 256)).astype("float32"), random.normal(size=160).astype("float32")
    path = dense(ulna, weights, bias, **details)
    (found,) = ulna.run(path, [x])
    np.testing.assert_allclose(found, x @ weights.reals.T + bias, atol=SUMS)
    assert relative_error(found, run_litert(path.read_bytes(), [x], reference=False)[0]) < LITERT_ROUNDING
    [layer] = products(ulna, model=path)
    assert (layer["type"], layer["inputs"][1]["shape"]) == ("WeightOnlyMatMul", [160 * 128])


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_blocks_of_two_axes_with_short_ends(ulna, bits):
    weights = Weights((50, 100), (16, 48), bits)
    x = np.random.default_rng(1).normal(size=(3, 100)).astype("float32") / 2**bits
    path = dense(ulna, weights, blockShape=[16, 48])
    np.testing.assert_allclose(ulna.run(path, [x])[0], x @ weights.reals.T, atol=SUMS)
    assert products(ulna, model=path)[0]["inputs"][1]["shape"] == [50 * 100 * bits // 8]


@pytest.mark.parametrize("real", ["float32", "float16"])
@pytest.mark.parametrize("bits", [2, 4])
def test_embedding_lookup(ulna, bits, real):
    weights = Weights((300, 96), (1, 32), bits)
    model = Model()
    graph = model.main
    operands = [graph.input([4], "int32"), weights.add_to(graph, blockSize=32, zeroPoints=0)]
    graph.output(graph.op("EMBEDDING_LOOKUP", operands, out=graph.tensor([4, 96], real), version=4))
    path = model.save(ulna.folder / "model.tflite")
    words = np.array([299, 0, 7, 7], "int32")
    np.testing.assert_array_equal(ulna.run(path, [words])[0], run_litert(path.read_bytes(), [words])[0], strict=True)
    assert largest_table(ulna, path) == ("uint8", 300 * 96 * bits // 8)


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"blockSize": 0}, "has blocks of [1, 0]"),
        ({"blockShape": [32]}, "has blocks of [32]"),
        ({"blockShape": [-1, 32]}, "has blocks of [-1, 32]"),
        ({"blockSize": 16}, "needs constant scales [8,4]"),
        ({"blockSize": 32, "scales": 99}, "tensor 99"),
        ({"blockSize": 32, "scales": -1}, "tensor -1"),
        ({"blockSize": 32, "scales": 0}, "tensor 0"),
        ({"blockSize": 32, "scales": 2}, "tensor 2"),
    ],
)
def test_malformed_blocks(ulna, details, message):
    assert message in ulna.error("verify", dense(ulna, Weights((8, 64), (1, 32)), **details))


def test_what_is_refused(ulna):
    weights = Weights((8, 64), (1, 32))

    def refusal(operator, zeros, size=None):
        model = Model()
        graph = model.main
        x = graph.input([8, 64])
        blocks = weights.add_to(graph, blockSize=32, zeroPoints=graph.constant(np.full((8, 2), zeros, "int32")).index)
        model.table.buffers[-1].data = model.table.buffers[-1].data[:size]
        graph.output(graph.op(operator, [x, blocks]))
        return ulna.error("verify", model.save(ulna.folder / "model.tflite"))

    assert "FULLY_CONNECTED on asymmetric block-quantized tensors" in refusal("FULLY_CONNECTED", 1)
    assert "ADD on block-quantized tensors" in refusal("ADD", 0)
    assert "has only 255 bytes" in refusal("FULLY_CONNECTED", 0, 255)


@pytest.mark.parametrize("spelling", ["BATCH_MATMUL", "DEQUANTIZE"])
def test_other_ways_to_a_product(ulna, spelling):
    weights = Weights((40, 64), (1, 32))
    model = Model()
    graph = model.main
    operands = [graph.input([3, 64]), weights.add_to(graph, blockSize=32)]
    if spelling == "DEQUANTIZE":
        operands[1] = graph.op(spelling, operands[1:])
    graph.output(graph.op("BATCH_MATMUL", operands, table("BatchMatMulOptions", adjY=True)))
    path = model.save(ulna.folder / "model.tflite")
    x = np.random.default_rng(1).normal(size=(3, 64)).astype("float32")
    np.testing.assert_allclose(ulna.run(path, [x])[0], x @ weights.reals.T, atol=SUMS)
    assert products(ulna, model=path)[0]["inputs"][1]["shape"] == [40 * 32]
