"""Decomposed operators become primitives and keep their results. Patterns that only resemble them are left alone."""

import re

import numpy as np
import onnx
import pytest
from onnx_builder import assert_same, run_onnxruntime
from oracle import relative_error, run_litert
from tflite_builder import Model, table
from ulna import load

MOVES = {"Reshape", "Slice"}


def make_model(inputs, body):
    """The body is ONNX's text. Among a node's inputs, #0.5 is a float, [1, 2] holds int64, and w<2,3> is random."""
    random = np.random.default_rng(0)
    constants = []

    def constant(values):
        constants.append(onnx.numpy_helper.from_array(values, f"constant{len(constants)}"))
        return constants[-1].name

    def sizes(match):
        return [int(size) for size in match[1].split(",")]

    body = re.sub(r"#([-\w.]+)", lambda m: constant(np.array(m[1], np.float32)), body)
    body = re.sub(r"(?<=, )\[([-\d, ]+)\]", lambda m: constant(np.array(sizes(m), np.int64)), body)
    body = re.sub(r"w<([\d,]+)>", lambda m: constant(random.normal(size=sizes(m)).astype(np.float32)), body)
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => (float[] y) {{ {body.replace(';', ' ')} }}")
    model.graph.initializer.extend(constants)
    return model


def check(ulna, inputs, body):
    """Compares with ONNX Runtime, and gives the kernels, without the views and the layers on Booleans."""
    model = make_model(inputs, body)
    path = ulna.folder / "model.onnx"
    onnx.save(model, path)
    random = np.random.default_rng(1)
    feeds = []
    for spec in model.graph.input:
        values = random.normal(0.3, 2, [size.dim_value for size in spec.type.tensor_type.shape.dim]).astype(np.float32)
        if spec.type.tensor_type.elem_type == onnx.TensorProto.BOOL:
            values = values > 0
            values.reshape(-1, values.shape[-1])[0] = False  # A row that is wholly masked.
        feeds.append(values)
    expected = run_onnxruntime(path, feeds)[0]
    # Both sides round a few dozen times in float32, on numbers as large as the largest result.
    tolerance = 1e-5 * np.nanmax(np.abs(expected))
    for backends in ("CpuAcc", "CpuRef"):
        got = ulna.run(path, feeds, "--backends", backends)[0]
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, err_msg=backends)
    layers = ulna.json("inspect", path)["layers"]
    names = [layer["type"] if layer["kernel"] == "copy" else layer["kernel"] for layer in layers if layer["kernel"]]
    names = [part for name in names for part in name.removeprefix("group of ").split(", ")]
    names = ["attention" if name.endswith(" attention") else name for name in names]
    return [
        name for name in names if name not in {"scalar fallback", "view", *MOVES} and not name.startswith("vector ")
    ]


ERF = "a = Div(x, #1.4142135); e = Erf(a); g = Add(e, #1);"
TANH = "s = Mul(i, #0.7978846); t = Tanh(s); g = Add(#1, t); h = Mul(x, #0.5); y = Mul(h, g)"
RELU6 = "a = Add(x, #3); c = Clip(a, #0, #6);"
CENTRED = "m = ReduceMean<axes=[-1]>(x); d = Sub(x, m);"
VARIANCE = CENTRED + "p = Pow(d, #2); v = ReduceMean<axes=[-1]>(p);"
DEVIATION = VARIANCE + "e = Add(v, #0.01); s = Sqrt(e);"
PEAK = "m = ReduceMax<axes=[-1]>(x); d = Sub(x, m); e = Exp(d);"

