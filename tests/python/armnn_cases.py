"""Arm NN's layers, each beside what it computes in NumPy."""

import itertools
import math
from dataclasses import replace
from functools import partial

import numpy as np
from armnn_layers import FLOATS, NCDHW, NCHW, NDHWC, NHWC, Case, Typed, cover, quantize

RANDOM = np.random.default_rng(6)
ONCE = ("float32",)


def uniform(*shape, low=-2.0, high=2.0):
    return RANDOM.uniform(low, high, shape)


def positive(*shape):
    return uniform(*shape, low=0.5)


def integers(values):
    return np.array(values, np.int32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def both_layouts(case, weights_too=False):
    """A channels-last case, and the same with the channels first."""
    volume = case.inputs[0].ndim == 5
    yield replace(case, fields=case.fields | {"DataLayout": NDHWC if volume else NHWC})

    def reference(image, *rest):
        rest = [np.moveaxis(rest[0], 1, -1), *rest[1:]] if weights_too else rest
        return np.moveaxis(case.reference(np.moveaxis(image, 1, -1), *rest), -1, 1)

    constants = [np.moveaxis(case.constants[0], -1, 1), *case.constants[1:]] if weights_too else case.constants
    fields = case.fields | {"DataLayout": NCDHW if volume else NCHW}
    yield replace(
        case, reference=reference, inputs=[np.moveaxis(case.inputs[0], -1, 1)], constants=constants, fields=fields
    )


def elementwise():
    activations = [
        sigmoid,
        lambda x: 1.5 * np.tanh(-0.5 * x),
        lambda x: 1.5 * x - 0.5,
        lambda x: np.maximum(x, 0),
        lambda x: np.clip(x, -0.5, 1.5),
        lambda x: np.log1p(np.exp(x)),
        lambda x: np.where(x > 0, x, 1.5 * x),
        np.abs,
        np.sqrt,
        np.square,
        lambda x: np.where(x > 0, x, 1.5 * np.expm1(x)),
        lambda x: x * np.clip(x + 3, 0, 6) / 6,
        lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    ]
    for number, f in enumerate(activations):
        yield Case(
            "Activation", f, [(positive if f is np.sqrt else uniform)(3, 7)], {"Function": number, "A": 1.5, "B": -0.5}
        )
    truths = [RANDOM.random((3, 4)) < 0.5, RANDOM.random((1, 4)) < 0.5]
    for number, f in enumerate(
        [np.abs, np.exp, np.sqrt, lambda x: x**-0.5, np.negative, None, np.log, np.sin, np.ceil]
    ):
        if f:
            yield Case("ElementwiseUnary", f, [positive(3, 7)], {"Operation": number})
    yield Case("ElementwiseUnary", np.logical_not, truths[:1], {"Operation": 5}, types=ONCE)
    yield Case("Abs", np.abs, [uniform(5)])
    yield Case("Rsqrt", lambda x: x**-0.5, [positive(5)])
    yield Case("Floor", np.floor, [uniform(9)])
    for number, f in enumerate([np.logical_and, np.logical_or]):
        yield Case("LogicalBinary", f, truths, {"Operation": number}, types=ONCE)

    binary = {"Addition": np.add, "Division": np.divide, "Maximum": np.maximum, "Minimum": np.minimum}
    binary |= {"Multiplication": np.multiply, "Subtraction": np.subtract}
    for layer, f in binary.items():
        yield Case(layer, f, [uniform(2, 1, 4), positive(1, 3, 4)])
    for number, f in enumerate([*binary.values(), lambda a, b: (a - b) ** 2, np.power, np.floor_divide]):
        yield Case("ElementwiseBinary", f, [positive(2, 3, 4), positive(4)], {"Operation": number})
    yield Case("Addition", np.add, [integers([1, -7]), integers([2**30, 3])], types=ONCE)
    yield Case("Prelu", lambda x, alpha: np.where(x < 0, alpha * x, x), [uniform(2, 3, 4), uniform(1, 1, 4)])
    pair = [np.array([[-1.0, 0, 1, 2]] * 3), np.array([[-1.0], [0], [2]])]
    for number, f in enumerate([np.equal, np.greater, np.greater_equal, np.less, np.less_equal, np.not_equal]):
        yield Case("Comparison", f, pair, {"Operation": number})
    yield Case("Equal", np.equal, pair)
    yield Case("Greater", np.greater, pair)
    four = [uniform(2, 3), uniform(2, 3), uniform(3), uniform(3)]
    yield Case("Fused", lambda a, b, c, d: [a + b, (a + b) * c + d], four)
    yield Case("Fused", lambda a, b, c, d: (a + b) * c + d, four, {"NumOutputSlots": 1})


def conversions():
    x = uniform(3, 5)
    for dtype in "uint8", "int8", "int16":
        yield Case("Quantize", partial(cover, dtype=dtype), [x])
        yield Case("Dequantize", np.array, [cover(x, dtype)], types=FLOATS)
    yield Case("Dequantize", np.array, [Typed(np.int8(x * 50), np.array([0.1, 0.2, 0.3]))], types=ONCE)
    yield Case("ConvertFp32ToFp16", lambda v: v.astype(np.float16), [x], types=ONCE)
    yield Case("ConvertFp16ToFp32", np.array, [x.astype(np.float16)], types=ONCE)
    yield Case("Cast", lambda v: v.astype(np.int32), [x * 9], types=FLOATS)
    yield Case("Cast", lambda v: v.astype(np.float64), [integers([1, -7])], types=FLOATS)
    yield Case(
        "Cast", lambda v: Typed(np.uint8(np.clip(v, 0, 255)), 0.5, 3), [integers([-1, 7, 300])], types=ONCE, steps=0
    )
    yield Case(
        "FakeQuantization", lambda v: np.clip(np.rint(v * 85) + 85, 0, 255), [x], {"Min": -1, "Max": 2}, types=ONCE
    )


def reductions():
    x = uniform(2, 3, 4)
    for number, f in enumerate([np.sum, np.max, np.mean, np.min, np.prod]):
        yield Case("Reduce", partial(f, axis=(0, 2)), [x], {"ReduceOperation": number, "vAxis": [0, 2]})
    yield Case("Mean", partial(np.mean, axis=1, keepdims=True), [x], {"Axis": [1], "KeepDims": True})
    yield Case("Mean", lambda v: v.mean().reshape(1), [x])
    for number, f in enumerate([np.argmin, np.argmax]):
        yield Case("ArgMinMax", lambda v, f=f: np.int32(f(v, 1)), [x], {"Function": number, "Axis": -2})
    yield Case("ArgMinMax", lambda v: np.argmin(v, -1), [x])

    def softmax(v, axis):
        return np.exp(0.7 * v) / np.exp(0.7 * v).sum(axis, keepdims=True)

    for axis in -1, 0, 1:
        yield Case("Softmax", partial(softmax, axis=axis), [x], {"Axis": axis, "Beta": 0.7})
        yield Case("LogSoftmax", lambda v, axis=axis: np.log(softmax(v, axis)), [x], {"Axis": axis, "Beta": 0.7})


def normalizations():
    x = uniform(2, 3, 4, 5)

    def batch(v, mean, variance, beta, gamma):
        return (v - mean) / np.sqrt(variance + 0.01) * gamma + beta

    def instance(v):
        return batch(v, v.mean((1, 2), keepdims=True), v.var((1, 2), keepdims=True), 0.25, 2)

    def local(v, axes):
        squares = np.pad(v**2, [(1, 1) if axis in axes else (0, 0) for axis in range(4)])
        sums = np.lib.stride_tricks.sliding_window_view(squares, [3] * len(axes), axes)
        return v / (2 + 0.3 * sums.reshape(*v.shape, -1).sum(-1)) ** 0.75

    def unit(v):
        return v / np.sqrt(np.maximum((v**2).sum(-1, keepdims=True), 4))

    yield from both_layouts(
        Case("BatchNormalization", batch, [x], {"Eps": 0.01}, [uniform(5), positive(5), uniform(5), uniform(5)])
    )
    yield from both_layouts(Case("InstanceNormalization", instance, [x], {"Eps": 0.01, "Gamma": 2, "Beta": 0.25}))
    yield from both_layouts(Case("L2Normalization", unit, [x], {"Eps": 4}))
    yield Case("L2Normalization", unit, [uniform(3, 5)], {"Eps": 4, "DataLayout": NHWC})
    for number, axes in enumerate([(3,), (1, 2)]):
        fields = {"NormChannelType": number, "NormSize": 3, "Alpha": 0.3, "Beta": 0.75, "K": 2}
        yield from both_layouts(Case("Normalization", partial(local, axes=axes), [x], fields))


def window_fields(pads, **per_axis):
    """From lists in the order depth, height, width, whose first may be missing."""
    sides = [("PadFront", "PadBack"), ("PadTop", "PadBottom"), ("PadLeft", "PadRight")][-len(pads) :]
    fields = dict(zip(itertools.chain(*sides), itertools.chain(*pads), strict=True))
    for name, values in per_axis.items():
        axes = ["Depth", "Height", "Width"] if name == "Pool" else "ZYX"
        fields |= {name + axis: value for axis, value in zip(axes[-len(pads) :], values, strict=True)}
    return fields


def convolve(x, w, bias=0, *, pads, strides, dilations):
    """The weights are [outputs, spatial..., inputs]."""
    axes = range(1, x.ndim - 1)
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(w.shape[1:-1], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), *pads, (0, 0)]), extents, axes)
    windows = windows[(slice(None), *(slice(None, None, step) for step in [*strides, 1, *dilations]))]
    return np.tensordot(windows, np.moveaxis(w, (0, -1), (-1, 0)), x.ndim - 1) + bias


