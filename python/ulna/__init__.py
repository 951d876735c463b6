"""Runs TFLite, ONNX and .armnn models.

    engine = ulna.load("model.tflite", threads=2)
    outputs = engine.run(array)

`ulna.litert` has the interface of LiteRT's Interpreter, and `ulna.onnxruntime` that of ONNX Runtime. Importing
`ulna.dropin` puts them in the place of those packages.
"""

from . import _core, litert
from ._backends import BackendStatus, list_backends
from ._engine import Engine, Signature, load
from ._errors import (
    CancelledError,
    Error,
    FileError,
    InvalidArgumentError,
    LimitExceededError,
    ParseError,
    RunError,
    UnsupportedError,
)
from ._frames import FrameConverter, FrameMapping
from ._metadata import BoxFormat, Metadata, TensorMetadata
from ._options import Limits
from ._reports import CompileStats, Inspection, Profile
from ._tensors import Quantization, TensorSpec

__version__ = _core.version()

__all__ = [
    "BackendStatus",
    "BoxFormat",
    "CancelledError",
    "CompileStats",
    "Engine",
    "Error",
    "FileError",
    "FrameConverter",
    "FrameMapping",
    "Inspection",
    "InvalidArgumentError",
    "LimitExceededError",
    "Limits",
    "Metadata",
    "ParseError",
    "Profile",
    "Quantization",
    "RunError",
    "Signature",
    "TensorMetadata",
    "TensorSpec",
    "UnsupportedError",
    "list_backends",
    "litert",
    "load",
]
