"""Small ONNX models, and ONNX Runtime as the judge of what they give.

g = Graph(opset=18)
x = g.input(np.ones((2, 3), np.float32))
g.output(g.op("Pad", x, np.array([0, 1, 0, 1]), mode="edge"))
g.check(ulna)
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from tool import Tool

# A tensor's name, the values of a new initializer, or None for an optional input that is left out.
Operand = str | np.ndarray | np.generic | None

onnxruntime.set_default_logger_severity(4)
_numbers = itertools.count()


def run_onnxruntime(model: onnx.ModelProto | Path, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Without optimisations, which would change the arithmetic."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    source = model if isinstance(model, Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return session.run(None, {spec.name: values for spec, values in zip(session.get_inputs(), inputs, strict=True)})


def assert_same(got: Sequence[np.ndarray], expected: Sequence[np.ndarray], rtol: float = 0, atol: float = 0) -> None:
    """Types and shapes must be equal, and so must integers unless `atol` is 1 or more."""
    assert [(a.dtype, a.shape) for a in got] == [(a.dtype, a.shape) for a in expected]
    for a, b in zip(got, expected, strict=True):
        if a.dtype.kind in "fc":
            np.testing.assert_allclose(a, b, rtol=rtol, atol=atol)
        elif atol >= 1:
            np.testing.assert_allclose(a.astype(np.float64), b.astype(np.float64), rtol=0, atol=atol)
        else:
            np.testing.assert_array_equal(a, b)


class Graph:
    """A model's main graph or a subgraph. Names are unique among all graphs, so a subgraph can read any of them."""

    def __init__(self, opset: int = 21) -> None:
        self.opsets = {"": opset}
        self.proto = onnx.GraphProto(name="graph")
        self.functions: list[onnx.FunctionProto] = []
        self.values: list[np.ndarray] = []

    def input(self, values: np.ndarray, shape: Sequence[int | str | None] | None = None, name: str = "") -> str:
        """`values` are what check() feeds it, and `shape` is what it declares in place of theirs."""
        values = np.asarray(values)
        name = name or f"input{next(_numbers)}"
        element_type = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.proto.input.append(
            helper.make_tensor_value_info(name, element_type, values.shape if shape is None else shape)
        )
        self.values.append(values)
        return name

    def constant(self, values: np.ndarray | np.generic) -> str:
        name = f"constant{next(_numbers)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def op(self, name: str, *inputs: Operand, outputs: int = 1, **attributes: Any) -> Any:
        """Gives the output's name, or a list if there are several. `name` may have a domain in front of it. An
        attribute of None is left out."""
        domain, _, name = name.rpartition(".")
        self.opsets.setdefault(domain, 1)
        names = [x if isinstance(x, str) else "" if x is None else self.constant(x) for x in inputs]
        results = [f"{name}{next(_numbers)}" for _ in range(outputs)]
        attributes = {key: self._attribute(value) for key, value in attributes.items()}
        self.proto.node.append(helper.make_node(name, names, results, domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def _attribute(self, value: Any) -> Any:
        if isinstance(value, Graph):
            self.opsets = value.opsets | self.opsets
            return value.proto
        return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value

    def output(self, *names: str) -> None:
        """Their types are left for each runtime to find."""
        self.proto.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    def to_model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]
        return helper.make_model(self.proto, opset_imports=opsets, functions=self.functions, ir_version=10)

    def save(self, path: Path) -> Path:
        path.write_bytes(self.to_model().SerializeToString())
        return path

    def run(self, ulna: Tool, *options: object) -> list[np.ndarray]:
        return ulna.run(self.save(ulna.folder / "model.onnx"), self.values, *options)

    def check(self, ulna: Tool, *options: object, rtol: float = 0, atol: float = 0) -> None:
        """Holds Ulna's outputs to ONNX Runtime's."""
        assert_same(self.run(ulna, *options), run_onnxruntime(self.to_model(), self.values), rtol, atol)
