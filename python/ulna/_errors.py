"""What Ulna raises. Each is also the built-in exception that a caller would try first."""


class Error(Exception):
    """The base of all. The message names the model, the layer and the cause, and the engine stays usable."""


class FileError(Error, FileNotFoundError):
    """A file cannot be opened."""


class ParseError(Error, ValueError):
    """A file is empty, truncated, damaged, or not a model."""


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but needs something that Ulna or the chosen backends lack."""


class InvalidArgumentError(Error, ValueError):
    """An input or an option is wrong, or a layer cannot take its inputs."""


class RunError(Error, RuntimeError):
    """Something failed while running: memory ran out, say."""


class LimitExceededError(RunError):
    """The model asks for more than its Limits allow."""


class CancelledError(RunError):
    """Engine.cancel() stopped the call."""


# Tracebacks then show the names that users write.
for _error in (Error, *Error.__subclasses__(), *RunError.__subclasses__()):
    _error.__module__ = "ulna"