ROWS = [
    ("gelu", ERF + "p = Mul(x, g); y = Mul(p, #0.5)"),
    ("gelu", ERF + "h = Mul(#0.5, x); y = Mul(g, h)"),
    ("gelu", "a = Mul(x, #0.70710677); e = Erf(a); h = Mul(e, #0.5); g = Add(h, #0.5); y = Mul(g, x)"),
    ("gelu by tanh", "c = Pow(x, #3); k = Mul(c, #0.044715); i = Add(x, k);" + TANH),
    ("gelu by tanh", "q = Mul(x, x); k = Mul(#0.044715, q); o = Add(k, #1); i = Mul(x, o);" + TANH),
    ("silu", "s = Sigmoid(x); y = Mul(s, x)"),
    ("mul,silu,mul", "a = Mul(x, #1.702); s = Sigmoid(a); y = Mul(x, s)"),
    ("hard swish", RELU6 + "p = Mul(x, c); y = Div(p, #6)"),
    ("hard swish", RELU6 + "g = Mul(c, #0.16666667); y = Mul(g, x)"),
    ("hard swish", "g = HardSigmoid<alpha=0.1666667>(x); y = Mul(x, g)"),
    ("hard sigmoid,mul", "g = HardSigmoid<alpha=0.2>(x); y = Mul(x, g)"),
    ("hard sigmoid", RELU6 + "y = Div(c, #6)"),
    ("hard sigmoid", "a = Mul(x, #0.2); b = Add(a, #0.5); y = Clip(b, #0, #1)"),
    ("layer norm", DEVIATION + "n = Div(d, s); g = Mul(n, w<9>); y = Add(w<9>, g)"),
    ("layer norm", DEVIATION + "r = Reciprocal(s); n = Mul(r, d); y = Add(n, w<9>)"),
    ("layer norm,mul", DEVIATION + "n = Div(d, s); y = Mul(n, w<9,1>)"),
    ("layer norm,mul", VARIANCE + "u = Mul(v, #1.125); s = Sqrt(u); y = Div(d, s)"),
    (
        "layer norm",
        DEVIATION + "r = Reciprocal(s); i = Mul(r, w<9>); a = Mul(x, i); b = Mul(m, i); c = Sub(w<9>, b);y = Add(a, c)",
    ),
    (
        "layer norm",
        CENTRED + "p = Mul(x, x); q = ReduceMean<axes=[-1]>(p); o = Mul(m, m); v = Sub(q, o); u = Max(#0, v);"
        "e = Add(u, #0.01); r = Pow(e, #-0.5); i = Mul(r, w<9>); y = Mul(d, i)",
    ),
    (
        "layer norm",
        "m = ReduceMean<axes=[1,2]>(x); d = Sub(x, m); p = Mul(d, d); v = ReduceMean<axes=[1,2]>(p); s = Sqrt(v);"
        "n = Div(d, s); g = Mul(n, w<9,9>); y = Add(g, w<9,9>)",
    ),
    (
        "rms norm",
        "p = Pow(x, #2); v = ReduceMean<axes=[-1]>(p); e = Add(v, #0.01); s = Sqrt(e); r = Div(#1, s); n = Mul(x, r);"
        "y = Mul(w<9>, n)",
    ),
    ("softmax", PEAK + "s = ReduceSum(e, [-1]); y = Div(e, s)"),
]

NEAR_MISSES = [
    "a = Div(x, #1.41); e = Erf(a); g = Add(e, #1); y = Mul(x, g)",
    "a = Div(x, #1.4142135); e = Erf(a); g = Add(e, #2); y = Mul(x, g)",
    ERF + "y = Div(g, x)",
    "c = Pow(x, #2); k = Mul(c, #0.044715); i = Add(x, k);" + TANH,
    "t = Transpose<perm=[0,2,1]>(x); s = Sigmoid(t); y = Mul(s, x)",
    "a = Add(x, #2); c = Clip(a, #0, #6); y = Mul(x, c)",
    VARIANCE + "r = Sqrt(v); s = Add(r, #0.01); y = Div(d, s)",
    DEVIATION + "y = Div(x, s)",
    DEVIATION + "t = Reshape(s, [2, 1, 9]); y = Div(d, t)",
    CENTRED + "p = Pow(d, #4); v = ReduceMean<axes=[-1]>(p); s = Sqrt(v); y = Div(d, s)",
    DEVIATION + "r = Reciprocal(s); a = Mul(x, r); b = Mul(m, r); y = Add(a, b)",
    PEAK + "s = ReduceMean<axes=[-1]>(e); y = Div(e, s)",
    PEAK + "s = ReduceSum(e, [1]); y = Div(e, s)",
]


