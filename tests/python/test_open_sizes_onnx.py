"""ONNX operators on inputs with open sizes: one engine serves many shapes without compiling for each of them."""

from collections.abc import Callable

import numpy as np
import pytest
import ulna
from onnx import TensorProto
from onnx_builder import Graph, assert_same, run_onnxruntime

# The first sizes are all equal, so that a lowering which relies on that by mistake fails on the next.
SIZES = [dict(zip("bnm", row, strict=True)) for row in [(8, 8, 8), (5, 9, 14), (6, 17, 7), (4, 12, 12), (7, 30, 21)]]
SIZES += [{"b": 4 + k % 3, "n": 10 + 3 * k, "m": 27 - 2 * k} for k in range(7)]
# These are compiled as constants, or fall on the other side of a guard.
SMALL_SIZES = [dict(zip("bnm", row, strict=True)) for row in [(1, 5, 6), (2, 4, 4), (3, 6, 5)]]
LAST = np.iinfo(np.int64).max


class Open(Graph):
    """An axis of an input is a number, or a formula of the sizes b, n and m."""

    def __init__(self, opset: int) -> None:
        super().__init__(opset)
        self.rng = np.random.default_rng(0)
        self.feeds: list[Callable[[dict[str, int]], np.ndarray]] = []

    def fed(self, make, *shape):
        def feed(sizes):
            return np.asarray(make([eval(str(size), {}, sizes) for size in shape], sizes))

        self.feeds.append(feed)
        return self.input(feed(SIZES[0]), shape)

    def floats(self, *shape):
        return self.fed(lambda shape, _: self.rng.standard_normal(shape, np.float32), *shape)

    def integers(self, low, high, *shape, dtype=np.int64):
        return self.fed(lambda shape, _: self.rng.integers(low, high, shape).astype(dtype), *shape)

    def flags(self, *shape):
        """A third of them are set, and so at least two."""
        return self.fed(lambda shape, _: self.rng.permutation(np.prod(shape)).reshape(shape) % 3 == 0, *shape)

    def number(self, formula, *shape):
        """A size that the model learns only from the elements of an input."""
        return self.fed(lambda shape, sizes: np.full(shape, eval(formula, {}, sizes)), *shape)

    def size(self, x, axis):
        return self.op("Shape", x, start=axis, end=axis + 1)

    def scalar(self, x, axis):
        return self.op("Gather", self.op("Shape", x), np.int64(axis))

    def join(self, *parts):
        return self.op("Concat", *(part if isinstance(part, str) else ints(part) for part in parts), axis=0)


def ints(*values):
    return np.array(values, np.int64)


def ones(*shape):
    return np.ones(shape, np.float32)


def weights(*shape, dtype=np.int8):
    return np.random.default_rng(1).integers(0, 50, shape).astype(dtype)


def simple(name, *constants, shape=("b", "n", "m"), **attributes):
    return lambda g: g.op(name, g.floats(*shape), *constants, **attributes)


def sized(build):
    """`build` also gets an input [b, n, m], and each of its sizes as a vector of one element."""

    def case(g):
        x = g.floats("b", "n", "m")
        return build(g, x, *(g.size(x, axis) for axis in range(3)))

    return case


def padded_to_eights(g, x, b, n, m):
    missing = g.op("Sub", ints(8), g.op("Mod", n, ints(8)))
    return g.op("Pad", x, g.join(0, 0, 0, 0, g.op("Add", missing, ints(2)), 0))


def branch(g, x, b, n, m):
    def arm(name):
        inner = Graph()
        inner.output(inner.op(name, x))
        return inner

    return g.op("If", g.op("Greater", n, ints(15)), then_branch=arm("Abs"), else_branch=arm("Neg"))


def range_to(g, end):
    return g.op("Range", np.int64(0), end, np.int64(1))


def scaled(g, size, factor):
    product = g.op("Mul", g.op("Cast", size, to=TensorProto.FLOAT), np.float32(factor))
    return g.op("Cast", g.op("Floor", product), to=TensorProto.INT64)


def masked_update(g):
    x = g.floats("b", "n")
    places = g.op("Transpose", g.op("NonZero", g.flags("b", "n")))
    return g.op("ScatterND", x, places, g.op("Neg", g.op("GatherND", x, places)))


