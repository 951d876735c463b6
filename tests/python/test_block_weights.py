"""Weights that are quantized in blocks stay packed, both in products and in tables."""

import numpy as np
import pytest
from onnx_builder import assert_same, run_onnxruntime
from test_onnx_quantized import MS, Draw
from test_weight_only import SUMS

# Results of up to about 4, rounded to float16, whose step is 2^-8 there.
HALVES = 4e-3


def products(ulna, *options, model="model.onnx"):
    """The layers that multiply matrices."""
    return [layer for layer in ulna.json("verify", model, *options)["layers"] if "MatMul" in layer["type"]]


def refusal(ulna, g):
    return ulna.error("verify", g.save(ulna.folder / "model.onnx"))


def nbits(g, x, depth, *, columns=48, bits=4, block=32, zero=None, groups=None, bias=None, dtype="float32", **more):
    blocks = -(-depth // block)
    packed = g.integers("uint8", (columns, blocks, block * bits // 8))
    scales = (g.random.uniform(0.7, 1.4, (columns, blocks)) * 0.5 ** (bits + 2)).astype(dtype)
    zeros = {
        None: None,
        "packed": g.integers("uint8", (columns, -(-blocks * bits // 8))),
        "float": (g.reals(columns, blocks) + 2 ** (bits - 1)).astype(dtype),
    }[zero]
    operands = x, packed, scales, zeros, groups, bias
    return g.op(MS + "MatMulNBits", *operands, K=depth, N=columns, bits=bits, block_size=block, **more)


def at_full_accuracy(g, inputs=None):
    """What ONNX Runtime gives if it may not quantize the data."""
    model = g.to_model()
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    return run_onnxruntime(model, inputs or g.values)


def round_blocks(x, block):
    """The data as accuracy level 4 sees it."""
    rounded = x.copy()
    for first in range(0, x.shape[-1], block):
        part = x[..., first : first + block]
        peak = np.abs(part).max(-1, keepdims=True)
        rounded[..., first : first + block] = np.rint(part * (np.float32(127) / peak)) * (peak / np.float32(127))
    return rounded


@pytest.mark.parametrize(("depth", "block"), [(256, 32), (200, 64), (77, 16)])
@pytest.mark.parametrize(("bits", "zero"), [(4, None), (4, "packed"), (4, "float"), (8, None), (8, "packed")])
def test_level_4_quantizes_the_data(ulna, bits, zero, depth, block):
    g = Draw()
    x = g.reals(2, 3, depth)
    g.output(nbits(g, g.input(x), depth, bits=bits, block=block, zero=zero, bias=g.reals(48), accuracy_level=4))
    found = g.run(ulna)
    [layer] = products(ulna)
    assert (layer["type"], layer["inputs"][1]["shape"]) == ("DynamicBlockMatMul", [48 * depth * bits // 8])
    assert_same(found, at_full_accuracy(g, [round_blocks(x, block)]), atol=SUMS)


@pytest.mark.parametrize(
    ("level", "options", "kind"),
    [
        *[(level, [], "WeightOnlyMatMul") for level in (None, 0, 1, 2, 3)],
        (4, ["--strict-math"], "WeightOnlyMatMul"),
        (4, ["--backends", "CpuRef"], "MatMul"),
    ],
)
def test_the_data_is_otherwise_left_alone(ulna, level, options, kind):
    g = Draw()
    g.output(nbits(g, g.input(g.reals(3, 128)), 128, accuracy_level=level))
    g.output(nbits(g, g.reals(3, 128), 128, accuracy_level=level))
    assert_same(g.run(ulna, *options), at_full_accuracy(g), atol=SUMS)
    assert [layer["type"] for layer in products(ulna, *options)] == [kind]


@pytest.mark.parametrize(("level", "kind"), [(0, "WeightOnlyMatMul"), (4, "DynamicBlockMatMul")])
def test_float16_models_keep_their_weights_packed(ulna, level, kind):
    g = Draw()
    # Whole numbers with a peak of 127 lose nothing in 8 bits.
    x = g.random.integers(-127, 128, (3, 128))
    x[:, ::32] = 127
    x = g.input((x / 128).astype("float16"))
    g.output(nbits(g, x, 128, dtype="float16", bias=g.reals(48).astype("float16"), accuracy_level=level))
    assert_same(g.run(ulna), at_full_accuracy(g), atol=HALVES)
    assert [(layer["type"], layer["inputs"][1]["shape"]) for layer in products(ulna)] == [(kind, [48 * 64])]


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("has_bias", [False, True])
def test_a_following_bias_is_absorbed(ulna, level, has_bias):
    g = Draw()
    x = g.reals(3, 64)
    product = nbits(g, g.input(x), 64, bias=g.reals(48) if has_bias else None, accuracy_level=level)
    g.output(g.op("Add", g.reals(48), product))
    assert_same(g.run(ulna), at_full_accuracy(g, [round_blocks(x, 32) if level else x]), atol=SUMS)
    [layer] = ulna.json("verify", "model.onnx")["layers"]
    assert layer["inputs"][4]["shape"] == [48]


def test_rarer_forms_of_matmul_nbits(ulna):
    g = Draw()
    x = g.input(g.reals(3, 64))
    g.output(nbits(g, g.input(g.reals(64)), 64))
    g.output(nbits(g, x, 64, bias=g.input(g.reals(48))))
    # With g_idx, ONNX Runtime ignores packed zero points.
    g.output(nbits(g, x, 64, block=16, zero="float", groups=g.random.permutation(64).astype("int32") // 16))
    g.output(nbits(g, g.input(g.reals(2, 35)), 35, block=16, bits=2, zero="packed"))
    fed = g.input(g.integers("uint8", (5, 2, 16))), g.input(g.reals(5, 2) / 64)
    g.output(g.op(MS + "MatMulNBits", x, *fed, K=64, N=5, bits=4, block_size=32))
    omitted = np.zeros((0, 2, 16), "uint8"), np.zeros(0, "float32"), None, None, g.reals(5)
    g.output(g.op(MS + "MatMulNBits", x, *omitted, K=64, N=5, bits=4, block_size=32))
    g.check(ulna, atol=SUMS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"K": 63}, "expects floats in rows of 63"),
        ({"N": 9}, "expects its weights as uint8 [9, 32]"),
        ({"N": -1}, "-1"),
        ({"block_size": 0}, "block size must be positive"),
        ({"block_size": 1 << 30}, "expects its weights as uint8"),
        ({"block_size": 16}, "[8,4]"),
        ({"bits": 8}, "expects its weights as uint8 [8, 64]"),
        ({"bits": 3}, "with 3 bits"),
    ],
)
def test_malformed_matmul_nbits(ulna, change, message):
    g = Draw()
    attributes = {"K": 64, "N": 8, "bits": 4, "block_size": 32, "accuracy_level": 4} | change
    operands = g.input(g.reals(1, 64)), g.integers("uint8", (8, 2, 16)), g.reals(8, 2)
    g.output(g.op(MS + "MatMulNBits", *operands, **attributes))
    assert message in refusal(ulna, g)


@pytest.mark.parametrize(("real", "tolerance"), [("float32", SUMS), ("float16", HALVES)])
@pytest.mark.parametrize("form", ["MatMul", "Gemm", "Transpose"])
@pytest.mark.parametrize(("dtype", "bits"), [("int4", 4), ("uint4", 4), ("int8", 8), ("uint8", 8)])
def test_dequantize_linear_in_blocks(ulna, dtype, bits, form, real, tolerance):
    """A factor after the product is not folded into the weights, since that would widen them."""
    g = Draw()
    shape, counts, axis = ((200, 192), (7, 192), 0) if form == "MatMul" else ((192, 200), (192, 7), 1)
    scales = (g.random.uniform(0.7, 1.4, counts) * 0.5 ** (bits + 3)).astype(real)
    zeros = g.integers(dtype, counts, 1 / 4) if dtype.startswith("u") else None
    weights = g.op("DequantizeLinear", g.integers(dtype, shape), scales, zeros, axis=axis, block_size=32)
    x = g.input(g.reals(3, 200).astype(real))
    if form == "Gemm":
        product = g.op("Gemm", x, weights, g.reals(192).astype(real) / 4, transB=1)
    else:
        product = g.op("MatMul", x, g.op("Transpose", weights) if form == "Transpose" else weights)
    g.output(g.op("Mul", product, g.random.uniform(0.5, 1, 192).astype(real)))
    g.check(ulna, atol=tolerance)
    [layer] = products(ulna)
    assert (layer["type"], layer["inputs"][1]["shape"]) == ("WeightOnlyMatMul", [200 * 192 * bits // 8])
    assert layer["inputs"][2]["shape"] == list(counts)


def largest_table(ulna, model="model.onnx"):
    """The type and the size of the largest tensor that any layer reads."""
    inputs = [port for layer in ulna.json("verify", model)["layers"] for port in layer["inputs"]]
    return max((int(np.prod(port["shape"])), port["type"]) for port in inputs)[::-1]


@pytest.mark.parametrize("with_zero", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(
    ("shape", "real", "index"), [((300, 96), "float32", "int64"), ((90, 3, 40), "float16", "int32")]
)
def test_gather_from_packed_bytes(ulna, shape, real, index, bits, with_zero):
    g = Draw()
    *outer, width = shape
    blocks = -(-width // 32)
    rows = shape[0]
    indices = g.input(np.array([[0, rows - 1, -1, 7], [-rows, rows, -rows - 1, 7]], index))
    table = g.integers("uint8", (*outer, width * bits // 8))
    zeros = g.integers("uint8", (*outer, -(-blocks * bits // 8))) if with_zero else None
    operands = table, indices, g.reals(*outer, blocks).astype(real), zeros
    g.output(g.op(MS + "GatherBlockQuantized", *operands, bits=bits, block_size=32, quantize_axis=-1))
    g.check(ulna)
    assert largest_table(ulna) == ("uint8", table.size)


@pytest.mark.parametrize("with_zero", [False, True])
@pytest.mark.parametrize("dtype", ["int4", "uint4"])
def test_gather_along_any_axes(ulna, dtype, with_zero):
    g = Draw()
    for shape in [(35, 21, 18), (19, 17, 33), (5, 3, 20)]:
        for gather_axis, quantize_axis in np.ndindex(3, 3):
            counts = list(shape)
            counts[quantize_axis] = -(-shape[quantize_axis] // 16)
            indices = g.input(g.random.integers(-shape[gather_axis], shape[gather_axis], (2, 3)[:gather_axis]))
            zeros = g.integers(dtype, counts) if with_zero else None
            operands = g.integers(dtype, shape), indices, g.reals(*counts), zeros
            axes = {"gather_axis": gather_axis - 3, "quantize_axis": quantize_axis}
            g.output(g.op(MS + "GatherBlockQuantized", *operands, block_size=16, **axes))
    g.check(ulna)


@pytest.mark.parametrize(
    ("scales", "zeros", "attributes", "message"),
    [
        ((8, 3), None, {}, "64 elements in blocks of 32"),
        ((7, 2), None, {}, "[7,64]"),
        ((16,), None, {}, "cannot have the scales"),
        ((8, 2), (8, 2), {}, "cannot hold rows of 2 numbers"),
        ((8, 2), None, {"block_size": 0}, "in blocks of 0"),
        ((8, 2), None, {"quantize_axis": 0}, "along its last axis"),
        ((8, 2), None, {"gather_axis": 2}, "axis 2"),
        ((8, 2), None, {"bits": 5}, "with 5 bits"),
    ],
)
def test_malformed_gather(ulna, scales, zeros, attributes, message):
    g = Draw()
    operands = g.integers("uint8", (8, 32)), g.input(np.array([1])), g.reals(*scales), zeros and np.ones(zeros, "uint8")
    g.output(g.op(MS + "GatherBlockQuantized", *operands, **{"block_size": 32} | attributes))
    assert message in refusal(ulna, g)


@pytest.mark.parametrize("real", ["float32", "float16"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("dtype", "bits"), [("int4", 4), ("uint4", 4), ("int8", 8), ("uint8", 8)])
def test_gather_from_dequantize_linear(ulna, dtype, bits, axis, real):
    g = Draw()
    counts = (13, 72) if axis == 0 else (200, 5)
    operands = g.integers(dtype, (200, 72)), g.reals(*counts).astype(real), g.integers(dtype, counts)
    table = g.op("DequantizeLinear", *operands, axis=axis, block_size=16)
    g.output(g.op("Gather", table, g.input(np.array([[3, -1, 199], [-200, 16, 15]]))))
    g.check(ulna)
    assert largest_table(ulna)[1] == 200 * 72 * bits // 8
    np.save(ulna.folder / "far.npy", np.full((2, 3), 200))
    assert "200" in ulna.error("run", "model.onnx", "-i", "far.npy")
