"""Random one-operator models. Each function is registered under the operators that it can draw."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tflite_builder import Model, Tensor, schema, table

EPSILON = float(np.finfo(np.float32).eps)
SAME, VALID = 0, 1


@dataclass(frozen=True)
class Tolerance:
    relative: float = 0
    absolute: float = 0


# Moving, comparing and clamping round nothing, and IEEE 754 leaves one result for a sum or a product.
EXACT = Tolerance()
# A few operations that either engine may order, fuse or replace by a reciprocal, each with its own rounding.
ROUNDED = Tolerance(4 * EPSILON)
# Polynomials stand in for the C library. Near a zero of the function their error does not shrink with the result.
APPROXIMATED = Tolerance(16 * EPSILON, 2 * EPSILON)
# A float32 source coordinate below 16 is off by up to 8 epsilon on each axis, times a step of up to 8 between pixels.
INTERPOLATED = Tolerance(0, 2 * 8 * 8 * EPSILON)


def summed(depth: int, magnitude: float = 16) -> Tolerance:
    """Each addition rounds a partial sum below the magnitude, and each engine's roundings add up as a random walk."""
    return Tolerance(0, 2 * math.sqrt(depth) * magnitude * EPSILON)


def integers(values) -> np.ndarray:
    return np.array(values, np.int32)


class Case(random.Random):
    """One model under construction, the values for its inputs, and the source of its random choices."""

    def __init__(self, operator: str, seed: int) -> None:
        super().__init__(f"{operator} {seed}")
        self.operator = operator
        self.numbers = np.random.default_rng(self.getrandbits(64))
        self.model = Model()
        self.graph = self.model.main
        self.inputs: list[np.ndarray] = []

    def __new__(cls, *_):
        """Before Python 3.11, the base class takes its arguments here too, and only one."""
        return super().__new__(cls)

    def flag(self) -> bool:
        return self.random() < 0.5

    def channels(self) -> int:
        """Below, at and past the widths of vectors."""
        return self.choice([1, 2, 3, 4, 7, 8, 15, 16, 17, 24, 33])

    def shape(self, least_rank: int = 1, most_rank: int = 4) -> list[int]:
        return [*(self.randint(1, 5) for _ in range(self.randint(least_rank, most_rank) - 1)), self.channels()]

    def image(self, channels: int, least: int = 1) -> list[int]:
        return [self.randint(1, 2), self.randint(least, 13), self.randint(least, 13), channels]

    def axis(self, rank: int) -> int:
        return self.randrange(-rank, rank)

    def activation(self) -> int:
        """Those that clamp: LiteRT's float kernels ignore the others."""
        return self.randrange(4)

    def values(self, shape, low: float = -4, high: float = 4) -> np.ndarray:
        return np.asarray(self.numbers.uniform(low, high, shape), np.float32)

    def input(self, shape, low: float = -4, high: float = 4) -> Tensor:
        self.inputs.append(self.values(shape, low, high))
        return self.graph.input(shape)

    def operand(self, shape, low: float = -4, high: float = 4):
        return self.input(shape, low, high) if self.flag() else self.values(shape, low, high)

    def weights(self, shape, depth: int = 1):
        """Scaled so that a sum of that depth stays small. Now and then they are float16, behind a DEQUANTIZE."""
        values = self.values(shape, -(depth**-0.5), depth**-0.5)
        if self.random() < 0.3:
            return self.graph.op("DEQUANTIZE", [values.astype(np.float16)], out=self.graph.tensor(shape), version=3)
        return values

    def finish(self, inputs, options=None, outputs: int = 1, dtype: str = "float32") -> None:
        results = [self.graph.tensor(dtype=dtype) for _ in range(outputs)]
        self.graph.operator(self.operator, inputs, results, options)
        self.graph.output(*results)


CASES: dict[str, Callable[[Case], Tolerance]] = {}


def draws(*operators: str):
    def register(function):
        CASES.update(dict.fromkeys(operators, function))
        return function

    return register


