"""Which modules the drop-in supplies, and what is in each."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from .. import litert, onnxruntime
from ..onnxruntime.capi import onnxruntime_pybind11_state


@dataclass(frozen=True)
class StandIn:
    names: dict[str, Any] = field(default_factory=dict)
    only_if_absent: bool = False
    """The real module holds no engine, or much besides one, so it is imported where its package is installed."""


def _exports(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__ if name != "capi"}


# The releases whose interfaces Ulna follows, for packages that are not installed. TensorFlow is not among them, because
# libraries that find it in the list of distributions go on to use all of it.
DISTRIBUTIONS = {"onnxruntime": onnxruntime.__version__, "tflite-runtime": "2.14.0", "ai-edge-litert": "2.4.1"}

ORT_EXTENSION = "onnxruntime.capi.onnxruntime_pybind11_state"
_ORT = _exports(onnxruntime)
_ORT_INTERNALS = _ORT | _exports(onnxruntime_pybind11_state)
_LITERT = _exports(litert)
_TF_LITE = {"Interpreter": litert.Interpreter}
_TF_EXPERIMENTAL = {"OpResolverType": litert.OpResolverType, "load_delegate": litert.load_delegate}

STAND_INS = {
    "onnxruntime": StandIn(_ORT | {"__version__": onnxruntime.__version__}),
    "onnxruntime.capi": StandIn(),
    ORT_EXTENSION: StandIn(_ORT_INTERNALS),
    "onnxruntime.capi._pybind_state": StandIn(_ORT_INTERNALS),
    "onnxruntime.capi.onnxruntime_inference_collection": StandIn(_ORT),
    "tflite_runtime": StandIn({"__version__": DISTRIBUTIONS["tflite-runtime"]}, only_if_absent=True),
    "tflite_runtime.interpreter": StandIn(_LITERT),
    "ai_edge_litert": StandIn({"__version__": DISTRIBUTIONS["ai-edge-litert"]}, only_if_absent=True),
    "ai_edge_litert.interpreter": StandIn(_LITERT),
    "tensorflow": StandIn({"__version__": "2.20.0"}, only_if_absent=True),
    "tensorflow.lite": StandIn(_TF_LITE, only_if_absent=True),
    "tensorflow.lite.experimental": StandIn(_TF_EXPERIMENTAL, only_if_absent=True),
    "tensorflow.lite.python": StandIn(only_if_absent=True),
    "tensorflow.lite.python.interpreter": StandIn(_LITERT, only_if_absent=True),
}


def list_children(package: str) -> list[str]:
    return [name for name in STAND_INS if name.rpartition(".")[0] == package]
