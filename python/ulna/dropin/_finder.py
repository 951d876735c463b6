"""The import hook."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from ._imported import replace_interpreter, replace_onnxruntime
from ._modules import DISTRIBUTIONS, ORT_EXTENSION, STAND_INS, list_children


class _Finder(importlib.abc.MetaPathFinder):
    """Comes first in sys.meta_path, and answers for the names in STAND_INS."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        stand_in = STAND_INS.get(fullname)
        if stand_in is None:
            return None
        real = self._find_real(fullname, path)
        if stand_in.only_if_absent:
            parent = fullname.rpartition(".")[0]
            if parent and not isinstance(getattr(sys.modules.get(parent), "__loader__", None), _Loader):
                return None
            if real:
                if fullname == "tensorflow":
                    real.loader = _ThenCall(real, partial(replace_interpreter, "tensorflow.lite.python.interpreter"))
                return real
        # Some programs find a package's folder by its __file__.
        spec = ModuleSpec(fullname, _Loader(), origin=real.origin if real else __file__)
        spec.has_location = True
        if list_children(fullname):
            # The real package's other modules, such as onnxruntime.quantization, are found in its folder.
            spec.submodule_search_locations = list(real.submodule_search_locations or ()) if real else []
        return spec

    def _find_real(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path)):
                # A mere folder of that name, as an uninstalled package may leave behind, has no origin.
                return spec if spec.origin else None
        return None


class _Loader(importlib.abc.Loader):
    """Fills a stand-in."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        vars(module).update(STAND_INS[name].names, __getattr__=partial(_find_missing, name))
        for child in list_children(name):
            importlib.import_module(child)


def _find_missing(module: str, name: str) -> Any:
    # ONNX Runtime's quantizers pack weights with functions of its extension. These run no model.
    is_packer = name.startswith("quantize_") and module in (ORT_EXTENSION, "onnxruntime.capi._pybind_state")
    if is_packer and (extension := _load_real_extension()):
        return getattr(extension, name)
    raise AttributeError(f"module '{module}' has no attribute '{name}': it is ulna.dropin's, which only runs models")


# The real modules that had been imported before the drop-in.
_real_modules: dict[str, ModuleType] = {}


@cache
def _load_real_extension() -> ModuleType | None:
    if ORT_EXTENSION in _real_modules:
        return _real_modules[ORT_EXTENSION]
    spec = PathFinder.find_spec(ORT_EXTENSION, sys.modules["onnxruntime.capi"].__path__)
    if spec is None or spec.loader is None:
        return None
    # An extension may put itself in sys.modules, or fill the module that it finds there.
    stand_in = sys.modules.pop(ORT_EXTENSION)
    try:
        extension = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(extension)
    finally:
        sys.modules[ORT_EXTENSION] = stand_in
    return extension


class _ThenCall(importlib.abc.Loader):
    """Runs a real module with its own loader, and then calls a function."""

    def __init__(self, spec: ModuleSpec, action: Callable[[], None]) -> None:
        assert spec.loader
        self._spec, self._loader, self._action = spec, spec.loader, action

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._action()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class _Distribution(importlib.metadata.Distribution):
    def __init__(self, name: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {DISTRIBUTIONS[name]}\nSummary: ulna.dropin\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return path


class _DistributionFinder(importlib.metadata.DistributionFinder):
    """Comes last in sys.meta_path, so that importlib.metadata.version() finds a package that is not installed."""

    def find_spec(self, *arguments: Any, **keywords: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[importlib.metadata.Distribution]:
        name = re.sub(r"[-_.]+", "-", getattr(context, "name", None) or "").lower()
        if name in DISTRIBUTIONS:
            yield _Distribution(name)


def install() -> None:
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Finder())
    sys.meta_path.append(_DistributionFinder())
    _real_modules.update(replace_onnxruntime())
    for name in STAND_INS:
        if name.endswith(".interpreter"):
            replace_interpreter(name)