@pytest.mark.parametrize(("kernels", "body"), ROWS)
def test_a_decomposed_operator_is_recognised(ulna, kernels, body):
    assert check(ulna, "float[2,9,9] x", body) == kernels.split(",")


@pytest.mark.parametrize("body", NEAR_MISSES)
def test_a_near_miss_is_left_alone(ulna, body):
    assert not {kernels for kernels, _ in ROWS} & set(check(ulna, "float[2,9,9] x", body))


def test_tensorflows_layer_norm_is_recognised(ulna):
    random = np.random.default_rng(0)
    values, gain, bias = (random.normal(size=shape).astype(np.float32) for shape in ((5, 9), 9, 9))
    model = Model()
    op = model.main.op
    last, keep = np.array([1], np.int32), table("ReducerOptions", keepDims=True)
    x = model.main.input(values.shape)
    mean = op("MEAN", [x, last], keep)
    variance = op("MEAN", [op("SQUARED_DIFFERENCE", [x, mean]), last], keep)
    scale = op("MUL", [op("RSQRT", [op("ADD", [variance, np.array(0.01, np.float32)])]), gain])
    model.main.output(op("ADD", [op("MUL", [x, scale]), op("SUB", [bias, op("MUL", [mean, scale])])]))
    path = model.save(ulna.folder / "model.tflite")
    assert [layer["kernel"] for layer in ulna.json("inspect", path)["layers"]] == ["layer norm"]
    assert relative_error(ulna.run(path, [values])[0], run_litert(model.to_bytes(), [values])[0]) < 1e-6


INPUTS = "float[2,5,12] a, float[2,7,12] b, float[2,7,12] c"
QUERIES = "qr = Reshape(a, [2, 5, 3, 4]); q = Transpose<perm=[0,2,1,3]>(qr);"
HEADS = QUERIES + (
    "kr = Reshape(b, [2, 7, 3, 4]); k = Transpose<perm=[0,2,3,1]>(kr);"
    "vr = Reshape(c, [2, 7, 3, 4]); v = Transpose<perm=[0,2,1,3]>(vr);"
)
PRODUCT = HEADS + "r = MatMul(q, k);"
JOIN = "t = Transpose<perm=[0,2,1,3]>(o); y = Reshape(t, [2, 5, 12])"
MIX = "p = Softmax(s); o = MatMul(p, v);" + JOIN


def shared_heads(name, source):
    return (
        f"{name}r = Reshape({source}, [2, 7, 2, 2]); {name}t = Transpose<perm=[0,2,1,3]>({name}r);"
        f"{name}u = Unsqueeze({name}t, [2]); {name}e = Expand({name}u, [2, 2, 3, 7, 2]);"
        f"{name} = Reshape({name}e, [2, 6, 7, 2]);"
    )


def stacked_heads(masking):
    """Each of two heads of keys serves three of queries, which lie one below the other in its matrix `r`."""
    return (
        "qr = Reshape(a, [2, 5, 6, 2]); qt = Transpose<perm=[0,2,1,3]>(qr); q = Reshape(qt, [2, 2, 15, 2]);"
        f"k = Transpose<perm=[0,1,3,2]>(v); r = MatMul(q, k); {masking} s = Reshape(masked, [2, 2, 15, 7]);"
        "p = Softmax(s); stacked = MatMul(p, v); o = Reshape(stacked, [2, 6, 5, 2]);" + JOIN
    )


