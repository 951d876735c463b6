"""The cases that are timed beside LiteRT, most of them in float32 and in int8. Images are channels-last."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from .case import Case, Shape, spell, values, weights
from .tflite_graph import SCALE, Graph, case

IMAGE, MAP, TOKENS = (1, 112, 112, 32), (1, 28, 28, 256), (1, 256, 768)
F32 = np.float32
TYPES = (F32, np.int8)
# The scale and zero point that TFLite demands of an int8 result.
FIXED = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
FIXED |= {"LOG_SOFTMAX": (1 / 16, 127), "L2_NORMALIZATION": (1 / 128, 0)}


def title(operator: str, dtype: Any, shape: Shape, note: str = "") -> str:
    return f"{operator} {np.dtype(dtype).name} {spell(shape)} {note}".strip()


def result(g: Graph, operator: str, dtype: Any) -> int:
    return g.tensor((), dtype, *FIXED.get(operator, ()) if dtype is np.int8 else ())


def plain(operator: str, dtype: Any, shape: Shape, *constants: Any, note: str = "", **options: Any) -> Case:
    """One operator on one input. The options `to` and `low` are its outputs' types and its input's least value."""
    types, low = options.pop("to", [dtype]), options.pop("low", -1)

    def body(g: Graph) -> list[int]:
        inputs = g.input(values(shape, dtype, low)), *map(g.constant, constants)
        return g(operator, *inputs, outputs=[result(g, operator, kind) for kind in types], **options)

    return case(title(operator, dtype, shape, note), body)


def pair(operator: str, dtype: Any, a: Shape, b: Shape, **options: Any) -> Case:
    types = options.pop("to", [dtype])

    def body(g: Graph) -> list[int]:
        second = np.flip(values(b, dtype, 0.5)).copy()
        inputs = g.input(values(a, dtype, 0.1)), g.input(second + 1 if second.dtype.name == "int32" else second)
        return g(operator, *inputs, outputs=[g.tensor((), kind) for kind in types], **options)

    return case(title(operator, dtype, a, f"and {spell(b)}"), body)


def terms(g: Graph, dtype: Any, shape: Shape, columns: int) -> tuple[int, int]:
    """The weights and the bias of a layer."""
    depth = math.prod(shape) // columns
    if dtype is F32:
        return g.constant(weights(shape, depth)), g.constant(values((columns,)))
    scale = depth**-0.5 / 128
    return g.constant(values(shape, np.int8), scale), g.constant(values((columns,), np.int32), scale * SCALE)


def convolution(
    operator: str, dtype: Any, shape: Shape, columns: int, window: Shape, stride: int = 1, groups: int = 1
) -> Case:
    def body(g: Graph) -> list[int]:
        x = g.input(values(shape, dtype))
        steps: dict[str, Any] = {"strideH": stride, "strideW": stride, "strideD": stride}
        if operator == "DEPTHWISE_CONV_2D":
            filters = terms(g, dtype, (1, *window, columns), columns)
            return g(operator, x, *filters, table="DepthwiseConv2D", depthMultiplier=columns // shape[-1], **steps)
        if operator == "CONV_3D":
            return g(operator, x, *terms(g, dtype, (*window, shape[-1], columns), columns), table="Conv3D", **steps)
        filters = terms(g, dtype, (columns, *window, shape[-1] // groups), columns)
        if operator == "CONV_2D":
            return g(operator, x, *filters, table="Conv2D", **steps)
        size = g.constant([1, shape[1] * stride, shape[2] * stride, columns])
        return g(
            operator, size, filters[0], x, filters[1], outputs=[g.tensor((), dtype)], table="TransposeConv", **steps
        )

    notes = "".join(f" {word} {number}" for word, number in (("stride", stride), ("groups", groups)) if number > 1)
    return case(title(operator, dtype, shape, f"to {columns} by {spell(window)}{notes}"), body)


def convolutions(dtype: Any) -> Iterator[Case]:
    for channels, columns in product((1, 3, 8), (1, 4, 8, 16)):
        yield convolution("CONV_2D", dtype, (1, 128, 128, channels), columns, (3, 3))
    for channels, columns in ((3, 3), (8, 8), (8, 16), (16, 8), (16, 1), (32, 2), (16, 96), (96, 24)):
        yield convolution("CONV_2D", dtype, (1, 128, 128, channels), columns, (1, 1))
    yield from (convolution("CONV_2D", dtype, (1, 224, 224, 3), n, (k, k), 2) for n, k in ((8, 3), (32, 3), (64, 7)))
    for (channels, side), size in product(((32, 56), (128, 28), (512, 7)), (1, 3)):
        yield convolution("CONV_2D", dtype, (1, side, side, channels), channels, (size, size))
    for channels, columns, taps in ((1, 1, 256), (1, 8, 63), (4, 4, 9), (8, 8, 15), (32, 1, 7), (64, 64, 5)):
        yield convolution("CONV_2D", dtype, (1, 1, 4000, channels), columns, (1, taps))
    yield convolution("CONV_2D", dtype, (1, 2000, 1, 40), 64, (5, 1))
    yield from (convolution("CONV_2D", dtype, (1, 40, 40, 64), 64, (3, 3), groups=n) for n in (4, 16, 32))
    for channels, side, size, stride in (
        (1, 256, 5, 1), (3, 128, 3, 1), (8, 112, 3, 1), (16, 112, 3, 2), (24, 64, 3, 1), (32, 112, 3, 1),
        (96, 112, 3, 2), (120, 28, 5, 1), (512, 14, 3, 1), (96, 56, 7, 1), (960, 7, 5, 1),
    ):  # fmt: skip
        yield convolution("DEPTHWISE_CONV_2D", dtype, (1, side, side, channels), channels, (size, size), stride)
    for channels, multiplier in ((1, 8), (3, 8), (16, 2), (32, 4)):
        yield convolution("DEPTHWISE_CONV_2D", dtype, (1, 96, 96, channels), channels * multiplier, (3, 3))
    yield convolution("DEPTHWISE_CONV_2D", dtype, (1, 1, 500, 256), 256, (1, 31))
    yield convolution("DEPTHWISE_CONV_2D", dtype, (1, 500, 1, 128), 128, (15, 1))
    for channels, columns, size in ((64, 32, 2), (64, 32, 3), (16, 1, 2), (16, 3, 4)):
        yield convolution("TRANSPOSE_CONV", dtype, (1, 48, 48, channels), columns, (size, size), 2)

    def dense(g: Graph, rows: int, depth: int, columns: int) -> list[int]:
        x = g.input(values((rows, depth), dtype))
        return g("FULLY_CONNECTED", x, *terms(g, dtype, (columns, depth), columns), table="FullyConnected")

    for m, k, n in ((1, 2048, 1000), (4, 1024, 1024), (128, 384, 1536), (4096, 16, 16), (2048, 512, 1)):
        yield case(title("FULLY_CONNECTED", dtype, (m, k), f"to {n}"), dense, m, k, n)
    yield pair("BATCH_MATMUL", dtype, (12, 128, 64), (12, 64, 128), table="BatchMatMul")


def unrolled_gru(g: Graph, dtype: Any, steps: int, cells: int) -> list[int]:
    """As Keras unrolls one: a dozen operators on a few numbers for each step."""
    state = g.input(values((1, cells), dtype))
    projections = g("UNPACK", g.input(values((steps, 1, 3 * cells), dtype)), table="Unpack", num=steps,
                    outputs=[g.tensor((), dtype) for _ in range(steps)])  # fmt: skip
    matrix, axis = terms(g, dtype, (3 * cells, cells), 3 * cells), g.constant(1)

    def apply(operator: str, *inputs: int, **options: Any) -> int:
        return g(operator, *inputs, outputs=[result(g, operator, dtype)], **options)[0]

    def thirds(x: int) -> list[int]:
        return g("SPLIT", axis, x, outputs=[g.tensor((), dtype) for _ in range(3)], table="Split", numSplits=3)

    for projection in projections:
        x, h = thirds(projection), thirds(apply("FULLY_CONNECTED", state, *matrix, table="FullyConnected"))
        update, reset = (apply("LOGISTIC", apply("ADD", x[k], h[k], table="Add")) for k in (0, 1))
        candidate = apply("TANH", apply("ADD", x[2], apply("MUL", reset, h[2], table="Mul"), table="Add"))
        change = apply("MUL", update, apply("SUB", state, candidate, table="Sub"), table="Mul")
        state = apply("ADD", candidate, change, table="Add")
    return [state]


def others(dtype: Any) -> Iterator[Case]:
    for name in ("RELU", "LOGISTIC", "TANH", "HARD_SWISH", "ABS", "EXP", "ELU", "GELU"):
        yield plain(name, dtype, IMAGE, **({"table": "Gelu"} if name == "GELU" else {}))
    yield plain("LEAKY_RELU", dtype, IMAGE, table="LeakyRelu", alpha=0.1)
    yield plain("PRELU", dtype, IMAGE, values((1, 1, 32), dtype))
    for name, other in product(("Add", "Mul"), (IMAGE, (1, 1, 1, 32), (1, 112, 112, 1))):
        yield pair(name.upper(), dtype, IMAGE, other, table=name)
    yield pair("SUB", dtype, (1, 256, 256, 3), (3,), table="Sub")
    yield from (pair(name, dtype, IMAGE, IMAGE) for name in ("MAXIMUM", "SQUARED_DIFFERENCE"))
    yield pair("GREATER", dtype, IMAGE, IMAGE, to=[bool])
    shape: Shape
    for name, (shape, size, stride) in product(
        ("MAX_POOL_2D", "AVERAGE_POOL_2D"),
        ((IMAGE, 2, 2), (IMAGE, 3, 2), (MAP, 5, 1), ((1, 256, 256, 3), 2, 2), ((1, 256, 256, 1), 3, 1)),
    ):
        window = {"filterHeight": size, "filterWidth": size, "strideH": stride, "strideW": stride}
        yield plain(name, dtype, shape, note=f"by {size} stride {stride}", table="Pool2D", **window)
    for name, (shape, axes) in product(("MEAN", "SUM", "REDUCE_MAX"), ((IMAGE, (1, 2)), (IMAGE, (3,)), (TOKENS, (2,)))):
        yield plain(name, dtype, shape, axes, note=f"over {spell(axes)}", table="Reducer")
    for shape in ((64, 8000), (12, 197, 197), (1, 128, 128, 21), (32768, 2)):
        yield plain("SOFTMAX", dtype, shape, table="Softmax", beta=1.0)
        yield plain("LOG_SOFTMAX", dtype, shape)
        yield plain("ARG_MAX", dtype, shape, len(shape) - 1, to=[np.int32], table="ArgMax", outputType=2)
    yield plain("L2_NORMALIZATION", dtype, TOKENS, table="L2Norm")
    for shape, k in (((1, 50000), 50), ((256, 1000), 5)):
        yield plain("TOPK_V2", dtype, shape, k, note=f"k={k}", to=[dtype, np.int32])
    for (name, kind), (shape, sizes) in product(
        (("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")),
        ((MAP, (56, 56)), ((1, 480, 640, 3), (224, 224)), ((1, 64, 64, 1), (512, 512)), ((1, 33, 33, 21), (257, 257))),
    ):
        yield plain(name, dtype, shape, sizes, note=f"to {spell(sizes)}", table=kind, halfPixelCenters=True)
    yield plain("TRANSPOSE", dtype, IMAGE, [0, 3, 1, 2])
    yield plain("PAD", dtype, IMAGE, [[0, 0], [1, 1], [1, 1], [0, 0]])
    yield plain("PAD", dtype, IMAGE, [[0, 0], [0, 0], [0, 0], [0, 8]], note="channels")
    yield plain("MIRROR_PAD", dtype, IMAGE, [[0, 0], [2, 2], [2, 2], [0, 0]], table="MirrorPad")
    yield plain("DEPTH_TO_SPACE", dtype, (1, 128, 128, 12), table="DepthToSpace", blockSize=2)
    yield plain("SPACE_TO_DEPTH", dtype, (1, 320, 320, 3), table="SpaceToDepth", blockSize=2)
    yield plain("STRIDED_SLICE", dtype, IMAGE, [0] * 4, IMAGE, [1, 2, 2, 1], table="StridedSlice")
    yield plain("REVERSE_V2", dtype, (1, 480, 640, 3), [3])
    yield plain("GATHER", dtype, IMAGE, np.arange(32, dtype=np.int32).reshape(4, 8).T.ravel(), table="Gather", axis=3)
    yield from (pair("CONCATENATION", dtype, s, s, table="Concatenation", axis=3) for s in (IMAGE, (1, 256, 256, 1)))
    for steps, cells in ((50, 32), (50, 128)):
        yield case(f"unrolled GRU {np.dtype(dtype).name} {steps} steps of {cells}", unrolled_gru, dtype, steps, cells)


def of_one_type() -> Iterator[Case]:
    yield from (convolution("CONV_3D", F32, (1, 16, 32, 32, c), n, (3, 3, 3)) for c, n in ((1, 8), (16, 16)))
    yield from (plain(name, F32, TOKENS, low=0.01) for name in ("LOG", "SQRT", "RSQRT", "SIN", "FLOOR", "SQUARE"))
    yield from (pair(name, F32, TOKENS, TOKENS) for name in ("POW", "FLOOR_DIV", "FLOOR_MOD", "ATAN2"))
    yield from (pair(name, np.int32, TOKENS, TOKENS) for name in ("FLOOR_DIV", "FLOOR_MOD", "MINIMUM"))
    yield plain("QUANTIZE", F32, IMAGE, to=[np.int8])
    yield plain("QUANTIZE", np.int8, IMAGE, to=[np.int16])
    yield plain("DEQUANTIZE", np.int8, IMAGE, to=[F32])
    yield plain("CUMSUM", F32, TOKENS, 2, table="Cumsum")
    yield plain("WHERE", bool, (256, 512), to=[np.int64])
    yield plain("LOCAL_RESPONSE_NORMALIZATION", F32, (1, 27, 27, 96), table="LocalResponseNormalization",
                radius=2, bias=1.0, alpha=1e-4, beta=0.75)  # fmt: skip
    yield from (plain(name, np.int16, TOKENS) for name in ("RELU", "ABS"))
    yield pair("ADD", np.int16, TOKENS, TOKENS, table="Add", potScaleInt16=False)
    for frames, height, length in ((500, 1, 2048), (500, 1, 512), (2000, 1, 64), (4, 64, 64)):
        yield plain("RFFT2D", F32, (frames, height, length), [height, length], to=[np.complex64])


def cases() -> Iterator[Case]:
    for dtype in TYPES:
        yield from convolutions(dtype)
        yield from others(dtype)
    yield from of_one_type()
