"""TosaRef's lowerings, on the official reference model with no fallback, against LiteRT, ONNX Runtime and CpuRef."""

import numpy as np
import pytest
from onnx_builder import Graph, assert_same
from operator_cases import CASES, Case
from oracle import run_litert
from test_operators import SEEDS, compare
from tflite_builder import quantization, table
from tosa import needs_reference_model, on_tosa

pytestmark = needs_reference_model

# Every draw of these, in float32 and in bytes where the operator has that form, must lower.
COVERED = """
    CONV_2D DEPTHWISE_CONV_2D CONV_3D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL AVERAGE_POOL_2D MAX_POOL_2D
    RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR ADD SUB MUL DIV MAXIMUM SQUARED_DIFFERENCE PRELU RELU6 LOGISTIC LESS_EQUAL
    NOT_EQUAL SELECT_V2 SOFTMAX MEAN SUM REDUCE_MIN REDUCE_PROD CONCATENATION PAD MIRROR_PAD STRIDED_SLICE TILE
    TRANSPOSE
"""
DRAWN = [(name, form) for name in COVERED.split() for form in ("float32", "qint8", "quint8") if (name, form) in CASES]
DRAWN += [("LOGICAL_AND", "bool"), ("LOGICAL_OR", "bool"), ("REDUCE_ANY", "bool"), ("REDUCE_ALL", "bool")]
DRAWN += [("QUANTIZE", "qint8"), ("DEQUANTIZE", "quint8"), ("CONV_2D", "int4"), ("FULLY_CONNECTED", "dynamic")]