def products():
    geometry = {"pads": [(1, 2), (0, 1)], "strides": [2, 1], "dilations": [1, 2]}
    plain = window_fields(geometry["pads"], Stride=geometry["strides"], Dilation=geometry["dilations"])
    biased = plain | {"BiasEnabled": True}
    conv = partial(convolve, **geometry)
    x = uniform(2, 6, 7, 3)

    def per_channel(w, axis, count):
        return Typed(np.int8(w * 60), positive(count) / 60, axis=axis)

    def depthwise_old(v, w, bias=0):
        return np.concatenate([conv(v[..., [c]], w[:, c, :, :, None]) for c in range(3)], -1) + bias

    def depthwise(v, w, bias=0):
        return depthwise_old(v, w.reshape(*w.shape[1:3], 3, -1).transpose(3, 2, 0, 1), bias)

    for on_slots in False, True:
        case = partial(Case, product=True, on_slots=on_slots)
        yield from both_layouts(case("Convolution2d", conv, [x], biased, [uniform(4, 3, 2, 3), uniform(4)]), True)
        yield from both_layouts(
            case("DepthwiseConvolution2d", depthwise, [x], biased, [uniform(1, 2, 3, 6), uniform(6)])
        )
        yield case(
            "FullyConnected",
            lambda v, w, b: v.reshape(2, -1) @ w + b,
            [uniform(2, 3, 2, 1)],
            {"BiasEnabled": True},
            [uniform(6, 5), uniform(5)],
        )
        yield case(
            "FullyConnected", lambda v, w: v @ w.T, [uniform(2, 6)], {"TransposeWeightMatrix": True}, [uniform(5, 6)]
        )
    yield Case("Convolution2d", conv, [x, uniform(4, 3, 2, 3)], plain | {"DataLayout": NHWC})
    yield from both_layouts(
        Case("DepthwiseConvolution2d", depthwise_old, [x], biased, [uniform(2, 3, 2, 3), uniform(6)], product=True)
    )
    # These weights fit both orders. In the first two cases, even the output's shape does.
    yield from both_layouts(Case("DepthwiseConvolution2d", depthwise_old, [x], plain, [uniform(1, 3, 3, 3)]))
    yield from both_layouts(Case("DepthwiseConvolution2d", depthwise, [x], plain, [uniform(1, 3, 3, 3)], on_slots=True))
    yield from both_layouts(Case("DepthwiseConvolution2d", depthwise, [x], plain, [uniform(1, 3, 2, 6)], infers=False))
    scaled = partial(Case, inputs=[x], fields=plain | {"DataLayout": NHWC}, types=("float32", "uint8", "int8"))
    yield scaled("Convolution2d", conv, constants=[per_channel(uniform(4, 3, 2, 3), 0, 4)])
    yield scaled("DepthwiseConvolution2d", depthwise, constants=[per_channel(uniform(1, 2, 3, 6), 3, 6)])
    yield scaled("DepthwiseConvolution2d", depthwise_old, constants=[per_channel(uniform(2, 3, 2, 3), 0, 2)])

    def conv3d(v, w, bias):
        return convolve(
            v, np.moveaxis(w, -1, 0), bias, pads=[(1, 0), (0, 1), (2, 1)], strides=[1, 2, 3], dilations=[2, 1, 1]
        )

    fields = window_fields([(1, 0), (0, 1), (2, 1)], Stride=[1, 2, 3], Dilation=[2, 1, 1]) | {"BiasEnabled": True}
    yield from both_layouts(
        Case(
            "Convolution3d",
            conv3d,
            [uniform(1, 4, 5, 6, 2)],
            fields,
            [uniform(2, 3, 2, 2, 3), uniform(3)],
            product=True,
            on_slots=True,
        )
    )

    def transposed(v, w, bias, extra=0):
        full = np.zeros((2, 13, 20, 4))
        for i, j in np.ndindex(6, 7):
            full[:, 2 * i : 2 * i + 3, 3 * j : 3 * j + 2] += np.einsum("nc,ohwc->nhwo", v[:, i, j], w)
        return full[:, 1 : 11 + extra, :19] + bias

    fields = window_fields([(1, 2), (0, 1)], Stride=[2, 3]) | {"BiasEnabled": True}
    case = Case("TransposeConvolution2d", transposed, [x], fields, [uniform(4, 3, 2, 3), uniform(4)], product=True)
    yield from both_layouts(case, True)
    fields = fields | {"DataLayout": NHWC, "OutputShapeEnabled": True, "OutputShape": [2, 11, 19, 4]}
    yield replace(case, reference=partial(transposed, extra=1), fields=fields)

    yield Case("BatchMatMul", np.matmul, [uniform(2, 1, 3, 4), uniform(3, 4, 5)])
    yield Case(
        "BatchMatMul",
        lambda a, b: a.T @ b.swapaxes(1, 2),
        [uniform(4, 3), uniform(2, 5, 4)],
        {"TransposeX": True, "TransposeY": True},
    )
    yield Case(
        "BatchMatMul",
        partial(np.einsum, "nikc,nkjc->nijc"),
        [uniform(2, 3, 4, 2), uniform(2, 4, 5, 2)],
        {"DataLayoutX": NHWC, "DataLayoutY": NHWC},
    )
    for order in 1, 2, 3, 4:
        pair = [uniform(2, order, order), uniform(2, order, 3)]
        yield Case(
            "BatchMatMul",
            lambda a, b: np.linalg.det(a)[:, None, None] * np.linalg.solve(a, b),
            pair,
            {"AdjointX": True},
        )


