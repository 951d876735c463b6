"""The choices that a model is loaded with."""

from __future__ import annotations

import dataclasses
import operator
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._errors import InvalidArgumentError

Path: TypeAlias = str | os.PathLike[str]
DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a model may ask for, as it loads and as it runs. None leaves the default, which suits real models."""

    max_rank: int | None = None
    max_layers: int | None = None
    max_nesting: int | None = None
    """How deep branches, loops and functions lie within each other."""
    max_loop_trips: int | None = None
    """The iterations of all loops in one run, added up."""
    max_constant_bytes: int | None = None
    """The size of any one constant that is computed or unpacked."""
    max_memory_bytes: int | None = None
    """The memory that an engine and its clones hold at one time."""


def warn(messages: Iterable[str], depth: int = 1) -> None:
    """`depth` is how many of the package's own functions lie between this one and the user's code."""
    for message in messages:
        warnings.warn(message, RuntimeWarning, stacklevel=depth + 2)


def check_count(name: str, value: int, least: int = 0, bits: int = 32) -> int:
    count = operator.index(value)
    if not least <= count < 2**bits:
        raise InvalidArgumentError(f"{name} must be at least {least} and below 2**{bits}, but is {count}")
    return count


def split_backends(backends: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(name.strip() for name in (backends.split(",") if isinstance(backends, str) else backends))


def spell_options(options: Mapping[str, object] | None) -> dict[str, str]:
    return {key: str(x).lower() if isinstance(x, bool) else str(x) for key, x in (options or {}).items()}


def check_carry(carry: Mapping[str, str] | None) -> dict[str, str]:
    pairs = dict(carry or {}) if isinstance(carry, Mapping | None) else None
    if pairs is None or not all(isinstance(name, str) for pair in pairs.items() for name in pair):
        raise TypeError(
            'carry maps the names of outputs to those of inputs, as {"present.*": "past_key_values.*"} does'
        )
    return pairs


def check_precision(precision: DTypeLike) -> str:
    """Takes a name, or one of NumPy's types."""
    name = precision if isinstance(precision, str) else np.dtype(precision).name
    if name not in ("float32", "float16"):
        raise InvalidArgumentError(f"precision must be 'float32' or 'float16', but is {name!r}")
    return name


def absolute_path(path: Path) -> bytes:
    """Unlike os.path.abspath(), it keeps `..`, which means something else after a link."""
    encoded = os.fsencode(path)
    return encoded if os.path.isabs(encoded) else os.path.join(os.getcwdb(), encoded)


@dataclass(frozen=True, kw_only=True)
class Options:
    """An engine's settings. They mean the same in any process and working directory, so they can be pickled."""

    threads: int = 0
    backends: tuple[str, ...] = DEFAULT_BACKENDS
    backend_path: bytes = b""
    backend_options: dict[str, str] = field(default_factory=dict)
    plan_cache_size: int = 16
    keep_intermediates: bool = False
    strict_math: bool = False
    allow_resize: bool = False
    precision: str = "float32"
    cache_folder: bytes = b""
    limits: Limits = Limits()
    carry: dict[str, str] = field(default_factory=dict)

    def make_limits(self) -> _core.Limits:
        limits = _core.Limits()
        for name, value in dataclasses.asdict(self.limits).items():
            if value is not None:
                setattr(limits, name, check_count(name, value, bits=32 if name in ("max_rank", "max_nesting") else 64))
        return limits

    def make_engine(self, model: _core.Model) -> _core.Engine:
        engine = _core.Engine(
            model.with_carry(self.carry),
            check_count("threads", self.threads),
            self.backends,
            self.backend_path,
            self.backend_options,
            check_count("plan_cache_size", self.plan_cache_size),
            self.keep_intermediates,
            self.strict_math,
            self.allow_resize,
            self.precision == "float16",
            self.cache_folder,
        )
        warn(engine.warnings(), depth=2)
        return engine
