"""Scales and zero points that a tensor's type does not tell, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from operator_cases import Case, integers
from oracle import run_litert
from products import DYNAMIC, int4
from tflite_builder import Model, quantization, schema, table
from ulna import litert as ours

each_backend = pytest.mark.parametrize("backend", ["CpuAcc,CpuRef", "CpuRef"])
CHANNELS, DEPTH = 40, 16


def product(operator: str, dtype: str, zero_points, per_channel: bool, integer: bool = False) -> Case:
    """The weights' bytes are int8 numbers, which the file calls `dtype`."""
    c = Case(operator, 0, "qint8" if integer else "float32")
    shape, axis = {
        "FULLY_CONNECTED": ([CHANNELS, DEPTH], 0),
        "EMBEDDING_LOOKUP": ([CHANNELS, DEPTH], 0),
        "DEPTHWISE_CONV_2D": ([1, 2, 2, CHANNELS], 3),
    }.get(operator, ([CHANNELS, 2, 2, 4], 0))
    scales = c.values([CHANNELS if per_channel else 1], 0.5, 1) / (127 * DEPTH**0.5)
    stored = c.numbers.integers(-127, 128, shape, np.int8).view(dtype)
    weights = c.graph.constant(stored, quantization=quantization(scales, zero_points, axis if per_channel else 0))
    if integer:
        units = quantization(scales * c.quantization().scale)
        bias = c.graph.constant(np.zeros(CHANNELS, np.int32), quantization=units)
    else:
        bias = c.values([CHANNELS])
    strides = {"strideH": 1, "strideW": 1}
    if operator == "EMBEDDING_LOOKUP":
        c.finish([c.feed(integers([3, 0, 39])), weights])
    elif operator == "FULLY_CONNECTED":
        c.finish([c.input([3, DEPTH]), weights, bias], table("FullyConnectedOptions"))
    elif operator == "CONV_2D":
        c.finish([c.input([1, 5, 4, 4]), weights, bias], table("Conv2DOptions", **strides))
    elif operator == "DEPTHWISE_CONV_2D":
        options = table("DepthwiseConv2DOptions", depthMultiplier=1, **strides)
        c.finish([c.input([1, 5, 4, CHANNELS]), weights, bias], options)
    else:
        inputs = [integers([1, 5, 4, CHANNELS]), weights, c.input([1, 5, 4, 4]), bias]
        c.finish(inputs, table("TransposeConvOptions", **strides), q=c.quantization() if integer else None)
    return c


def check(ulna, c: Case, backend: str, most: float = 0) -> None:
    path = c.model.save(ulna.folder / "m.tflite")
    outputs = ulna.run(path, c.inputs, "--backends", backend)
    for got, expected in zip(outputs, run_litert(path.read_bytes(), c.inputs), strict=True):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(got.astype(np.float64), expected, 0, most)


DIFFERING = np.arange(CHANNELS) * 3 - 50


@each_backend
@pytest.mark.parametrize(
    ("operator", "dtype", "zero_points", "per_channel"),
    [
        ("FULLY_CONNECTED", "uint8", 0, False),
        ("FULLY_CONNECTED", "uint8", 0, True),
        ("EMBEDDING_LOOKUP", "uint8", 0, False),
        ("EMBEDDING_LOOKUP", "uint8", 0, True),
        ("CONV_2D", "uint8", 0, False),
        ("CONV_2D", "uint8", 128, False),
        ("CONV_2D", "int8", 30, True),
        ("CONV_2D", "int8", DIFFERING, True),
        ("DEPTHWISE_CONV_2D", "int8", 30, True),
        ("DEPTHWISE_CONV_2D", "int8", DIFFERING, True),
        ("TRANSPOSE_CONV", "int8", 30, False),
        ("TRANSPOSE_CONV", "int8", DIFFERING, True),
    ],
)
def test_weights_for_float_data_are_symmetric_int8(ulna, operator, dtype, zero_points, per_channel, backend):
    most = 1e-7 if operator == "EMBEDDING_LOOKUP" else DYNAMIC.absolute
    check(ulna, product(operator, dtype, zero_points, per_channel), backend, most)


