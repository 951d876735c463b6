"""InferenceSession."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

from .. import _core
from .._engine import read_model
from .._errors import Error
from .._metadata import make_metadata
from .._options import Limits, Options, Path, absolute_path
from .._tensors import Array
from ._binding import IOBinding
from ._description import ModelMetadata, NodeArg, OutputInference
from ._environment import CPU, list_absent_providers
from ._errors import get_reason, make_error, translate_load_error
from ._options import RunOptions, SessionOptions
from ._profile import Profiler
from ._runner import Runner
from ._values import OrtValue
from .capi.onnxruntime_pybind11_state import Fail, ModelLoadCanceled

_EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"
_NO_VERSION = 2**63 - 1  # What ONNX Runtime reports for a model that has none.
# ONNX Runtime lets a loop run until RunOptions.terminate stops it, and its interface has no way to raise a limit.
_READING = Options(limits=Limits(max_loop_trips=2**63))


class InferenceSession:
    """Runs an ONNX model. Several threads may call it at once.

    session = InferenceSession("model.onnx")
    [scores] = session.run(None, {session.get_inputs()[0].name: image})
    """

    def __init__(
        self,
        path_or_bytes: Path | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        """Whichever providers are asked for, it runs on the CPU, with a warning if that was not the only choice."""
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options must be this module's SessionOptions, but is {sess_options!r}")
        # Libraries such as Optimum read these private attributes of ONNX Runtime's session.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._sess_options = options = sess_options or SessionOptions()
        self._providers = [CPU]
        self._provider_options: dict[str, dict[str, str]] = {CPU: {}}

        try:
            _warn_of_absent(providers or options._providers, provider_options if providers else None)
        except ValueError as error:
            if not int(kwargs.get("enable_fallback", 1)):
                raise
            warnings.warn(f"{error}; falling back to {CPU}", stacklevel=2)
        if options._is_cancelled:
            raise make_error(ModelLoadCanceled, "the load cancellation flag of the SessionOptions is set")

        self._profiler = Profiler(options.profile_file_prefix) if options.enable_profiling else None
        self._profile_start_ns = self._profiler.start_ns if self._profiler else 0
        self._profile_path = ""
        try:
            with self._measure("session_initialization"):
                model = _read(path_or_bytes, options)
                self._runner = runner = Runner(model, options)
                if options.optimized_model_filepath:
                    _save_copy(model, self._model_path, options)
            self._model_meta = _describe(model)
        except Error as error:
            raise translate_load_error(error, self._model_path) from None
        self._inputs_meta = [NodeArg(spec) for spec in runner.inputs]
        self._outputs_meta = OutputInference(runner.engine, runner.inputs, runner.outputs).describe()
        self._overridable_initializers = [NodeArg(spec) for spec in runner.overridable]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Array]:
        """Computes the named outputs, or all if there are no names. An input is an array, a list or an OrtValue."""
        if self._profiler is None:
            return self._runner.run(output_names, input_feed, run_options)
        with self._measure("model_run"):
            return self._runner.run(output_names, input_feed, run_options)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which then calls `callback(outputs, user_data, error)`. `error` is "" on success."""
        self._runner.require_inputs(input_feed)
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, problem = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, problem = [], get_reason(error)
            callback(outputs, user_data, problem)

        threading.Thread(target=work, name="ulna-run-async").start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(array) for array in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        with self._measure("model_run"):
            iobinding._run(self._runner, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have defaults in the file. A feed may give them other values."""
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
    ) -> None:
        _warn_of_absent(providers, provider_options)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def get_tuning_results(self) -> list[Any]:
        return []

    def set_tuning_results(self, results: Any, *, error_on_invalid: bool = False) -> None:
        """They are for ONNX Runtime's GPU kernels."""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile_start_ns

    def end_profiling(self) -> str:
        """Writes the profile, and returns its path, or "" if the options did not have `enable_profiling`."""
        if self._profiler:
            self._profile_path, self._profiler = self._profiler.save(), None
        return self._profile_path

    def __getstate__(self) -> NoReturn:
        raise TypeError("cannot pickle an InferenceSession: make one in each process, or pickle a ulna.Engine")

    def _measure(self, name: str) -> AbstractContextManager[None]:
        return self._profiler.measure(name) if self._profiler else nullcontext()


def _warn_of_absent(providers: Any, options: Any) -> None:
    for name in list_absent_providers(providers, options):
        warnings.warn(f"Specified provider '{name}' is not available in Ulna: the model runs on {CPU}", stacklevel=3)


def _read(source: Path | bytes, options: SessionOptions) -> _core.Model:
    folder = options._config.get(_EXTERNAL_FOLDER)
    if folder and isinstance(source, bytes):
        return _core.Model.borrow(source, absolute_path(os.path.join(folder, "model")), _READING.make_limits())
    return read_model(source, _READING)


def _save_copy(model: _core.Model, source: str | None, options: SessionOptions) -> None:
    """Ulna's optimised plans have no ONNX form. The model as it stands serves a program that loads the file later."""
    target = options.optimized_model_filepath
    if target.endswith(".ort") or options._config.get("session.save_model_format") == "ORT":
        raise make_error(Fail, f"optimized_model_filepath: Ulna cannot write '{target}' in the ORT format")
    if source and os.path.exists(target) and os.path.samefile(source, target):
        return
    content = model.content()
    try:
        # The copy names the same files of external data as the model does, so it must find them from its own folder.
        copy = _core.Model.borrow(content, absolute_path(target), _READING.make_limits())
        if copy.external_digest() != model.external_digest():
            raise make_error(Fail, f"optimized_model_filepath: '{target}' would lie beside other external data")
        with open(target, "wb") as file:
            file.write(content)
    except (Error, OSError) as error:
        raise make_error(Fail, f"optimized_model_filepath: {error}") from None


def _describe(model: _core.Model) -> ModelMetadata:
    metadata = make_metadata(model.metadata(0))
    return ModelMetadata(
        producer_name=metadata.producer,
        graph_name=metadata.name,
        domain=metadata.domain,
        description=metadata.description,
        graph_description=metadata.graph_description,
        version=int(metadata.version or _NO_VERSION),
        custom_metadata_map=metadata.properties,
    )
