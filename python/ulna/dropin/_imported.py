"""Replaces an engine that has been imported already.

Other modules may hold the real module, or names that they took from it, so their globals are pointed at Ulna's. The
private modules of ONNX Runtime and TensorFlow keep theirs, so that existing sessions and the converter go on working.
"""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from .. import litert
from ._modules import STAND_INS


def replace_onnxruntime() -> dict[str, ModuleType]:
    """Returns the real modules that have left sys.modules."""
    real = {name: sys.modules[name] for name in STAND_INS if name.startswith("onnxruntime") and sys.modules.get(name)}
    if not real:
        return real
    for name in real:
        del sys.modules[name]
    pairs: list[tuple[Any, Any]] = []
    for name, module in real.items():
        pairs.append((module, importlib.import_module(name)))
        pairs += [(vars(module).get(key), ours) for key, ours in STAND_INS[name].names.items() if callable(ours)]
    for name, module in list(sys.modules.items()):
        parent, _, child = name.rpartition(".")
        if parent in real and name not in real:
            setattr(sys.modules[parent], child, module)
    _rebind(pairs, lambda name: False)
    if package := real.get("onnxruntime"):
        _warn_of_subclasses(vars(package).get("InferenceSession"))
        # A function or an object may hold the package too, where no search of globals finds it.
        vars(package).update(STAND_INS["onnxruntime"].names)
    return real


def replace_interpreter(name: str) -> None:
    """`name` is a real module that defines Interpreter. Nothing happens unless it has been imported."""
    if (module := sys.modules.get(name)) is None:
        return
    _warn_of_subclasses(vars(module).get("Interpreter"))
    # Its OpResolverType can stay, because ulna.litert takes that too.
    keys = ("Interpreter", "InterpreterWithCustomOps", "load_delegate")
    pairs = [(vars(module).get(key), getattr(litert, key)) for key in keys]
    _rebind(pairs, lambda other: other != name and other.startswith("tensorflow.lite.python."))


def _rebind(pairs: Iterable[tuple[Any, Any]], is_private: Callable[[str], bool]) -> None:
    replacements = {id(real): ours for real, ours in pairs if real is not None}
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and not is_private(name):
            # vars() would make a lazy module load.
            names = object.__getattribute__(module, "__dict__")
            names.update(
                {key: replacements[id(value)] for key, value in list(names.items()) if id(value) in replacements}
            )


def _warn_of_subclasses(real: Any) -> None:
    subclasses: list[type] = real.__subclasses__() if isinstance(real, type) else []
    for subclass in subclasses:
        if subclass.__module__ != real.__module__:
            warnings.warn(
                f"{subclass.__module__}.{subclass.__name__} derives from the real {real.__name__}, and does not run on "
                "Ulna: import ulna.dropin before it",
                RuntimeWarning,
                stacklevel=2,
            )