def attention(past=False, mask=False, **attributes):
    def case(g):
        inputs = [g.floats("b", 4, "n", 8), g.floats("b", 2, "n", 8), g.floats("b", 2, "n", 8)]
        inputs.append(g.floats("n", "n+m" if past else "n") if mask else None)
        inputs += [g.floats("b", 2, "m", 8) for _ in range(2 if past else 0)]
        return g.op("Attention", *inputs, outputs=3 if past else 1, **attributes)

    return case


def multi_head(g):
    inputs = [*(g.floats("b", "n", 16) for _ in range(3)), None, g.integers(1, 4, "b", dtype=np.int32), None]
    inputs += [g.floats("b", 2, "m", 8) for _ in range(2)]
    return g.op("com.microsoft.MultiHeadAttention", *inputs, outputs=3, num_heads=2, unidirectional=1)


def projecting(g):
    inputs = [g.floats("b", "n", 16), weights(16, 48, dtype=np.float32) / 500, ones(48)]
    inputs += [g.integers(1, 2, "b", "n+m", dtype=np.int32), g.floats(2, "b", 2, "m", 8)]
    return g.op("com.microsoft.Attention", *inputs, outputs=2, num_heads=2, unidirectional=1)


def chunks(g):
    parts = g.op("SplitToSequence", g.floats("b", "n", 6), np.int64(2), axis=2)
    return [g.op("SequenceAt", parts, np.int64(1)), g.op("ConcatFromSequence", parts, axis=1)]


def bytes_of(g, *shape):
    return g.integers(0, 256, *shape, dtype=np.uint8)


TABLE = weights(64, 4, dtype=np.float32) / 50
U8, I8 = (np.float32(0.5), np.uint8(100)), (np.float32(0.25), np.int8(0))