@each_backend
@pytest.mark.parametrize("operator", ["FULLY_CONNECTED", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"])
@pytest.mark.parametrize(("zero_points", "per_channel"), [(30, False), (30, True), (DIFFERING, True)])
def test_integer_products_read_the_zero_points_that_litert_does(ulna, operator, zero_points, per_channel, backend):
    check(ulna, product(operator, "int8", zero_points, per_channel, integer=True), backend, 1)


@pytest.mark.parametrize(("dtype", "zero_points"), [("uint8", 128), ("int8", 30), ("int8", DIFFERING)])
def test_dense_weights_that_litert_refuses_mean_what_the_file_declares(ulna, dtype, zero_points):
    c = product("FULLY_CONNECTED", dtype, zero_points, True)
    weights, _, _, bias = c.graph.table.tensors
    stored, bias = (c.model.table.buffers[tensor.buffer].data for tensor in (weights, bias))
    steps = stored.view(dtype).reshape(CHANNELS, DEPTH) - weights.quantization.zeroPoint[:, None]
    expected = c.inputs[0] @ (steps * weights.quantization.scale[:, None]).T + bias.view(np.float32)
    (got,) = ulna.run(c.model.save(ulna.folder / "m.tflite"), c.inputs)
    np.testing.assert_allclose(got, expected, atol=1e-5)  # Float32 sums of 16 terms.


SHAPE = [3, 4, 5]


def by_channel(c: Case, dtype: str, axis: int):
    least, most = {"int4": (-8, 7), "uint8": (90, 160)}.get(dtype, (-40, 40))
    zero_points = c.sample(range(least, most), SHAPE[axis])
    return quantization(c.values([SHAPE[axis]], 0.01, 0.04) / (300 if dtype == "int16" else 1), zero_points, axis)


def finish_by_channel(c: Case, inputs, dtype: str, q) -> None:
    c.graph.output(c.graph.op(c.operator, inputs, out=c.graph.tensor(SHAPE, dtype, quantization=q)))


@each_backend
@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int4"])
def test_dequantize_with_a_zero_point_for_each_channel(ulna, dtype, axis, backend):
    c = Case("DEQUANTIZE", axis)
    if dtype == "int4":
        sources = [int4(c, c.numbers.integers(-8, 8, SHAPE), by_channel(c, dtype, axis))]
    else:
        stored = c.numbers.integers(0, 256, SHAPE).astype(dtype)
        sources = [
            c.feed(stored, by_channel(c, dtype, axis)),
            c.graph.constant(stored, quantization=by_channel(c, dtype, axis)),
        ]
    for source in sources:
        c.finish([source])
    check(ulna, c, backend)


@each_backend
@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantize_with_a_zero_point_for_each_channel(ulna, dtype, axis, backend):
    """Some elements saturate. None of these seeds has a tie, so the results are equal."""
    c = Case("QUANTIZE", axis)
    finish_by_channel(c, [c.input(SHAPE)], dtype, by_channel(c, dtype, axis))
    check(ulna, c, backend)


def test_a_zero_point_for_each_channel_is_refused_where_nothing_reads_it(ulna):
    c = Case("MAXIMUM", 0)
    q = by_channel(c, "int8", 1)
    finish_by_channel(c, [c.feed(np.zeros(SHAPE, np.int8), q)] * 2, "int8", q)
    message = ulna.error("bench", c.model.save(ulna.folder / "m.tflite"))
    assert "MAXIMUM on tensors with a zero point for each channel" in message


def test_scales_that_no_longer_fit_a_resized_input_are_refused(ulna):
    c = Case("DEQUANTIZE", 0)
    c.finish([c.feed(np.zeros(SHAPE, np.int8), by_channel(c, "int8", 1))])
    message = ulna.error("bench", c.model.save(ulna.folder / "m.tflite"), "--shape", "3x1x5")
    assert "has 4 scales along axis 1, and cannot be [3,1,5]" in message


@each_backend
@pytest.mark.parametrize(
    ("source", "target", "ratio", "reach"),
    [
        ("int16", "int32", 4, 2**15),
        ("int16", "int32", 0.5, 2**15),
        ("int16", "int32", 30011.7, 2**15),
        ("int32", "int16", 0.5, 70000),
        ("int32", "int16", 3e-5, 2**30),
        ("int32", "int8", 0.37, 500),
        ("int32", "int8", 1e-7, 2**30),
    ],
)
def test_quantize_to_and_from_int32(ulna, source, target, ratio, reach, backend):
    c = Case("QUANTIZE", 0)
    x = c.feed(c.numbers.integers(-reach, reach, [7, 33]).astype(source), quantization(ratio / 8, -5))
    c.finish([x], dtype=target, q=quantization(1 / 8, 11))
    # LiteRT's multiplier has 31 bits, which hold a power of two exactly.
    check(ulna, c, backend, 0 if ratio in (4, 0.5) else 1)


@each_backend
def test_uint8_weights_for_float16_data(ulna, backend):
    """The results are those of the float32 forms, to one rounding."""
    for c in product("EMBEDDING_LOOKUP", "uint8", 0, True), product("CONV_2D", "uint8", 0, False):
        c.inputs = [x.astype(np.float16).astype(x.dtype) for x in c.inputs]
        (expected,) = ulna.run(c.model.save(ulna.folder / "m.tflite"), c.inputs)
        for index in c.graph.table.inputs + c.graph.table.outputs:
            if c.graph.table.tensors[index].type == schema.TensorType.FLOAT32:
                c.graph.table.tensors[index].type = schema.TensorType.FLOAT16
        inputs = [x.astype(np.float16) if x.dtype == np.float32 else x for x in c.inputs]
        (got,) = ulna.run(c.model.save(ulna.folder / "m.tflite"), inputs, "--backends", backend)
        assert got.dtype == np.float16
        np.testing.assert_allclose(got, expected, 2**-10, 1e-5)


def test_quantize_refuses_an_int32_with_no_scale(ulna):
    model = Model()
    g = model.main
    g.output(
        g.op("QUANTIZE", [g.input([2], "int32", name="x")], out=g.tensor([2], "int8", quantization=quantization(1)))
    )
    assert "'x' must have one positive scale" in ulna.error("bench", model.save(ulna.folder / "m.tflite"))


def test_the_interpreter_tells_these_scales_as_litert_does():
    c = Case("QUANTIZE", 0)
    finish_by_channel(c, [c.input(SHAPE)], "int8", by_channel(c, "int8", 2))
    c.finish([c.feed(np.zeros(2, np.int16), quantization(0.5))], dtype="int32", q=quantization(0.125, 7))
    got, expected = (module.Interpreter(model_content=c.model.to_bytes()) for module in (ours, litert))
    for a, b in zip(got.get_output_details(), expected.get_output_details(), strict=True):
        for key in "dtype", "quantization", "quantization_parameters":
            np.testing.assert_equal(a[key], b[key])