def pool(x, kind, sizes, strides, pads, ceil, exclude):
    spans = []
    for length, size, stride, (before, after) in zip(x.shape[1:-1], sizes, strides, pads, strict=True):
        count = (math.ceil if ceil else math.floor)((length + before + after - size) / stride) + 1
        count -= (count - 1) * stride >= length + before
        spans.append([(k * stride - before, min(k * stride - before + size, length + after)) for k in range(count)])
    result = np.zeros((len(x), *map(len, spans), x.shape[-1]))
    for place in np.ndindex(result.shape[1:-1]):
        box = [span[k] for span, k in zip(spans, place, strict=True)]
        inside = x[(slice(None), *(slice(max(a, 0), max(b, 0)) for a, b in box))]
        if inside.size:
            inside = inside.reshape(len(x), -1, x.shape[-1])
            count = inside.shape[1] if exclude else math.prod(b - a for a, b in box)
            result[(slice(None), *place)] = [inside.max(1), inside.sum(1) / count, np.sqrt((inside**2).sum(1) / count)][
                kind
            ]
    return result


def resize(x, size, linear, corners, half):
    for axis, new in zip((1, 2), size, strict=True):
        old = x.shape[axis]
        at = (np.arange(new) + 0.5 * half) * ((old - corners) / (new - corners))
        at = at - 0.5 * half if linear else np.floor(at + 0.5 * corners)
        x = np.apply_along_axis(partial(np.interp, at, np.arange(old)), axis, x)
    return x