ONE_PLAN = {
    "Shape": simple("Shape"),
    "Size": simple("Size"),
    "Flatten": simple("Flatten", axis=2),
    "Squeeze": simple("Squeeze", shape=("b", 1, "n")),
    "Unsqueeze": simple("Unsqueeze", ints(1)),
    "Reshape": simple("Reshape", ints(0, -1)),
    "Reshape to sizes": sized(lambda g, x, b, n, m: g.op("Reshape", x, g.join(g.op("Mul", m, b), -1))),
    "Expand": sized(lambda g, x, b, n, m: g.op("Expand", g.floats("n", 1), g.join(b, 1, m))),
    "Tile": sized(lambda g, x, b, n, m: g.op("Tile", g.floats("n", 3), g.join(2, b))),
    "ConstantOfShape": sized(lambda g, x, b, n, m: g.op("ConstantOfShape", g.join(n, m), value=ones(1))),
    "EyeLike": simple("EyeLike", shape=("n", "m"), k=1),
    "Range": sized(lambda g, x, b, n, m: g.op("Range", np.int64(1), g.scalar(x, 1), np.int64(2))),
    "Range to a scaled size": sized(lambda g, x, b, n, m: range_to(g, scaled(g, g.scalar(x, 1), 1.5))),
    "Range to a clipped size": sized(lambda g, x, b, n, m: range_to(g, g.op("Clip", g.scalar(x, 1), np.int64(3)))),
    "a size as a float": sized(lambda g, x, b, n, m: g.op("Div", x, g.op("Cast", m, to=TensorProto.FLOAT))),
    "Slice": simple("Slice", ints(1, -3), ints(-1, LAST), ints(1, 2)),
    "Slice in steps": simple("Slice", ints(0, -1), ints(LAST, -LAST), ints(1, 2), ints(2, -3)),
    "Slice of a table": sized(lambda g, x, b, n, m: g.op("Slice", TABLE, b, g.op("Add", b, n))),
    "Split": simple("Split", outputs=2, num_outputs=2, axis=1),
    "Split by sizes": sized(lambda g, x, b, n, m: g.op("Split", g.floats("n+m"), g.join(n, m), outputs=2)),
    "Concat": lambda g: g.op("Concat", g.floats("b", "n"), g.floats("b", "m"), axis=1),
    **{
        f"Pad, {mode}": simple("Pad", ints(0, 2, -1, 0, 3, 1), mode=mode)
        for mode in ["constant", "reflect", "edge", "wrap"]
    },
    **{
        f"Pad by sizes, {mode}": sized(
            lambda g, x, b, n, m, mode=mode: g.op("Pad", g.floats("n+m"), g.join(n, m), mode=mode)
        )
        for mode in ["constant", "reflect", "edge", "wrap"]
    },
    "Pad to a multiple": sized(padded_to_eights),
    "CenterCropPad": simple("CenterCropPad", ints(3, 40), axes=[1, 2]),
    "DepthToSpace": simple("DepthToSpace", shape=("b", 8, "n", "m"), blocksize=2, mode="CRD"),
    "SpaceToDepth": simple("SpaceToDepth", shape=("b", 3, "2*n", "2*m"), blocksize=2),
    "Gather": lambda g: g.op("Gather", g.floats("b", "n"), g.integers(-3, 3, "m"), axis=1),
    "Gather of the last": simple("Gather", np.int64(-1), axis=1),
    "Gather at a size": sized(lambda g, x, b, n, m: g.op("Gather", TABLE, g.scalar(x, 1))),
    "GatherElements": lambda g: g.op("GatherElements", g.floats("b", "n", 3), g.integers(0, 4, "b", "m", 3), axis=1),
    "ScatterElements": lambda g: g.op(
        "ScatterElements", g.floats("b", "n"), g.integers(-1, 1, "m", "n"), g.floats("m", "n"), reduction="max"
    ),
    "OneHot": sized(lambda g, x, b, n, m: g.op("OneHot", g.integers(-3, 3, "b"), n, np.float32([0, 1]))),
    "ReverseSequence": lambda g: g.op("ReverseSequence", g.floats("n", "b"), g.integers(1, 4, "b")),
    "TensorScatter": lambda g: g.op(
        "TensorScatter", g.floats("b", "n+m", 2), g.floats("b", "n", 2), g.integers(0, 50, "b"), mode="circular"
    ),
    "TopK": simple("TopK", ints(3), outputs=2, axis=1),
    "TopK of a size": sized(lambda g, x, b, n, m: g.op("TopK", g.floats("n+m"), n, outputs=2, largest=0)),
    "Trilu": simple("Trilu", np.int64(1)),
    **{name: simple(name, ints(1)) for name in ["ReduceMean", "ReduceMax", "ReduceL2", "ReduceLogSumExp"]},
    **{name: simple(name, axis=1) for name in ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"]},
    "ArgMax": simple("ArgMax", axis=1, select_last_index=1),
    "CumSum": simple("CumSum", np.int64(1)),
    "SoftmaxCrossEntropyLoss": lambda g: g.op("SoftmaxCrossEntropyLoss", g.floats("b", "n"), g.integers(0, 4, "b")),
    "LayerNormalization": simple("LayerNormalization", ones(6), ones(6), shape=("b", "n", 6)),
    "EmbedLayerNormalization": lambda g: g.op(
        "com.microsoft.EmbedLayerNormalization",
        *(g.integers(0, 64, "b", "n", dtype=np.int32), None, TABLE, TABLE, None, ones(4), ones(4)),
        outputs=2,
    ),
    "InstanceNormalization": simple("InstanceNormalization", ones(3), ones(3), shape=("b", 3, "n", "m")),
    "GroupNormalization": simple("GroupNormalization", ones(6), ones(6), shape=("b", 6, "n"), num_groups=2),
    "BatchNormalization": simple("BatchNormalization", *[ones(3)] * 4, shape=("b", 3, "n")),
    "MeanVarianceNormalization": simple("MeanVarianceNormalization", shape=("b", 3, "n", "m")),
    "LRN": simple("LRN", shape=("b", 5, "n", "m"), size=3),
    "MatMul": lambda g: g.op("MatMul", g.floats("b", "n", "m"), g.floats("b", "m", "n")),
    "Gemm": simple("Gemm", TABLE, ones(64), shape=("n", 4), transB=1),
    "Einsum": lambda g: g.op("Einsum", g.floats("b", "n", 4), g.floats("b", "m", 4), equation="bik,bjk->bji"),
    "Einsum of diagonals": simple("Einsum", shape=("b", "n", "n"), equation="bii->bi"),
    "QuantizeLinear": simple("QuantizeLinear", *U8),
    "DequantizeLinear": lambda g: g.op("DequantizeLinear", bytes_of(g, "b", "n"), *U8),
    "DequantizeLinear by rows": lambda g: g.op("DequantizeLinear", bytes_of(g, "b", "n"), g.floats("b"), axis=0),
    "DequantizeLinear by blocks": lambda g: g.op(
        "DequantizeLinear", bytes_of(g, "b", "4*n-1"), g.floats("b", "n"), block_size=4
    ),
    "DynamicQuantizeLinear": simple("DynamicQuantizeLinear", outputs=3),
    "MatMulInteger": lambda g: g.op("MatMulInteger", bytes_of(g, "b", "n", 8), weights(8, 5), U8[1]),
    "QLinearMatMul": lambda g: g.op("QLinearMatMul", bytes_of(g, "n", 8), *U8, weights(8, 5), *I8, *U8),
    "ConvInteger": lambda g: g.op("ConvInteger", bytes_of(g, "b", 2, "n", "m"), weights(3, 2, 3, 3, dtype=np.uint8)),
    "DynamicQuantizeMatMul": simple("com.microsoft.DynamicQuantizeMatMul", weights(8, 5), *I8, shape=("b", "n", 8)),
    "MatMulNBits": simple(
        "com.microsoft.MatMulNBits",
        weights(4, 1, 16, dtype=np.uint8),
        ones(4) / 8,
        shape=("b", "n", 32),
        K=32,
        N=4,
        block_size=32,
    ),
    "Attention": attention(is_causal=1),
    "Attention with a past": attention(past=True, mask=True, is_causal=1),
    "Attention with a cap": attention(softcap=2.0),
    "MultiHeadAttention": multi_head,
    "com.microsoft.Attention": projecting,
    "RotaryEmbedding": lambda g: g.op(
        "RotaryEmbedding", g.floats("b", 2, "n", 8), TABLE, TABLE, g.integers(0, 64, "b", "n")
    ),
    "com.microsoft.RotaryEmbedding": lambda g: g.op(
        "com.microsoft.RotaryEmbedding", g.floats("b", "n", 16), g.integers(0, 9, 1), TABLE, TABLE
    ),
    "a short sequence": chunks,
}

# Each of these has a graph break, with a plan on either side of it, or a guard that the sizes fall on both sides of.
TWO_PLANS = {
    "If": sized(branch),
    "NonZero": lambda g: g.op("NonZero", g.flags("b", "n")),
    "a masked update": masked_update,
    "Compress": lambda g: g.op("Compress", g.floats("b", "n"), g.flags("n"), axis=1),
    "Unique": lambda g: g.op("Unique", g.integers(0, 50, "b", "n"), outputs=4),
    "Unique rows": lambda g: g.op("Unique", g.integers(0, 3, "n", 3), outputs=4, axis=0, sorted=0),
    "Range to a number": lambda g: range_to(g, g.number("n")),
    "Reshape to a number": lambda g: g.op("Reshape", g.floats("n", "m"), g.join(g.number("m", 1), -1)),
    "Slice to a number": lambda g: g.op("Slice", g.floats("n+m"), ints(1), g.number("n", 1)),
    "TopK of a number": lambda g: g.op("TopK", g.floats("n+m"), g.number("n", 1), outputs=2),
}


def build(case):
    g = Open(24)
    made = case(g)
    g.output(*([made] if isinstance(made, str) else made))
    return g, ulna.load(g.to_model().SerializeToString(), threads=1)


@pytest.mark.parametrize("name", ONE_PLAN | TWO_PLANS)
def test_new_sizes_compile_nothing(name):
    g, engine = build((ONE_PLAN | TWO_PLANS)[name])

    def check(sizes):
        inputs = [feed(sizes) for feed in g.feeds]
        assert_same(engine.run(*inputs), run_onnxruntime(g.to_model(), inputs), rtol=1e-4, atol=1e-4)

    for sizes in SIZES:
        check(sizes)
    assert engine.compile_stats.compiles == (1 if name in ONE_PLAN else 2)
    for sizes in SMALL_SIZES:
        check(sizes)


@pytest.mark.parametrize("name", ["RandomNormalLike", "RandomUniformLike"])
def test_random_numbers_continue_one_stream_at_any_size(name):
    g, engine = build(simple(name, shape=("b", "n"), seed=1.0))
    drawn = np.concatenate([engine.run(g.feeds[0](sizes))[0].ravel() for sizes in SIZES])
    assert engine.compile_stats.compiles == 1
    engine.reset_state()
    np.testing.assert_allclose(engine.run(ones(1, drawn.size))[0].ravel(), drawn, atol=1e-5)
