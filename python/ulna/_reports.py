"""What inspect() and profile() give: plain data, under the keys of the `ulna` tool's JSON."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict, cast

import numpy as np


class CompileStats(NamedTuple):
    """What an engine has spent on adapting to its inputs' sizes."""

    compiles: int
    """How many plans it has made. A model with graph breaks has at least one for each stage."""
    compile_ms: float
    """Without packing weights, which a plan's first run does."""
    resizes: int
    """How often it has given a plan new sizes instead."""
    resize_ms: float


class TensorReport(TypedDict):
    type: str
    shape: list[int]


class _NamedTensor(TensorReport):
    name: str


class NamedTensorReport(_NamedTensor, total=False):
    symbolic_shape: str
    """The shape in the model's own symbols, such as "[1,length,384]". There is none if no size of it varies."""


class _Layer(TypedDict):
    name: str
    type: str
    backend: str
    kernel: str
    origins: list[str]
    """The model's own layers that it stands for."""


class _PlannedLayer(_Layer):
    outputs: list[NamedTensorReport]


class LayerReport(_PlannedLayer, total=False):
    reason: str
    """Why each earlier backend refused it. There is none on the first backend."""


class CopyReport(TypedDict):
    tensor: str
    bytes: int
    reason: str


class GuardReport(TypedDict):
    """A condition on the sizes that a plan relies on. Sizes that fail it are compiled again."""

    condition: str
    layer: str | None
    """The model's layer that caused it. None for an open size of 0 or 1, which is always compiled as a constant."""
    layer_type: str | None


class _Stage(TypedDict):
    outputs: list[NamedTensorReport]
    layers: list[LayerReport]
    guards: list[GuardReport]
    copies: list[CopyReport]
    weight_bytes: int
    arena_bytes: int
    peak_live_bytes: int
    """The most bytes that are live at one time, which is a lower bound for the arena."""
    state_bytes: int
    cut: str | None
    """The layer from which the plan depends on the inputs' values. The stage ends there, and has no outputs."""


class LaterStage(_Stage):
    assumption: str
    """The graph break that it follows, and the value that was assumed there."""


class Inspection(_Stage):
    inputs: list[NamedTensorReport]
    later_stages: list[LaterStage]
    """What follows `cut`, for each outcome of a condition and for 2 as each size that comes from data."""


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
