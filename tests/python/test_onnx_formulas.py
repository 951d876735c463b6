"""ONNX's operators that are not spatial, in the opsets, types and shapes that its own node tests leave out."""

from itertools import product

import numpy as np
import pytest
from onnx_formulas import Constant, Node, check, refusal

FLOATS = ["float16", "float32", "float64"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FAMILIES = []


def family(function):
    FAMILIES.append(function)
    return function


class Draw:
    def __init__(self):
        self.random = np.random.default_rng(5)

    def __call__(self, *shape, dtype="float32"):
        if dtype in FLOATS:
            return np.asarray(self.random.normal(size=shape), dtype)
        return self.integers(0 if dtype[0] in "ub" else -9, 2 if dtype == "bool" else 9, *shape, dtype=dtype)

    def positive(self, *shape, dtype="float32"):
        return np.asarray(self.random.uniform(1, 4, shape), dtype)

    def integers(self, low, high, *shape, dtype="int64"):
        return np.asarray(self.random.integers(low, high, shape), dtype)

    def choice(self, *options):
        return options[self.random.integers(len(options))]


def oracle_for(dtype):
    """ONNX Runtime has most operators in few other types."""
    return "runtime" if dtype in ("float16", "float32") else "reference"


@family
def activations(draw):
    plain = "Abs Neg Relu Sigmoid Tanh Exp Floor Ceil Round Sign Softplus Softsign HardSwish Mish Sin Atan Sinh Asinh"
    tuned = {
        "LeakyRelu": {"alpha": 0.3},
        "Elu": {"alpha": 2.0},
        "Selu": {"alpha": 0.5, "gamma": 3.0},
        "HardSigmoid": {"alpha": 0.4, "beta": 0.3},
        "ThresholdedRelu": {"alpha": 0.25},
        "Shrink": {"lambd": 0.25, "bias": 1.5},
        "Gelu": {"approximate": "tanh"},
    }
    for dtype in FLOATS:
        for name in [*plain.split(), *tuned]:
            yield Node(name, draw(3, 7, dtype=dtype), oracle=oracle_for(dtype))
        for name, attributes in tuned.items():
            yield Node(name, draw(19, dtype=dtype), oracle=oracle_for(dtype), **attributes)
    for alpha in (1.0, 0.3, -2.0):
        yield Node("Celu", draw(19), alpha=alpha)
        yield Node("Swish", draw(19), alpha=alpha, opset=24)
        yield Node("com.microsoft.QuickGelu", draw(19), alpha=alpha)
    for slopes in (draw(), draw(1), draw(3, 1, 1), draw(5)):
        yield Node("PRelu", draw(2, 3, 4, 5), Constant(slopes))
    for dtype in INTEGERS:
        yield Node("Shrink", draw(19, dtype=dtype), lambd=2.5, bias=1.5)
    yield Node("com.microsoft.Gelu", draw(2, 9))
    yield Node("com.microsoft.FastGelu", draw(2, 9))
    yield Node("com.microsoft.FastGelu", draw(2, 9), Constant(draw(9)))
    yield Node("com.microsoft.BiasGelu", draw(2, 9), Constant(draw(9)))


@family
def arithmetic(draw):
    for dtype in FLOATS + INTEGERS:
        a, b = draw(2, 1, 5, dtype=dtype), draw.positive(3, 1, dtype=dtype)
        for name in ("Add", "Sub", "Mul", "Div", "Less", "GreaterOrEqual", "Equal", "Max", "Min"):
            yield Node(name, a, b, oracle="reference")
        yield Node("Mod", a, b if dtype[0] == "u" else -b, fmod=1)
        yield Node("Where", draw(3, 5, dtype="bool"), a, b, oracle=np.where)
        yield Node("Max", a, Constant([1], dtype), oracle=np.maximum)
        yield Node("Min", a, Constant([[[[1]]]], dtype), oracle=np.minimum)
        for low, high in ((1, 3), (3, 1), (None, 2), (1, None)):
            for wrap in (Constant, np.asarray):
                yield Node("Clip", a, *(x and wrap(x, dtype) for x in (low, high)), oracle=np.clip)
        if dtype in INTEGERS:
            yield Node("Mod", a, b if dtype[0] == "u" else -b)
            yield Node("BitwiseXor", a, b)
            yield Node("BitShift", a, b, direction="LEFT", oracle=np.left_shift, opset=28)
    yield Node("Mean", *[np.array([6e4], "float16")] * 2)
    # Bounds that float32 cannot hold.
    yield Node("Clip", 2**60 + draw(9, dtype="int64"), Constant(2**60 + 1), Constant(2**63 - 1))
    yield Node("Clip", draw(9, dtype="float64") / 1e9 + 0.1, Constant(0.1), oracle=np.maximum)
    yield Node("Clip", np.array([-np.inf, np.nan, np.inf, 1], "float32"), min=0.0, opset=7)
    for name in ("Sum", "Mean", "Max", "Min"):
        yield Node(name, draw(4))
        yield Node(name, draw(4), draw(3, 1), draw(2, 1, 1), draw())
    special = np.array([-np.inf, np.nan, np.inf, 0], "float32")
    for negative, positive in product((0, 1), repeat=2):
        yield Node("IsInf", special, detect_negative=negative, detect_positive=positive)


@family
def powers(draw):
    for dtype, exponent in product(FLOATS, (0, 1, 2, 3, 4, 0.5, -0.5, -1, 1.7)):
        yield Node("Pow", draw.positive(2, 5, dtype=dtype), Constant(exponent, dtype))
    for base, exponent in product(("float32", "float64", "int32", "int64"), repeat=2):
        yield Node("Pow", draw.positive(2, 5, dtype=base), draw.positive(5, dtype=exponent))
    yield Node("Pow", draw(5), Constant([[2]], "float32"))
    yield Node("Pow", np.array([[-2], [-1], [1], [3]]), np.array([-3, -2, 0, 5]))


@family
def reductions(draw):
    names = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]
    for name, dtype in product(names, ("float16", "float32", "float64", "int32")):
        x = draw.positive(2, 3, 1, 2, dtype=dtype) // (2 if name == "Prod" else 1)
        axes = draw.choice([0], [-1], [1, 3], [2], [3, 0, -3])
        yield Node("Reduce" + name, x, axes=axes, keepdims=draw.choice(0, 1), opset=11)
        yield Node("Reduce" + name, x, Constant(axes), keepdims=draw.choice(0, 1))
        yield Node("Reduce" + name, x, keepdims=draw.choice(0, 1))
    for name in names:
        yield Node("Reduce" + name, draw.positive(2, 3), noop_with_empty_axes=1)
        yield Node("Reduce" + name, draw.positive())
    extremes = np.array([[-np.inf, -np.inf], [np.inf, 1], [900, 901], [-900, -np.inf]], "float32")
    yield Node("ReduceLogSumExp", extremes, Constant([1]), keepdims=0, oracle=lambda x, _: np.logaddexp(*x.T))
    for name, dtype, last in product(("ArgMax", "ArgMin"), ("float32", "int32", "uint8"), (0, 1)):
        x = draw.integers(0, 3, 3, 4, 5, dtype=dtype)
        yield Node(name, x, axis=draw.choice(0, 1, -1), keepdims=draw.choice(0, 1), select_last_index=last)
    for dtype, exclusive, reverse in product(("float32", "int64"), (0, 1), (0, 1)):
        for name in ("CumSum", "CumProd"):
            x = draw(3, 4, 2, dtype=dtype)
            yield Node(name, x, Constant(-2), exclusive=exclusive, reverse=reverse, opset=26)
    for name, opset, axis in product(("Softmax", "LogSoftmax", "Hardmax"), (7, 11, 13), (None, 0, 2, 3)):
        dtype = draw.choice(*FLOATS[: 2 if name == "Hardmax" else 3])
        yield Node(name, draw(2, 3, 4, 5, dtype=dtype), axis=axis, opset=opset)


