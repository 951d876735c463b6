"""The cases that are timed beside ONNX Runtime. Images are channels-first, as exporters write them."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from onnx import TensorProto

from .case import Case, Shape, spell, values, weights
from .onnx_graph import Graph, case

IMAGE, MAP, TOKENS = (1, 32, 112, 112), (1, 256, 28, 28), (1, 256, 768)
F32 = np.float32


def plain(operator: str, shape: Shape, *constants: Any, dtype: Any = F32, note: str = "", **attributes: Any) -> Case:
    """One node on one input. The attributes `outputs` and `low` are its number of outputs and its least value."""
    count, low = attributes.pop("outputs", 1), attributes.pop("low", -1)
    words = [operator, np.dtype(dtype).name, spell(shape), note, *(f"{k}={v}" for k, v in attributes.items())]
    return case(
        " ".join(filter(None, words)).replace(", ", ","),
        lambda g: g.many(operator, count, g.input(values(shape, dtype, low)), *constants, **attributes),
    )


def convolution(
    shape: Shape, columns: int, window: Shape, stride: int = 1, groups: int = 1, dilation: int = 1, kind: str = "Conv"
) -> Case:
    rank, channels = len(window), shape[1]
    pads = [(size - 1) * dilation // 2 if kind != "ConvTranspose" else (size - stride) // 2 for size in window]
    attributes = {"strides": [stride] * rank, "dilations": [dilation] * rank, "pads": pads * 2, "group": groups}
    layout = (channels, columns // groups) if kind == "ConvTranspose" else (columns, channels // groups)

    def body(g: Graph) -> str:
        filters = (*layout, *window)
        if kind == "ConvInteger":
            return g(
                kind,
                g.input(values(shape, np.uint8)),
                values(filters, np.uint8),
                np.uint8(128),
                np.uint8(128),
                **attributes,
            )
        return g(
            kind, g.input(values(shape)), weights(filters, math.prod(filters[1:])), values((columns,)), **attributes
        )

    details = (("stride", stride), ("groups", groups), ("dilation", dilation))
    notes = "".join(f" {word} {number}" for word, number in details if number > 1)
    return case(f"{kind} {spell(shape)} to {columns} by {spell(window)}{notes}", body)


def convolutions() -> Iterator[Case]:
    for channels, columns in product((1, 2, 3, 4, 8), (1, 4, 8, 16)):
        yield convolution((1, channels, 128, 128), columns, (3, 3))
    for channels, columns in ((1, 1), (3, 3), (8, 8), (16, 1), (32, 2), (64, 3), (16, 8)):
        yield convolution((1, channels, 128, 128), columns, (1, 1))
    yield from (convolution((1, c, 128, 128), n, (k, k)) for c, n, k in ((1, 1, 7), (1, 8, 5), (16, 1, 5), (32, 3, 9)))
    yield from (convolution((1, 3, 224, 224), n, (k, k), s) for n, k, s in ((8, 3, 2), (64, 7, 2), (192, 16, 16)))
    yield from (convolution((1, c, h, h), c, (k, k)) for (c, h), k in product(((32, 56), (256, 14)), (1, 3)))
    yield from (convolution((1, 64, 32, 32), 64, window) for window in ((1, 7), (7, 1), (5, 5)))
    yield convolution((1, 64, 32, 32), 64, (3, 3), dilation=4)
    for columns, taps, stride in (
        (1, 31, 1),
        (1, 256, 1),
        (1, 65, 4),
        (4, 63, 1),
        (8, 251, 1),
        (64, 10, 5),
        (258, 256, 128),
    ):
        yield convolution((1, 1, 16000), columns, (taps,), stride)
    for channels, columns, taps in ((2, 2, 33), (4, 4, 9), (8, 8, 15), (32, 1, 7), (32, 32, 3), (80, 128, 5)):
        yield convolution((1, channels, 4000), columns, (taps,))
    for channels, taps in ((2, 65), (8, 12), (64, 3), (256, 31), (512, 7)):
        yield convolution((1, channels, 256000 // channels // 2), channels, (taps,), groups=channels)
    yield convolution((1, 128, 500), 128, (3,), dilation=9)
    yield convolution((1, 256, 250), 256, (41,), groups=16)
    for channels, each in ((32, 2), (64, 4), (128, 4), (96, 3), (128, 8), (128, 16)):
        yield convolution((1, channels, 40, 40), channels, (3, 3), groups=channels // each)
    yield convolution((1, 240, 28, 28), 240, (1, 1), groups=3)
    for channels, taps, stride in ((3, 5, 1), (4, 3, 1), (8, 3, 1), (8, 3, 2), (32, 3, 1), (96, 7, 1), (48, 13, 1)):
        yield convolution((1, channels, 112, 112), channels, (taps, taps), stride, channels)
    for channels, multiplier in ((3, 2), (3, 8), (16, 2), (32, 4)):
        yield convolution((1, channels, 96, 96), channels * multiplier, (3, 3), groups=channels)
    for channels, columns, groups in ((1, 8, 1), (4, 4, 1), (16, 16, 1), (16, 1, 1), (32, 32, 32)):
        yield convolution((1, channels, 16, 32, 32), columns, (3, 3, 3), groups=groups)
    for channels, columns, taps, groups in (
        (64, 32, 2, 1),
        (64, 32, 4, 1),
        (32, 1, 2, 1),
        (16, 3, 4, 1),
        (32, 32, 4, 32),
    ):
        yield convolution((1, channels, 48, 48), columns, (taps, taps), 2, groups, kind="ConvTranspose")
    for channels, columns, taps, stride in ((128, 64, 16, 8), (64, 1, 16, 8), (514, 1, 512, 128), (1, 1, 12, 2)):
        yield convolution((1, channels, max(32000 // channels, 100)), columns, (taps,), stride, kind="ConvTranspose")
    yield convolution((1, 32, 12), 32, (12,), 2, 32, kind="ConvTranspose")
    yield convolution((1, 32, 2000), 32, (12,), 2, 32, kind="ConvTranspose")
    yield convolution((1, 16, 8, 16, 16), 8, (2, 2, 2), 2, kind="ConvTranspose")
    yield from (convolution((1, 64, 56, 56), 64, (3, 3), groups=groups, kind="ConvInteger") for groups in (1, 64))


def products() -> Iterator[Case]:
    for rows, depth, columns in (
        (1, 1024, 1000),
        (8, 512, 512),
        (128, 384, 1536),
        (4096, 16, 16),
        (8192, 3, 3),
        (2048, 512, 1),
    ):
        yield plain("MatMul", (rows, depth), weights((depth, columns), depth), note=f"by {columns}")
    yield plain("MatMulInteger", (128, 768), values((768, 768), np.int8) // 2, dtype=np.uint8, note="by 768")
    for a, b in (
        ((12, 128, 64), (12, 64, 128)),
        ((256, 256), (256, 256)),
        ((1, 1024), (1024, 1024)),
        ((1024, 1024), (1024, 1)),
        ((64, 1, 64), (64, 64, 200)),
        ((512, 16, 16), (512, 16, 16)),
        ((4096, 4, 4), (4096, 4, 4)),
    ):
        yield pair("MatMul", a, b)
    yield pair("Einsum", (4, 8, 64, 32), (4, 8, 64, 32), equation="bhid,bhjd->bhij")
    for operator, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for batch, cells in ((1, 64), (1, 256), (16, 128)):
            parts = weights((1, gates * cells, 80), 80), weights((1, gates * cells, cells), cells)
            yield plain(operator, (100, batch, 80), *parts, hidden_size=cells)


def pair(operator: str, a: Shape, b: Shape, dtype: Any = F32, **attributes: Any) -> Case:
    """One node on two inputs, of which the second is positive if it is a number."""

    def body(g: Graph) -> str:
        second = values(b, dtype, 0.5)
        second = second + 1 if second.dtype.kind == "i" else np.flip(second).copy()
        return g(operator, g.input(values(a, dtype, 0.1)), g.input(second), **attributes)

    return case(f"{operator} {np.dtype(dtype).name} {spell(a)} and {spell(b)}", body)


def chains() -> Iterator[Case]:
    def mish(g: Graph, x: str) -> str:
        return g("Mul", x, g("Tanh", g("Softplus", x)))

    def snake(g: Graph, x: str) -> str:
        wave = g("Sin", g("Mul", x, 1.5))
        return g("Add", x, g("Mul", g("Mul", wave, wave), 0.7))

    def decibels(g: Graph, x: str) -> str:
        return g("Div", g("Add", g("Log", g("Max", g("Mul", x, x), 1e-10)), 4.0), 4.0)

    def blend(g: Graph, x: str) -> str:
        gate = g("Sigmoid", x)
        return g("Add", g("Mul", gate, x), g("Mul", g("Sub", 1.0, gate), g("Tanh", x)))

    for formula, shape in product((mish, snake, decibels, blend), (TOKENS, (1, 16, 512, 512))):
        yield case(f"chain {formula.__name__} {spell(shape)}", lambda g, f, s: f(g, g.input(values(s))), formula, shape)


def elementwise() -> Iterator[Case]:
    dtype: Any
    for name in [
        "Relu",
        "Sigmoid",
        "Tanh",
        "Exp",
        "Abs",
        "Neg",
        "Erf",
        "Gelu",
        "Elu",
        "Selu",
        "Celu",
        "Softplus",
        "Softsign",
        "Mish",
        "HardSwish",
        "HardSigmoid",
        "LeakyRelu",
        "ThresholdedRelu",
        "Floor",
        "Round",
        "Sign",
        "Sin",
        "Cos",
        "Tan",
        "Asin",
        "Acos",
        "Atan",
        "Sinh",
        "Cosh",
        "Asinh",
        "Atanh",
        "IsNaN",
        "IsInf",
    ]:
        yield plain(name, TOKENS)
    yield from (plain(name, TOKENS, low=0.01) for name in ("Log", "Sqrt", "Reciprocal"))
    yield from (plain("Pow", TOKENS, power, low=0.01, note=f"to {power}") for power in (2.0, 3.0, 0.5, 0.3))
    yield from (plain(name, TOKENS, dtype=np.int32) for name in ("Abs", "Neg", "Sign"))
    yield plain("Clip", TOKENS, np.int64(5), np.int64(50), dtype=np.int64)
    yield plain("Not", TOKENS, dtype=bool)
    yield plain("PRelu", IMAGE, values((32, 1, 1)))
    yield plain("BatchNormalization", IMAGE, *(values((32,), low=0.5),) * 4)
    for name in ("Add", "Mul", "Div", "Max", "Pow", "Greater"):
        yield pair(name, TOKENS, TOKENS)
    for a, b in (
        (MAP, (1, 256, 1, 1)),
        (TOKENS, (768,)),
        ((65536, 3), (3,)),
        ((65536, 2), (65536, 1)),
        ((512, 1), (1, 512)),
    ):
        yield pair("Mul", a, b)
    for name, dtype in product(("Add", "Mul", "Div", "Mod", "Max", "Equal"), (np.int32, np.int64)):
        yield pair(name, TOKENS, TOKENS, dtype)
    yield from (pair(name, TOKENS, TOKENS, dtype) for name, dtype in (("And", bool), ("BitwiseAnd", np.int32)))
    yield from (pair("Add", TOKENS, TOKENS, dtype) for dtype in (np.float16, np.float64))
    yield pair("Mod", TOKENS, TOKENS, fmod=1)
    yield case("Where 1x256x768", lambda g: g("Where", g.input(values(TOKENS, bool)), g.input(values(TOKENS)), 0.0))
    for dtype, to in (
        (F32, "FLOAT16"), (np.float16, "FLOAT"), (F32, "INT32"), (F32, "INT64"), (F32, "DOUBLE"), (np.float64, "FLOAT"),
        (np.int64, "FLOAT"), (np.int64, "INT32"), (np.uint8, "FLOAT"), (np.int16, "FLOAT"), (bool, "FLOAT"),
    ):  # fmt: skip
        yield plain("Cast", TOKENS, dtype=dtype, to=getattr(TensorProto, to))
    yield plain("QuantizeLinear", IMAGE, 0.01, np.uint8(128))
    yield plain("DequantizeLinear", IMAGE, 0.01, np.uint8(128), dtype=np.uint8)
    yield plain("QuantizeLinear", IMAGE, values((32,), low=0.5) / 100, np.zeros(32, np.int8), axis=1)
    yield plain("DequantizeLinear", IMAGE, values((32,), low=0.5) / 100, np.zeros(32, np.int8), dtype=np.int8, axis=1)
    yield plain("DynamicQuantizeLinear", TOKENS, outputs=3)


def reductions() -> Iterator[Case]:
    places = ((TOKENS, [2]), (TOKENS, [1]), (MAP, [2, 3]), (MAP, [1]), ((65536, 4), [1]), ((65536, 4), [0]))
    for name, (shape, axes) in product(("ReduceSum", "ReduceMean", "ReduceMax"), places):
        yield plain(name, shape, axes, note=f"over {spell(tuple(axes))}")
    for name in ("ReduceL1", "ReduceL2", "ReduceProd", "ReduceLogSumExp", "ReduceSumSquare"):
        yield plain(name, TOKENS, [2], low=0.99)
    yield from (
        plain(name, TOKENS, [2], dtype=dtype) for name, dtype in (("ReduceSum", np.int64), ("ReduceMax", np.int32))
    )
    places_of_one = (((64, 8000), 1), ((12, 197, 197), 2), ((1, 21, 128, 128), 1), ((32768, 2), 1), ((8192, 29), 1))
    for name, (shape, axis) in product(("Softmax", "LogSoftmax", "ArgMax"), places_of_one):
        yield plain(name, shape, axis=axis)
    yield plain("ArgMax", TOKENS, dtype=np.int32, axis=2)
    yield plain("Hardmax", TOKENS)
    yield from (plain("CumSum", TOKENS, np.int64(axis), note=f"along {axis}") for axis in (1, 2))
    yield plain("CumSum", TOKENS, np.int64(2), dtype=np.int64)
    yield from (plain("LayerNormalization", s, values(s[-1:]), values(s[-1:])) for s in (TOKENS, (8192, 32)))
    for shape in (IMAGE, (1, 512, 1000)):
        yield plain("InstanceNormalization", shape, values(shape[1:2]), values(shape[1:2]))
    yield plain("LpNormalization", TOKENS)
    yield plain("LRN", (1, 96, 27, 27), size=5)
    yield plain("MeanVarianceNormalization", MAP)
    for shape, k in (
        ((1, 50000), 50),
        ((1, 8400), 300),
        ((1, 25200), 2000),
        ((256, 1000), 5),
        ((4096, 8), 2),
        ((64, 512), 512),
    ):
        yield plain("TopK", shape, [k], outputs=2, note=f"k={k}")
    yield plain("TopK", (1, 80, 2000), [3], outputs=2, axis=1)
    yield from (plain("NonZero", shape, dtype=bool) for shape in ((200000,), (1, 256, 512)))
    yield case("NonZero of few 80x8400", lambda g: g("NonZero", g("Greater", g.input(values((80, 8400))), 0.99)))
    yield plain("Unique", (20000,), dtype=np.int64)


def windows() -> Iterator[Case]:
    for name, (shape, size, stride) in product(
        ("MaxPool", "AveragePool"),
        (
            (IMAGE, 2, 2), (IMAGE, 3, 2), (MAP, 3, 1), ((1, 128, 20, 20), 13, 1), ((1, 1, 512, 512), 3, 1),
            ((1, 3, 256, 256), 2, 2), ((1, 64, 4000), 4, 4), ((1, 1, 64000), 9, 1), ((1, 16, 16, 32, 32), 2, 2),
        ),
    ):  # fmt: skip
        rank = len(shape) - 2
        pads = [(size - 1) // 2 * (size > stride)] * 2 * rank
        yield case(
            f"{name} {spell(shape)} by {size} stride {stride}",
            lambda g, op, s, window: g(op, g.input(values(s)), **window),
            name, shape, {"kernel_shape": [size] * rank, "strides": [stride] * rank, "pads": pads},
        )  # fmt: skip
    yield plain("MaxPool", IMAGE, outputs=2, note="with indices", kernel_shape=[2, 2], strides=[2, 2])
    yield from (plain(name, IMAGE) for name in ("GlobalAveragePool", "GlobalMaxPool"))
    for mode, (shape, scale) in product(
        ("nearest", "linear", "cubic"), ((MAP, 2), ((1, 3, 480, 640), 0.5), ((1, 1, 64, 64), 8))
    ):
        yield plain("Resize", shape, "", np.array([1, 1, scale, scale], F32), note=f"by {scale}", mode=mode)
    for mode in ("nearest", "linear"):
        yield plain("Resize", (1, 64, 1000), "", np.array([1, 1, 4], F32), mode=mode)
        yield plain("Resize", (1, 8, 16, 16, 16), "", np.array([1, 1, 2, 2, 2], F32), mode=mode)
    for shape, points, mode in (
        ((1, 3, 256, 256), (256, 256), "linear"), ((1, 64, 64, 64), (64, 64), "linear"),
        ((8, 32, 40, 40), (300, 4), "linear"), ((1, 3, 256, 256), (256, 256), "nearest"),
        ((1, 8, 64, 64), (64, 64), "cubic"),
    ):  # fmt: skip
        yield case(
            f"GridSample {spell(shape)} at {spell(points)} {mode}",
            lambda g, s, p, m: g("GridSample", g.input(values(s)), g.input(values((s[0], *p, 2))), mode=m),
            shape, points, mode,
        )  # fmt: skip

    def boxes(count: int, size: float) -> np.ndarray:
        corners = values((count, 2), low=0, high=0.7 * size)
        return np.hstack([corners, corners + values((2, count), low=0.05 * size, high=0.3 * size).T])

    def roi_align(g: Graph, channels: int, side: int, ratio: int) -> str:
        operands = values((1, channels, 50, 50)), boxes(100, 50), np.zeros(100, np.int64)
        return g("RoiAlign", *map(g.input, operands), output_height=side, output_width=side, sampling_ratio=ratio)

    for sizes in ((256, 7, 2), (64, 14, 2), (256, 7, 0), (3, 32, 2)):
        yield case("RoiAlign of {} channels to {} with ratio {}".format(*sizes), roi_align, *sizes)

    def suppress(g: Graph, count: int, classes: int, threshold: float) -> str:
        scores = g.input(values((1, classes, count), low=0))
        return g("NonMaxSuppression", g.input(boxes(count, 640)[None]), scores, [100], 0.5, threshold)

    for choice in ((2000, 1, 0.05), (8400, 80, 0.99)):
        yield case("NonMaxSuppression of {} boxes in {} classes above {}".format(*choice), suppress, *choice)


def movement() -> Iterator[Case]:
    for shape, order in (
        (IMAGE, [0, 2, 3, 1]), ((1, 480, 640, 3), [0, 3, 1, 2]), ((1, 3, 480, 640), [0, 2, 3, 1]),
        ((1, 256, 12, 64), [0, 2, 1, 3]), ((1024, 1024), [1, 0]), ((1, 8, 7, 8, 7, 96), [0, 1, 3, 2, 4, 5]),
    ):  # fmt: skip
        yield from (plain("Transpose", shape, dtype=dtype, perm=order) for dtype in (F32, np.uint8))
    yield from (plain("DepthToSpace", (1, 48, 96, 96), blocksize=size, mode="CRD") for size in (2, 4))
    yield plain("SpaceToDepth", (1, 3, 320, 320), blocksize=2)
    yield from (plain("Pad", IMAGE, [0, 0, 2, 2] * 2, mode=mode) for mode in ("constant", "reflect", "edge"))
    yield plain("Pad", (1, 160000), [0, 200] * 2, mode="reflect")
    yield from (
        plain("Slice", IMAGE, [a], [b], [3], [step], note=f"step {step}")
        for a, b, step in ((0, 999, 2), (-1, -999, -1))
    )
    yield plain("Split", (65536, 4), outputs=4, axis=1, num_outputs=4)
    yield from (pair("Concat", s, s, axis=len(s) - 1) for s in (TOKENS, (65536, 1), (32768, 3)))
    yield plain("Tile", (256, 64), [4, 8])
    yield from (plain("Expand", shape, list(TOKENS)) for shape in ((1, 1, 768), (1, 256, 1)))
    yield plain("Trilu", (512, 512))
    yield plain("OneHot", (2048,), np.int64(100), np.array([0, 1], F32), dtype=np.int64)

    def indexed(
        g: Graph, operator: str, shape: Shape, indices: Shape, limit: int, updates: Shape, settings: Any
    ) -> str:
        operands = [values(shape), values(indices, np.int64, high=limit), *([values(updates)] if updates else [])]
        return g(operator, *map(g.input, operands), **settings)

    rows: tuple[tuple[str, Shape, Shape, int, Shape, dict[str, Any]], ...] = (
        ("Gather", (8000, 384), (512,), 8000, (), {"axis": 0}),
        ("Gather", (256, 1024), (512,), 1024, (), {"axis": 1}),
        ("Gather", (100000,), (100000,), 100000, (), {"axis": 0}),
        ("Gather", (20000, 4), (20000,), 20000, (), {"axis": 0}),
        ("GatherElements", (512, 512), (512, 256), 512, (), {"axis": 1}),
        ("GatherElements", (512, 512), (256, 512), 512, (), {"axis": 0}),
        ("GatherElements", (1, 8400, 84), (1, 1000, 84), 8400, (), {"axis": 1}),
        ("GatherND", (256, 256), (50000, 2), 256, (), {}),
        ("GatherND", (64, 64, 64), (4000, 2), 64, (), {}),
        ("ScatterElements", (512, 512), (512, 128), 512, (512, 128), {"axis": 1, "reduction": "add"}),
        ("ScatterElements", (2000, 64), (4000, 64), 2000, (4000, 64), {"axis": 0, "reduction": "max"}),
        ("ScatterND", (256, 256), (20000, 2), 256, (20000,), {"reduction": "add"}),
        ("ScatterND", (2000, 128), (2000, 1), 2000, (2000, 128), {"reduction": "add"}),
    )
    for row in rows:
        yield case(f"{row[0]} {spell(row[1])} at {spell(row[2])} axis={row[5].get('axis', 0)}", indexed, *row)


def spectra() -> Iterator[Case]:
    for frames, length in ((100, 512), (100, 400), (8, 4096), (2000, 16), (20, 257)):
        yield plain("DFT", (frames, length, 1), "", np.int64(1), onesided=1)
    yield from (plain("DFT", (100, 512, 2), "", np.int64(1), inverse=inverse) for inverse in (0, 1))
    yield plain("DFT", (1, 128, 128, 2), "", np.int64(1))
    for length, hop in ((512, 128), (400, 160), (20, 5)):
        yield plain("STFT", (1, 16000, 1), np.int64(hop), np.hanning(length).astype(F32), note=f"by {length} hop {hop}")


def cases() -> Iterator[Case]:
    for family in (convolutions, products, elementwise, chains, reductions, windows, movement, spectra):
        yield from family()