STACKED_INPUTS = "float[2,5,12] a, float[2,2,7,2] v"
ATTENTIONS = {
    "bert": (INPUTS + ", float[2,1,1,7] m", PRODUCT + "d = Div(r, #2); s = Add(d, m);" + MIX),
    "scale after the mask": (INPUTS + ", float[5,7] m", PRODUCT + "d = Add(m, r); s = Mul(d, #0.5);" + MIX),
    "two masks": (
        INPUTS + ", bool[5,7] m",
        PRODUCT + "d = Where(m, r, #-10000); s = Add(d, w<3,5,7>);" + MIX,
    ),
    "masked fill": (
        INPUTS + ", bool[2,1,1,7] m",
        PRODUCT + "e = Expand(m, [2, 3, 5, 7]); s = Where(e, #-3.4028235e38, r);" + MIX,
    ),
    "guarded": (
        INPUTS + ", bool[2,1,5,7] m",
        HEADS + "qs = Mul(q, #0.7); ks = Mul(k, #0.7); r = MatMul(qs, ks); f = Where(m, #0, #-inf); s = Add(r, f);"
        "p = Softmax(s); n = IsNaN(p); g = Where(n, #0, p); o = MatMul(g, v);" + JOIN,
    ),
    "batch times heads": (
        INPUTS + ", float[2,1,5,7] m",
        HEADS + "q3 = Reshape(q, [6, 5, 4]); k3 = Reshape(k, [6, 4, 7]); v3 = Reshape(v, [6, 7, 4]);"
        "r = MatMul(q3, k3); r4 = Reshape(r, [2, 3, 5, 7]); s4 = Add(r4, m); s = Reshape(s4, [6, 5, 7]);"
        "p = Softmax(s); o3 = MatMul(p, v3); o = Reshape(o3, [2, 3, 5, 4]);" + JOIN,
    ),
    "length first": (
        "float[5,6,4] a, float[7,6,4] b, float[6,1,7] m",
        "q = Transpose<perm=[1,0,2]>(a); k = Transpose<perm=[1,2,0]>(b); v = Transpose<perm=[1,0,2]>(b);"
        "r = MatMul(q, k); s = Add(r, m); p = Softmax(s); o = MatMul(p, v); y = Transpose<perm=[1,0,2]>(o)",
    ),
    "packed": (
        "float[2,5,36] x",
        "r = Reshape(x, [2, 5, 3, 3, 4]); l = Transpose<perm=[2,0,3,1,4]>(r); q1, k1, v1 = Split(l);"
        "q = Squeeze(q1, [0]); k2 = Squeeze(k1, [0]); v = Squeeze(v1, [0]); k = Transpose<perm=[0,1,3,2]>(k2);"
        "qs = Mul(q, #0.5); s = MatMul(qs, k);" + MIX,
    ),
    "shared heads": (
        "float[2,5,12] a, float[2,7,4] b, float[2,7,4] c",
        "qr = Reshape(a, [2, 5, 6, 2]); q = Transpose<perm=[0,2,1,3]>(qr);"
        + shared_heads("k", "b")
        + shared_heads("v", "c")
        + "kk = Transpose<perm=[0,1,3,2]>(k); s = MatMul(q, kk);"
        + MIX,
    ),
    "stacked heads": (
        STACKED_INPUTS + ", float[1,1,5,7] m",
        stacked_heads("parted = Reshape(r, [4, 3, 5, 7]); masked = Add(parted, m);"),
    ),
    "stacked heads with a mask for each sample and a bias for each head": (
        STACKED_INPUTS + ", bool[2,1,5,7] m",
        stacked_heads("parted = Reshape(r, [2, 6, 5, 7]); d = Add(parted, w<6,5,7>); masked = Where(m, d, #-10000);"),
    ),
    "one head of keys, broadcast": (
        "float[2,5,12] a, float[2,1,7,4] v",
        QUERIES + "k = Transpose<perm=[0,1,3,2]>(v); s = MatMul(q, k);" + MIX,
    ),
    "windows": (
        "float[4,3,5,4] q, float[4,3,7,4] v",
        "k = Transpose<perm=[0,1,3,2]>(v); r = MatMul(q, k); r5 = Reshape(r, [2, 2, 3, 5, 7]);"
        "s5 = Add(r5, w<1,2,1,5,7>); s = Reshape(s5, [4, 3, 5, 7]); p = Softmax(s); y = MatMul(p, v)",
    ),
    "soft cap": (
        INPUTS + ", float[2,1,5,7] m",
        PRODUCT + "d = Mul(r, #0.5); e = Div(d, #3); h = Tanh(e); g = Mul(h, #3); s = Add(g, m);" + MIX,
    ),
    "matrices": ("float[5,4] q, float[7,4] v", "k = Transpose(v); s = MatMul(q, k); p = Softmax(s); y = MatMul(p, v)"),
}


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_is_recognised(ulna, name):
    kernels = [kernel for kernel in check(ulna, *ATTENTIONS[name]) if kernel != "mul"]
    # Heads that come first in the inputs have to be moved for a mask that they share.
    assert kernels == ["attention"] or (name == "windows" and set(kernels) == {"attention", "Transpose"})


