"""What a model declares of its inputs and outputs, and how a caller's values become arrays for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ._errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class Quantization(NamedTuple):
    """A stored integer stands for `scale * (stored - zero_point)`."""

    scale: float | tuple[float, ...]
    """One for each index along `axis`, if that is not None."""
    zero_point: int
    axis: int | None = None


@dataclass(frozen=True)
class TensorSpec:
    """An input or output as the file declares it. A run may use other sizes."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None
    """A size that the file leaves open is its name, or "?". The shape is None if even the rank is open."""
    quantization: Quantization | None = None
    signature_name: str | None = None
    """What a TFLite model's signature calls it."""
    signature_aliases: tuple[str, ...] = ()
    """Further names, where the signature has several for one tensor."""

    def quantize(self, values: ArrayLike) -> Array:
        """Quantizes real numbers for this tensor. If it is not quantized, they are only converted to its type."""
        if self.quantization is None:
            return np.asarray(values).astype(self.dtype, copy=False)
        # Computed in float32, so that a value near a tie is rounded as a QUANTIZE layer or the tool would round it.
        with np.errstate(over="ignore"):
            real = np.asarray(values, np.float32)
            steps = np.rint(real / _scales(self.quantization, real.ndim)) + self.quantization.zero_point
        if np.isnan(real).any():
            raise InvalidArgumentError(f"'{self.name}' is quantized, and cannot hold a NaN")
        extremes = np.iinfo(self.dtype)
        return np.asarray(np.clip(steps, extremes.min, extremes.max), self.dtype)

    def dequantize(self, stored: ArrayLike) -> Array:
        """Dequantizes stored integers to float32. If the tensor is not quantized, they are returned as they are."""
        if self.quantization is None:
            return np.asarray(stored)
        steps = np.asarray(stored, np.float32) - np.float32(self.quantization.zero_point)
        return np.asarray(steps * _scales(self.quantization, steps.ndim))


def _scales(quantization: Quantization, rank: int) -> Array:
    scales = np.asarray(quantization.scale, np.float32)
    return scales if quantization.axis is None else scales.reshape(-1, *[1] * (rank - 1 - quantization.axis))


def make_spec(fields: dict[str, Any]) -> TensorSpec:
    quantization = fields.pop("quantization")
    return TensorSpec(**fields, quantization=quantization and Quantization(*quantization))


def default_shape(spec: TensorSpec) -> tuple[int, ...]:
    """The declared shape, with 1 for each open size."""
    if spec.shape is None:
        raise InvalidArgumentError(f"the model declares no shape for input '{spec.name}', so it must be given")
    return tuple(1 if isinstance(size, str) else size for size in spec.shape)


def as_array(value: Any, spec: TensorSpec) -> Array:
    """An array-like keeps its memory and its type. Python's numbers and lists are converted to the input's type."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    if not isinstance(value, int | float | complex | list | tuple):
        return np.asarray(value)
    numbers = np.asarray(value)
    if numbers.dtype.kind in "biufc" and (numbers.dtype.kind != "c" or spec.dtype.kind == "c"):
        with np.errstate(invalid="ignore"):
            converted = numbers.astype(spec.dtype)
        if spec.dtype.kind not in "biu" or np.array_equal(converted, numbers):
            return converted
    raise InvalidArgumentError(f"input '{spec.name}' is {spec.dtype}, which cannot hold the values that were given")
