"""Loading a model, and running it."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._errors import InvalidArgumentError, RunError
from ._metadata import Metadata, make_metadata
from ._options import (
    DEFAULT_BACKENDS,
    Limits,
    Options,
    Path,
    absolute_path,
    check_carry,
    check_count,
    check_precision,
    spell_options,
    split_backends,
)
from ._reports import CompileStats, Inspection, Profile, summarise_layers, summarise_times
from ._tensors import Array, TensorSpec, as_array, default_shape, make_spec

_ABSENT = object()


def _index_names(specs: Sequence[TensorSpec]) -> dict[str, int]:
    positions = {spec.name: k for k, spec in enumerate(specs)}
    positions |= {name: k for k, spec in enumerate(specs) for name in spec.signature_aliases}
    return positions | {spec.signature_name: k for k, spec in enumerate(specs) if spec.signature_name}


class Signature:
    """One function of a model. It shares the state and the threads of the engine that it came from."""

    def __init__(self, native: _core.Engine, entry: int, carries: bool) -> None:
        self._native, self._entry, self._carries = native, entry, carries
        _, inputs, outputs = native.model().entries()[entry]
        self._inputs, self._outputs = tuple(map(make_spec, inputs)), tuple(map(make_spec, outputs))
        self._positions, self._output_positions = _index_names(self._inputs), _index_names(self._outputs)
        self._keywords = tuple(spec.signature_name or spec.name for spec in self._inputs)
        self._output_keys = tuple(spec.signature_name or spec.name for spec in self._outputs)

    @property
    def inputs(self) -> list[TensorSpec]:
        return list(self._inputs)

    @property
    def outputs(self) -> list[TensorSpec]:
        return list(self._outputs)

    @functools.cached_property
    def metadata(self) -> Metadata:
        """The file's labels, normalization and origin. If those are damaged, only this raises ParseError."""
        return make_metadata(self._native.model().metadata(self._entry))

    def run(self, /, *arrays: Any, **named: Any) -> list[Array]:
        """Returns new arrays, in the order of `outputs`.

        Inputs come in the order of `inputs`, or by their names or signature names. Each is a NumPy array or a DLPack
        tensor with the model's type and rank, or else plain numbers, which are converted. It must have the sizes that
        the file fixes, unless the engine has `allow_resize` or inspect() was given its shape. It is read in place if it
        is contiguous. Other Python threads go on meanwhile.
        """
        if named or len(arrays) != len(self._inputs):
            arrays = self._arrange(arrays, named)
        for value in arrays:
            if not isinstance(value, np.ndarray):
                arrays = self._convert(arrays)
                break
        return self._native.run(self._entry, arrays)

    def run_named(
        self, feed: Mapping[str, Any], outputs: Iterable[str] | None = None, out: Mapping[str, Array] | None = None
    ) -> dict[str, Array]:
        """Like run(), but takes and gives dictionaries, and computes only the outputs that are asked for.

        Args:
            feed: Each input, under its name or its signature name.
            outputs: The names of the outputs to compute, or None for all. Layers that only the others need do not run.
                Each set of outputs is compiled once.
            out: Arrays to write outputs into, which the result then holds. Each must be C-contiguous, and have its
                output's type and shape. An output that is named here is computed even if `outputs` leaves it out.
        """
        if isinstance(outputs, str):
            raise TypeError(f"outputs is a list of names, such as [{outputs!r}]")
        arrays = self._convert(self._arrange((), feed))
        indices = (
            {key: k for k, key in enumerate(self._output_keys)} if outputs is None else self._find_outputs(outputs)
        )
        buffers: dict[int, Array] = {}
        if out:
            written = self._find_outputs(out)
            buffers = {index: out[name] for name, index in written.items()}
            if len(buffers) < len(written):
                raise InvalidArgumentError(f"{self._name()}: `out` has two arrays for one output")
            indices |= written
        selected = list(dict.fromkeys(indices.values()))
        results = self._native.run_selected(self._entry, arrays, selected, tuple(map(buffers.get, selected)))
        by_index = dict(zip(selected, results, strict=True))
        return {name: by_index[index] for name, index in indices.items()}

    def inspect(self, /, *shapes: Any, **named: Any) -> Inspection:
        """The plan for such inputs: its layers, guards, copies, memory and later stages. Nothing is run or allocated.

        Each input is given as a shape or an array. One that is left out has its declared shape, with 1 for open sizes.
        An open size of 0 or 1 is compiled as a constant, so give 2 or more to see it in symbolic shapes and guards.
        The engine takes these shapes from then on, even where the file fixes others.
        """
        given = zip(self._place(shapes, named), self._inputs, strict=True)
        sizes = [default_shape(spec) if x is _ABSENT else getattr(x, "shape", x) for x, spec in given]
        return self._native.inspect(self._entry, [list(map(operator.index, shape)) for shape in sizes])

    def profile(self, /, *arrays: Any, iterations: int = 20, **named: Any) -> Profile:
        """Times each layer over so many runs of a clone, which leaves this engine's state as it is.

        Inputs are as for run(). One that is left out is zeros of its declared shape, with 1 for open sizes. With
        `carry`, each run goes on from this engine's present state.
        """
        given = zip(self._place(arrays, named), self._inputs, strict=True)
        arrays = self._convert([np.zeros(default_shape(spec), spec.dtype) if x is _ABSENT else x for x, spec in given])
        count = check_count("iterations", iterations, least=1)
        runs, layers = self._native.clone().time(self._entry, arrays, count, self._native if self._carries else None)
        whole = {"iterations": len(runs), "isa": _core.cpu_level(), "threads": self._native.threads()}
        return cast(Profile, {**summarise_times(runs), **whole, "layers": summarise_layers(layers)})

    def _place(self, arrays: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """One value for each input, or _ABSENT."""
        if len(arrays) > len(self._inputs):
            raise self._misuse(f"it got {len(arrays)} inputs")
        placed = [*arrays] + [_ABSENT] * (len(self._inputs) - len(arrays))
        for name, value in named.items():
            position = self._positions.get(name)
            if position is None:
                raise self._misuse(f"it has no input '{name}'")
            # LiteRT's callers pass a value under each of a tensor's names.
            is_aliased = bool(self._inputs[position].signature_aliases)
            if placed[position] is not _ABSENT and not (is_aliased and np.array_equal(placed[position], value)):
                raise self._misuse(f"input '{name}' is given twice" + ", with different values" * is_aliased)
            placed[position] = value
        return placed

    def _arrange(self, arrays: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
        if not arrays and tuple(named) == self._keywords:
            return tuple(named.values())
        placed = self._place(arrays, named)
        for spec, value in zip(self._inputs, placed, strict=True):
            if value is _ABSENT:
                raise self._misuse(f"input '{spec.name}' is missing")
        return tuple(placed)

    def _find_outputs(self, names: Iterable[str]) -> dict[str, int]:
        try:
            return {name: self._output_positions[name] for name in names}
        except KeyError as error:
            known = ", ".join(map(repr, self._output_keys)) or "none"
            raise InvalidArgumentError(f"{self._name()}: it has no output {error}; it gives {known}") from None

    def _name(self) -> str:
        return self._native.model().name()

    def _convert(self, values: Sequence[Any]) -> tuple[Array, ...]:
        return tuple(map(as_array, values, self._inputs))

    def _misuse(self, problem: str) -> InvalidArgumentError:
        names = ", ".join(map(repr, self._keywords))
        return InvalidArgumentError(f"{self._name()}: {problem}; it takes {names or 'none'}")


class Engine(Signature):
    """One stream of inference, made by load(). It runs the model's main graph, and owns the state if there is any.

    Calls from several threads are safe, and take turns. A pickle holds the model's bytes and the options, and gives an
    engine with fresh state. A forked child gets the engine with its state as it was.
    """

    def __init__(self, model: _core.Model, native: _core.Engine, path: bytes | None, options: Options) -> None:
        carries = bool(options.carry)
        super().__init__(native, 0, carries)
        self._model, self._path, self._options = model, path, options
        keys = [key for key, _, _ in model.entries()]
        self._signatures = {key: Signature(native, entry, carries) for entry, key in enumerate(keys) if key}

    @property
    def signatures(self) -> dict[str, Signature]:
        """The functions that a TFLite model offers, by their keys."""
        return dict(self._signatures)

    @property
    def threads(self) -> int:
        return self._native.threads()

    @property
    def compile_stats(self) -> CompileStats:
        """What this engine and its signatures have spent so far on adapting to their inputs' sizes."""
        return CompileStats(**self._native.compile_stats())

    def read_packed_file(self, name: str) -> bytes:
        """The content of one of `metadata.files`."""
        return self._model.packed_file(name)

    def clone(self) -> Engine:
        """A parallel stream with its own threads and fresh state, which shares this one's packed weights."""
        return Engine(self._model, self._native.clone(), self._path, self._options)

    def reset_state(self) -> None:
        """Gives the model's variables and carried tensors the values that they have in a new engine."""
        self._native.reset_state()

    def copy_state_from(self, other: Engine) -> None:
        """Takes a copy of the state of a clone or of the engine that it came from, so both can go on from there."""
        self._native.copy_state_from(other._native)

    def cancel(self) -> None:
        """Makes the calls that other threads are in raise CancelledError, even within a long layer."""
        self._native.cancel()

    def __copy__(self) -> Engine:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Engine:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._model.content(), self._path, self._options, self._model.external_digest())

    def __repr__(self) -> str:
        return f"<ulna.Engine of {self._model.name()!r} on {','.join(self._options.backends)}, threads={self.threads}>"


def _unpickle(content: bytes, path: bytes | None, options: Options, external_digest: int) -> Engine:
    model = _core.Model.borrow(content, path, options.make_limits())
    if model.external_digest() != external_digest:
        raise RunError(f"{model.name()}: its external data has changed since it was opened: load the model again")
    return Engine(model, options.make_engine(model), path, options)


def read_model(source: Path | bytes | bytearray | memoryview, options: Options) -> _core.Model:
    if isinstance(source, str | os.PathLike):
        return _core.Model.load(os.fsencode(source), options.make_limits())
    if not isinstance(source, bytes | bytearray | memoryview):
        raise TypeError(f"a model is a path or bytes, not {type(source).__name__}")
    # bytes() returns a bytes object itself, and copies a buffer that its owner could still change.
    return _core.Model.borrow(bytes(source), None, options.make_limits())


def load(
    model: Path | bytes | bytearray | memoryview,
    *,
    threads: int | None = None,
    backends: str | Sequence[str] | None = None,
    backend_path: Path | None = None,
    backend_options: Mapping[str, object] | None = None,
    plan_cache_size: int = Options.plan_cache_size,
    limits: Limits | None = None,
    strict_math: bool = False,
    allow_resize: bool = False,
    carry: Mapping[str, str] | None = None,
    precision: DTypeLike = Options.precision,
    cache_folder: Path | None = None,
) -> Engine:
    """Loads a TFLite, ONNX or .armnn model.

    Args:
        model: The file's path or content. If the file is written to, a call that needs it raises RunError. A `bytes`
            object is read in place and kept alive; a bytearray or memoryview is copied.
        threads: The caller's counts as one. None or 0 means one for each CPU that the process may use, but for little
            cores that would slow a run.
        backends: The whole list in order of preference, as names or as "A,B". The default is "CpuAcc,CpuRef". One that
            is unavailable on this machine is skipped with a warning.
        backend_path: A folder of plug-ins.
        backend_options: Settings for backends, under keys of the form "BackendId.name".
        plan_cache_size: How many compiled variants are kept. Each serves all the input sizes that pass its guards.
        limits: What the model may ask for.
        strict_math: Turns off every rewrite and kernel that regroups float arithmetic.
        allow_resize: Lets a run give an input other sizes than those that the file declares as fixed.
        carry: Outputs, and the inputs that they are fed back to, such as `{"present.*": "past_key_values.*"}`. A `*`
            stands for any text, the same on both sides. These tensors leave `inputs` and `outputs`. The engine keeps
            them between runs and updates them in place. They start as zeros, and empty along an axis that grows.
        precision: With "float16", backends may round float32 weights and tensors to that, and compute in it where that
            is quicker. Inputs and outputs keep their types.
        cache_folder: Where packed weights are saved after the run that packs them. A later load maps them from there,
            and processes share that memory.
    """
    options = Options(
        threads=threads or 0,
        backends=DEFAULT_BACKENDS if backends is None else split_backends(backends),
        backend_path=absolute_path(backend_path) if backend_path else b"",
        backend_options=spell_options(backend_options),
        plan_cache_size=plan_cache_size,
        limits=limits or Limits(),
        strict_math=bool(strict_math),
        allow_resize=bool(allow_resize),
        carry=check_carry(carry),
        precision=check_precision(precision),
        cache_folder=absolute_path(cache_folder) if cache_folder else b"",
    )
    parsed = read_model(model, options)
    path = absolute_path(model) if isinstance(model, str | os.PathLike) else None
    return Engine(parsed, options.make_engine(parsed), path, options)