@pytest.mark.parametrize(("operator", "form"), DRAWN)
def test_operator_agrees_with_litert(ulna, tmp_path, operator, form):
    for seed in range(max(SEEDS // 10, 1)):
        case = Case(operator, seed, form)
        tolerance = CASES[operator, form].draw(case)
        path = case.model.save(tmp_path / f"seed_{seed}.tflite")
        results = case.expected or run_litert(path.read_bytes(), case.inputs, reference=case.reference)
        outputs = ulna.run(path, case.inputs, *on_tosa())
        for got, expected, index in zip(outputs, results, case.graph.table.outputs, strict=True):
            compare(got, expected, case.graph.table.tensors[index].quantization is not None, tolerance, str(path))


def floats(*shape):
    return np.random.default_rng(shape).uniform(-2, 2, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def test_windows_that_tosa_must_be_fitted_to(ulna):
    g = Graph()
    line, image = g.input(floats(2, 4, 11)), g.input(floats(1, 4, 7, 6))
    g.output(g.op("Conv", line, floats(6, 2, 3), floats(6), group=2, strides=[3], dilations=[2], pads=[1, 0]))
    g.output(g.op("Conv", line, floats(8, 1, 2), group=4, strides=[4]))
    g.output(g.op("Conv", image, g.input(floats(4, 1, 3, 2)), g.input(floats(4)), group=4, pads=[0, 4, 5, 0]))
    g.output(g.op("ConvTranspose", line, floats(4, 3, 2), strides=[3], output_padding=[2]))
    g.output(g.op("ConvTranspose", image, floats(4, 3, 2, 3), floats(6), group=2, strides=[2, 2], pads=[5, 1, 3, 4]))
    g.output(g.op("MaxPool", line, kernel_shape=[2], strides=[4]))
    g.output(g.op("AveragePool", image, kernel_shape=[3, 3], strides=[3, 2], ceil_mode=1))
    # Sums of up to 12 terms below 4, in another order.
    g.check(ulna, *on_tosa(), atol=1e-5)


def test_attention_and_normalization(ulna):
    g = Graph(opset=23)
    q, k, v = g.input(floats(2, 4, 3, 8)), g.input(floats(2, 2, 5, 8)), g.input(floats(2, 2, 5, 6))
    g.output(g.op("Attention", q, k, v, g.input(floats(3, 5))), g.op("Attention", q, k, v, g.input(floats(3, 5) > -1)))
    g.output(g.op("LayerNormalization", q, floats(8), floats(1, 8)[0]), g.op("RMSNormalization", v, floats(6)))
    # Sums of up to 8 terms below 4, in another order.
    g.check(ulna, *on_tosa(), atol=1e-5)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [8, 4])
def test_rotary_embeddings(ulna, interleaved, turned):
    g = Graph(opset=23)
    inputs = [g.input(floats(2, 3, 5, 8)), g.input(floats(2, 5, turned // 2)), g.input(floats(2, 5, turned // 2) + 1)]
    g.output(g.op("RotaryEmbedding", *inputs, interleaved=interleaved, rotary_embedding_dim=turned))
    g.check(ulna, *on_tosa(), atol=1e-5)


def test_a_decoders_attention(ulna):
    g = Graph(opset=23)
    q, k, v = g.input(floats(2, 4, 3, 8)), g.input(floats(2, 2, 3, 8)), g.input(floats(2, 2, 3, 6))
    pasts = g.input(floats(2, 2, 4, 8)), g.input(floats(2, 2, 4, 6))
    g.output(*g.op("Attention", q, k, v, g.input(floats(3, 7)), *pasts, outputs=3, is_causal=1, softcap=1.5))
    g.output(g.op("Attention", q, k, v, softcap=2.0))
    # Sums of up to 8 terms below 4, in another order.
    g.check(ulna, *on_tosa(), atol=1e-5)


def test_movement_that_takes_several_operators_or_none(ulna):
    g = Graph()
    x, scalar = g.input(floats(3, 40)), g.input(np.float32(3))
    g.output(g.op("Concat", *(g.input(floats(3, k + 1)) for k in range(66)), axis=1))
    g.output(g.op("Gather", x, ints(-1, 0, 0, 7), axis=1), g.op("Slice", x, ints(-2), ints(0), ints(1), ints(-7)))
    g.output(g.op("Resize", x, None, None, ints(3, 2), nearest_mode="floor"))
    g.output(g.op("Reshape", x, ints(120)), g.op("Neg", scalar), g.op("Expand", scalar, ints(2, 2)))
    g.check(ulna, *on_tosa())


def test_extreme_floats_give_what_cpuref_gives(ulna):
    g = Graph()
    x = g.input(np.float32([np.nan, np.inf, -np.inf, 0, 0.5, -0.5, 1.5, 2.5, -3.5, -1e-5, -9, 30, -30, 3e9, -3e9]))
    names = "Relu LeakyRelu HardSwish HardSigmoid Sigmoid Abs Neg Exp Log Sqrt Erf Softplus Floor Ceil Round Sign"
    g.output(*(g.op(name, x) for name in names.split()))
    g.output(g.op("Mul", x, g.op("Sigmoid", x)))
    angles = g.input(floats(9))
    g.output(*(g.op(name, angles) for name in ("Sin", "Cos", "Tan")))
    row, column = g.op("Reshape", x, ints(1, -1)), g.op("Reshape", x, ints(-1, 1))
    g.output(*(g.op(name, row, column) for name in ("Div", "Max", "Min", "Less", "GreaterOrEqual", "Equal")))
    g.output(g.op("MaxPool", g.op("Reshape", x, ints(1, 1, -1)), kernel_shape=[2]), g.op("ReduceMax", x))
    g.output(g.op("Cast", x, to=6), g.op("Cast", x, to=9), g.op("QuantizeLinear", x, np.float32(1), np.uint8(7)))
    g.output(g.op("Tanh", x), g.op("Elu", x), g.op("Gelu", x), g.op("Gelu", x, approximate="tanh"))
    got, expected = g.run(ulna, *on_tosa()), g.run(ulna, "--backends", "CpuRef")
    # A few roundings. The last four add to 1 or take it off, so theirs do not shrink with the result.
    assert_same(got[:-4], expected[:-4], rtol=1e-6)
    assert_same(got[-4:], expected[-4:], rtol=1e-6, atol=2e-7)


@pytest.mark.parametrize("operator", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("form", ["float32", "quint8"])
def test_the_index_of_an_extreme_is_the_first(ulna, tmp_path, operator, form):
    c = Case(operator, 0, form)
    values, q = c.stored([3, 4, 2], -4, 4)
    x = c.feed(np.concatenate([values, values], axis=1), q)
    c.finish([x, np.array(1, "i4")], table(f"Arg{operator[4:].title()}Options", outputType=2), dtype="int32")
    path = c.model.save(tmp_path / "m.tflite")
    assert_same(ulna.run(path, c.inputs, *on_tosa()), run_litert(path.read_bytes(), c.inputs))


def fully_connected(c, scales, bias):
    weights = c.graph.constant(np.full([len(scales), 64], 127, "i1"), quantization=quantization(scales))
    x = c.feed(np.int8([[127] * 64, [-128] * 64, [0] * 64]), quantization(1))
    c.finish([x, weights, c.graph.constant(np.int32(bias), quantization=quantization(scales))], q=quantization(1))


def hard_case(name):
    c = Case(name.split()[0], 0, "qint8")
    match name:
        case "FULLY_CONNECTED with extreme scales":
            fully_connected(c, [1e-30, 2e-8, 1e-4, 1, 1e5], [5, 2**30, 0, 3, -1])
        case "ADD of unlike scales":
            a, b = c.feed(np.int8([0, 0, 1, -1]), quantization(1e6)), c.feed(np.int8([5, -99, 0, 0]), quantization(1))
            c.finish([a, b], table("AddOptions"), q=quantization(1))
        case "AVERAGE_POOL_2D to a finer scale":
            options = table("Pool2DOptions", filterHeight=3, filterWidth=3, strideH=1, strideW=1)
            c.finish([c.input([1, 5, 5, 2])], options, q=c.quantization(-1, 1))
        case _:
            # One peak, and many terms that all round the same way.
            x = c.feed(np.int8([127] + [-18] * (int(name.split()[-1]) - 1)), quantization(0.1))
            c.finish([x], table("SoftmaxOptions", beta=1), q=quantization(2**-8, -128))
    return c


@pytest.mark.parametrize(
    "name",
    [
        "FULLY_CONNECTED with extreme scales",
        "ADD of unlike scales",
        "AVERAGE_POOL_2D to a finer scale",
        "SOFTMAX of 2048",
        "SOFTMAX of 9000",
    ],
)
def test_hard_quantized_layers_are_within_a_step_of_cpuref(ulna, tmp_path, name):
    c = hard_case(name)
    path = c.model.save(tmp_path / "m.tflite")
    assert_same(ulna.run(path, c.inputs, *on_tosa()), ulna.run(path, c.inputs, "--backends", "CpuRef"), atol=1)


def test_sums_that_could_overflow_are_refused(ulna, tmp_path):
    c = Case("FULLY_CONNECTED", 0, "qint8")
    fully_connected(c, [1e-8], [2**31 - 1])
    assert "overflow TOSA's int32" in ulna.error("inspect", c.model.save(tmp_path / "m.tflite"), *on_tosa())


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "reason"),
    [
        ("Relu", [floats(*[2] * 7)], {}, "level 8K allows a rank of up to 6, not 7"),
        ("MaxPool", [floats(1, 1, 9000)], {"kernel_shape": [8193]}, "level 8K allows a window of up to 8192"),
        ("MaxPool", [floats(1, 1, 9, 9)], {"kernel_shape": [2, 2], "dilations": [2, 2]}, "no dilated pooling"),
        ("ConvTranspose", [floats(1, 1, 4), floats(1, 1, 2)], {"dilations": [2]}, "no dilated transposed"),
        ("Pow", [floats(3), floats(1)], {}, "powers of negative numbers"),
        ("Add", [np.int32([2**31 - 1])] * 2, {}, "no arithmetic on integers"),
        ("Abs", [np.float64([-1])], {}, "not float64"),
        ("Gather", [floats(3), np.int32([1])], {}, "only by constant indices"),
        ("Asinh", [floats(3)], {}, "no such function"),
    ],
)
def test_what_tosa_cannot_express_falls_back_with_a_reason(ulna, operator, inputs, attributes, reason):
    g = Graph()
    g.output(g.op(operator, *map(g.input, inputs), **attributes))
    # Short sums and the C library's functions, against ONNX Runtime's own.
    g.check(ulna, *on_tosa("TosaRef,CpuRef"), rtol=1e-6, atol=1e-6)
    layers = ulna.json("inspect", "model.onnx", *on_tosa("TosaRef,CpuRef"))["layers"]
    assert any(reason in layer.get("reason", "") for layer in layers), layers
