"""Unary and binary operators, comparisons and selections."""

import functools
import math

import numpy as np
import operator_cases
from operator_cases import (
    APPROXIMATED,
    EPSILON,
    EXACT,
    IDENTICAL,
    QUANTIZED,
    ROUNDED,
    Case,
    Tolerance,
    broadcastable,
    dequantize,
    quantize,
    summed,
)
from tflite_builder import quantization, table

# These operators have few options and many forms, and the forms share their handling of shapes.
draws = functools.partial(operator_cases.draws, seeds=3)

F32 = ("float32",)
FLOATS = ("float32", "float16")
NARROW = ("int8", "int16")
WIDE = ("int32", "int64")
BITS = (*NARROW, "int32", "uint8", "uint16", "uint32")
BYTES = ("quint8", "qint8")
SIGNED = ("qint8", "qint16")
ORDERED = (*FLOATS, "int16", *WIDE, *QUANTIZED)

# One rounding to float16, of float32 results that may lie on either side of a tie.
HALF = Tolerance(2.0**-10, 2.0**-24)


def inexact(c: Case, tolerance: Tolerance) -> Tolerance:
    return HALF if c.form == "float16" else tolerance


def spanning(c: Case, low: float, high: float):
    """A quantization for results in that range, if the form has any."""
    return c.quantization(low, high) if c.quantized else None


def reach_of(c: Case) -> int:
    """Integers go past what float32 holds exactly, or float64, where their type does. Sums of two do not overflow."""
    return 4 if c.quantized or np.dtype(c.dtype).kind not in "iu" else np.iinfo(c.dtype).max // 2


def pair(c: Case, first: tuple, second: tuple) -> list:
    """Two operands that broadcast, in those ranges. At most one is constant."""
    shape = c.shape()
    makers = c.sample([c.input, c.operand], 2)
    return [make(broadcastable(c, shape), *ends) for make, ends in zip(makers, (first, second), strict=True)]


def judge_by_numpy(c: Case, function) -> None:
    """Expects the function of the real numbers that the inputs stand for, where LiteRT is no judge."""
    *given, result = (
        c.graph.table.tensors[index].quantization for index in c.graph.table.inputs + c.graph.table.outputs
    )
    reals = function(*(dequantize(x, q) if q else x.astype(np.float64) for x, q in zip(c.inputs, given, strict=True)))
    if result:
        c.expected = [quantize(reals, result, c.dtype)]
    else:
        c.expected = [np.asarray(reals, bool if reals.dtype == bool else c.dtype)]


def judge_int16_curve(c: Case) -> None:
    """LiteRT interpolates these in a table of a few hundred entries, and is off by up to a dozen steps."""
    curves = {"TANH": np.tanh, "EXP": np.exp, "LOG": np.log, "RSQRT": lambda x: x**-0.5}
    curves["LOGISTIC"] = lambda x: 1 / (1 + np.exp(-x))
    if c.form == "qint16" and c.operator in curves:
        judge_by_numpy(c, curves[c.operator])


def fused(c: Case):
    # LiteRT's kernels for these forms ignore the activation.
    function = 0 if c.form in ("complex64", "float16", "uint32", "int16") else c.activation()
    return table(f"{c.operator.title()}Options", fusedActivationFunction=function)