def images():
    x = uniform(2, 6, 7, 3)
    geometries = [([3, 2], [2, 3], [(1, 1), (0, 1)]), ([2, 2], [2, 1], [(3, 0), (0, 4)])]
    for kind, (sizes, strides, pads), ceil, exclude in itertools.product(range(3), geometries, (0, 1), (0, 1)):
        fields = window_fields(pads, Pool=sizes, Stride=strides)
        fields |= {"PoolType": kind, "OutputShapeRounding": ceil, "PaddingMethod": exclude}
        reference = partial(pool, kind=kind, sizes=sizes, strides=strides, pads=pads, ceil=ceil, exclude=exclude)
        yield from both_layouts(Case("Pooling2d", reference, [x], fields, types=("float32", "uint8")))
    yield from both_layouts(
        Case(
            "Pooling2d",
            partial(np.mean, axis=(1, 2), keepdims=True),
            [x],
            {"PoolType": 1, "PoolHeight": 6, "PoolWidth": 7},
        )
    )
    sizes, strides, pads = [2, 3, 2], [1, 2, 3], [(1, 0), (0, 1), (1, 1)]
    for kind in range(3):
        fields = window_fields(pads, Pool=sizes, Stride=strides) | {"PoolType": kind, "PaddingMethod": 0}
        reference = partial(pool, kind=kind, sizes=sizes, strides=strides, pads=pads, ceil=0, exclude=0)
        yield from both_layouts(Case("Pooling3d", reference, [uniform(1, 3, 5, 4, 2)], fields))
    size = {"TargetHeight": 12, "TargetWidth": 4}
    for linear, (corners, half) in itertools.product((0, 1), [(0, 0), (1, 0), (0, 1)]):
        fields = size | {"Method": 1 - linear, "AlignCorners": corners, "HalfPixelCenters": half}
        yield from both_layouts(
            Case("Resize", partial(resize, size=(12, 4), linear=linear, corners=corners, half=half), [x], fields)
        )
    yield from both_layouts(
        Case("ResizeBilinear", partial(resize, size=(12, 4), linear=1, corners=0, half=0), [x], size)
    )

    def detect(encodings, scores, anchors):
        centres = encodings[0, :, :2] / (10, 8) * anchors[:, 2:] + anchors[:, :2]
        halves = np.exp(encodings[0, :, 2:] / (5, 4)) * anchors[:, 2:] / 2
        kept = [1, 2]  # Box 0 overlaps the better box 1, and box 3 scores too low.
        boxes = np.hstack([centres - halves, centres + halves])[kept]
        found = [boxes, scores[0, kept, 1:].argmax(1), scores[0, kept, 1:].max(1)]
        return [np.float32([[*rows, 0 * rows[0]]]) for rows in found] + [np.float32([2])]

    anchors = np.array([[0.5, 0.5, 1, 1], [0.5, 0.6, 1, 1], [0.5, 3, 1, 1], [3, 3, 1, 1]])
    scores = np.array([[[0, 0.1, 0.7], [0, 0.2, 0.9], [0, 0.6, 0.1], [0.9, 0.1, 0.2]]])
    fields = {"MaxDetections": 3, "NumClasses": 2, "NmsScoreThreshold": 0.3, "NmsIouThreshold": 0.5}
    fields |= {"ScaleY": 10, "ScaleX": 8, "ScaleH": 5, "ScaleW": 4, "DetectionsPerClass": 3}
    for regular in False, True:
        yield Case(
            "DetectionPostProcess",
            detect,
            [uniform(1, 4, 4) / 8, scores],
            fields | {"UseRegularNms": regular},
            [anchors],
            ("float32", "uint8"),
        )


