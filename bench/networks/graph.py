"""A tiny NHWC graph that evaluates as it is built, so that every layer is scaled and calibrated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CLAMPS = {None: (-np.inf, np.inf), "relu": (0.0, np.inf), "relu6": (0.0, 6.0)}


@dataclass(eq=False)
class Node:
    kind: str
    inputs: list[Node]
    value: np.ndarray
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def channels(self) -> int:
        return int(self.value.shape[-1])

    def quantization(self) -> tuple[float, int]:
        """The int8 scale and zero point that cover this node's values."""
        if self.kind in ("max_pool", "resize"):
            return self.inputs[0].quantization()
        if self.kind == "sigmoid":
            return 1 / 256, -128
        source = self.attrs.get("quantized_like", self).value
        low, high = min(float(source.min()), 0.0), max(float(source.max()), 0.0)
        scale = (high - low) / 255
        return scale, round(-128 - low / scale)


def same_padding(size: int, kernel: int, stride: int) -> tuple[int, int]:
    total = max((-(-size // stride) - 1) * stride + kernel - size, 0)
    return total // 2, total - total // 2


def windows(x: np.ndarray, kernel: int, stride: int, fill: float) -> np.ndarray:
    pads = [(0, 0), *(same_padding(n, kernel, stride) for n in x.shape[1:3]), (0, 0)]
    padded = np.pad(x, pads, constant_values=fill)
    return sliding_window_view(padded, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]


class Graph:
    def __init__(self, size: int, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[Node] = []
        self.input = self._add("input", [], self.random.uniform(-1, 1, (1, size, size, 3)))

    def _add(self, kind: str, inputs: list[Node], value: np.ndarray, **attrs: Any) -> Node:
        self.nodes.append(Node(kind, inputs, value.astype(np.float32), attrs))
        return self.nodes[-1]

    def _affine(self, kind: str, x: Node, weights: np.ndarray, y: np.ndarray, **attrs: Any) -> Node:
        """Scales the layer to unit variance, as a folded batch norm does: no overflow, no denormals."""
        gain = 1 / y.std()
        bias = np.asarray(self.random.normal(0, 0.1, y.shape[-1]), np.float32)
        value = np.clip(y * gain + bias, *CLAMPS[attrs["act"]])
        return self._add(kind, [x], value, weights=(weights * gain).astype(np.float32), bias=bias, **attrs)

    def conv(self, x: Node, channels: int, kernel: int = 1, stride: int = 1, act: str | None = None) -> Node:
        weights = self.random.standard_normal((channels, kernel, kernel, x.channels), np.float32)
        y = np.tensordot(windows(x.value, kernel, stride, 0), weights, ([3, 4, 5], [3, 1, 2]))
        return self._affine("conv", x, weights, y, kernel=kernel, stride=stride, act=act)

    def depthwise(self, x: Node, kernel: int = 3, stride: int = 1, act: str | None = None) -> Node:
        weights = self.random.standard_normal((1, kernel, kernel, x.channels), np.float32)
        y = np.einsum("nhwcij,ijc->nhwc", windows(x.value, kernel, stride, 0), weights[0])
        return self._affine("depthwise", x, weights, y, kernel=kernel, stride=stride, act=act)

    def max_pool(self, x: Node, kernel: int, stride: int) -> Node:
        value = windows(x.value, kernel, stride, -np.inf).max(axis=(4, 5))
        return self._add("max_pool", [x], value, kernel=kernel, stride=stride)

    def mean(self, x: Node) -> Node:
        return self._add("mean", [x], x.value.mean(axis=(1, 2), keepdims=True))

    def add(self, a: Node, b: Node, act: str | None = None) -> Node:
        return self._add("add", [a, b], np.clip(a.value + b.value, *CLAMPS[act]), act=act)

    def mul(self, a: Node, b: Node) -> Node:
        return self._add("mul", [a, b], a.value * b.value)

    def hard_swish(self, x: Node) -> Node:
        return self._add("hard_swish", [x], x.value * np.clip(x.value + 3, 0, 6) / 6)

    def sigmoid(self, x: Node) -> Node:
        return self._add("sigmoid", [x], 1 / (1 + np.exp(-x.value)))

    def upsample(self, x: Node) -> Node:
        return self._add("resize", [x], x.value.repeat(2, axis=1).repeat(2, axis=2))

    def concat(self, *parts: Node) -> Node:
        joined = self._add("concat", list(parts), np.concatenate([p.value for p in parts], axis=-1))
        for part in parts:
            (part.inputs[0] if part.kind == "resize" else part).attrs["quantized_like"] = joined
        return joined


def quantize_weights(node: Node) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Symmetric per-channel int8 weights and their scales; int32 bias and its scales."""
    weights = node.attrs["weights"]
    others = (0, 1, 2) if node.kind == "depthwise" else (1, 2, 3)
    scales = np.abs(weights).max(axis=others, keepdims=True) / 127
    bias_scales = (scales.ravel() * node.inputs[0].quantization()[0]).astype(np.float32)
    bias = np.round(node.attrs["bias"] / bias_scales).astype(np.int32)
    return np.round(weights / scales).astype(np.int8), scales.ravel(), bias, bias_scales