@draws("ADD", forms=(*FLOATS, "int16", *WIDE, *QUANTIZED))
@draws("SUB", forms=(*F32, *WIDE, *QUANTIZED))
def add(c: Case) -> Tolerance:
    reach, options = reach_of(c), fused(c)
    options.potScaleInt16 = False
    c.finish(pair(c, (-reach, reach), (-reach // 2, reach)), options, q=spanning(c, -5, 7), version=3)
    return EXACT


@draws("MUL", forms=(*FLOATS, "complex64", "int16", *WIDE, "uint32", *QUANTIZED))
def multiply(c: Case) -> Tolerance:
    reach = max(int(reach_of(c) ** 0.5), 4)
    c.finish(pair(c, (-reach, reach), (-reach // 2, reach)), fused(c), q=spanning(c, -12, 14))
    return summed(2) if c.form == "complex64" else EXACT


@draws("DIV", forms=(*F32, "int32", *QUANTIZED))
def divide(c: Case) -> Tolerance:
    reach = reach_of(c)
    # LiteRT's fixed point overflows on a dividend of a step or two.
    dividends = c.choice([(0.25, 4), (-4, -0.25)]) if c.quantized else (-reach, reach)
    c.finish(pair(c, dividends, c.choice([(1, 9), (-9, -1)])), fused(c), q=spanning(c, -3, 4))
    return ROUNDED


@draws("FLOOR_DIV", forms=(*F32, *NARROW, "int32"), accelerated=())
@draws("FLOOR_MOD", forms=(*F32, *NARROW, *WIDE), accelerated=())
def divide_down(c: Case) -> Tolerance:
    reach = max(reach_of(c), 30)
    c.finish(pair(c, (-reach, reach), c.choice([(1, 9), (-9, -1)])))
    return EXACT


@draws("MAXIMUM", "MINIMUM", forms=(*ORDERED, "int8", "uint8"))
def extremum(c: Case) -> Tolerance:
    ends = -reach_of(c), reach_of(c)
    c.finish(pair(c, ends, ends))
    return IDENTICAL


@draws("SQUARED_DIFFERENCE", forms=(*F32, "int32", "qint8"))
def squared_difference(c: Case) -> Tolerance:
    reach = 20000 if c.form == "int32" else 4
    c.finish(pair(c, (-reach, reach), (-reach // 2, reach)), q=spanning(c, 0, 40))
    return ROUNDED


@draws("POW", forms=(*F32, "int32"))
def power(c: Case) -> Tolerance:
    if c.form == "int32":
        c.finish(pair(c, (-8, 8), (1, 10)))
    elif c.flag():
        c.finish(pair(c, (0.25, 4), (-4, 4)))
    else:
        exponent = c.choice([-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 5])
        c.finish([c.input(c.shape()), np.array(exponent, np.float32)])
    return APPROXIMATED


@draws("ATAN2", forms=(*FLOATS, "float64"), accelerated=())
def atan2(c: Case) -> Tolerance:
    shape = c.shape()
    c.finish([c.input(shape), c.operand(shape)])
    return inexact(c, ROUNDED)


@draws("PRELU", forms=(*F32, *QUANTIZED))
def prelu(c: Case) -> Tolerance:
    shape = c.shape(2)
    slopes = c.input if c.form == "qint16" else c.constant
    c.finish([c.input(shape), slopes(broadcastable(c, shape[1:]), -2, 2)], q=spanning(c, -6, 5))
    if c.form == "qint16":
        # LiteRT runs this form, but its results have nothing to do with the function.
        judge_by_numpy(c, lambda x, slope: np.where(x < 0, x * slope, x))
    return EXACT


@draws("ADD_N", forms=(*F32, "int32"))
def add_n(c: Case) -> Tolerance:
    shape, count, reach = c.shape(), c.randint(2, 5), 4 if c.form == "float32" else 2**28
    c.finish([c.input(shape, -reach, reach), *(c.operand(shape, -reach, reach) for _ in range(count - 1))])
    return summed(count)


@draws("BITWISE_XOR", "RIGHT_SHIFT", forms=BITS)
def bitwise(c: Case) -> Tolerance:
    limits = np.iinfo(c.dtype)
    ends = limits.min, limits.max
    c.finish(pair(c, ends, ends if c.operator == "BITWISE_XOR" else (-2, limits.bits + 2)))
    return EXACT


@draws("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT", forms=["bool"])
def logical(c: Case) -> Tolerance:
    c.finish([c.input(c.shape())] if c.operator == "LOGICAL_NOT" else pair(c, (), ()))
    return EXACT


@draws("EQUAL", "NOT_EQUAL", forms=(*ORDERED, "bool"), accelerated=())
@draws("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", forms=ORDERED, accelerated=())
def comparison(c: Case) -> Tolerance:
    """Among a few neighbouring values, so that many are equal."""
    shape, operands = c.shape(), []
    base = c.choice([-1, 1]) * reach_of(c)
    for _ in range(2):
        values = c.numbers.integers(-2, 3, broadcastable(c, shape))
        if c.quantized:
            # LiteRT takes two int16 tensors to have one scale.
            steps, zero = (1, 0) if c.dtype == "int16" else (c.choice([1, 2, 4]), c.randint(20, 100))
            operands.append(c.feed(np.asarray(values * steps + zero, c.dtype), quantization(0.25 / steps, zero)))
        elif c.dtype.startswith("float"):
            operands.append(c.feed(np.where(values == 2, np.nan, values).astype(c.dtype)))
        else:
            operands.append(c.feed(np.asarray(values > 0 if c.form == "bool" else values + base, c.dtype)))
    c.finish(operands, dtype="bool")
    if (c.operator, c.form) == ("NOT_EQUAL", "int16"):
        # LiteRT's two kernel sets disagree on this form.
        judge_by_numpy(c, np.not_equal)
    return EXACT


@draws(
    "SELECT",
    "SELECT_V2",
    forms=(*FLOATS, "float64", "complex64", "bool", *BITS, "int64", *QUANTIZED),
    accelerated=(),
)
def select(c: Case) -> Tolerance:
    shape, reach = c.shape(), reach_of(c)
    if c.operator == "SELECT":
        shapes = [c.choice([shape, shape[:1], []]), shape, shape]
    else:
        shapes = [broadcastable(c, shape) for _ in range(3)]
    c.finish([c.input(shapes[0], dtype="bool"), *(c.operand(sizes, -reach, reach) for sizes in shapes[1:])])
    # LiteRT gives a result of one element the shape that the file declares.
    c.graph.table.tensors[-1].shape = np.broadcast_shapes(*shapes) if c.operator == "SELECT_V2" else shape
    return IDENTICAL


@draws("RELU", "RELU6", forms=(*F32, *QUANTIZED))
@draws("RELU_N1_TO_1", "RELU_0_TO_1", forms=(*F32, *BYTES))
@draws("ABS", forms=(*F32, "int16", "int32", *SIGNED))
@draws("NEG", forms=(*FLOATS, *NARROW, *WIDE))
@draws("SQUARE")
def exact_unary(c: Case) -> Tolerance:
    reach = 2 * reach_of(c)
    c.finish([c.input(c.shape(), -reach, reach)], q=c.choice([None, spanning(c, -3, 9)]))
    return EXACT


@draws("NEG", forms=SIGNED)
def quantized_negation(c: Case) -> Tolerance:
    """LiteRT negates the stored numbers, which is right only with no offset."""
    c.finish([c.input(c.shape(), q=quantization(4 / np.iinfo(c.dtype).max))])
    return IDENTICAL


@draws("FLOOR", "ROUND", forms=FLOATS)
@draws("CEIL")
@draws("SIGN", forms=(*F32, "float64", "int32"))
def rounding(c: Case) -> Tolerance:
    """Of quarters, which have ties and zeros among them."""
    reach = c.choice([12, 12, 2**14 if c.form == "float16" else 2**26])
    c.finish([c.feed(np.asarray(c.numbers.integers(-reach, reach, c.shape()) / 4, c.dtype))])
    return EXACT


@draws("LEAKY_RELU", forms=(*F32, *QUANTIZED))
def leaky_relu(c: Case) -> Tolerance:
    alpha = c.uniform(0.01 if c.quantized else -0.5, 2)
    c.finish([c.input(c.shape())], table("LeakyReluOptions", alpha=alpha), q=spanning(c, -6, 5))
    return EXACT


@draws("LOGISTIC", "TANH", forms=(*FLOATS, *QUANTIZED))
def squashing(c: Case) -> Tolerance:
    reach, q = c.choice([0.1, 4, 30]), None
    if c.quantized:
        # LiteRT takes only the quantization that spans the function's range.
        limits = np.iinfo(c.dtype)
        if c.operator == "LOGISTIC" and limits.bits == 8:
            q = quantization(1 / 256, limits.min)
        else:
            q = quantization(2.0 ** (1 - limits.bits), (limits.min + limits.max + 1) // 2)
    c.finish([c.input(c.shape(), -reach, reach)], q=q)
    judge_int16_curve(c)
    return inexact(c, APPROXIMATED)


@draws("HARD_SWISH", forms=(*F32, *BYTES))
@draws("ELU", forms=(*F32, "qint8"))
def rectifier(c: Case) -> Tolerance:
    reach = c.choice([0.1, 4, 30])
    c.finish([c.input(c.shape(), -reach, reach)], q=spanning(c, -min(reach, 1), reach))
    return APPROXIMATED


@draws("GELU", forms=(*FLOATS, *QUANTIZED))
def gelu(c: Case) -> Tolerance:
    reach = c.choice([0.1, 4, 8])
    options = table("GeluOptions", approximate=c.flag())
    c.finish([c.input(c.shape(), -reach, reach)], options, q=spanning(c, -0.2, reach))
    if c.form in ("float16", "qint16"):
        # LiteRT rounds each step of the formula to float16, and interpolates int16 in a table.
        if options.approximate:
            judge_by_numpy(c, lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2)
        else:
            judge_by_numpy(c, lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2)
    # Below 0, LiteRT's 1 + tanh cancels: the few epsilon that it is off by are multiplied by x / 2.
    return inexact(c, Tolerance(APPROXIMATED.relative, 2 * reach * EPSILON))


@draws("EXP", forms=(*F32, *SIGNED))
def exponential(c: Case) -> Tolerance:
    reach = c.choice([0.1, 2] if c.quantized else [0.1, 4, 30])
    c.finish([c.input(c.shape(), -reach, reach)], q=spanning(c, 0, np.exp(reach)))
    judge_int16_curve(c)
    return APPROXIMATED


@draws("SIN", "COS", forms=FLOATS, accelerated=())
def wave(c: Case) -> Tolerance:
    reach = c.choice([0.1, 4, 1000])
    c.finish([c.input(c.shape(), -reach, reach)])
    return inexact(c, APPROXIMATED)


@draws("LOG", "SQRT", "RSQRT", forms=(*F32, *SIGNED))
def curve_of_positives(c: Case) -> Tolerance:
    low, high = (0.25, 4) if c.quantized else (1e-3, c.choice([2, 1e6]))
    c.finish([c.input(c.shape(), low, high)], q=spanning(c, -1.5 if c.operator == "LOG" else 0, 2))
    judge_int16_curve(c)
    return APPROXIMATED if c.operator == "LOG" else ROUNDED
