"""ONNX Runtime's kinds of error. As there, each derives from Exception alone."""

__all__ = [
    "DeviceReset",
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]


class Fail(Exception):
    """A layer cannot take its inputs, a run was terminated, or a setting is refused."""


class InvalidArgument(Exception):
    """An input has the wrong name, type or shape, an output's name is unknown, or an index is out of range."""


class NoSuchFile(Exception):
    """The model's file does not exist."""


class InvalidProtobuf(Exception):
    """The file is damaged, or not an ONNX model."""


class InvalidGraph(Exception):
    """The model has an operator or an attribute that Ulna does not know."""


class NotImplemented(Exception):
    """The model needs a type or a form of an operator that Ulna lacks."""


class ModelLoadCanceled(Exception):
    """SessionOptions.set_load_cancellation_flag() was set."""


# Ulna never raises the rest. They exist for the `except` clauses that name them.


class DeviceReset(Exception): ...


class EPFail(Exception): ...


class EngineError(Exception): ...


class ModelLoaded(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NoModel(Exception): ...


class NotFound(Exception): ...


class RuntimeException(Exception): ...