@draws("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(c: Case) -> Tolerance:
    height, width = c.choice([(1, 1), (3, 3), (3, 3), (5, 5), (c.randint(1, 4), c.randint(1, 4))])
    fields = {"padding": c.choice([SAME, VALID]), "fusedActivationFunction": c.activation()}
    fields |= {name: c.choice([1, 1, 2, 3]) for name in ("strideH", "strideW")}
    fields |= {name: c.choice([1, 1, 1, 2]) for name in ("dilationHFactor", "dilationWFactor")}
    if c.operator == "CONV_2D":
        groups, depth = c.choice([1, 1, 1, 2, 3]), c.channels()
        results = groups * c.channels()
        shape, options = [results, height, width, depth], table("Conv2DOptions", **fields)
    else:
        groups, depth, multiplier = c.channels(), 1, c.choice([1, 1, 2, 3])
        results = groups * multiplier
        shape = [1, height, width, results]
        options = table("DepthwiseConv2DOptions", depthMultiplier=multiplier, **fields)
    x = c.input(c.image(groups * depth, 2 * max(height, width) - 1 if fields["padding"] == VALID else 1))
    c.finish([x, c.weights(shape, height * width * depth), c.weights([results])], options)
    return summed(height * width * depth)


@draws("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pooling(c: Case) -> Tolerance:
    height, width, padding = c.randint(1, 5), c.randint(1, 5), c.choice([SAME, VALID])
    options = table("Pool2DOptions", padding=padding, filterHeight=height, filterWidth=width)
    options.strideH, options.strideW, options.fusedActivationFunction = c.randint(1, 3), c.randint(1, 3), c.activation()
    c.finish([c.input(c.image(c.channels(), max(height, width) if padding == VALID else 1))], options)
    return EXACT if c.operator == "MAX_POOL_2D" else summed(height * width, 4)


@draws("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(c: Case) -> Tolerance:
    linear = c.operator == "RESIZE_BILINEAR"
    corners, centres = c.choice([(False, False), (True, False), (False, True)] + ([] if linear else [(True, True)]))
    kind = "ResizeBilinearOptions" if linear else "ResizeNearestNeighborOptions"
    shape = c.image(c.channels())
    size = [c.choice([2 * old, c.randint(1, 20)]) for old in shape[1:3]]
    c.finish([c.input(shape), integers(size)], table(kind, alignCorners=corners, halfPixelCenters=centres))
    return INTERPOLATED if linear else EXACT


@draws("FULLY_CONNECTED")
def fully_connected(c: Case) -> Tolerance:
    shape, results, keep = c.shape(2), c.channels(), c.flag()
    depth = shape[-1] if keep or c.flag() else math.prod(shape[1:])
    options = table("FullyConnectedOptions", keepNumDims=keep, fusedActivationFunction=c.activation())
    c.finish([c.input(shape), c.weights([results, depth], depth), c.weights([results]) if c.flag() else None], options)
    return summed(depth)


@draws("BATCH_MATMUL")
def batch_matmul(c: Case) -> Tolerance:
    rows, depth, columns, flip_a, flip_b = c.channels(), c.channels(), c.channels(), c.flag(), c.flag()
    batch = [c.randint(1, 3) for _ in range(c.randint(0, 2))]
    a = c.input(broadcastable(c, batch) + ([depth, rows] if flip_a else [rows, depth]))
    shape = broadcastable(c, batch) + ([columns, depth] if flip_b else [depth, columns])
    c.finish([a, c.operand(shape, -(depth**-0.5), depth**-0.5)], table("BatchMatMulOptions", adjX=flip_a, adjY=flip_b))
    return summed(depth)


def broadcastable(c: Case, shape: list[int]) -> list[int]:
    return shape if c.flag() else [c.choice([1, size, size]) for size in shape[c.randint(0, len(shape)) :]]


@draws("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "POW")
def binary(c: Case) -> Tolerance:
    shape, low = c.shape(), 0.25 if c.operator in ("DIV", "POW") else -4
    operands = [c.input(broadcastable(c, shape), low), c.operand(broadcastable(c, shape), low)]
    c.shuffle(operands)
    fused = c.operator in ("ADD", "SUB", "MUL", "DIV")
    c.finish(operands, table(f"{c.operator.title()}Options", fusedActivationFunction=c.activation()) if fused else None)
    return {"DIV": ROUNDED, "SQUARED_DIFFERENCE": ROUNDED, "POW": APPROXIMATED}.get(c.operator, EXACT)


@draws("PRELU")
def prelu(c: Case) -> Tolerance:
    shape = c.shape(2)
    c.finish([c.input(shape), c.values(broadcastable(c, shape[1:]), -2, 2)])
    return EXACT


@draws("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "ABS", "NEG", "SQUARE")
def exact_unary(c: Case) -> Tolerance:
    c.finish([c.input(c.shape(), -8, 8)])
    return EXACT


@draws("LEAKY_RELU")
def leaky_relu(c: Case) -> Tolerance:
    c.finish([c.input(c.shape())], table("LeakyReluOptions", alpha=c.uniform(-0.5, 2)))
    return EXACT


@draws("HARD_SWISH", "LOGISTIC", "TANH", "EXP")
def curve(c: Case) -> Tolerance:
    reach = c.choice([0.1, 4, 30])
    c.finish([c.input(c.shape(), -reach, reach)])
    return APPROXIMATED


@draws("LOG", "SQRT", "RSQRT")
def curve_of_positives(c: Case) -> Tolerance:
    c.finish([c.input(c.shape(), 1e-3, c.choice([2, 1e6]))])
    return APPROXIMATED if c.operator == "LOG" else ROUNDED


@draws("SOFTMAX")
def softmax(c: Case) -> Tolerance:
    offset = c.choice([0, 1000])
    c.finish([c.input(c.shape(), offset - 4, offset + 4)], table("SoftmaxOptions", beta=c.choice([1, 1, 0.5, 1.7])))
    return APPROXIMATED


@draws("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def reduction(c: Case) -> Tolerance:
    shape = c.shape()
    axes = [c.axis(len(shape)) for _ in range(c.randint(1, len(shape)))]
    c.finish([c.input(shape), integers(axes)], table("ReducerOptions", keepDims=c.flag()))
    depth = math.prod(shape[axis] for axis in {axis % len(shape) for axis in axes})
    return {"MEAN": summed(depth, 4), "SUM": summed(depth, 4 * math.sqrt(depth))}.get(c.operator, EXACT)


@draws("DEQUANTIZE")
def dequantize(c: Case) -> Tolerance:
    """Over float16's whole range, subnormals included, and added to zeros so that the constant has a consumer."""
    shape = c.shape()
    halves = (c.values(shape, -1, 1) * 2 ** c.values(shape, -24, 15)).astype(np.float16)
    weights = c.graph.op("DEQUANTIZE", [halves], out=c.graph.tensor(shape), version=3)
    c.graph.output(c.graph.op("ADD", [c.input(shape, 0, 0), weights], table("AddOptions")))
    return EXACT


@draws("RESHAPE")
def reshape(c: Case) -> Tolerance:
    shape = c.shape()
    sizes = [*c.sample(shape, len(shape)), 1]
    if c.flag():
        sizes[c.randrange(len(sizes))] = -1
    x = c.input(shape)
    c.finish(*c.choice([([x, integers(sizes)], None), ([x], table("ReshapeOptions", newShape=sizes))]))
    return EXACT


@draws("SQUEEZE")
def squeeze(c: Case) -> Tolerance:
    shape = [c.choice([1, size]) for size in c.shape(2, 5)]
    axes = [axis - c.choice([0, len(shape)]) for axis, size in enumerate(shape) if size == 1 and c.flag()]
    c.finish([c.input(shape)], table("SqueezeOptions", squeezeDims=axes))
    return EXACT


@draws("EXPAND_DIMS")
def expand_dims(c: Case) -> Tolerance:
    shape = c.shape()
    c.finish([c.input(shape), integers(c.axis(len(shape) + 1))])
    return EXACT


@draws("SHAPE")
def shape_of(c: Case) -> Tolerance:
    c.finish([c.input(c.shape())], table("ShapeOptions", outType=schema.TensorType.INT32), dtype="int32")
    return EXACT


@draws("TRANSPOSE")
def transpose(c: Case) -> Tolerance:
    shape = c.shape(1, 5)
    c.finish([c.input(shape), integers(c.sample(range(len(shape)), len(shape)))])
    return EXACT


def resized(shape: list[int], axis: int, size: int) -> list[int]:
    return [size if k == axis % len(shape) else old for k, old in enumerate(shape)]


@draws("CONCATENATION")
def concatenation(c: Case) -> Tolerance:
    shape = c.shape()
    axis = c.axis(len(shape))
    parts = [c.input(shape), *(c.operand(resized(shape, axis, c.randint(1, 9))) for _ in range(c.randint(0, 3)))]
    c.finish(parts + parts[:1] * c.flag(), table("ConcatenationOptions", axis=axis))
    return EXACT


@draws("PACK")
def pack(c: Case) -> Tolerance:
    shape = c.shape(1, 3)
    parts = [c.input(shape), *(c.operand(shape) for _ in range(c.randint(0, 3)))]
    c.finish(parts, table("PackOptions", valuesCount=len(parts), axis=c.axis(len(shape) + 1)))
    return EXACT


@draws("UNPACK")
def unpack(c: Case) -> Tolerance:
    shape, count = c.shape(), c.randint(1, 4)
    axis = c.axis(len(shape))
    c.finish([c.input(resized(shape, axis, count))], table("UnpackOptions", num=count, axis=axis), count)
    return EXACT


@draws("SPLIT")
def split(c: Case) -> Tolerance:
    shape, count = c.shape(), c.randint(1, 4)
    axis = c.axis(len(shape))
    x = c.input(resized(shape, axis, count * shape[axis]))
    c.finish([integers(axis), x], table("SplitOptions", numSplits=count), count)
    return EXACT


@draws("SPLIT_V")
def split_v(c: Case) -> Tolerance:
    shape, sizes = c.shape(), [c.randint(1, 9) for _ in range(c.randint(1, 4))]
    axis = c.axis(len(shape))
    x = c.input(resized(shape, axis, sum(sizes)))
    if c.flag():
        sizes[c.randrange(len(sizes))] = -1
    c.finish([x, integers(sizes), integers(axis)], table("SplitVOptions", numSplits=len(sizes)), len(sizes))
    return EXACT


@draws("SLICE")
def slice_(c: Case) -> Tolerance:
    shape = c.shape(1, 5)
    starts = [c.randrange(size) for size in shape]
    sizes = [c.choice([-1, c.randint(1, size - start)]) for size, start in zip(shape, starts, strict=True)]
    c.finish([c.input(shape), integers(starts), integers(sizes)])
    return EXACT


@draws("STRIDED_SLICE")
def strided_slice(c: Case) -> Tolerance:
    shape = c.shape()
    options = table("StridedSliceOptions")
    entries = []
    skipped = c.randrange(len(shape)) if c.random() < 0.3 else None
    for axis, size in enumerate(shape):
        if len(entries) == 0 and c.random() < 0.2:
            options.newAxisMask = 1
            entries.append((0, 0, 1))
        bit, first, step = 1 << len(entries), c.randrange(size), c.choice([1, 1, 2, -1, -3])
        end = c.randint(first + 1, size + 2) if step > 0 else c.randint(-2, first - 1) - size
        if axis == skipped:
            options.ellipsisMask, step = bit, 1
        elif c.random() < 0.2:
            options.shrinkAxisMask |= bit
            end, step = first + 1, 1
        else:
            options.beginMask |= bit * (c.random() < 0.3)
            options.endMask |= bit * (c.random() < 0.3)
        entries.append((first - c.choice([0, size]), end, step))
    c.finish([c.input(shape), *(integers(column) for column in zip(*entries, strict=True))], options)
    return EXACT


@draws("PAD", "PADV2")
def pad(c: Case) -> Tolerance:
    shape = c.shape()
    amounts = integers([[c.choice([0, 0, 1, 3]), c.choice([0, 1, 2])] for _ in shape])
    c.finish([c.input(shape), amounts, *([c.operand([])] if c.operator == "PADV2" else [])])
    return EXACT
