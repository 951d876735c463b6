"""Writes a Graph as NCHW ONNX, in float32 or in QDQ form with uint8 activations and int8 weights."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from .graph import Graph, Node, quantize_weights, same_padding

PLAIN = {"mean": "GlobalAveragePool", "add": "Add", "mul": "Mul", "hard_swish": "HardSwish", "sigmoid": "Sigmoid"}


def to_onnx(graph: Graph, int8: bool) -> bytes:
    nodes: list[Any] = []
    initializers: list[Any] = []

    def constant(value: Any) -> str:
        initializers.append(numpy_helper.from_array(np.asarray(value), f"c{len(initializers)}"))
        return str(initializers[-1].name)

    def emit(kind: str, inputs: list[str], **attrs: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], **attrs))
        return f"t{len(nodes) - 1}"

    def dequantized(data: np.ndarray, scales: np.ndarray) -> str:
        zeros = np.zeros(len(scales), data.dtype)
        return emit("DequantizeLinear", [constant(data), constant(scales), constant(zeros)], axis=0)

    def rounded(name: str, node: Node) -> str:
        if not int8:
            return name
        scale, zero = node.quantization()
        parameters = [constant(np.float32(scale)), constant(np.uint8(zero + 128))]
        return emit("DequantizeLinear", [emit("QuantizeLinear", [name, *parameters]), *parameters])

    def window(node: Node) -> dict[str, Any]:
        kernel, stride = node.attrs["kernel"], node.attrs["stride"]
        before, after = same_padding(node.inputs[0].value.shape[1], kernel, stride)
        return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [before, before, after, after]}

    def compute(node: Node, inputs: list[str]) -> str:
        if node.kind in PLAIN:
            return emit(PLAIN[node.kind], inputs)
        if node.kind == "concat":
            return emit("Concat", inputs, axis=1)
        if node.kind == "max_pool":
            return emit("MaxPool", inputs, **window(node))
        if node.kind == "resize":
            factors = constant(np.array([1, 1, 2, 2], np.float32))
            return emit(
                "Resize", [*inputs, "", factors], coordinate_transformation_mode="asymmetric", nearest_mode="floor"
            )
        order, group = ((3, 0, 1, 2), node.channels) if node.kind == "depthwise" else ((0, 3, 1, 2), 1)
        if int8:
            weights, scales, bias, bias_scales = quantize_weights(node)
            parameters = [dequantized(weights.transpose(order), scales), dequantized(bias, bias_scales)]
        else:
            parameters = [constant(node.attrs["weights"].transpose(order)), constant(node.attrs["bias"])]
        return emit("Conv", inputs + parameters, group=group, **window(node))

    names = {graph.input: rounded("input", graph.input)}
    for node in graph.nodes[1:]:
        name = compute(node, [names[x] for x in node.inputs])
        act = None if int8 else node.attrs.get("act")  # in int8 the quantized range is the clamp
        if act == "relu":
            name = emit("Relu", [name])
        elif act == "relu6":
            name = emit("Clip", [name, constant(np.float32(0)), constant(np.float32(6))])
        names[node] = rounded(name, node)

    def declared(node: Node, name: str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, node.value.transpose(0, 3, 1, 2).shape)

    last = graph.nodes[-1]
    body = helper.make_graph(
        nodes, "net", [declared(graph.input, "input")], [declared(last, names[last])], initializers
    )
    return bytes(helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString())