@pytest.mark.parametrize(
    "body",
    [
        PRODUCT + "p = Softmax<axis=2>(r); o = MatMul(p, v);" + JOIN,
        PRODUCT + "s = Sigmoid(r);" + MIX,
        PRODUCT + "d = Add(r, w<5,7>); s = Tanh(d);" + MIX,
        PRODUCT + "d = Tanh(r); s = Mul(d, #-2);" + MIX,
        PRODUCT + "s = Mul(r, w<5,7>);" + MIX,
        PRODUCT + "f = Reshape(r, [2, 3, 35]); g = Softmax(f); p = Reshape(g, [2, 3, 5, 7]); o = MatMul(p, v);" + JOIN,
        PRODUCT + "p = Softmax(r); n = IsNaN(p); g = Where(n, #1, p); o = MatMul(g, v);" + JOIN,
        PRODUCT + "p = Softmax(r); o = MatMul(p, v); y = Concat<axis=3>(o, p)",
    ],
)
def test_what_only_resembles_attention_is_left_alone(ulna, body):
    assert "attention" not in check(ulna, INPUTS, body)


def test_masks_that_part_the_rows_differently_are_left_alone(ulna):
    masking = "f = Reshape(r, [4, 3, 5, 7]); d = Add(f, w<5,7>); g = Reshape(d, [4, 5, 3, 7]); masked = Add(g, w<3,7>);"
    assert "attention" not in check(ulna, STACKED_INPUTS, stacked_heads(masking))


def part(name, begin, end, step=1, axis=-1, source="x"):
    return f"{name} = Slice({source}, [{begin}], [{end}], [{axis}], [{step}]);"


def stack(first, second, name, shape="2, 3, 5, 8"):
    return (
        f"{first}u = Unsqueeze({first}, [-1]); {second}u = Unsqueeze({second}, [-1]);"
        f"{name}s = Concat<axis=-1>({first}u, {second}u); {name} = Reshape({name}s, [{shape}]);"
    )


WHOLE = "float[2,3,5,8] x, float[2,1,5,8] c, float[2,1,5,8] s"
HALF = "float[2,3,5,8] x, float[5,4] c, float[5,4] s"
HALVES = part("a", 0, 4) + part("b", 4, 8)
NEIGHBOURS = part("a", 0, 8, 2) + part("b", 1, 8, 2)
QUARTER_TURN = "n = Neg(b); t = Concat<axis=-1>(n, a);"
BLEND = "p = Mul(x, c); q = Mul(t, s); y = Add(p, q)"
PRODUCTS = "ac = Mul(a, c); bs = Mul(b, s); bc = Mul(b, c); sa = Mul(s, a);"
PAIRS = PRODUCTS + "f = Sub(ac, bs); g = Add(sa, bc);"