@family
def normalizations(draw):
    for dtype, shape in product(FLOATS, ((3, 4), (2, 4, 5), (2, 4, 3, 5), (1, 4, 2, 3, 2))):
        x, oracle = draw(*shape, dtype=dtype), oracle_for(dtype)
        gain, bias, mean, variance = (Constant(draw.positive(4, dtype=dtype)) for _ in range(4))
        yield Node("BatchNormalization", x, gain, bias, mean, variance, epsilon=0.1, opset=draw.choice(7, 9, 15))
        yield Node("LpNormalization", x, p=draw.choice(1, 2), axis=draw.choice(0, 1, -1))
        axis = draw.choice(1, -1, -2)
        scale = Constant(draw(*shape[axis:], dtype=dtype))
        yield Node("LayerNormalization", x, scale, draw(shape[-1], dtype=dtype), axis=axis, outputs=3)
        yield Node("RMSNormalization", x, scale, axis=axis, epsilon=0.1, opset=23)
        if len(shape) > 2:
            yield Node("InstanceNormalization", x, gain, bias, oracle=oracle)
            yield Node("GroupNormalization", x, gain, bias, num_groups=2)
    statistics = [Constant(draw.positive(3, 4)) for _ in range(4)]
    yield Node("BatchNormalization", draw(2, 3, 4), *statistics, spatial=0, opset=7)
    yield Node("BatchNormalization", draw(5), *(draw.positive(1) for _ in range(4)))
    yield Node("LpNormalization", np.zeros((2, 3), "float32"))
    yield Node("MeanVarianceNormalization", draw(2, 3, 4, 5), axes=[1, -1])
    yield Node("LRN", draw(2, 7, 3, 2), size=5, alpha=0.3, beta=0.6, bias=2.0)
    yield Node("SimplifiedLayerNormalization", draw(2, 3, 8), draw(8), opset=15)
    x, sums = draw(2, 3, 8), [True, False, False, True]
    yield Node("com.microsoft.SkipLayerNormalization", x, draw(3, 8), draw(8))
    yield Node("com.microsoft.SkipLayerNormalization", x, draw(2, 3, 8), draw(8), draw(8), draw(8), outputs=sums)
    yield Node("com.microsoft.SkipSimplifiedLayerNormalization", x, draw(2, 3, 8), draw(8), draw(8), outputs=sums)
    words, segments, places = (draw.integers(0, size, 2, 3, dtype="int32") for size in (9, 2, 5))
    tables, mask = [draw(9, 8), draw(5, 8), draw(2, 8)], np.array([[1, 1, 0], [1, 0, 0]], "int32")
    embed = "com.microsoft.EmbedLayerNormalization"
    yield Node(embed, words, segments, *tables, draw(8), draw(8), mask, places, outputs=3)
    yield Node(embed, words, None, *tables[:2], None, draw(8), draw(8), outputs=2)


