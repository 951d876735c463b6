"""The interface of LiteRT's (TensorFlow Lite's) Interpreter, so that a script moves over by changing its import:

    from ulna.litert import Interpreter    # was: from ai_edge_litert.interpreter import Interpreter
    import ulna.litert as tflite           # was: import tflite_runtime.interpreter as tflite

As there, a wrong argument raises ValueError, a failed allocation or run raises RuntimeError, and an interpreter is for
one thread at a time.
"""

from __future__ import annotations

import enum
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _core
from ._engine import read_model
from ._errors import FileError, InvalidArgumentError
from ._options import DEFAULT_BACKENDS, Options, Path, split_backends
from ._subgraph import Subgraph
from ._tensors import Array

__all__ = ["Delegate", "Interpreter", "InterpreterWithCustomOps", "OpResolverType", "SignatureRunner", "load_delegate"]


class OpResolverType(enum.Enum):
    """BUILTIN_REF runs the model on CpuRef. The others are alike."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


@dataclass(frozen=True)
class Delegate:
    """A choice of Ulna's backends, made by load_delegate()."""

    backends: tuple[str, ...]
    threads: int | None = None


def load_delegate(library: Path, options: Mapping[str, Any] | None = None) -> Delegate:
    """Stands in for Arm NN's delegate, with its options `backends` and `number-of-threads`. No file is opened.

    Any other delegate raises ValueError, as one that fails to load does in LiteRT.
    """
    if "armnnDelegate" not in os.path.basename(library):
        raise ValueError(f"Failed to load delegate from {library}: Ulna takes only Arm NN's, libarmnnDelegate.so")
    options = options or {}
    threads = options.get("number-of-threads")
    return Delegate(split_backends(options.get("backends", ())), None if threads is None else int(threads))


class SignatureRunner:
    """Runs one signature on inputs of any size, by name. Made by Interpreter.get_signature_runner()."""

    def __init__(self, graph: Subgraph, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        self._graph, self._inputs, self._outputs = graph, inputs, outputs

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes the inputs {[*self._inputs]}, but got {[*inputs]}")
        arrays = {self._inputs[name]: np.asarray(value) for name, value in inputs.items()}
        for index, array in arrays.items():
            self._graph.resize(index, array.shape, strict=False)
        self._graph.allocate()
        for index, array in arrays.items():
            self._graph.set(index, array)
        self._graph.invoke()
        return {name: self._graph.read(index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._graph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._graph.details(index) for name, index in self._outputs.items()}


class Interpreter:
    def __init__(
        self,
        model_path: Path | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        """As in LiteRT, the default is one thread. The last five arguments tune LiteRT's internals, and are ignored."""
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("give one of `model_path` and `model_content`")
        keeps_all = bool(experimental_preserve_all_tensors)
        options = _choose_options(experimental_delegates or (), num_threads, experimental_op_resolver_type, keeps_all)
        try:
            model = read_model(source, options)
        except FileError as error:
            raise InvalidArgumentError(str(error)) from None
        file = _core.TfLiteFile(model)
        engine = options.make_engine(model)
        keeping = (
            None if keeps_all else functools.cache(lambda: replace(options, keep_intermediates=True).make_engine(model))
        )

        signatures = [signature for signature in file.signatures() if signature["key"]]
        self._signatures = {signature["key"]: signature for signature in sorted(signatures, key=lambda s: s["key"])}
        entries = {signature["subgraph"]: k + 1 for k, signature in enumerate(signatures)} | {0: 0}
        self._graphs = [Subgraph(file, k, engine, entries.get(k), keeping) for k in range(len(file.subgraphs()))]
        self._main = self._graphs[0]

    def allocate_tensors(self) -> None:
        """Compiles the model for the inputs' sizes. It comes before any tensor is set, and again after a resize."""
        self._main.allocate()

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._main.details(index) for index in self._main.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._main.details(index) for index in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        graph = self._graph(subgraph_index)
        return [graph.details(index) for index in range(graph.tensor_count)]

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False) -> None:
        """With `strict`, only sizes that are -1 in the input's `shape_signature` may change."""
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies a value that has exactly the tensor's type and shape."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy. Without `experimental_preserve_all_tensors`, an intermediate tensor costs a second run."""
        return self._graph(subgraph_index).read(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's present memory, with no copy. Keep the function, and not its result."""
        return lambda: self._main.view(tensor_index)[...]

    def reset_all_variables(self) -> None:
        """Resets variable tensors, such as an LSTM's state."""
        self._main.reset_variable_tensors()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {side: sorted(signature[side]) for side in ("inputs", "outputs")}
            for key, signature in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one signature."""
        if signature_key is None and len(self._signatures) == 1:
            [signature_key] = self._signatures
        if signature_key not in self._signatures:
            raise ValueError(f"there is no signature {signature_key!r}: the model has {[*self._signatures] or 'none'}")
        signature = self._signatures[signature_key]
        inputs, outputs = (dict(sorted(signature[side].items())) for side in ("inputs", "outputs"))
        return SignatureRunner(self._graphs[signature["subgraph"]], inputs, outputs)

    def num_subgraphs(self) -> int:
        return len(self._graphs)

    # LiteRT's private methods that programs call, for want of public ones.

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> dict[str, Any]:
        return self._graph(subgraph_index).details(tensor_index)

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {side: dict(sorted(signature[side].items())) for side in ("inputs", "outputs")}
            for key, signature in self._signatures.items()
        }

    def _graph(self, index: int) -> Subgraph:
        if not 0 <= index < len(self._graphs):
            raise ValueError(f"there is no subgraph {index}: the model has {len(self._graphs)}")
        return self._graphs[index]


class InterpreterWithCustomOps(Interpreter):
    """An Interpreter, as long as there is no custom operator to register."""

    def __init__(self, custom_op_registerers: Sequence[Any] | None = None, **keywords: Any) -> None:
        if custom_op_registerers:
            raise ValueError(f"cannot register the custom operators of {[*custom_op_registerers]}: they are for LiteRT")
        super().__init__(**keywords)


def _choose_options(
    delegates: Sequence[Delegate], threads: int | None, resolver: OpResolverType, keeps_all: bool
) -> Options:
    # By name, because under ulna.dropin an installed TensorFlow keeps its own enumeration.
    if type(resolver).__name__ != "OpResolverType":
        raise ValueError(f"{resolver!r} is not one of ulna.litert.OpResolverType")
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ValueError(f"num_threads must be an int of at least 1, but is {threads!r}")
    backends: list[str] = []
    for delegate in delegates:
        if not isinstance(delegate, Delegate):
            raise ValueError(f"{delegate!r} is not from ulna.litert.load_delegate()")
        backends += delegate.backends
        threads = threads if delegate.threads is None else delegate.threads
    # What a delegate refuses falls to the built-in kernels.
    backends += ["CpuRef"] if resolver.name == "BUILTIN_REF" else DEFAULT_BACKENDS
    return Options(
        threads=1 if threads is None else threads,
        backends=tuple(dict.fromkeys(backends)),
        keep_intermediates=keeps_all,
        allow_resize=True,  # Subgraph holds each input to the size that resize_tensor_input() has given it.
    )
