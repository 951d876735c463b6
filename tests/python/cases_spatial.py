"""Convolutions, poolings and resizes."""

import math
import struct

import numpy as np
import products
from operator_cases import (
    IDENTICAL,
    INTERPOLATED,
    QUANTIZED,
    SAME,
    VALID,
    Case,
    Tolerance,
    draws,
    integers,
    summed,
)
from oracle import run_litert
from products import FLOAT_FORMS, FORMS, weights_and_bias
from tflite_builder import Model, table


@draws("CONV_2D", "DEPTHWISE_CONV_2D", forms=FORMS, accelerated=FLOAT_FORMS)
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
    weights, bias = weights_and_bias(c, shape, height * width * depth, 0 if c.operator == "CONV_2D" else 3)
    return products.finish(c, [x, weights, bias], options, height * width * depth)


def in_float32(c: Case, options, *parameters: np.ndarray) -> np.ndarray:
    """What LiteRT's float32 kernel makes of the stored numbers of the case's one input."""
    twin = Model()
    twin.main.output(twin.main.op(c.operator, [twin.main.input(c.inputs[0].shape), *parameters], options))
    return run_litert(twin.to_bytes(), [c.inputs[0].astype(np.float32)])[0]


def slid(size: int, kernel: int, stride: int, dilation: int, padding: int) -> int:
    return math.ceil((size - (0 if padding == SAME else (kernel - 1) * dilation)) / stride)


@draws("CONV_3D", "CONV_3D_TRANSPOSE")
def convolution_3d(c: Case) -> Tolerance:
    kernel, strides, dilations = ([c.randint(1, most) for _ in range(3)] for most in (3, 3, 2))
    options = table("Conv3DOptions", padding=c.choice([SAME, VALID]), fusedActivationFunction=c.activation())
    options.strideD, options.strideH, options.strideW = strides
    options.dilationDFactor, options.dilationHFactor, options.dilationWFactor = dilations
    batch, sizes, depth, results = c.randint(1, 2), [c.randint(5, 8) for _ in range(3)], c.channels(), c.channels()
    terms = math.prod(kernel) * depth
    if c.operator == "CONV_3D":
        inputs = [c.input([batch, *sizes, depth]), c.weights([*kernel, depth, results], terms)]
    else:
        small = [slid(*axis, options.padding) for axis in zip(sizes, kernel, strides, dilations, strict=True)]
        x = c.input([batch, *small, depth])
        inputs = [integers([batch, *sizes, results]), c.weights([*kernel, results, depth], terms), x]
    c.finish(inputs + ([c.weights([results])] if c.flag() else []), options)
    return summed(terms)


@draws("TRANSPOSE_CONV", forms=("float32", *QUANTIZED, "dynamic"), accelerated=FLOAT_FORMS)
def transposed_convolution(c: Case) -> Tolerance:
    kernel, strides = ([c.randint(1, most) for _ in range(2)] for most in (4, 3))
    options = table("TransposeConvOptions", padding=c.choice([SAME, VALID]), fusedActivationFunction=c.activation())
    options.strideH, options.strideW = strides
    shape, depth = c.image(c.channels(), 4), c.channels()
    small = [slid(*axis, 1, options.padding) for axis in zip(shape[1:3], kernel, strides, strict=True)]
    x = c.input([shape[0], *small, depth])
    terms = math.prod(kernel) * depth
    weights, bias = weights_and_bias(c, [shape[3], *kernel, depth], terms)
    return products.finish(c, [integers(shape), weights, x, bias], options, terms)


@draws("Convolution2DTransposeBias")
def mediapipe_transposed_convolution(c: Case) -> Tolerance:
    """Only LiteRT's default kernels have it, and they take the size of the output from the file."""
    strides, same = [c.randint(1, 3), c.randint(1, 3)], c.flag()
    kernel = [c.randint(stride, 4) for stride in strides]
    shape, results = c.image(c.channels()), c.channels()
    axes = zip(shape[1:3], kernel, strides, strict=True)
    sizes = [(size - 1) * stride + ((size - 1) % stride + 1 if same else taps) for size, taps, stride in axes]
    terms = math.prod(kernel) * shape[3]
    inputs = [c.input(shape), c.weights([results, *kernel, shape[3]], terms), c.weights([results])]
    options = np.frombuffer(struct.pack("<3i", 1 if same else 2, *reversed(strides)), np.uint8)
    result = c.graph.tensor([shape[0], *sizes, results])
    c.graph.output(c.graph.op(c.operator, inputs, out=result, custom=True, customOptions=options))
    c.reference = False
    return summed(terms)


@draws("AVERAGE_POOL_2D", "MAX_POOL_2D", forms=("float32", *QUANTIZED))
@draws("AVERAGE_POOL_2D", forms=("float16",))
@draws("L2_POOL_2D")
def pooling(c: Case) -> Tolerance:
    height, width, padding = c.randint(1, 5), c.randint(1, 5), c.choice([SAME, VALID])
    options = table("Pool2DOptions", padding=padding, filterHeight=height, filterWidth=width)
    options.strideH, options.strideW, options.fusedActivationFunction = c.randint(1, 3), c.randint(1, 3), c.activation()
    c.finish([c.input(c.image(c.channels(), max(height, width) if padding == VALID else 1))], options)
    if c.form == "float16":
        # LiteRT has this form for some windows only. Its float32 result, below 4, is good to one rounding.
        c.expected = [in_float32(c, options).astype(np.float16)]
        return Tolerance(2**-10, summed(height * width, 4).absolute)
    return IDENTICAL if c.operator == "MAX_POOL_2D" else summed(height * width, 4)


@draws("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", forms=("float32", *QUANTIZED, "uint8"))
@draws("RESIZE_NEAREST_NEIGHBOR", forms=("float16", "int8"))
def resize(c: Case) -> Tolerance:
    linear = c.operator == "RESIZE_BILINEAR"
    corners, centres = c.choice([(False, False), (True, False), (False, True)] + ([] if linear else [(True, True)]))
    kind = "ResizeBilinearOptions" if linear else "ResizeNearestNeighborOptions"
    shape = c.image(c.channels())
    size = [c.choice([2 * old, c.randint(1, 20)]) for old in shape[1:3]]
    options = table(kind, alignCorners=corners, halfPixelCenters=centres)
    c.finish([c.input(shape), integers(size)], options)
    if c.form == "uint8":
        # The result is rounded as a quantized one is. An empty table makes the harness allow for that.
        c.graph.table.tensors[c.graph.table.outputs[0]].quantization = table("QuantizationParameters")
    if linear and c.form in ("qint8", "qint16"):
        # In these forms LiteRT keeps only ten bits of the scale. Its float kernel on the stored numbers is the judge.
        c.expected = [np.rint(in_float32(c, options, integers(size))).astype(c.dtype)]
    return INTERPOLATED if linear else IDENTICAL
