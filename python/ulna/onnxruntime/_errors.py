"""Which of ONNX Runtime's errors each of Ulna's becomes."""

from __future__ import annotations

import os
import re

from .._errors import Error, FileError, ParseError, UnsupportedError
from .capi import onnxruntime_pybind11_state as kinds

_CODES: dict[type[Exception], str] = {
    kinds.Fail: "1 : FAIL",
    kinds.InvalidArgument: "2 : INVALID_ARGUMENT",
    kinds.NoSuchFile: "3 : NO_SUCHFILE",
    kinds.InvalidProtobuf: "7 : INVALID_PROTOBUF",
    kinds.NotImplemented: "9 : NOT_IMPLEMENTED",
    kinds.InvalidGraph: "10 : INVALID_GRAPH",
    kinds.ModelLoadCanceled: "12 : MODEL_LOAD_CANCELED",
}
RAISED = tuple(_CODES)

# ONNX Runtime divides its errors more finely than Ulna does, so some are told apart by their messages.
# The first row that fits counts, and an error that fits none is a Fail.
_Rules = list[tuple[type[Error], str, type[Exception]]]
_LOADING: _Rules = [
    (ParseError, r"the file is empty|nothing makes", kinds.InvalidArgument),
    (ParseError, r"truncated|damaged|not an? (ONNX |TFLite )?model|this is ", kinds.InvalidProtobuf),
    (UnsupportedError, r"unknown opset|IR version", kinds.Fail),
    (UnsupportedError, r"\n  \S+ inputs and outputs, ", kinds.NotImplemented),
    (UnsupportedError, r"\n  \w+\.[\w.]+, at ", kinds.Fail),  # An operator of another domain.
    (UnsupportedError, r"\n  \w+(, at | at opset | with the unknown attribute )", kinds.InvalidGraph),
    (UnsupportedError, r"", kinds.NotImplemented),
]
_RUNNING: _Rules = [
    (UnsupportedError, r"", kinds.NotImplemented),
    (Error, r"index .* is out of range", kinds.InvalidArgument),
]


def make_error(kind: type[Exception], message: str) -> Exception:
    """The message starts with the status code, as in ONNX Runtime, because programs search it for that."""
    return kind(f"[ONNXRuntimeError] : {_CODES[kind]} : {message}")


def get_reason(error: Exception) -> str:
    """The message without its status code."""
    return str(error).split(" : ", 3)[-1] if isinstance(error, RAISED) else str(error)


def translate_load_error(error: Error, path: str | None) -> Exception:
    if isinstance(error, FileError) and path is not None and not os.path.isfile(path):
        return make_error(kinds.InvalidProtobuf if os.path.isdir(path) else kinds.NoSuchFile, str(error))
    return _translate(error, _LOADING)


def translate_run_error(error: Error) -> Exception:
    return _translate(error, _RUNNING)


def _translate(error: Error, rules: _Rules) -> Exception:
    fitting = (kind for source, text, kind in rules if isinstance(error, source) and re.search(text, str(error)))
    return make_error(next(fitting, kinds.Fail), str(error))