ROTATIONS = {
    "llama": (WHOLE, HALVES + QUARTER_TURN + BLEND),
    "operands the other way round": (
        WHOLE,
        "a, b = Split<axis=3>(x); n = Mul(#-1, b); t = Concat<axis=3>(n, a);"
        "p = Mul(c, x); q = Mul(s, t); y = Add(q, p)",
    ),
    "gpt-j": (WHOLE, NEIGHBOURS + "n = Neg(b);" + stack("n", "a", "t") + BLEND),
    "unbound pairs": (
        WHOLE,
        "r = Reshape(x, [2, 3, 5, 4, 2]); a, b = Split<axis=4>(r); n = Neg(b); j = Concat<axis=4>(n, a);"
        "t = Reshape(j, [2, 3, 5, 8]);" + BLEND,
    ),
    "partial": (
        "float[2,3,5,11] z, float[5,8] c, float[5,8] s",
        part("x", 0, 8, source="z")
        + part("k", 8, 11, source="z")
        + HALVES
        + QUARTER_TURN
        + "p = Mul(x, c); q = Mul(t, s); o = Add(p, q); y = Concat<axis=-1>(o, k)",
    ),
    "between transposes": (
        "float[2,5,24] z, float[2,1,5,8] c, float[2,1,5,8] s",
        "r = Reshape(z, [2, 5, 3, 8]); x = Transpose<perm=[0,2,1,3]>(r);"
        + HALVES
        + QUARTER_TURN
        + "p = Mul(x, c); q = Mul(t, s); o = Add(p, q); y = Transpose<perm=[0,2,1,3]>(o)",
    ),
    "litert-torch": (HALF, HALVES + PAIRS + "y = Concat<axis=-1>(f, g)"),
    "litert-torch, partial": (
        "float[2,3,5,9] x, float[5,4] c, float[5,4] s",
        HALVES + part("k", 8, 9) + PAIRS + "y = Concat<axis=-1>(f, g, k)",
    ),
    "complex product": (HALF, NEIGHBOURS + PAIRS + stack("f", "g", "y")),
    "complex product that keeps the pairs' axis": (
        "float[2,3,5,4,2] x, float[5,4,1] c, float[5,4,1] s",
        "a, b = Split<axis=4>(x);" + PAIRS + "y = Concat<axis=4>(f, g)",
    ),
}


@pytest.mark.parametrize("name", ROTATIONS)
def test_a_rotary_embedding_is_recognised(ulna, name):
    assert check(ulna, *ROTATIONS[name]) == ["rotary"]


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        (WHOLE, HALVES + "t = Concat<axis=-1>(b, a);" + BLEND),
        (WHOLE, HALVES + "n = Neg(a); t = Concat<axis=-1>(b, n);" + BLEND),
        (WHOLE, HALVES + "n = Neg(a); t = Concat<axis=-1>(n, b);" + BLEND),
        (WHOLE, HALVES + "n = Mul(b, #-2); t = Concat<axis=-1>(n, a);" + BLEND),
        (WHOLE, HALVES + QUARTER_TURN + "p = Mul(x, c); q = Mul(t, s); y = Sub(p, q)"),
        (WHOLE, HALVES + "n = Neg(b);" + stack("n", "a", "t") + BLEND),
        (WHOLE, NEIGHBOURS + QUARTER_TURN + BLEND),
        (WHOLE, part("a", 0, 3) + part("b", 3, 8) + QUARTER_TURN + BLEND),
        (WHOLE, part("a", 0, 4) + part("b", 7, 3, -1) + QUARTER_TURN + BLEND),
        (WHOLE, part("a", 0, 1, axis=0) + part("b", 1, 2, axis=0) + "n = Neg(b); t = Concat<axis=0>(n, a);" + BLEND),
        (WHOLE + ", float[2,3,5,8] z", part("a", 0, 4, source="z") + part("b", 4, 8) + QUARTER_TURN + BLEND),
        ("float[2,3,5,8] x, float[5,1] c, float[5,1] s", HALVES + QUARTER_TURN + BLEND),
        ("float[2,3,5,8] x, float[5,8] c, float[8] s", HALVES + QUARTER_TURN + BLEND),
        (HALF, HALVES + PAIRS + "y = Concat<axis=-1>(g, f)"),
        (HALF, HALVES + PAIRS + "y = Concat<axis=2>(f, g)"),
        (HALF, NEIGHBOURS + PAIRS + "y = Concat<axis=-1>(f, g)"),
        (HALF, part("a", 0, 4) + part("b", 3, 7) + PAIRS + "y = Concat<axis=-1>(f, g)"),
        (HALF, HALVES + PRODUCTS + "f = Sub(ac, sa); g = Add(bs, bc); y = Concat<axis=-1>(f, g)"),
    ],
)
def test_what_only_resembles_a_rotary_embedding_is_left_alone(ulna, inputs, body):
    assert "rotary" not in check(ulna, inputs, body)