@family
def products(draw):
    shapes = [
        ((4,), (4,)),
        ((4,), (2, 4, 3)),
        ((2, 3, 4), (4,)),
        ((3, 4), (2, 1, 4, 5)),
        ((2, 1, 3, 4), (3, 4, 2)),
        ((2, 3, 4), (4, 5)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ]
    for dtype, (a, b) in product([*FLOATS, "int32", "uint32", "int64", "uint64"], shapes):
        yield Node(
            "MatMul", draw(*a, dtype=dtype), draw.choice(Constant, np.asarray)(draw(*b, dtype=dtype)), oracle=np.matmul
        )
    yield Node("MatMul", draw(2, 3, dtype="int64") * 2**55 + 1, draw(3, 2, dtype="int64"), oracle=np.matmul)
    for dtype, c, left, right in product(FLOATS, (None, (), (5,), (1, 5), (3, 1), (3, 5)), (0, 1), (0, 1)):
        a, b = draw(3, 4, dtype=dtype), draw(4, 5, dtype=dtype)
        inputs = [a.T if left else a, Constant(b.T if right else b), None if c is None else draw(*c, dtype=dtype)]
        yield Node(
            "Gemm", *inputs, transA=left, transB=right, alpha=draw.choice(None, 0.5), beta=draw.choice(None, 2.0)
        )
    fused = "com.microsoft.FusedGemm"
    yield Node(fused, draw(3, 4), draw(4, 5), draw(5), activation="Relu")
    yield Node(fused, draw(3, 4), draw(4, 5), draw(5), activation="LeakyRelu", activation_alpha=0.3)
    for flags in product((0, 1), repeat=4):
        attributes = dict(zip(("transA", "transB", "transBatchA", "transBatchB"), flags, strict=True))
        yield Node("com.microsoft.FusedMatMul", draw(3, 3, 3, 3), draw(3, 3, 3, 3), alpha=0.5, **attributes)
    for shape in ((1, 1), (3, 2, 2), (2, 2, 6, 6)):
        yield Node("Det", draw(*shape))
    yield Node("Det", np.array([[[0, 1], [0, 2]], [[0, 1], [2, 0]]], "float32"))


@family
def einsums(draw):
    def node(equation, *shapes):
        dtype = draw.choice("float32", "float64", "int32", "int64", "int8")
        operands = [draw(*shape, dtype=dtype) for shape in shapes]
        return Node("Einsum", *operands, equation=equation, oracle=lambda *x: np.einsum(equation, *x))

    yield node("...ij, ...jk", (2, 1, 3, 4), (5, 4, 2))
    yield node("i...j,j...->...i", (2, 3, 1, 4), (4, 5))
    yield node("bA,ac", (2, 3), (4, 5))
    yield node("ij,ij->i", (3, 1), (3, 4))
    yield node("ij,jk", (3, 0), (0, 2))
    yield node(",i", (), (3,))
    sizes = {"a": 2, "b": 3, "c": 1, "d": 4, "e": 2}
    for _ in range(150):
        terms = [
            "".join(draw.random.choice(list(sizes), draw.choice(1, 2, 3, 4))) for _ in range(draw.choice(1, 2, 2, 3))
        ]
        letters = draw.random.permutation(sorted(set("".join(terms))))
        result = draw.choice("", *["->" + "".join(letters[:count]) for count in range(4)])
        yield node(",".join(terms) + result, *([sizes[letter] for letter in term] for term in terms))


@family
def indexing(draw):
    for axis, index in product((0, 1, -1), ("int32", "int64")):
        data = draw(3, 4, 5, dtype=draw.choice("float32", "int64", "uint8", "float16", "bool"))
        for shape in ((), (1,), (2, 3), (0,)):
            yield Node(
                "Gather", data, draw.choice(Constant, np.asarray)(draw.integers(-3, 3, *shape, dtype=index)), axis=axis
            )
        for shape in ((3, 4, 5), (3, 2, 4), (2, 4, 1)):
            indices = draw.integers(-3, 3, *shape, dtype=index)
            yield Node("GatherElements", data, indices, axis=axis)
            reduction = draw.choice("add", "mul", "max", "min")
            yield Node("ScatterElements", draw(3, 4, 5), indices, draw(*shape), axis=axis, reduction=reduction)
        yield Node("Compress", data, draw(3, dtype="bool"), axis=axis)
        yield Node("NonZero", data.astype("float32") * draw(4, 5, dtype="bool"))
    for batch, depth in ((0, 1), (0, 3), (1, 2), (2, 1)):
        yield Node("GatherND", draw(3, 4, 5), draw.integers(-3, 3, 3, 4, 2, depth), batch_dims=batch)
    yield Node("ScatterND", draw(3, 4, 5), draw.integers(-3, 3, 6, 2), draw(6, 5), reduction="add")
    yield Node("Compress", draw(2, 3), np.zeros(4, "bool"))
    for axis in (0, 1, -1):
        yield Node("OneHot", draw.integers(-6, 6, 3, 4), Constant(4), draw(2), axis=axis)
    for upper, k in product((0, 1), (None, -1, 2, 9)):
        yield Node("Trilu", draw(2, 3, 5), k, upper=upper)
    yield Node("Trilu", draw(3, 3), 2**63 - 1, oracle=lambda x, _: np.zeros_like(x))
    yield Node("ReverseSequence", draw(4, 3, 2), np.array([4, 1, 2]))
    yield Node("ReverseSequence", draw(3, 4), np.array([4, 1, 2]), batch_axis=0, time_axis=1)
    yield Node("TensorScatter", draw(2, 3, 5, 2), draw(2, 3, 2, 2), np.array([4, 1]), mode="circular", opset=24)
    yield Node("TensorScatter", draw(2, 5, 3), draw(2, 2, 3), opset=24)


@family
def ranking(draw):
    for dtype, axis, largest in product(("float32", "float64", "int64"), (0, 1, -1), (0, 1)):
        yield Node("TopK", draw(4, 5, 6, dtype=dtype) // 1, Constant([3]), axis=axis, largest=largest, outputs=2)
    yield Node("TopK", draw(4, 5), k=2, outputs=2, opset=9)
    for dtype, axis, order in product(("float32", "int64", "int8"), (None, 0, 1, -1), (0, 1)):
        data = draw.integers(-1, 2, 3, 3, 3, dtype=dtype)[np.ix_(*draw.integers(0, 3, 3, 5))]
        yield Node("Unique", data, axis=axis, sorted=order, outputs=4)
    for centred, most, least in product((0, 1), (0, 3, 2**63 - 1), (None, 0.5)):
        boxes, scores = draw.positive(2, 20, 4), draw(2, 3, 20)
        thresholds = [np.array([0.2], "float32"), least and Constant([least], "float32")]
        yield Node("NonMaxSuppression", boxes, scores, Constant([most]), *thresholds, center_point_box=centred)


@family
def attention(draw):
    for _ in range(60):
        dtype, past, groups = draw.choice("float32", "float32", "float64"), draw.choice(0, 3), draw.choice(1, 2, 4)
        q, k, v = (draw(2, *shape, dtype=dtype) for shape in ((4, 3, 8), (groups, 5, 8), (groups, 5, 6)))
        attributes = {
            "is_causal": draw.choice(0, 1),
            "scale": draw.choice(None, 0.2),
            "softcap": draw.choice(None, None, 2.0),
        }
        attributes |= {"left_window_size": draw.choice(None, 1), "right_window_size": draw.choice(None, 1)}
        if draw.choice(False, True):
            q, k, v = (x.swapaxes(1, 2).reshape(2, x.shape[2], -1) for x in (q, k, v))
            attributes |= {"q_num_heads": 4, "kv_num_heads": groups}
        shape = (*draw.choice((), (4,), (2, 1), (2, 4)), 3, past + draw.choice(5, 5, 4))
        mask = draw.choice(None, draw(*shape, dtype=dtype), draw(*shape, dtype="bool"))
        cache = [draw(2, groups, past, depth, dtype=dtype) if past else None for depth in (8, 6)]
        lengths = None if past else draw.choice(None, np.array([2, 4]))
        shown = draw.choice(None, None, None, 1, 2, 3)
        outputs = 4 if shown else 3 if past else 1
        yield Node(
            "Attention",
            q,
            k,
            v,
            mask,
            *cache,
            lengths,
            qk_matmul_output_mode=shown,
            outputs=outputs,
            opset=25,
            oracle="reference",
            **attributes,
        )
    for interleaved, turned, shape in product((0, 1), (0, 4), ((2, 3, 16), (2, 2, 3, 8))):
        x, tables, places = draw(*shape), [draw(9, turned // 2 or 4) for _ in range(2)], draw.integers(0, 9, 2, 3)
        attributes = {"interleaved": interleaved, "rotary_embedding_dim": turned, "num_heads": 2}
        yield Node("RotaryEmbedding", x, *tables, places, opset=23, **attributes)
        yield Node("com.microsoft.RotaryEmbedding", x, draw.choice(places, np.array([2])), *tables, **attributes)


@family
def microsoft_attention(draw):
    for causal, past in product((0, 1), (0, 2)):
        flags = draw(2, 3, 3 + past, dtype="bool") | (np.arange(3 + past) == 0)
        masks = [None, np.array([2, 3], "int32"), flags[:, 0].astype("int32"), flags.astype("int32")]
        for mask in masks:
            attributes = {"num_heads": 2, "unidirectional": causal, "scale": draw.choice(None, 0.3)}
            bias = None if past else draw.choice(None, draw(1, 2, 3, 3))
            inputs = [draw(2, 3, 5), Constant(draw(5, 24)), Constant(draw(24)), mask]
            cache = draw(2, 2, 2, past, 4) if past else None
            yield Node("com.microsoft.Attention", *inputs, cache, bias, outputs=2 if past else 1, **attributes)
            inputs = [draw(2, 3, 8), draw(2, 3, 8), draw(2, 3, 8), draw.choice(None, draw(24)), mask, bias]
            inputs += list(cache) if past else []
            yield Node("com.microsoft.MultiHeadAttention", *inputs, outputs=3 if past else 1, **attributes)
    inputs = [draw(2, 4, 5), draw(5, 20), draw(20), np.array([3, 4, 1, 2], "int32")]
    yield Node("com.microsoft.Attention", *inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 4])
    yield Node(
        "com.microsoft.MultiHeadAttention", draw(2, 3, 8), draw(2, 2, 5, 4), draw(2, 2, 5, 4), draw(24), num_heads=2
    )


@pytest.mark.parametrize("make", FAMILIES, ids=lambda make: make.__name__)
def test_agrees_with_an_oracle(ulna, make):
    check(ulna, list(make(Draw())))


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


FAULTS = [
    (Node("Einsum", ones(2, 3), equation="ii"), "no diagonal"),
    (Node("Einsum", ones(2), ones(3), equation="i,i"), "sizes 2 and 3"),
    (Node("Einsum", ones(2), equation="i->j"), "come from an operand"),
    (Node("Einsum", ones(2), equation="..i"), "must be letters"),
    (Node("Einsum", ones(2), equation="i,j"), "not for 1 operands"),
    (Node("Gemm", ones(1, 3), ones(3, 2), ones(4, 2)), "does not broadcast"),
    (Node("MatMul", ones(), ones(2)), "cannot multiply"),
    (Node("Gather", ones(3), np.array([3])), "out of range"),
    (Node("GatherElements", ones(2, 2), ones(2, 3, dtype="int64")), "do not fit"),
    (Node("TopK", ones(3), Constant([4]), outputs=2), "cannot take 4"),
    (Node("OneHot", ones(2, dtype="int64"), Constant(-1), ones(2)), "depth"),
    (Node("GroupNormalization", ones(1, 4, 2), ones(4), ones(4), num_groups=0), "0 groups"),
    (Node("Attention", ones(1, 2, 4), ones(1, 2, 4), ones(1, 2, 4), opset=23), "0 heads"),
    (Node("BatchNormalization", ones(2, 1), *[ones(1)] * 4, outputs=5, opset=9), "training mode"),
    (Node("Det", ones(257, 257)), "more than 256 rows"),
    (Node("Div", ones(2, dtype="int32"), np.zeros(2, "int32")), "divided by zero"),
]


@pytest.mark.parametrize(("node", "words"), FAULTS, ids=[words for _, words in FAULTS])
def test_says_what_is_wrong(ulna, node, words):
    assert words in refusal(ulna, node)
