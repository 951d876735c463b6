"""Elementwise operators and reductions."""

import math

from operator_cases import (
    APPROXIMATED,
    EXACT,
    ROUNDED,
    Case,
    Tolerance,
    broadcastable,
    draws,
    integers,
    summed,
)
from tflite_builder import table


@draws("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")
@draws("POW", accelerated=())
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


@draws("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def reduction(c: Case) -> Tolerance:
    shape = c.shape()
    axes = [c.axis(len(shape)) for _ in range(c.randint(1, len(shape)))]
    c.finish([c.input(shape), integers(axes)], table("ReducerOptions", keepDims=c.flag()))
    depth = math.prod(shape[axis] for axis in {axis % len(shape) for axis in axes})
    return {"MEAN": summed(depth, 4), "SUM": summed(depth, 4 * math.sqrt(depth))}.get(c.operator, EXACT)