def movement():
    x = uniform(2, 3, 4)
    moves = partial(Case, moves=True)
    for layer in "Debug", "MemCopy", "MemImport":
        yield moves(layer, np.array, [x])
    yield moves("Constant", np.array, [], constants=[x])
    yield moves("Reshape", lambda v: v.reshape(4, 6), [x], {"TargetShape": [4, 6]})
    yield moves("Transpose", lambda v: v.transpose(1, 2, 0), [x], {"DimMappings": [1, 2, 0]})
    yield moves("Permute", lambda v: np.moveaxis(v, (0, 1, 2), (1, 2, 0)), [x], {"DimMappings": [1, 2, 0]})
    yield moves("Slice", lambda v: v[1:, :2, 1:3], [x], {"Begin": [1, 0, 1], "Size": [1, 2, 2]})
    fields = {"Begin": [1, 0, -1], "End": [2, 0, 0], "Stride": [1, 2, -2], "EndMask": 2, "ShrinkAxisMask": 1}
    yield moves("StridedSlice", lambda v: v[1, ::2, -1:0:-2], [x], fields)
    yield moves(
        "Splitter", lambda v: [v[:, :1], v[:1, 1:], v[1:, 1:, 2:]], [x], {"origins": [0, 0, 0, 0, 1, 0, 1, 1, 2]}
    )
    for layer in "Concat", "Merger":
        yield Case(
            layer, lambda a, b: np.concatenate([b, a], 1), [x, positive(2, 1, 4)], {"origins": [0, 1, 0, 0, 0, 0]}
        )
    tiles = [uniform(3, 1), uniform(1, 2), uniform(2, 2)]
    yield Case("Concat", lambda a, b, c: np.hstack([a, np.vstack([b, c])]), tiles, {"origins": [0, 0, 0, 1, 1, 1]})
    yield Case(
        "Stack",
        lambda a, b: np.stack([a, b], 2),
        [x, positive(2, 3, 4)],
        {"Axis": 2, "NumInputs": 2, "InputShape": x.shape},
    )
    pads = [(0, 1), (2, 1), (1, 0)]
    yield moves(
        "Pad", lambda v: np.pad(v, pads, constant_values=1.5), [x], {"PadList": pads, "PadValue": 1.5}, types=FLOATS
    )
    stored = Typed(np.uint8([[1, 2]]), 0.5, 3)
    yield Case(
        "Pad",
        lambda v: Typed(np.uint8([[9, 1, 2]]), 0.5, 3),
        [stored],
        {"PadList": [0, 0, 1, 0], "PadValue": 9},
        types=ONCE,
        steps=0,
    )
    for number, mode in (1, "reflect"), (2, "symmetric"):
        yield moves("Pad", partial(np.pad, pad_width=pads, mode=mode), [x], {"PadList": pads, "PaddingMode": number})

    def to_batch(v):
        v = np.pad(v, [(0, 0), (1, 1), (2, 1), (0, 0)])
        return np.concatenate([v[:, i::2, j::3] for i, j in np.ndindex(2, 3)])

    def from_batch(v):
        return v.reshape(2, 3, 2, 3, 3, 2).transpose(2, 3, 0, 4, 1, 5).reshape(2, 6, 9, 2)[:, 1:-1, 2:-1]

    def to_depth(v):
        return np.concatenate([v[:, i::2, j::2] for i, j in np.ndindex(2, 2)], -1)

    def from_depth(v):
        return v.reshape(2, 2, 3, 2, 2, 2).transpose(0, 1, 3, 2, 4, 5).reshape(2, 4, 6, 2)

    image = uniform(2, 4, 6, 2)
    yield from both_layouts(moves("SpaceToBatchNd", to_batch, [image], {"BlockShape": [2, 3], "PadList": [1, 1, 2, 1]}))
    yield from both_layouts(
        moves("BatchToSpaceNd", from_batch, [to_batch(image)], {"BlockShape": [2, 3], "Crops": [1, 1, 2, 1]})
    )
    yield from both_layouts(moves("SpaceToDepth", to_depth, [image], {"BlockSize": 2}))
    yield from both_layouts(moves("DepthToSpace", from_depth, [to_depth(image)], {"BlockSize": 2}))
    yield moves("ChannelShuffle", lambda v: v[:, :, [0, 3, 1, 4, 2, 5]], [image], {"NumGroups": 2, "Axis": 2})
    yield moves("Tile", lambda v: np.tile(v, (2, 1, 3)), [x], {"Multiples": [2, 1, 3]})
    yield moves(
        "BroadcastTo", lambda v: np.broadcast_to(v, (2, 3, 4)), [uniform(3, 1)], {"BroadcastToShape": [2, 3, 4]}
    )
    for constant in False, True:
        yield moves("ReverseV2", lambda v, axes: np.flip(v, axes), [x, Typed(integers([0, -1]), constant=constant)])
        shape = Typed(integers([2, 3]), constant=constant)
        yield Case("Fill", lambda s: np.full(s, 1.5), [shape], {"Value": 1.5}, infers=constant)
    yield moves("Gather", lambda v, at: v[at], [x, integers([[1, 0, 1]])])
    yield moves("Gather", lambda v, at: v[:, :, at], [x, integers([3, 0])], {"Axis": -1})
    yield moves("GatherNd", lambda v, at: v[at[:, 0], at[:, 1]], [x, integers([[1, 2], [0, 1]])])

    def scatter(data, at, updates, f):
        data = np.zeros(data) if data.dtype == np.int32 else data.copy()
        for place, update in zip(at, updates, strict=True):
            data[tuple(place)] = f(data[tuple(place)], update)
        return data

    rest = [integers([[1, 2], [0, 1], [1, 2]]), uniform(3, 4)]
    for number, f in enumerate([lambda old, new: new, np.add, np.subtract, np.maximum, np.minimum, np.multiply]):
        yield Case("ScatterNd", partial(scatter, f=f), [x, *rest], {"Function": number})
    yield Case(
        "ScatterNd",
        partial(scatter, f=np.add),
        [integers(x.shape), *rest],
        {"Function": 1, "InputEnabled": False},
        infers=False,
    )
    yield Case("Rank", lambda v: integers([3]), [x])
    yield Case("Shape", lambda v: integers(v.shape), [x])
    for holds in False, True:
        yield moves("Switch", lambda v, p: [v * ~p, v * p], [x, np.array([holds])])
    yield moves("Merge", lambda a, b: a, [x, -x])


