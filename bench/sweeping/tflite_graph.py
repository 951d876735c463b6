"""Writes the TFLite file of a case."""

from collections.abc import Callable
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from models import TFLITE
from networks.to_tflite import table

from .case import Built, Case

# The scale of every quantized activation, unless its operator demands another.
SCALE = 1 / 64


class Graph:
    """Tensors are numbered. An int8 or int16 one is quantized."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.types: list[np.dtype[Any]] = []
        self.buffers = [table("Buffer")]
        self.operators: list[Any] = []
        self.codes: list[int] = []
        self.feeds: dict[int, np.ndarray] = {}

    def tensor(self, shape: Any, dtype: Any, scale: float | None = None, zero: int = 0) -> int:
        kind = np.dtype(dtype)
        made = table(
            "Tensor", name=f"t{len(self.tensors)}", shape=list(shape), type=getattr(fb.TensorType, kind.name.upper())
        )
        if scale or kind.name in ("int8", "int16"):
            made.quantization = table("QuantizationParameters", scale=[scale or SCALE], zeroPoint=[zero])
        self.tensors.append(made)
        self.types.append(kind)
        return len(self.tensors) - 1

    def input(self, data: np.ndarray) -> int:
        self.feeds[index := self.tensor(data.shape, data.dtype)] = data
        return index

    def constant(self, data: Any, scale: float | None = None) -> int:
        """Python's integers become int32."""
        array = data if isinstance(data, np.ndarray) else np.asarray(data, np.int32)
        self.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        self.tensors[index := self.tensor(array.shape, array.dtype, scale)].buffer = len(self.buffers) - 1
        return index

    def __call__(self, operator: str, *inputs: int, outputs: list[int] | None = None, **options: Any) -> list[int]:
        """Adds an operator. Its one output is like its first input, unless `outputs` are given. The option `table`
        names the table that has the others."""
        code = getattr(fb.BuiltinOperator, operator)
        self.codes += [code] * (code not in self.codes)
        outputs = outputs or [self.tensor((), self.types[inputs[0]])]
        made = table("Operator", opcodeIndex=self.codes.index(code), inputs=list(inputs), outputs=outputs)
        if kind := options.pop("table", None):
            made.builtinOptionsType = getattr(fb.BuiltinOptions, kind + "Options")
            made.builtinOptions = table(kind + "Options", **options)
        self.operators.append(made)
        return outputs

    def pack(self, outputs: list[int]) -> bytes:
        codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)) for code in self.codes]
        main = table("SubGraph", tensors=self.tensors, operators=self.operators, inputs=[*self.feeds], outputs=outputs)
        builder = flatbuffers.Builder(1 << 20)
        model = table("Model", version=3, operatorCodes=codes, subgraphs=[main], buffers=self.buffers)
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def finish(self, outputs: list[int]) -> Built:
        """A converter writes every tensor's shape, which XNNPACK needs. LiteRT's own kernels work them out here."""
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(model_content=self.pack(outputs), experimental_op_resolver_type=plain)
        interpreter.allocate_tensors()
        for details in interpreter.get_tensor_details():
            if details["index"] < len(self.tensors):
                self.tensors[details["index"]].shape = list(details["shape"])
        return Built(self.pack(outputs), list(self.feeds.values()))


def case(name: str, body: Callable[..., list[int]], *arguments: Any) -> Case:
    """body(graph, *arguments) adds the operators, and returns the outputs."""

    def build() -> Built:
        graph = Graph()
        return graph.finish(body(graph, *arguments))

    return Case(TFLITE, name, build)
