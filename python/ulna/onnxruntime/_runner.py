"""Checks a feed as ONNX Runtime does, and runs the model on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._errors import Error
from .._options import Options
from .._tensors import Array, TensorSpec, make_spec
from ._description import fix_free_dimensions, is_fixed
from ._environment import count_threads
from ._errors import RAISED, make_error, translate_run_error
from ._options import RunOptions, SessionOptions
from ._pool import EnginePool
from ._values import OrtValue, name_type
from .capi.onnxruntime_pybind11_state import Fail, InvalidArgument

# The indices of the distinct outputs to compute, or None for all, and the place among those of each one that was named.
_Selection = tuple[list[int] | None, list[int]]


class Runner:
    """Ulna's engine takes initializers as constants, and holds a scalar input to its rank. ONNX Runtime lets a feed
    override an initializer, and give any shape for a scalar. A feed that does either runs on a variant of the model,
    in which those names are inputs of any shape.
    """

    def __init__(self, model: _core.Model, options: SessionOptions) -> None:
        denotations, overridable, initializers = _core.onnx_inputs(model)
        _, inputs, outputs = model.entries()[0]
        declared = [make_spec(fields) for fields in inputs]
        self.inputs = [fix_free_dimensions(*pair, options) for pair in zip(declared, denotations, strict=True)]
        self.outputs = [make_spec(fields) for fields in outputs]
        self.overridable = [make_spec(fields) for fields in overridable]
        self.feedable = {spec.name: spec for spec in self.inputs + self.overridable}
        self._names = [spec.name for spec in self.inputs]
        self._output_indices = {spec.name: k for k, spec in enumerate(self.outputs)}
        self._selections: dict[tuple[str, ...], _Selection] = {}
        self._replaced = {name: x.numpy() for name, x in options._initializers.items() if name in initializers}
        # The engine checks arrays against what the file declares, so any further rule rules out the fast path.
        self._has_fast_path = self.inputs == declared and not self._replaced
        self._model, self._options = model, Options(threads=count_threads(options))
        self._pool = EnginePool(self._options.make_engine(model))
        self._variants = {frozenset[str](): self._pool}
        self.engine = self._pool.first
        if all(is_fixed(spec) and spec.shape for spec in self.inputs):
            # The first run would compile this plan anyway. Doing so now reports a wrong graph as it loads.
            self.engine.inspect(0, [[int(size) for size in spec.shape or ()] for spec in self.inputs])

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: RunOptions | None) -> list[Array]:
        if options is not None and not isinstance(options, RunOptions):
            raise TypeError(f"run_options must be a RunOptions, but is a {type(options).__name__}")
        indices, places = self.select(names) if names else (None, None)
        # The fast path: exactly the model's inputs, as arrays that the engine itself checks.
        arrays = tuple(map(feed.get, self._names))
        is_plain = self._has_fast_path and len(feed) == len(arrays)
        for array in arrays:
            is_plain = is_plain and isinstance(array, np.ndarray)
        if is_plain:
            try:
                results = self._pool.run(arrays, indices, (), options)  # type: ignore[arg-type]
            except RAISED:
                # The checks tell which kind of error it is, or find a variant that takes this feed.
                pool, checked = self._prepare(feed)
                if pool is self._pool:
                    raise
                results = pool.run(checked, indices, (), options)
        else:
            pool, checked = self._prepare(feed)
            results = pool.run(checked, indices, (), options)
        return results if places is None else [results[place] for place in places]

    def run_into(
        self, buffers: Mapping[str, Array | None], feed: Mapping[str, Any], options: RunOptions | None
    ) -> list[Array]:
        """Computes the named outputs, each into its array if it has one."""
        indices = [self._find_output(name) for name in buffers]
        pool, arrays = self._prepare(feed)
        return pool.run(arrays, indices, tuple(buffers.values()), options)

    def select(self, names: Sequence[str]) -> _Selection:
        if isinstance(names, str):
            raise TypeError(f"output_names is a list of names, such as [{names!r}]")
        key = tuple(names)
        selection = self._selections.get(key)
        if selection is None:
            named = [self._find_output(name) for name in key]
            distinct = sorted(set(named))
            places = [distinct.index(index) for index in named]
            selection = self._selections[key] = (None if len(distinct) == len(self.outputs) else distinct, places)
        return selection

    def require_inputs(self, feed: Mapping[str, Any]) -> None:
        if missing := [name for name in self._names if name not in feed]:
            raise ValueError(f"the feed lacks the required inputs {missing}: it has {[*feed]}")

    def _find_output(self, name: str) -> int:
        if not isinstance(name, str):
            raise TypeError(f"an output's name is a str, but got {name!r}")
        if name not in self._output_indices:
            raise make_error(InvalidArgument, f"Invalid output name: {name}. The model has {[*self._output_indices]}")
        return self._output_indices[name]

    def _prepare(self, feed: Mapping[str, Any]) -> tuple[EnginePool, tuple[Array, ...]]:
        """Checks the feed, and gives the variant of the model that takes it, with the arrays in its order."""
        self.require_inputs(feed)
        given = self._replaced | {name: self._check(name, value) for name, value in feed.items() if value is not None}
        for name in self._names:
            if name not in given:
                raise make_error(Fail, f"the input '{name}' is required, but is None")
        initializers = sorted(given.keys() - self._names)
        reshaped = [spec.name for spec in self.inputs if spec.shape == () and given[spec.name].ndim > 0]
        opened = frozenset(initializers + reshaped)
        if opened not in self._variants:
            try:
                model = _core.open_onnx_inputs(self._model, initializers + reshaped)
                self._variants[opened] = EnginePool(self._options.make_engine(model))
            except Error as error:
                raise translate_run_error(error) from None
        return self._variants[opened], tuple(given[name] for name in self._names + initializers)

    def _check(self, name: str, value: Any) -> Array:
        spec = self.feedable.get(name)
        if spec is None:
            raise make_error(InvalidArgument, f"Invalid input name: {name}. The model has {self._names}")
        array = _convert(value, spec)
        if array.dtype != spec.dtype and array.dtype.name != spec.dtype.name:
            problem = f"must be {name_type(spec.dtype.name)}, but is {name_type(array.dtype.name)}: use astype()"
        elif spec.shape and array.ndim != len(spec.shape):
            problem = f"has an invalid rank: it must be {[*spec.shape]}, but is {[*array.shape]}"
        elif spec.shape and any(isinstance(a, int) and a != b for a, b in zip(spec.shape, array.shape, strict=True)):
            problem = f"has invalid dimensions: it must be {[*spec.shape]}, but is {[*array.shape]}"
        else:
            return array
        # This replaces the engine's own error, if the fast path has raised one.
        raise make_error(InvalidArgument, f"input '{name}' {problem}") from None


def _convert(value: Any, spec: TensorSpec) -> Array:
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, OrtValue):
        return value.numpy()
    if not isinstance(value, list):
        raise RuntimeError(f"input '{spec.name}' must be an array, a list or an OrtValue, not a {type(value).__name__}")
    try:
        return np.array(value, spec.dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise RuntimeError(f"the list for input '{spec.name}' is not a tensor of {spec.dtype}: {error}") from None
