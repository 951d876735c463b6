"""Writes the classifier of network.py as a float32 TFLite flatbuffer whose batch size is free."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb
from network import Parameters

RELU = fb.ActivationFunctionType.RELU
NO_ACTIVATION = fb.ActivationFunctionType.NONE


def table(kind: str, **fields: Any) -> Any:
    made = getattr(fb, kind + "T")()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


class Writer:
    """Collects one subgraph. A tensor is known by its index, and an activation's shape is given without the batch."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.buffers = [table("Buffer")]
        self.operators: list[Any] = []
        self.codes: list[int] = []

    def activation(self, name: str, shape: Sequence[int]) -> int:
        self.tensors.append(table("Tensor", name=name, shape=[1, *shape], shapeSignature=[-1, *shape]))
        return len(self.tensors) - 1

    def constant(self, name: str, data: np.ndarray) -> int:
        kind = getattr(fb.TensorType, data.dtype.name.upper())
        self.tensors.append(table("Tensor", name=name, shape=list(data.shape), type=kind, buffer=len(self.buffers)))
        self.buffers.append(table("Buffer", data=np.frombuffer(data.tobytes(), np.uint8)))
        return len(self.tensors) - 1

    def layer(self, name: str, shape: Sequence[int], kind: str, inputs: list[int], options: str, **fields: Any) -> int:
        code = getattr(fb.BuiltinOperator, kind)
        if code not in self.codes:
            self.codes.append(code)
        output = self.activation(name, shape)
        operator = table("Operator", opcodeIndex=self.codes.index(code), inputs=inputs, outputs=[output])
        operator.builtinOptionsType = getattr(fb.BuiltinOptions, options)
        operator.builtinOptions = table(options, **fields)
        self.operators.append(operator)
        return output

    def finish(self, source: int, result: int) -> bytes:
        codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in self.codes]
        main = table("SubGraph", name="main", tensors=self.tensors, operators=self.operators)
        main.inputs, main.outputs = [source], [result]
        model = table("Model", version=3, operatorCodes=codes, subgraphs=[main], buffers=self.buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def export(parameters: Parameters) -> bytes:
    w = Writer()

    def weighted(name: str, shape: Sequence[int], kind: str, x: int, options: str, **fields: Any) -> int:
        constants = [w.constant(f"{name}/{part}", np.asarray(parameters[name][part])) for part in ("weights", "bias")]
        return w.layer(name, shape, kind, [x, *constants], options, **fields)

    def conv(name: str, shape: Sequence[int], x: int, act: int = RELU) -> int:
        return weighted(name, shape, "CONV_2D", x, "Conv2DOptions", strideH=1, strideW=1, fusedActivationFunction=act)

    def depthwise(name: str, shape: Sequence[int], x: int) -> int:
        fields = {"strideH": 1, "strideW": 1, "depthMultiplier": 1, "fusedActivationFunction": RELU}
        return weighted(name, shape, "DEPTHWISE_CONV_2D", x, "DepthwiseConv2DOptions", **fields)

    def pool(name: str, shape: Sequence[int], kind: str, x: int, size: int) -> int:
        fields = {"strideH": 2, "strideW": 2, "filterHeight": size, "filterWidth": size, "padding": fb.Padding.VALID}
        return w.layer(name, shape, kind, [x], "Pool2DOptions", **fields)

    def dense(name: str, size: int, x: int, act: int = RELU) -> int:
        return weighted(name, [size], "FULLY_CONNECTED", x, "FullyConnectedOptions", fusedActivationFunction=act)

    image = w.activation("image", (28, 28, 1))
    x = pool("pool1", (14, 14, 16), "MAX_POOL_2D", conv("conv1", (28, 28, 16), image), 2)
    x = conv("conv2", (14, 14, 32), x)
    branch = conv("pointwise", (14, 14, 32), depthwise("depthwise", (14, 14, 32), x), NO_ACTIVATION)
    x = w.layer("residual", (14, 14, 32), "ADD", [x, branch], "AddOptions", fusedActivationFunction=RELU)
    x = pool("pool2", (7, 7, 32), "MAX_POOL_2D", x, 2)
    x = pool("pool3", (3, 3, 64), "AVERAGE_POOL_2D", conv("conv3", (7, 7, 64), x), 3)
    flat = w.constant("flatten/shape", np.array([-1, 576], np.int32))
    x = w.layer("flatten", [576], "RESHAPE", [x, flat], "ReshapeOptions", newShape=[-1, 576])
    x = dense("logits", 10, dense("hidden", 64, x), NO_ACTIVATION)
    return w.finish(image, w.layer("probabilities", [10], "SOFTMAX", [x], "SoftmaxOptions", beta=1.0))
