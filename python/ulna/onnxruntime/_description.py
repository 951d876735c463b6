"""What a session tells about its model: the inputs, the outputs and the metadata."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from .. import _core
from .._errors import Error
from .._tensors import TensorSpec
from ._options import SessionOptions
from ._values import find_dtype, name_type

# Open sizes are tried with these values. Both are multiples of the strides of common networks.
_TRIAL_SIZES = (64, 96)


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class NodeArg:
    """An input or output. Each size in `shape` is a number, the name of an open size, or None if it has no name."""

    def __init__(self, declared: TensorSpec, infer: Callable[[], TensorSpec] | None = None) -> None:
        """`infer` completes the declaration. It compiles the model, so it waits until more than the name is needed."""
        self._declared, self._infer = declared, infer

    @cached_property
    def _spec(self) -> TensorSpec:
        return self._infer() if self._infer else self._declared

    @property
    def name(self) -> str:
        return self._declared.name

    @property
    def type(self) -> str:
        # A file that declares a shape also declares the type.
        return name_type((self._spec if self._declared.shape is None else self._declared).dtype.name)

    @property
    def shape(self) -> list[int | str | None]:
        return [None if size == "?" else size for size in self._spec.shape or ()]

    def __repr__(self) -> str:
        return f"NodeArg(name='{self.name}', type='{self.type}', shape={self.shape})"


def fix_free_dimensions(spec: TensorSpec, denotations: Sequence[str], options: SessionOptions) -> TensorSpec:
    if not spec.shape:
        return spec
    sizes = [
        options._sizes_by_name.get(size, options._sizes_by_denotation.get(denotation.lower(), size))
        if isinstance(size, str)
        else size
        for size, denotation in zip(spec.shape, denotations, strict=True)
    ]
    return dataclasses.replace(spec, shape=tuple(sizes))


def is_fixed(spec: TensorSpec) -> bool:
    return spec.shape is not None and all(isinstance(size, int) for size in spec.shape)


class OutputInference:
    """Fills in what a file leaves out about its outputs, as ONNX Runtime's shape inference does."""

    def __init__(self, engine: _core.Engine, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> None:
        self._engine, self._inputs, self._outputs = engine, inputs, outputs

    def describe(self) -> list[NodeArg]:
        def describe(index: int, spec: TensorSpec) -> NodeArg:
            return NodeArg(spec, None if is_fixed(spec) else lambda: self._inferred[index])

        return [describe(index, spec) for index, spec in enumerate(self._outputs)]

    @cached_property
    def _inferred(self) -> Sequence[TensorSpec]:
        # A plan may take an open size as a constant, so a size counts as fixed only if two plans agree on it.
        first, second = map(self._plan_outputs, _TRIAL_SIZES)
        if not first or not second:
            return self._outputs
        return [_merge(*specs) for specs in zip(self._outputs, first, second, strict=True)]

    def _plan_outputs(self, trial_size: int) -> list[TensorSpec]:
        """Empty if the model cannot take that size, or if only a run can tell the shapes."""
        if any(spec.shape is None for spec in self._inputs):
            return []
        shapes = [[trial_size if isinstance(x, str) else x for x in spec.shape or ()] for spec in self._inputs]
        try:
            outputs = self._engine.inspect(0, shapes)["outputs"]
        except Error:
            return []
        names = {size for spec in self._inputs for size in spec.shape or () if isinstance(size, str)}
        specs = []
        for output in outputs:
            # Commas within parentheses belong to an expression, such as min(a,b).
            symbols = re.split(r",(?![^(]*\))", output.get("symbolic_shape", "")[1:-1])
            if len(symbols) != len(output["shape"]):
                symbols = [""] * len(output["shape"])
            sizes = [x if x in names else size for x, size in zip(symbols, output["shape"], strict=True)]
            specs.append(TensorSpec(output["name"], find_dtype(output["type"]), tuple(sizes)))
        return specs


def _merge(declared: TensorSpec, first: TensorSpec, second: TensorSpec) -> TensorSpec:
    """An inferred number replaces a declared name, and an inferred name fills in where the file has none."""
    one, other = first.shape or (), second.shape or ()
    given = ("?",) * len(one) if declared.shape is None else declared.shape
    if not len(given) == len(one) == len(other):
        return dataclasses.replace(declared, dtype=first.dtype)
    sizes = [
        a if a == b and (size == "?" or (isinstance(size, str) and isinstance(a, int))) else size
        for size, a, b in zip(given, one, other, strict=True)
    ]
    return TensorSpec(declared.name, first.dtype, tuple(sizes))
