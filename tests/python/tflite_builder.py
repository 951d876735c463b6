"""Builds TFLite models for tests. It checks nothing, so it can write broken models too.

    model = Model()
    x = model.main.input([1, 4])
    model.main.output(model.main.op("ADD", [x, np.ones(4, "f4")], table("AddOptions", fusedActivationFunction=1)))
    model.save(path)

Operators, tables and fields go by the names in LiteRT's generated schema.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

NO_TENSOR = -1


def table(kind: str, **fields: Any) -> Any:
    """Any table of the schema. A misspelt field is an error, where the generated class would ignore it."""
    made = getattr(schema, kind + "T")()
    for name, value in fields.items():
        if not hasattr(made, name):
            raise AttributeError(f"{kind} has no field {name}")
        setattr(made, name, value)
    return made


def quantization(scale: Any, zero_point: Any = 0, axis: int = 0) -> Any:
    """One scale, or one for each index along the axis."""
    scales = np.atleast_1d(scale).astype(np.float32)
    zeros = np.broadcast_to(zero_point, scales.shape).astype(np.int64)
    return table("QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=axis)


@dataclass(frozen=True)
class Tensor:
    index: int


class Subgraph:
    def __init__(self, model: Model, index: int) -> None:
        self.model = model
        self.index = index
        self.table = table("SubGraph", name=f"graph{index}", tensors=[], inputs=[], outputs=[], operators=[])

    def tensor(self, shape: Sequence[int] = (), dtype: Any = "float32", **fields: Any) -> Tensor:
        """The type is NumPy's, or the schema's name for it. Fields are such as name, quantization and isVariable."""
        index = len(self.table.tensors)
        kind = getattr(schema.TensorType, (dtype if isinstance(dtype, str) else np.dtype(dtype).name).upper())
        fields.setdefault("name", f"t{index}")
        self.table.tensors.append(table("Tensor", shape=list(shape), type=kind, **fields))
        return Tensor(index)

    def input(self, shape: Sequence[int], dtype: Any = "float32", **fields: Any) -> Tensor:
        made = self.tensor(shape, dtype, **fields)
        self.table.inputs.append(made.index)
        return made

    def constant(self, values: np.ndarray, **fields: Any) -> Tensor:
        return self.tensor(values.shape, values.dtype, buffer=self.model.buffer(values.tobytes()), **fields)

    def output(self, *tensors: Tensor) -> None:
        self.table.outputs += [tensor.index for tensor in tensors]

    def operator(
        self,
        name: str,
        inputs: Sequence[Tensor | np.ndarray | None],
        outputs: Sequence[Tensor],
        options: Any = None,
        *,
        version: int = 1,
        custom: bool = False,
        **fields: Any,
    ) -> None:
        """An array among the inputs becomes a constant, and None is an input left out."""
        tensors = [self.constant(x) if isinstance(x, np.ndarray) else x for x in inputs]
        if options is not None:
            kind = type(options).__name__.removesuffix("T")
            union = "" if hasattr(schema.BuiltinOptions, kind) else "2"
            fields[f"builtinOptions{union}"] = options
            fields[f"builtinOptions{union}Type"] = getattr(getattr(schema, f"BuiltinOptions{union}"), kind)
        fields["inputs"] = [NO_TENSOR if x is None else x.index for x in tensors]
        fields["outputs"] = [x.index for x in outputs]
        self.table.operators.append(table("Operator", opcodeIndex=self.model.code(name, version, custom), **fields))

    def op(
        self, name: str, inputs: Sequence[Any], options: Any = None, out: Tensor | None = None, **more: Any
    ) -> Tensor:
        """An operator with one output: by default a float32 tensor whose shape is left for the engine to infer."""
        out = out or self.tensor()
        self.operator(name, inputs, [out], options, **more)
        return out


class Model:
    def __init__(self) -> None:
        self.table = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self._codes: dict[tuple[str, int, bool], int] = {}
        self.main = self.subgraph()

    def subgraph(self) -> Subgraph:
        made = Subgraph(self, len(self.table.subgraphs))
        self.table.subgraphs.append(made.table)
        return made

    def buffer(self, data: bytes) -> int:
        self.table.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.table.buffers) - 1

    def code(self, name: str, version: int, custom: bool) -> int:
        if (name, version, custom) not in self._codes:
            self._codes[name, version, custom] = len(self._codes)
            number = getattr(schema.BuiltinOperator, "CUSTOM" if custom else name)
            code = table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127), version=version)
            code.customCode = name if custom else None
            self.table.operatorCodes.append(code)
        return self._codes[name, version, custom]

    def to_bytes(self) -> bytes:
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.table.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def save(self, path: Path) -> Path:
        path.write_bytes(self.to_bytes())
        return path
