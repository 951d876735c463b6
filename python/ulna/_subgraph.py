"""LiteRT's view of one subgraph: a program resizes, allocates, sets and reads its tensors by their indices."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from . import _core
from ._errors import Error, RunError
from ._tensors import Array


class Subgraph:
    def __init__(
        self,
        file: _core.TfLiteFile,
        index: int,
        engine: _core.Engine,
        entry: int | None,
        get_keeping_engine: Callable[[], _core.Engine] | None,
    ) -> None:
        """`entry` is None for a subgraph that only the model's own branches and loops run. `get_keeping_engine` gives
        an engine that keeps intermediate tensors, and is None if `engine` itself does."""
        self._file, self._index, self._engine, self._entry = file, index, engine, entry
        self._get_keeping_engine, self._keeps_all = get_keeping_engine, get_keeping_engine is None
        declared = file.subgraphs()[index]
        self.inputs: list[int] = declared["inputs"]
        self.outputs: list[int] = declared["outputs"]
        self.tensor_count: int = declared["tensor_count"]
        self._has_variable_tensors: bool = declared["has_variable_tensors"]
        self._input_shapes = {k: tuple(file.tensor(index, k)["shape"]) for k in self.inputs}
        self._values: dict[int, Array] = {}
        self._is_allocated = False
        self._has_last_inputs = False  # Whether the inputs still hold what the last run read.
        self._recomputed: dict[int, Array] | None = None

    def details(self, index: int) -> dict[str, Any]:
        declared = self._declared(index)
        shape = self._values[index].shape if index in self._values else declared["shape"]
        shape = self._input_shapes.get(index, shape)
        scales, zero_points = declared["scales"], declared["zero_points"]
        return {
            "name": declared["name"],
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(declared["shape_signature"] or shape, np.int32),
            "dtype": np.object_ if declared["dtype"] is None else declared["dtype"].type,
            "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": declared["quantized_dimension"],
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def resize(self, index: int, sizes: Sequence[int] | Array, strict: bool) -> None:
        declared = self._declared(index)
        if index not in self._input_shapes:
            raise ValueError(f"tensor {index} ('{declared['name']}') is not an input, so it cannot be resized")
        if np.ndim(sizes) != 1:
            raise ValueError(f"a shape is a list of sizes, but got {sizes!r}")
        shape = tuple(map(int, sizes))
        if min(shape, default=0) < 0:
            raise RuntimeError(f"input '{declared['name']}' cannot be {[*shape]}: a size cannot be negative")
        if shape == self._input_shapes[index]:
            return
        allowed = declared["shape_signature"] or declared["shape"]
        if strict and (
            len(shape) != len(allowed) or any(a not in (b, -1) for a, b in zip(allowed, shape, strict=True))
        ):
            raise RuntimeError(
                f"input '{declared['name']}' is declared as {allowed}, and strictly cannot be {[*shape]}"
            )
        self._input_shapes[index] = shape
        self._is_allocated = False

    def allocate(self) -> None:
        """As in LiteRT, this does nothing if no size has changed. Otherwise it also resets the variable tensors."""
        if self._is_allocated:
            return
        assert self._entry is not None
        try:
            plan = self._engine.inspect(self._entry, [self._input_shapes[k] for k in self.inputs])
        except ValueError as error:
            raise RunError(str(error)) from None
        # An output whose shape depends on data has its declared shape until the first run.
        planned = [output["shape"] for output in plan["outputs"]]
        shapes = dict(zip(self.outputs, planned or [self._declared(k)["shape"] for k in self.outputs], strict=True))
        self._values = {
            k: np.zeros(shape, self._declared(k)["dtype"]) for k, shape in (shapes | self._input_shapes).items()
        }
        self.reset_variable_tensors()
        self._is_allocated, self._has_last_inputs = True, False

    def reset_variable_tensors(self) -> None:
        """LiteRT never resets resource variables, so a model that has only those keeps its state."""
        if self._has_variable_tensors:
            self._engine.reset_state()

    def set(self, index: int, value: Any) -> None:
        index = operator.index(index)
        if index not in self._input_shapes and index not in self.outputs:
            raise ValueError(f"cannot set tensor {self._name(index)}: it is neither an input nor an output")
        target, given = self.view(index), np.asarray(value)
        if given.shape != target.shape or not np.can_cast(given.dtype, target.dtype, "equiv"):
            raise ValueError(
                f"cannot set tensor {self._name(index)}: it expects {target.dtype} {[*target.shape]}, "
                f"but got {given.dtype} {[*given.shape]}"
            )
        target[...] = given

    def view(self, index: int) -> Array:
        """A view of the tensor's memory. Writing to an input's view changes what the next run reads."""
        if operator.index(index) in self._input_shapes:
            self._has_last_inputs = False
        return self.read(index)

    def read(self, index: int) -> Array:
        """The tensor's memory, for a caller that does not write to it."""
        index = operator.index(index)
        if self._is_allocated and index in self._values:
            return self._values[index]
        name = self._name(index)
        if (constant := self._file.constant(self._index, index)) is not None:
            return constant
        if not self._is_allocated:
            raise ValueError(f"tensor {name} has no data: call allocate_tensors() first")
        if not self._keeps_all:
            if not self._has_last_inputs or self._has_state:
                raise ValueError(
                    f"tensor {name} is not kept: pass experimental_preserve_all_tensors=True to Interpreter"
                )
            if index in (recomputed := self._recompute()):
                return recomputed[index]
        raise ValueError(f"tensor {name} has no data: no layer has computed it, or its name is not its own")

    def _recompute(self) -> dict[int, Array]:
        """Repeats the last run, and keeps its intermediate tensors.

        In LiteRT, a tensor whose memory no later layer has reused can be read without being preserved, and programs
        such as birdnetlib take their embeddings that way. Ulna's plan may never have held that tensor.
        """
        if self._recomputed is None:
            assert self._get_keeping_engine and self._entry is not None
            _, kept = self._get_keeping_engine().run_and_keep(self._entry, tuple(self._values[k] for k in self.inputs))
            self._recomputed = self._index_intermediates(kept)
        return self._recomputed

    def invoke(self) -> None:
        if not self._is_allocated or self._entry is None:
            raise RuntimeError("the model is not ready: call allocate_tensors() first, and again after a resize")
        values = self._values
        arrays = tuple([values[k] for k in self.inputs])
        self._has_last_inputs, self._recomputed = False, None
        try:
            if self._keeps_all:
                outputs, kept = self._engine.run_and_keep(self._entry, arrays)
                values = self._values = dict(zip(self.inputs, arrays, strict=True))
                values.update(self._index_intermediates(kept))
            else:
                outputs = self._engine.run(self._entry, arrays)
        except Error as error:
            if isinstance(error, RuntimeError):
                raise
            raise RunError(str(error)) from None
        values.update(zip(self.outputs, outputs, strict=True))
        self._has_last_inputs = True

    def _index_intermediates(self, kept: dict[str, Array]) -> dict[int, Array]:
        return {k: kept[name] for name, k in self._intermediates.items() if name in kept}

    @cached_property
    def _has_state(self) -> bool:
        """Whether the model has variable tensors, or resources, which are the tensors that have no numeric type."""
        return any(
            declared["has_variable_tensors"]
            or any(self._file.tensor(subgraph, k)["dtype"] is None for k in range(declared["tensor_count"]))
            for subgraph, declared in enumerate(self._file.subgraphs())
        )

    @cached_property
    def _intermediates(self) -> dict[str, int]:
        """The engine knows tensors by name, so this leaves out any name that the file uses twice."""
        places: dict[str, list[tuple[int, int]]] = {}
        for subgraph, declared in enumerate(self._file.subgraphs()):
            for k in range(declared["tensor_count"]):
                places.setdefault(self._file.tensor(subgraph, k)["name"], []).append((subgraph, k))
        return {
            name: k
            for name, ((subgraph, k), *others) in places.items()
            if subgraph == self._index and not others and k not in self._input_shapes
        }

    def _declared(self, index: int) -> dict[str, Any]:
        if not 0 <= index < self.tensor_count:
            raise ValueError(f"there is no tensor {index}: the graph has {self.tensor_count}")
        return self._file.tensor(self._index, index)

    def _name(self, index: int) -> str:
        return f"{index} ('{self._declared(index)['name']}')"
