"""Random one-operator models. The cases_*.py modules register a function for each operator, and its forms.

A form is NumPy's name for a plain type, or one of those in QUANTIZED, or "dynamic" (float32 data, 8-bit weights), or
"int4" (int8 data, int4 weights).
"""

import importlib
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tflite_builder import Model, Tensor, quantization

EPSILON = float(np.finfo(np.float32).eps)
SAME, VALID = 0, 1
QUANTIZED = ("quint8", "qint8", "qint16")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")


@dataclass(frozen=True)
class Tolerance:
    relative: float = 0
    absolute: float = 0
    steps: int = 1  # For quantized results alone. Two engines may round a sum to either side.


# Moving, comparing and clamping round nothing, and IEEE 754 leaves one result for a sum or a product.
EXACT = Tolerance()
# Not even a quantized result is rounded.
IDENTICAL = Tolerance(steps=0)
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

    def __init__(self, operator: str, seed: int, form: str = "float32") -> None:
        super().__init__(f"{operator} {seed}" + ("" if form == "float32" else f" {form}"))
        self.operator = operator
        self.numbers = np.random.default_rng(self.getrandbits(64))
        self.model = Model()
        self.graph = self.model.main
        self.inputs: list[np.ndarray] = []
        self.form = form
        self.quantized = form in (*QUANTIZED, "int4")
        self.dtype = {"dynamic": "float32", "int4": "int8"}.get(form, form.removeprefix("q"))
        # A case may ask for LiteRT's default kernels, or give its own results where LiteRT cannot run the form.
        self.reference = True
        self.expected: Sequence[np.ndarray] | None = None
        self._quantizations: dict = {}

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

    def quantization(self, low: float = -4, high: float = 4, dtype: str | None = None):
        """One that covers the range and 0. Within a case, equal ranges get the same one, and others another."""
        key = low, high, dtype or self.dtype
        if key not in self._quantizations:
            limits = np.iinfo(key[2])
            low, high = min(low, 0) * self.uniform(1, 1.2), max(high, 0) * self.uniform(1, 1.2)
            if limits.bits == 16:
                self._quantizations[key] = quantization((max(-low, high) or 1) / limits.max)
            else:
                scale = (high - low or 1) / 255
                self._quantizations[key] = quantization(scale, limits.min + round(-low / scale))
        return self._quantizations[key]

    def stored(self, shape, low: float, high: float, dtype: str | None = None, q=None):
        """Random elements and their quantization: in the case's form, or in a plain `dtype`, or quantized by `q`."""
        if q is None and dtype is None and self.quantized:
            q = self.quantization(low, high)
        kind = np.dtype(dtype or self.dtype)
        if q is not None:
            return quantize(self.values(shape, low, high), q, kind), q
        if kind.kind in "iu":
            least = max(math.ceil(low), np.iinfo(kind).min)
            return np.asarray(self.numbers.integers(least, int(high), shape, kind, endpoint=True)), None
        if kind.kind == "b":
            return np.asarray(self.values(shape) > 0), None
        values = self.values(shape, low, high)
        return np.asarray(values + 1j * self.values(shape, low, high) if kind.kind == "c" else values, kind), None

    def feed(self, values: np.ndarray, q=None) -> Tensor:
        """An input of the model, with these elements."""
        self.inputs.append(values)
        return self.graph.input(values.shape, values.dtype, quantization=q)

    def input(self, shape, low: float = -4, high: float = 4, dtype: str | None = None, q=None) -> Tensor:
        return self.feed(*self.stored(shape, low, high, dtype, q))

    def constant(self, shape, low: float = -4, high: float = 4, dtype: str | None = None, q=None) -> Tensor:
        values, q = self.stored(shape, low, high, dtype, q)
        return self.graph.constant(values, quantization=q)

    def operand(self, shape, low: float = -4, high: float = 4, dtype: str | None = None, q=None) -> Tensor:
        return (self.input if self.flag() else self.constant)(shape, low, high, dtype, q)

    def weights(self, shape, depth: int = 1):
        """Scaled so that a sum of that depth stays small. Now and then they are float16, behind a DEQUANTIZE."""
        values = self.values(shape, -(depth**-0.5), depth**-0.5)
        if self.random() < 0.3:
            return self.graph.op("DEQUANTIZE", [values.astype(np.float16)], out=self.graph.tensor(shape), version=3)
        return values

    def finish(self, inputs, options=None, outputs: int = 1, dtype: str | None = None, q=None, **more) -> None:
        """The results are in the case's form, or in a plain `dtype`. They are quantized by `q`, or as an input."""
        if q is None and dtype is None and self.quantized:
            tensors = (self.graph.table.tensors[x.index] for x in inputs if isinstance(x, Tensor))
            q = next(tensor.quantization for tensor in tensors if tensor.quantization)
        results = [self.graph.tensor(dtype=dtype or self.dtype, quantization=q) for _ in range(outputs)]
        self.graph.operator(self.operator, inputs, results, options, **more)
        self.graph.output(*results)


def quantize(values: np.ndarray, q, dtype) -> np.ndarray:
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(np.rint(values / q.scale[0]) + q.zeroPoint[0], limits.min, limits.max), dtype)


def dequantize(stored: np.ndarray, q) -> np.ndarray:
    return (stored.astype(np.float64) - q.zeroPoint[0]) * q.scale[0]


@dataclass(frozen=True)
class Drawing:
    draw: Callable[[Case], Tolerance]
    accelerated: bool  # CpuAcc must run it with no fallback.
    seeds: int | None  # Of every 20, if the forms other than float32 need fewer than usual.


CASES: dict[tuple[str, str], Drawing] = {}


def draws(
    *operators: str,
    forms: Sequence[str] = ("float32",),
    accelerated: Sequence[str] = ("float32",),
    seeds: int | None = None,
):
    """Registers a function for each operator in each form. `accelerated` has the forms that CpuAcc has kernels for."""

    def register(function):
        CASES.update(
            {(name, form): Drawing(function, form in accelerated, seeds) for name in operators for form in forms}
        )
        return function

    return register


def load_cases() -> None:
    """Fills CASES."""
    for module in sorted(Path(__file__).parent.glob("cases_*.py")):
        importlib.import_module(module.stem)
    importlib.import_module("halves").register_halves()


def broadcastable(c: Case, shape: list[int]) -> list[int]:
    return shape if c.flag() else [c.choice([1, size, size]) for size in shape[c.randint(0, len(shape)) :]]
