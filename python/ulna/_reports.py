"""What inspect() and profile() give: plain data, under the keys of the `ulna` tool's JSON."""

from __future__ import annotations

from typing import Any, TypedDict, cast

import numpy as np


class TensorReport(TypedDict):
    type: str
    shape: list[int]


class NamedTensorReport(TensorReport):
    name: str


class _Layer(TypedDict):
    name: str
    type: str
    backend: str
    kernel: str
    origins: list[str]
    """The model's own layers that it stands for."""


class LayerReport(_Layer, total=False):
    reason: str
    """Why each earlier backend refused it. There is none on the first backend."""


class CopyReport(TypedDict):
    tensor: str
    bytes: int
    reason: str


class Inspection(TypedDict):
    inputs: list[NamedTensorReport]
    outputs: list[NamedTensorReport]
    layers: list[LayerReport]
    copies: list[CopyReport]
    weight_bytes: int
    arena_bytes: int
    peak_live_bytes: int
    """The most bytes that are live at one time, which is a lower bound for the arena."""
    state_bytes: int
    cut: str | None
    """The layer from which the plan depends on the inputs' values. The report ends there, and has no outputs."""


class LayerProfile(_Layer):
    """The figures are for one run, and are sums over the calls that a loop makes."""

    inputs: list[TensorReport]
    outputs: list[TensorReport]
    calls: float
    median_ms: float
    min_ms: float
    share: float
    """Its part of the time that all layers took."""
    multiply_adds: float
    bytes: float
    """The fewest bytes that the layer must read and write."""


class Profile(TypedDict):
    median_ms: float
    min_ms: float
    iterations: int
    isa: str
    threads: int
    layers: list[LayerProfile]
    """In the order in which they first ran."""


def summarise_times(nanoseconds: list[int]) -> dict[str, float]:
    return {"median_ms": float(np.median(nanoseconds)) / 1e6, "min_ms": min(nanoseconds) / 1e6}


def summarise_layers(samples: list[tuple[dict[str, Any], int, list[int]]]) -> list[LayerProfile]:
    layers = []
    for workload, all_calls, nanoseconds in samples:
        calls = all_calls / len(nanoseconds)
        layer = workload | summarise_times(nanoseconds)
        layer.update(calls=calls, multiply_adds=calls * layer["multiply_adds"], bytes=calls * layer["bytes"])
        # A branch that depends on the state takes part in only some of the runs.
        layer["share"] = layer["median_ms"] * len(nanoseconds)
        layers.append(layer)
    total = sum(layer["share"] for layer in layers) or 1
    return [cast(LayerProfile, layer | {"share": layer["share"] / total}) for layer in layers]
