"""Models of very many layers, in either format. Each takes one float32 tensor of SHAPE."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tflite_builder
from onnx_builder import Graph
from tflite_builder import table

SHAPE = (1, 5, 5, 5)
ONES = np.ones(SHAPE, np.float32)
KERNEL = np.eye(5, dtype=np.float32)


class Onnx:
    suffix = ".onnx"

    def __init__(self) -> None:
        self.graph = Graph()
        self.input = self.graph.input(ONES)
        self.ones = self.graph.constant(ONES)
        self.kernel = self.graph.constant(KERNEL.reshape(5, 5, 1, 1))

    def add(self, a: Any, b: Any) -> Any:
        return self.graph.op("Add", a, b)

    def absolute(self, x: Any) -> Any:
        return self.graph.op("Abs", x)

    def convolve(self, x: Any) -> Any:
        return self.graph.op("Conv", x, self.kernel)

    def transpose(self, x: Any) -> Any:
        return self.graph.op("Transpose", x, perm=[0, 2, 3, 1])

    def concat(self, parts: list[Any]) -> Any:
        return self.graph.op("Concat", *parts, axis=0)

    def save(self, outputs: list[Any], path: Path) -> Path:
        self.graph.output(*outputs)
        return self.graph.save(path)


class TfLite:
    suffix = ".tflite"

    def __init__(self) -> None:
        self.graph = tflite_builder.Model().main
        self.input = self.graph.input(SHAPE)
        self.ones = self.graph.constant(ONES)
        self.weights = [self.graph.constant(x) for x in (KERNEL.reshape(5, 1, 1, 5), np.zeros(5, np.float32))]
        self.order = self.graph.constant(np.array([0, 2, 3, 1], np.int32))

    def add(self, a: Any, b: Any) -> Any:
        return self.graph.op("ADD", [a, b])

    def absolute(self, x: Any) -> Any:
        return self.graph.op("ABS", [x])

    def convolve(self, x: Any) -> Any:
        return self.graph.op("CONV_2D", [x, *self.weights], table("Conv2DOptions", strideH=1, strideW=1))

    def transpose(self, x: Any) -> Any:
        return self.graph.op("TRANSPOSE", [x, self.order])

    def concat(self, parts: list[Any]) -> Any:
        return self.graph.op("CONCATENATION", parts)

    def save(self, outputs: list[Any], path: Path) -> Path:
        self.graph.output(*outputs)
        return self.graph.model.save(path)


Writer = Onnx | TfLite


def repeat(x: Any, times: int, step: Callable[[Any], Any]) -> Any:
    for _ in range(times):
        x = step(x)
    return x


def fan(w: Writer, layers: int) -> list[Any]:
    """Each branch has a constant of its own, so that no two can be merged."""
    return [w.add(w.input, np.array([k + 1], np.float32)) for k in range(layers)]


def summed_fan(w: Writer, layers: int) -> list[Any]:
    first, *others = fan(w, layers // 2)
    for other in others:
        first = w.add(first, other)
    return [first]


# Each gives the outputs of a model of about so many layers.
FORMS: dict[str, Callable[[Writer, int], list[Any]]] = {
    "chain of additions": lambda w, n: [repeat(w.input, n, lambda x: w.add(x, w.ones))],
    "chain of convolutions": lambda w, n: [repeat(w.input, n, w.convolve)],
    "chain of transposes": lambda w, n: [repeat(w.input, n // 2, lambda x: w.absolute(w.transpose(x)))],
    "chain of residuals": lambda w, n: [repeat(w.input, n // 2, lambda x: w.add(w.convolve(x), w.input))],
    "fan into a concat": lambda w, n: [w.concat(fan(w, n))],
    "fan into a sum": summed_fan,
    "fan into outputs": fan,
    "lazy constant": lambda w, n: [w.add(w.input, repeat(w.ones, n, lambda x: w.add(x, w.ones)))],
}


def write(kind: type[Writer], form: str, layers: int, folder: Path) -> Path:
    writer = kind()
    return writer.save(FORMS[form](writer, layers), folder / f"{form.replace(' ', '_')}_{layers}{writer.suffix}")
