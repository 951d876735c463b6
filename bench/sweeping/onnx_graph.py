"""Writes the ONNX file of a case."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from models import ONNX
from onnx import helper, numpy_helper

from .case import Built, Case

OPSET = 20


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.feeds: dict[str, np.ndarray] = {}

    def input(self, data: np.ndarray) -> str:
        name = f"x{len(self.feeds)}"
        self.feeds[name] = data
        return name

    def many(self, operator: str, count: int, *operands: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs. An operand is the name of a value, or else a constant."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                data = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
                self.constants.append(numpy_helper.from_array(data, f"c{len(self.constants)}"))
            names.append(operand if isinstance(operand, str) else self.constants[-1].name)
        outputs = [f"v{len(self.nodes)}_{k}" for k in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.many(operator, 1, *operands, **attributes)[0]

    def finish(self, outputs: list[str]) -> Built:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(data.dtype), data.shape)
            for name, data in self.feeds.items()
        ]
        graph = helper.make_graph(self.nodes, "case", inputs, [], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9)
        inferred = {info.name: info for info in onnx.shape_inference.infer_shapes(model).graph.value_info}
        model.graph.output.extend(inferred[name] for name in outputs)
        return Built(model.SerializeToString(), list(self.feeds.values()))


def case(name: str, body: Callable[..., str | list[str]], *arguments: Any) -> Case:
    """body(graph, *arguments) adds the nodes, and returns the outputs."""

    def build() -> Built:
        graph = Graph()
        outputs = body(graph, *arguments)
        return graph.finish([outputs] if isinstance(outputs, str) else outputs)

    return Case(ONNX, name, build)
