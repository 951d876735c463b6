"""ONNX's quantized operators, with their parameters as initializers and as inputs."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx_builder import Graph

MS = "com.microsoft."
# ONNX Runtime has no kernel for signed data with unsigned weights.
PRODUCT_TYPES = [("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")]
# It rounds in another order or in fixed point, so that a result next to a tie may fall on the other side.
STEP = 1


class Draw(Graph):
    """A graph that draws its tensors. With `fed`, weights, scales and zero points are inputs too."""

    def __init__(self, fed=False):
        super().__init__()
        self.fed = fed
        self.random = np.random.default_rng(7)

    def parameter(self, values):
        return self.input(values) if self.fed else self.constant(values)

    def integers(self, dtype, shape, share=1):
        """From that share of the type's range, about its middle."""
        limits = ml_dtypes.iinfo(dtype)
        middle, reach = (limits.min + limits.max + 1) // 2, int((limits.max - limits.min + 1) * share / 2)
        return np.asarray(self.random.integers(middle - reach, middle + reach, shape)).astype(dtype)

    def data(self, dtype, *shape):
        return self.input(self.integers(dtype, shape))

    def weights(self, dtype, *shape):
        """Of 7 bits, since ONNX Runtime's sums of products saturate on some CPUs."""
        return self.parameter(self.integers(dtype, shape, 1 / 2))

    def reals(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def scale(self, about, *shape):
        return self.parameter(np.asarray(about * self.random.uniform(0.7, 1.4, shape), np.float32))

    def zero(self, dtype, *shape):
        return self.parameter(self.integers(dtype, shape, 1 / 4))

    def range(self, dtype, about=0.02):
        return self.scale(about), self.zero(dtype)

    def quantized(self, dtype, *shape):
        return self.data(dtype, *shape), *self.range(dtype)


@pytest.fixture(params=[False, True], ids=["constant", "fed"])
def g(request):
    return Draw(request.param)


GRANULARITIES = [
    ((), {}),
    ((1,), {}),
    ((7,), {}),
    ((3,), {"axis": 0}),
    ((4,), {"axis": -1}),
    ((3, 4, 4), {"block_size": 2}),
    ((3, 7, 2), {"block_size": 3, "axis": 2}),
    ((1, 7, 4), {"block_size": 64, "axis": 0}),
]


def test_quantize_and_dequantize(ulna, g):
    for dtype, (shape, attributes) in product(["uint8", "int8", "uint16", "int16"], GRANULARITIES):
        scale, zero = g.scale(2 / np.iinfo(dtype).max, *shape), g.zero(dtype, *shape)
        for source in (g.input, g.constant):
            g.output(g.op("QuantizeLinear", source(g.reals(3, 7, 4)), scale, zero, **attributes))
            stored = source(g.integers(dtype, (3, 7, 4)))
            g.output(g.op("DequantizeLinear", stored, scale, zero, **attributes))
            g.output(g.op("DequantizeLinear", stored, scale, **attributes))
    g.output(g.op("DequantizeLinear", g.data("int32", 5), g.scale(1e-9, 5), axis=0))
    g.output(g.op("QuantizeLinear", g.input(g.reals(9)), g.scale(0.01)))
    g.output(g.op("QuantizeLinear", g.input(g.reals(9)), g.scale(0.01), output_dtype=TensorProto.INT8))
    g.output(g.op("QuantizeLinear", g.input(g.reals(9)), *g.range("int8", -0.01)))
    g.output(
        g.op(MS + "DequantizeLinear", g.op(MS + "QuantizeLinear", g.input(g.reals(9)), *g.range("uint8")), g.scale(1))
    )
    g.check(ulna)
    assert "cut" not in ulna("inspect", "model.onnx").stdout


def test_ties_round_to_even_before_the_zero_point_is_added(ulna, g):
    x = g.input(np.arange(-300, 300, dtype=np.float32) / 4)
    g.output(g.op("QuantizeLinear", x, g.parameter(np.float32(0.5)), g.parameter(np.int8(3))))
    g.check(ulna)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bits(ulna, dtype):
    g = Draw()
    for shape, attributes in GRANULARITIES:
        parameters = g.scale(0.2, *shape), g.zero(dtype, *shape)
        g.output(g.op("DequantizeLinear", g.integers(dtype, (3, 7, 4)), *parameters, **attributes))
        rounded = g.op("QuantizeLinear", g.input(g.reals(3, 7, 4)), *parameters, **attributes)
        g.output(g.op("DequantizeLinear", rounded, *parameters, **attributes))
    g.check(ulna)


def test_dynamic_quantization(ulna):
    g = Draw()
    for values in [g.reals(5, 40), np.abs(g.reals(9)) + 1, -np.abs(g.reals(9)), np.zeros(3, np.float32), g.reals()]:
        g.output(*g.op("DynamicQuantizeLinear", g.input(values), outputs=3))
    g.check(ulna)


def test_a_dynamically_quantized_product_scales_its_sums_in_one_layer(ulna):
    g = Draw()
    x = g.input(g.reals(2, 5, 40))
    stored, scale, zero = g.op("DynamicQuantizeLinear", x, outputs=3)
    sums = g.op("MatMulInteger", stored, g.weights("int8", 40, 40), zero, np.int8(0))
    scaled = g.op("Mul", g.op("Cast", sums, to=1), g.op("Mul", scale, g.reals(40)))
    g.output(g.op("Add", x, g.op("Add", g.reals(40), scaled)))
    g.check(ulna)
    layers = ulna.json("inspect", g.save(ulna.folder / "m.onnx"))["layers"]
    assert layers[-1]["type"] == "MatMul+Convert+Binary+Binary+Binary"


WINDOWS = [
    ((2, 4, 7, 6), (6, 4, 3, 3), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    ((1, 4, 7, 6), (4, 1, 3, 3), {"auto_pad": "SAME_UPPER", "group": 4}),
    ((1, 4, 9), (6, 2, 2), {"dilations": [2], "group": 2}),
    ((1, 2, 4, 4, 4), (3, 2, 1, 1, 1), {}),
]
MATRICES = [((5, 8), (8, 3)), ((2, 5, 8), (8, 3)), ((2, 1, 5, 8), (3, 8, 4)), ((8,), (2, 8, 3)), ((5, 8), (8,))]


def test_integer_sums_are_exact(ulna, g):
    for a, b in PRODUCT_TYPES:
        for image, kernel, attributes in WINDOWS:
            x, w = g.data(a, *image), g.weights(b, *kernel)
            g.output(
                g.op("ConvInteger", x, w, g.zero(a), g.zero(b), **attributes), g.op("ConvInteger", x, w, **attributes)
            )
        for left, right in MATRICES:
            g.output(g.op("MatMulInteger", g.data(a, *left), g.weights(b, *right), g.zero(a), g.zero(b)))
        g.output(g.op("MatMulInteger", g.data(a, 2, 70), g.weights(b, 70, 300), None, g.zero(b, 300)))
    g.check(ulna)


def test_zero_points_by_row_and_batch(ulna):
    g = Draw()
    cases = [((5, 8), (8, 3), (5,), (3,)), ((2, 5, 8), (2, 8, 3), (2, 5, 1), (2, 1, 3))]
    expected = []
    for shapes in cases:
        a, b, of_a, of_b = arrays = [g.integers("uint8", shape) for shape in shapes]
        g.output(g.op("MatMulInteger", *map(g.input, arrays)))
        expected.append((a.astype(np.int32) - of_a.reshape(*a.shape[:-1], 1)) @ (b.astype(np.int32) - of_b))
    for got, wanted in zip(g.run(ulna), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_quantized_products(ulna, g):
    for (a, b), per_channel in product(PRODUCT_TYPES, [False, True]):

        def weights(shape, axis, b=b, per_channel=per_channel):
            channels = (shape[axis],) if per_channel and len(shape) > 1 else ()
            zero = np.full(channels, g.integers(b, (), 1 / 16))
            return g.weights(b, *shape), g.scale(0.01, *channels), g.parameter(zero)

        for image, kernel, attributes in WINDOWS:
            bias = g.parameter(g.integers("int32", kernel[0], 1e-6)) if per_channel else None
            operands = *g.quantized(a, *image), *weights(kernel, 0)
            g.output(g.op("QLinearConv", *operands, *g.range(a, 0.04), bias, **attributes))
        for left, right in MATRICES[:2] if per_channel else MATRICES:
            g.output(g.op("QLinearMatMul", *g.quantized(a, *left), *weights(right, -1), *g.range(a, 0.03)))
        for swap, bias in product([0, 1], [(3,), (5, 3), ()]):
            operands = *g.quantized(a, *(5, 8)[:: 1 - 2 * swap]), *weights((8, 3)[:: 1 - 2 * swap], 1 - swap)
            operands += (g.parameter(g.integers("int32", bias, 1e-6)),)
            g.output(g.op(MS + "QGemm", *operands, *g.range(a, 0.03), transA=swap, transB=swap, alpha=0.7))
    operands = *g.quantized("uint8", 5, 8), g.weights("uint8", 8, 3), g.scale(0.01, 3), g.zero("uint8", 3)
    g.output(g.op("QLinearMatMul", *operands, *g.range("uint8")))
    g.check(ulna, atol=STEP)


def test_products_that_give_floats(ulna, g):
    for b, channels, (left, right) in product(["uint8", "int8"], [(), (3,)], MATRICES[:2]):
        w, scale, zero = g.weights(b, *right), g.scale(0.01, *channels), g.zero(b, *channels)
        x, x_scale, x_zero = g.quantized("uint8", *left)
        bias = g.parameter(g.reals(3))
        g.output(g.op(MS + "DynamicQuantizeMatMul", g.input(g.reals(*left)), w, scale, zero, bias))
        g.output(g.op(MS + "DynamicQuantizeMatMul", g.input(g.reals(*left)), w, scale))
        g.output(g.op(MS + "MatMulIntegerToFloat", x, w, x_scale, scale, x_zero, zero, bias))
        if len(left) == 2:
            g.output(g.op(MS + "QGemm", x, x_scale, x_zero, w, scale, zero, np.int32([5, -900, 70]), alpha=-2.0))
    g.check(ulna, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_operators_between_scales(ulna, g, dtype):
    def add(name, *operands, scale=0.02, **attributes):
        g.output(g.op(MS + name, *operands, *g.range(dtype, scale), **attributes))

    image = g.quantized(dtype, 2, 3, 7, 6)
    for name, other in product(["QLinearAdd", "QLinearMul"], [(2, 3, 7, 6), (3, 1, 1), ()]):
        add(name, *image, g.weights(dtype, *other), *g.range(dtype))
    add("QLinearSigmoid", *image, scale=0.01)
    add("QLinearLeakyRelu", *image, alpha=0.2)
    add("QLinearWhere", g.input(g.reals(7, 1) > 0), *image, *g.quantized(dtype, 6))
    for last in (0, 1):
        add("QLinearGlobalAveragePool", *image, scale=0.005, channels_last=last)
        window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 1, 1, 1]}
        add("QLinearAveragePool", *image, channels_last=last, count_include_pad=last, **window)
    for opset, axis in product([11, 13], [None, 1]):
        # ONNX Runtime takes the output's scale to be the inverse of a whole number.
        result = np.float32(1 / 256), np.asarray(np.iinfo(dtype).min, dtype)
        g.output(g.op(MS + "QLinearSoftmax", *image, *result, opset=opset, axis=axis))
    g.output(g.op(MS + "QLinearConcat", *image[1:], *image, *g.quantized(dtype, 2, 3, 1, 6), axis=-2))
    g.check(ulna, atol=STEP)


def test_quantized_mean(ulna, g):
    """ONNX Runtime defines it, but has no kernel."""
    x = g.integers("uint8", (2, 5, 3))
    ranges = map(g.parameter, [np.float32(0.5), np.uint8(100), np.float32(0.75), np.uint8(60)])
    g.output(g.op(MS + "QLinearReduceMean", g.input(x), *ranges, axes=[1], keepdims=0))
    np.testing.assert_array_equal(g.run(ulna)[0], np.rint((x.mean(1) - 100) * 0.5 / 0.75) + 60)


def test_weights_in_packed_blocks(ulna):
    g = Draw()
    for bits, (depth, block), zero in product([2, 4, 8], [(32, 32), (40, 16)], [None, "packed"]):
        blocks = -(-depth // block)
        packed = g.integers("uint8", (5, blocks, block * bits // 8))
        zeros = g.integers("uint8", (5, -(-blocks * bits // 8))) if zero else None
        operands = g.input(g.reals(2, 3, depth)), packed, g.scale(0.5**bits, 5, blocks), zeros, None, g.reals(5)
        g.output(g.op(MS + "MatMulNBits", *operands, K=depth, N=5, bits=bits, block_size=block))
    operands = g.input(g.reals(3, 32)), g.integers("uint8", (5, 2, 8)), g.scale(0.1, 10), g.reals(10) + 8
    g.output(g.op(MS + "MatMulNBits", *operands, K=32, N=5, bits=4, block_size=16))
    g.check(ulna, atol=1e-5)


@pytest.mark.parametrize("ranges", [(2,), (2, 16)])
def test_lstm_with_quantized_weights(ulna, ranges):
    g = Draw()
    weights = g.weights("int8", 2, 6, 16), g.weights("int8", 2, 4, 16), g.reals(2, 32)
    parameters = [
        g.scale(0.005, *ranges),
        np.zeros(ranges, np.int8),
        g.scale(0.005, *ranges),
        np.zeros(ranges, np.int8),
    ]
    operands = g.input(g.reals(5, 3, 6)), *weights, None, None, None, None, *parameters
    g.output(*g.op(MS + "DynamicQuantizeLSTM", *operands, outputs=3, hidden_size=4, direction="bidirectional"))
    # ONNX Runtime also rounds the sequence and the state to 8 bits, where Ulna keeps them in float.
    g.check(ulna, atol=0.01)


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "message"),
    [
        ("DequantizeLinear", [np.ones(5, "f")], {}, "do not broadcast"),
        ("DequantizeLinear", [np.float32(1), np.int8(0)], {}, "cannot have a zero point of int8"),
        ("DequantizeLinear", [np.ones((4, 3), "f")], {"block_size": 2}, "in blocks of 2"),
        ("DequantizeLinear", [np.ones((4, 2), "f")], {"block_size": -2}, "in blocks of -2"),
        ("MatMulInteger", [np.ones((4, 2), "B"), np.ones((1, 4), "B")], {}, "a product cannot have"),
        ("MatMulInteger", [np.ones((4, 2), "f")], {}, "plain int8 or uint8"),
    ],
)
def test_parameters_that_do_not_fit(ulna, name, operands, attributes, message):
    g = Draw()
    g.output(g.op(name, g.data("uint8", 4, 4), *operands, **attributes))
    assert message in ulna.error("inspect", g.save(ulna.folder / "model.onnx"))


@pytest.mark.parametrize(("dtype", "zero"), [("int8", 0), ("int8", -3), ("uint8", 127)])
def test_scales_along_an_axis_with_one_zero_point_round_ties_to_even_and_saturate(ulna, dtype, zero):
    g = Graph()
    scales = np.float32([0.5, 2, 0.3])
    steps = np.arange(-300, 300, dtype=np.float32) / 2
    g.output(g.op("QuantizeLinear", g.input(scales[:, None] * steps), scales, np.full(3, zero, dtype), axis=0))
    g.check(ulna, atol=0)


@pytest.mark.parametrize("zero", [0, 5])
def test_requantizing_along_an_axis_does_not_merge_the_scales(ulna, zero):
    """Every other value is next to a tie, and the two roundings before it decide on which side."""
    g = Draw()
    scales, zeros = g.random.uniform(0.01, 0.1, 16).astype(np.float32), np.full(16, zero, np.int8)
    reals = g.op("DequantizeLinear", g.data("int8", 16, 256), scales, zeros, axis=0)
    g.output(g.op("QuantizeLinear", reals, 2 * scales, zeros, axis=0))
    g.check(ulna)


@pytest.mark.parametrize("zero", [0, 5])
def test_quantizing_along_an_axis_makes_zero_of_nan(ulna, zero):
    g = Graph()
    nans = g.input(np.full((2, 40), np.nan, np.float32))
    g.output(g.op("QuantizeLinear", nans, np.float32([0.5, 2]), np.full(2, zero, np.int8), axis=0))
    np.testing.assert_array_equal(g.run(ulna)[0], np.zeros((2, 40), np.int8), strict=True)
