"""The settings of a session and of a run. Those that only tune ONNX Runtime's internals change nothing."""

from __future__ import annotations

import enum
import operator
import threading
import time
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn

from .. import _core
from .._options import Path
from ._errors import make_error
from ._values import OrtValue
from .capi.onnxruntime_pybind11_state import Fail


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def refuse_library(kind: str, path: Path) -> NoReturn:
    raise make_error(Fail, f"cannot load the {kind} library '{path}': it is for ONNX Runtime, and this engine is Ulna")


class _Settings:
    """Has only the attributes in `_DEFAULTS`, each of its default's type, so that a misspelling is an error."""

    _DEFAULTS: ClassVar[dict[str, Any]]
    log_severity_level: int
    log_verbosity_level: int
    logid: str

    def __init__(self) -> None:
        self.__dict__.update(self._DEFAULTS)
        self._config: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._DEFAULTS:
            value = _convert(name, value, type(self._DEFAULTS[name]))
        elif not name.startswith("_") and type(self).__module__ == __name__:  # A subclass may add its own.
            raise AttributeError(f"{type(self).__name__} has no setting '{name}'")
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        self._config[_convert("a key", key, str)] = _convert(key, value, str)

    def _get_entry(self, key: str) -> str:
        if key not in self._config:
            raise RuntimeError(f"{type(self).__name__} has no entry '{key}'")
        return self._config[key]


def _convert(name: str, value: Any, kind: type[Any]) -> Any:
    if kind is bool and not isinstance(value, str):
        return bool(value)
    if kind is int and hasattr(value, "__index__"):
        return operator.index(value)
    if kind is str and isinstance(value, str):
        return value
    # By name, because a program may have taken the value from ONNX Runtime itself, before it imported the drop-in.
    if issubclass(kind, enum.Enum) and type(value).__name__ == kind.__name__:
        return kind[value.name]
    raise TypeError(f"{name} must be of the type {kind.__name__}, but is {value!r}")


_LOGGING = {"log_severity_level": -1, "log_verbosity_level": 0, "logid": ""}


class SessionOptions(_Settings):
    """What an InferenceSession is made with. A later change does not reach that session.

    options = SessionOptions()
    options.intra_op_num_threads = 2
    """

    _DEFAULTS = _LOGGING | {
        "enable_cpu_mem_arena": True,
        "enable_mem_pattern": True,
        "enable_mem_reuse": True,
        "enable_profiling": False,
        "execution_mode": ExecutionMode.ORT_SEQUENTIAL,
        "execution_order": ExecutionOrder.DEFAULT,
        "graph_optimization_level": GraphOptimizationLevel.ORT_ENABLE_ALL,
        "inter_op_num_threads": 0,
        "intra_op_num_threads": 0,
        "optimized_model_filepath": "",
        "profile_file_prefix": "onnxruntime_profile_",
        "use_deterministic_compute": False,
        "use_per_session_threads": True,
    }
    enable_cpu_mem_arena: bool
    enable_mem_pattern: bool
    enable_mem_reuse: bool
    enable_profiling: bool
    execution_mode: ExecutionMode
    execution_order: ExecutionOrder
    graph_optimization_level: GraphOptimizationLevel
    inter_op_num_threads: int
    intra_op_num_threads: int
    optimized_model_filepath: str
    profile_file_prefix: str
    use_deterministic_compute: bool
    use_per_session_threads: bool

    def __init__(self) -> None:
        super().__init__()
        self._sizes_by_name: dict[str, int] = {}
        self._sizes_by_denotation: dict[str, int] = {}
        self._initializers: dict[str, OrtValue] = {}
        self._providers: list[str] = []
        self._is_cancelled = False

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str, /) -> str:
        return self._get_entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Fixes each open size of the inputs that has this name."""
        self._sizes_by_name[name] = operator.index(size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        """Fixes each open size of the inputs that has this denotation, such as "DATA_BATCH"."""
        self._sizes_by_denotation[denotation.lower()] = operator.index(size)

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Replaces the model's initializer of that name, if it has one."""
        if not isinstance(value, OrtValue):
            raise TypeError(f"the initializer '{name}' must be an OrtValue, but is a {type(value).__name__}")
        if name in self._initializers:
            raise RuntimeError(f"the initializer '{name}' has been added already")
        self._initializers[name] = value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue], /) -> None:
        """As add_initializer(). The file that the model names for their data must still exist."""
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(self, *arguments: Any) -> NoReturn:
        raise make_error(Fail, "Ulna reads external data only from files: put them beside the model")

    def register_custom_ops_library(self, path: Path, /) -> NoReturn:
        refuse_library("custom-operator", path)

    def add_provider(self, name: str, options: dict[str, str], /) -> None:
        self._providers.append(name)

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_provider_selection_policy(self, policy: Any, /) -> None:
        """Every policy selects the CPU."""

    def set_load_cancellation_flag(self, value: bool, /) -> None:
        self._is_cancelled = bool(value)


class RunOptions(_Settings):
    """Setting `terminate`, on any thread, makes the runs that have these options raise Fail, until it is cleared."""

    _DEFAULTS = _LOGGING | {"only_execute_path_to_fetches": False, "terminate": False}
    only_execute_path_to_fetches: bool
    terminate: bool

    def __init__(self) -> None:
        super().__init__()
        self._running: list[_core.Engine] = []

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "terminate" and self.terminate and self._running:
            threading.Thread(target=self._cancel_runs, daemon=True).start()

    def _cancel_runs(self) -> None:
        # It repeats, because cancel() misses a run that has checked the flag but not yet entered the engine.
        while self.terminate and (engines := list(self._running)):
            for engine in engines:
                engine.cancel()
            time.sleep(0.005)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str, /) -> str:
        return self._get_entry(key)

    def add_active_adapter(self, adapter: Any, /) -> NoReturn:
        raise make_error(Fail, "Ulna takes no LoRA adapter: pass its parameters to run() as inputs")