def lstm_step(x, state, cell, w, f=np.tanh, cell_clip=np.inf, projection_clip=np.inf):
    """`w` is in the order of LstmInputParams, with None for what is absent."""

    def gate(k, cell):
        sums = x @ w[k].T + state @ w[4 + k].T
        if k != 2 and (peephole := w[12 + min(k, 2)]) is not None:
            sums = sums + peephole * cell
        if w[17 + k] is not None:
            sums = (sums - sums.mean(1, keepdims=True)) / sums.std(1, keepdims=True) * w[17 + k]
        return sums + w[8 + k]

    forget = sigmoid(gate(1, cell))
    admit = 1 - forget if w[0] is None else sigmoid(gate(0, cell))
    cell = np.clip(forget * cell + admit * f(gate(2, cell)), -cell_clip, cell_clip)
    hidden = sigmoid(gate(3, cell)) * f(cell)
    return hidden if w[15] is None else np.clip(hidden @ w[15].T + w[16], -projection_clip, projection_clip), cell


def lstm_parts(cifg, extras):
    size = 3 if extras else 6
    w = [
        uniform(*shape) / 3 for shape in [(6, 5)] * 4 + [(6, size)] * 4 + [(6,)] * 7 + [(size, 6), (size,)] + [(6,)] * 4
    ]
    w = [None if (cifg and k in (0, 4, 8, 12, 17)) or (not extras and k >= 12) else t for k, t in enumerate(w)]
    fields = {"CifgEnabled": cifg} | dict.fromkeys(["PeepholeEnabled", "ProjectionEnabled", "LayerNormEnabled"], extras)
    return [uniform(2, 5) / 2, uniform(2, size) / 2, uniform(2, 6) / 2], fields, w


