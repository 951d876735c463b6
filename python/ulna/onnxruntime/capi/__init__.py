"""Where ONNX Runtime keeps its exceptions, so that programs import them from here."""

from . import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
