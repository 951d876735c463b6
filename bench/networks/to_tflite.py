"""Writes a Graph as a TFLite flatbuffer, in float32 or with int8 from input to output."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb

from .graph import Graph, Node, quantize_weights

TYPES = {"float32": fb.TensorType.FLOAT32, "int8": fb.TensorType.INT8, "int32": fb.TensorType.INT32}
ACTIVATIONS = {None: 0, "relu": 1, "relu6": 3}
OPERATORS = {  # operator, its options table, and the version that has int8
    "conv": ("CONV_2D", "Conv2DOptions", 3),
    "depthwise": ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", 3),
    "max_pool": ("MAX_POOL_2D", "Pool2DOptions", 2),
    "mean": ("MEAN", "ReducerOptions", 2),
    "add": ("ADD", "AddOptions", 2),
    "mul": ("MUL", "MulOptions", 2),
    "hard_swish": ("HARD_SWISH", "HardSwishOptions", 1),
    "sigmoid": ("LOGISTIC", None, 2),
    "resize": ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions", 2),
    "concat": ("CONCATENATION", "ConcatenationOptions", 2),
}


def table(kind: str, **fields: Any) -> Any:
    """A schema object, with those of the given fields that it has."""
    made = getattr(fb, kind + "T")()
    for name, value in fields.items():
        if hasattr(made, name):
            setattr(made, name, value)
    return made


def to_tflite(graph: Graph, int8: bool) -> bytes:
    tensors: list[Any] = []
    buffers = [table("Buffer")]

    def tensor(shape: Any, dtype: str, scales: Any = None, zero: int = 0, axis: int = 0, buffer: int = 0) -> int:
        made = table("Tensor", name=f"t{len(tensors)}", shape=list(shape), type=TYPES[dtype], buffer=buffer)
        if scales is not None:
            made.quantization = table(
                "QuantizationParameters", scale=list(scales), zeroPoint=[zero] * len(scales), quantizedDimension=axis
            )
        tensors.append(made)
        return len(tensors) - 1

    def constant(data: np.ndarray, scales: Any = None, axis: int = 0) -> int:
        buffers.append(table("Buffer", data=np.frombuffer(data.tobytes(), np.uint8)))
        return tensor(data.shape, data.dtype.name, scales, 0, axis, len(buffers) - 1)

    def activation(node: Node) -> int:
        scale, zero = node.quantization()
        return tensor(node.value.shape, "int8", [scale], zero) if int8 else tensor(node.value.shape, "float32")

    def constants(node: Node) -> list[int]:
        if node.kind in ("mean", "resize"):
            return [constant(np.array((1, 2) if node.kind == "mean" else node.value.shape[1:3], np.int32))]
        if "weights" not in node.attrs:
            return []
        if not int8:
            return [constant(node.attrs["weights"]), constant(node.attrs["bias"])]
        weights, scales, bias, bias_scales = quantize_weights(node)
        return [constant(weights, scales, 3 if node.kind == "depthwise" else 0), constant(bias, bias_scales)]

    index = {node: activation(node) for node in graph.nodes}
    kinds = sorted({node.kind for node in graph.nodes[1:]})
    operators = []
    for node in graph.nodes[1:]:
        inputs = [index[x] for x in node.inputs] + constants(node)
        operator = table("Operator", opcodeIndex=kinds.index(node.kind), inputs=inputs, outputs=[index[node]])
        if options := OPERATORS[node.kind][1]:
            stride, kernel = node.attrs.get("stride"), node.attrs.get("kernel")
            operator.builtinOptionsType = getattr(fb.BuiltinOptions, options)
            operator.builtinOptions = table(
                options, strideH=stride, strideW=stride, filterHeight=kernel, filterWidth=kernel, depthMultiplier=1,
                fusedActivationFunction=ACTIVATIONS[node.attrs.get("act")], keepDims=True, axis=3,
            )  # fmt: skip
        operators.append(operator)

    codes = []
    for name, _, version in (OPERATORS[kind] for kind in kinds):
        code = getattr(fb.BuiltinOperator, name)
        codes.append(
            table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code, version=version if int8 else 1)
        )
    main = table("SubGraph", tensors=tensors, operators=operators, inputs=[0], outputs=[index[graph.nodes[-1]]])
    model = table("Model", version=3, operatorCodes=codes, subgraphs=[main], buffers=buffers)
    builder = flatbuffers.Builder(1 << 20)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