def recurrent():
    def once(x, state, cell, *w, **options):
        state, cell = lstm_step(x, state, cell, w, **options)
        return [np.zeros((2, 6 * (3 if w[0] is None else 4))), state, cell, state]

    def sequence(x, state, cell, *w, time_major):
        steps = []
        for row in x if time_major else x.swapaxes(0, 1):
            state, cell = lstm_step(row, state, cell, w)
            steps.append(state)
        return [state, cell, np.stack(steps, 0 if time_major else 1)]

    def as_state(real):
        return quantize(real, "int8", 2**-7)

    def as_cell(real):
        return quantize(real, "int16", 2**-11)

    def integer(x, state, cell, *w):
        state, cell = lstm_step(x, state, cell, w)
        return [as_state(state), as_cell(cell), as_state(state)]

    for cifg, extras in itertools.product((False, True), repeat=2):
        inputs, fields, w = lstm_parts(cifg, extras)
        clips = {"ActivationFunc": 4, "ClippingThresCell": 0.5, "ClippingThresProj": 0.4}
        yield Case(
            "Lstm", partial(once, cell_clip=0.5, projection_clip=0.4), inputs, fields | clips, w, (*FLOATS, "int16")
        )
        x = uniform(4, 2, 5) if cifg else uniform(2, 4, 5)
        timed = fields | {"ActivationFunc": 4, "TimeMajor": cifg}
        case = Case(
            "UnidirectionalSequenceLstm", partial(sequence, time_major=cifg), [x, *inputs[1:]], timed, w, FLOATS
        )
        yield case
        yield replace(case, reference=lambda *t, f=case.reference: f(*t)[2], infers=False)

        # A bias has the scale of the product that it joins, or 2^-10 times that of the gain.
        bias = 2.0**-25 if extras else 2.0**-14
        formats = [("int8", 2**-7)] * 8 + [("int32", bias)] * 4 + [("int16", 2**-15)] * 3
        formats += [("int8", 2**-7), ("int32", 2**-14)] + [("int16", 2**-15)] * 4
        w = [t if t is None else quantize(t, *form) for t, form in zip(w, formats, strict=True)]
        fields = fields | {f"{gate}IntermediateScale": 2**-12 for gate in ("Input", "Forget", "Cell", "Output")}
        inputs = [as_state(inputs[0]), as_state(inputs[1]), as_cell(inputs[2])]
        # The sums, the gates and the hidden state are each rounded on the way.
        yield Case("QLstm", integer, inputs, fields | {"HiddenStateScale": 2**-7}, w, ONCE, steps=3)

    inputs, fields, w = lstm_parts(False, False)
    for number, f in (0, np.array), (1, partial(np.maximum, 0)), (3, lambda v: np.clip(v, 0, 6)), (6, sigmoid):
        yield Case("Lstm", partial(once, f=f), inputs, fields | {"ActivationFunc": number}, w, ONCE)

    def basic(x, cell, state, *w):
        state, cell = lstm_step(x, state, cell, [*w] + [None] * 9)
        return [as_cell(cell), quantize(state, "uint8", 2**-7, 128)]

    x, state = (quantize(t, "uint8", 2**-7, 128) for t in inputs[:2])
    w = [quantize(t, "uint8", 2**-7, 120) for t in w[:8]] + [quantize(t, "int32", 2**-14) for t in w[8:12]]
    # The cell is the sum of two rounded products.
    yield Case("QuantizedLstm", basic, [x, as_cell(inputs[2]), state], {}, w, ONCE, steps=2)


FAMILIES = elementwise, conversions, reductions, normalizations, products, images, movement, recurrent
CASES = [case for family in FAMILIES for case in family()]
