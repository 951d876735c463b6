"""What a model's file says about the model, beyond its layers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


class BoxFormat(NamedTuple):
    """How four numbers describe a box."""

    kind: Literal["corners", "upper_left", "center"]
    """They are left, top, right and bottom; or left, top, width and height; or the centre's x and y and those sizes."""
    order: tuple[int, int, int, int]
    """Where each of those lies among a box's elements: `boxes[..., order]` has them in the kind's order."""
    in_pixels: bool
    """Pixels of the model's input. Otherwise they are fractions of its sizes."""


@dataclass(frozen=True)
class TensorMetadata:
    """Of one input or output. A field is empty where the file says nothing."""

    name: str
    """For people. It need not be the tensor's own."""
    description: str
    role: Literal["unknown", "image", "boxes", "classes", "scores", "count"]
    mean: tuple[float, ...]
    """An input is to be given `(x - mean) / std`, where a pixel x runs from 0 to 255."""
    std: tuple[float, ...]
    labels: tuple[str, ...] = field(repr=False)
    """The name of each class. Of several languages, these are the English ones, or else the first."""
    label_file: str
    score_threshold: float | None
    box_format: BoxFormat | None


@dataclass(frozen=True)
class Metadata:
    """A field is empty where the file says nothing."""

    name: str
    """For ONNX, the graph's."""
    description: str
    graph_description: str
    version: str
    author: str
    license: str
    producer: str
    domain: str
    properties: dict[str, str]
    """ONNX's metadata_props, or those entries of a TFLite file's metadata that are text."""
    inputs: tuple[TensorMetadata, ...]
    """One for each of the engine's inputs."""
    outputs: tuple[TensorMetadata, ...]
    files: tuple[str, ...]
    """The names of the files that are packed into a TFLite model, for Engine.read_packed_file()."""


def _make_tensor(fields: dict[str, Any]) -> TensorMetadata:
    box_format = fields.pop("box_format")
    return TensorMetadata(**fields, box_format=box_format and BoxFormat(*box_format))


def make_metadata(fields: dict[str, Any]) -> Metadata:
    inputs, outputs = (tuple(map(_make_tensor, fields.pop(side))) for side in ("inputs", "outputs"))
    return Metadata(**fields, inputs=inputs, outputs=outputs)
