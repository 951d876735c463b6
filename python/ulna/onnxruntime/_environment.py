"""What holds for the whole process: the providers, the version, and the settings of logs and allocators."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import _core
from .._options import Path, warn
from ._options import SessionOptions, refuse_library

# The release of ONNX Runtime whose interface this follows. Programs compare it to decide what they may call.
VERSION = "1.32.0"
CPU = "CPUExecutionProvider"
_ABSENT = (
    "Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Dml Rknpu WebNN WebGpu Xnnpack CANN Azure"
)
_global_threads = 0


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    """The names that ONNX Runtime knows, against which programs check their own settings."""
    return [f"{name}ExecutionProvider" for name in _ABSENT.split()] + [CPU]


def list_absent_providers(providers: Any, options: Any) -> list[str]:
    """Checks the arguments by which a session is asked for providers, and raises ValueError if they are malformed."""
    if providers is None:
        return []
    if isinstance(providers, str) or not isinstance(providers, Sequence):
        raise ValueError(f"providers must be a list, such as ['{CPU}'], but is {providers!r}")
    if options and (len(options) != len(providers) or not all(isinstance(each, dict) for each in options)):
        raise ValueError("provider_options must have one dictionary for each of the providers")
    names = []
    for provider in providers:
        match provider:
            case str(name) | (str(name), dict()):
                names.append(name)
            case _:
                raise ValueError(f"a provider is a name, or a pair of a name and a dictionary, but got {provider!r}")
    return [name for name in names if name != CPU]


def get_device() -> str:
    return "CPU"


def get_ep_devices() -> list[Any]:
    """Empty, since there is no device to choose."""
    return []


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ulna {_core.version()}, with the interface of ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def register_execution_provider_library(name: str, path: Path, /) -> NoReturn:
    refuse_library("execution-provider", path)


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Sets the threads of each later session whose options have `use_per_session_threads` off."""
    global _global_threads
    _global_threads = intra_op_num_threads


def count_threads(options: SessionOptions) -> int:
    """0 leaves the choice to Ulna."""
    return max(0, options.intra_op_num_threads if options.use_per_session_threads else _global_threads)


def set_seed(seed: int, /) -> None:
    warn([f"set_seed({seed}) has no effect in Ulna: every new session draws the same random numbers"])


def set_default_logger_severity(severity: int, /) -> None:
    """Ulna writes no log."""
    if not 0 <= severity <= 4:
        raise RuntimeError(f"a severity is from 0 (verbose) to 4 (fatal), but got {severity}")


def _accept(*arguments: Any, **keywords: Any) -> None:
    """Does nothing: Ulna has no log, no telemetry, no libraries for CUDA, and no allocators to choose among."""


set_default_logger_verbosity = disable_telemetry_events = enable_telemetry_events = preload_dlls = _accept
create_and_register_allocator = create_and_register_allocator_v2 = _accept


class OrtArenaCfg:
    """An argument of create_and_register_allocator()."""

    __init__ = _accept


class OrtMemoryInfo:
    """An argument of create_and_register_allocator()."""

    __init__ = _accept


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6
