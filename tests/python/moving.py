"""What the cases of operators that only move elements share."""

import copy
from collections.abc import Callable

import ml_dtypes  # noqa: F401 (it gives NumPy the name "bfloat16")
import numpy as np
from operator_cases import IDENTICAL, INTEGERS, QUANTIZED, Case, Tolerance, draws
from oracle import run_litert
from tflite_builder import schema

ANY_TYPE = ("float32", "float16", "bfloat16", "float64", "complex64", "bool", *INTEGERS, *QUANTIZED)


def by_labels(c: Case) -> list[np.ndarray]:
    """Gives each element of the case's type a float32 label, and sees where LiteRT moves those. Label 0 is padding."""
    model = copy.deepcopy(c.model)
    graph = model.main.table
    kind = getattr(schema.TensorType, c.dtype.upper())
    q = graph.tensors[graph.outputs[0]].quantization
    elements = [np.array([q.zeroPoint[0] if q else 0], c.dtype)]

    def label(values: np.ndarray) -> np.ndarray:
        first = sum(map(len, elements))
        elements.append(values.ravel())
        return np.arange(first, first + values.size, dtype=np.float32).reshape(values.shape)

    inputs = [label(x) if x.dtype == c.dtype else x for x in c.inputs]
    for tensor in graph.tensors:
        if tensor.type == kind:
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
            if tensor.buffer:
                tensor.buffer = model.buffer(label(model.table.buffers[tensor.buffer].data.view(c.dtype)).tobytes())
    # A .npy file holds bfloat16 as two opaque bytes.
    table = np.concatenate(elements).view("V2" if c.dtype == "bfloat16" else c.dtype)
    results = run_litert(model.to_bytes(), inputs)
    return [np.asarray(table[y.astype(int)]) if y.dtype == np.float32 else y for y in results]


def moves(*operators: str, accelerated: bool = True):
    """Registers a function in every type. LiteRT has a different list of types for each of these operators, so where
    it refuses one, it judges by labels. Only the size of an element matters, so each type needs few draws."""

    def register(function: Callable[[Case], None]):
        def draw(c: Case) -> Tolerance:
            function(c)
            try:
                c.expected = run_litert(c.model.to_bytes(), c.inputs) if c.form != "bfloat16" else by_labels(c)
            except (RuntimeError, ValueError):
                c.expected = by_labels(c)
            return IDENTICAL

        draws(*operators, accelerated=("float32",) * accelerated)(draw)
        draws(*operators, forms=ANY_TYPE[1:], accelerated=ANY_TYPE * accelerated, seeds=1)(draw)
        return function

    return register


def indices(c: Case, values, dtypes=("int32", "int64")):
    """A constant or an input."""
    values = np.asarray(values, c.choice(dtypes))
    return c.feed(values) if c.flag() else values


def resized(shape: list[int], axis: int, size: int) -> list[int]:
    return [size if k == axis % len(shape) else old for k, old in enumerate(shape)]
