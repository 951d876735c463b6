"""What a case of the sweep is, and the seeded values that the cases are filled with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]


class Built(NamedTuple):
    model: bytes
    inputs: list[np.ndarray]


class Case(NamedTuple):
    format: str
    name: str
    build: Callable[[], Built]


def spell(shape: Shape) -> str:
    return "x".join(map(str, shape))


def values(shape: Shape, dtype: Any = np.float32, low: float = -1, high: float = 1) -> np.ndarray:
    """Floats in [low, high), bytes over their range, wider integers in [0, high) or below 100, and even Booleans."""
    random = np.random.default_rng(shape)
    kind = np.dtype(dtype)
    if kind.kind == "f":
        return np.asarray(random.uniform(low, high, shape), kind)
    if kind.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if kind.itemsize == 1:
        return np.asarray(random.integers(np.iinfo(kind).min + 1, np.iinfo(kind).max, shape, endpoint=True), kind)
    return np.asarray(random.integers(0, int(high) if high > 1 else 100, shape), kind)


def weights(shape: Shape, depth: int) -> np.ndarray:
    """Floats that keep a sum of `depth` terms near 1."""
    return values(shape, low=-(depth**-0.5), high=depth**-0.5)