def test_a_rest_that_does_not_follow_the_turned_part_stays_apart(ulna):
    body = HALVES + part("k", 9, 12) + PAIRS + "y = Concat<axis=-1>(f, g, k)"
    assert "rotary" in check(ulna, "float[2,3,5,12] x, float[5,4] c, float[5,4] s", body)


def decoder_block():
    """One block as optimum exports it: rotation, a growing cache, repeated key heads and a mask, with open sizes."""

    def heads(name, count):
        return (
            f"{name}p = MatMul(z, w<8,{8 * count}>); {name}r = Reshape({name}p, [0, 0, {count}, 8]);"
            f"{name}t = Transpose<perm=[0,2,1,3]>({name}r);"
        )

    def turn(name):
        return (
            part(f"{name}a", 0, 4, source=f"{name}t")
            + part(f"{name}b", 4, 8, source=f"{name}t")
            + f"{name}n = Neg({name}b); {name}j = Concat<axis=-1>({name}n, {name}a);"
            f"{name}c = Mul({name}t, c); {name}s = Mul({name}j, s); {name}o = Add({name}c, {name}s);"
        )

    def repeat(name, fresh):
        return (
            f"{name}present = Concat<axis=2>({name}past, {fresh}); {name}u = Unsqueeze({name}present, [2]);"
            f"{name}e = Expand({name}u, [1, 1, 3, 1, 1]); {name} = Reshape({name}e, [0, 6, -1, 8]);"
        )

    model = make_model(
        "float[b,n,8] z, float[b,1,n,8] c, float[b,1,n,8] s, float[b,2,m,8] kpast, float[b,2,m,8] vpast,"
        "float[b,1,n,t] mask",
        heads("q", 6)
        + heads("k", 2)
        + heads("v", 2)
        + turn("q")
        + turn("k")
        + repeat("k", "ko")
        + repeat("v", "vt")
        + "kk = Transpose<perm=[0,1,3,2]>(k); r = MatMul(qo, kk); d = Mul(r, #0.05); e = Add(d, mask); p = Softmax(e);"
        "o = MatMul(p, v); j = Transpose<perm=[0,2,1,3]>(o); y = Reshape(j, [0, 0, 48])",
    )
    for name in ("kpresent", "vpresent"):
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    return model


@pytest.mark.parametrize("batch", [1, 2])
def test_a_decoders_step_reads_its_cache_in_place_and_serves_every_length(batch):
    model = decoder_block()
    engine = load(model.SerializeToString(), threads=1)
    random = np.random.default_rng(0)
    for past in (5, 40, 300):
        shapes = [(1, 8), (1, 1, 8), (1, 1, 8), (2, past, 8), (2, past, 8), (1, 1, past + 1)]
        feeds = [random.standard_normal((batch, *shape), np.float32) for shape in shapes]
        feeds[-1][0, ..., : past // 2] = np.finfo(np.float32).min  # Padding on the left.
        assert_same(engine.run(*feeds), run_onnxruntime(model, feeds), rtol=1e-4, atol=1e-4)
    assert engine.compile_stats.compiles == 1
    layers = [layer for layer in engine.profile(*feeds)["layers"] if layer["kernel"] != "view"]
    kernels = [layer["kernel"] for layer in layers]
    assert (kernels.count("rotary"), kernels.count("streamed attention")) == (2, 1)
    assert not {"Transpose", "Slice", "Binary", "Unary"} & {layer["type"] for layer in layers}


@pytest.mark.parametrize(("channels", "is_split"), [(24, True), (4, False)])
def test_a_wide_signal_stays_channels_last_through_its_instance_norm(ulna, channels, is_split):
    body = f"""a = Conv(x, w<{channels},1,5>); b = InstanceNormalization(a, w<{channels}>, w<{channels}>);
        c = Tanh(b); y = Conv(c, w<1,{channels},2>)"""
    kernels = check(ulna, "float[2,1,90] x", body)
    assert ("layer norm" in kernels) == (not is_split)
    assert not (is_split and "Transpose" in kernels)
