"""Camera frames and decoded pictures as a model's input."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from . import _core
from ._errors import InvalidArgumentError
from ._tensors import Array, TensorSpec

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._engine import Signature

_Choice = TypeVar("_Choice", bound=Enum)

# The size of each format's last axis, and how a frame of it is shaped.
_SHAPES = {
    "rgb": (3, "(height, width, 3)"),
    "bgr": (3, "(height, width, 3)"),
    "rgba": (4, "(height, width, 4)"),
    "bgra": (4, "(height, width, 4)"),
    "grey": (1, "(height, width)"),
    "nv12": (1, "(height * 3 / 2, width)"),
    "nv21": (1, "(height * 3 / 2, width)"),
    "yuyv": (2, "(height, width, 2)"),
}
_WITH_16_BITS = ("grey", "rgb", "rgba")


class FrameMapping(NamedTuple):
    """From a place in the model's input to the same place in the frame: `x * scale_x + offset_x`, and so for y."""

    scale_x: float
    scale_y: float
    offset_x: float
    offset_y: float

    def to_frame(self, points: ArrayLike) -> Array:
        """Maps pairs of x and y along the last axis, such as boxes of left, top, right and bottom, all in pixels."""
        given = np.asarray(points, np.float32)
        if given.ndim == 0 or given.shape[-1] % 2:
            raise InvalidArgumentError(f"the last axis must have pairs of x and y, but the shape is {given.shape}")
        pairs = given.reshape(*given.shape[:-1], given.shape[-1] // 2, 2)
        scales, offsets = np.array(self, np.float32).reshape(2, 2)
        return np.reshape(pairs * scales + offsets, given.shape)


def _choose(kind: type[_Choice], what: str, name: str) -> _Choice:
    if name not in kind.__members__:
        raise InvalidArgumentError(f"{what} is one of {', '.join(kind.__members__)}, and not {name!r}")
    return kind[name]


def _list_numbers(given: ArrayLike | None) -> list[float]:
    return [] if given is None else [float(x) for x in np.ravel(np.asarray(given, float))]


def _as_plane(array: Array) -> Array:
    """The array itself if it is rows with a pitch, as a slice of a larger frame is, and otherwise a copy."""
    if array.size and array[0].flags.c_contiguous and array.strides[0] >= array[0].nbytes and array.flags.aligned:
        return array
    return np.array(array, order="C")


def _close_sizes(spec: TensorSpec) -> tuple[int, ...]:
    """The declared shape, with 1 for an open batch size."""
    sizes = list(spec.shape or ())
    has_batch = len(sizes) == 4 or (len(sizes) == 3 and sizes[-1] not in (1, 3, 4))
    if has_batch and isinstance(sizes[0], str):
        sizes[0] = 1
    fixed = tuple(size for size in sizes if isinstance(size, int))
    # TFLite's converter writes 1 for a size that it leaves open, and no model wants a picture of one pixel.
    if spec.shape is None or len(fixed) < len(sizes) or (len(fixed) == 4 and fixed[1:3] == (1, 1)):
        raise InvalidArgumentError(f"input '{spec.name}' has the open sizes {spec.shape}: give them as `shape`")
    return fixed


class FrameConverter:
    """Converts colours, resizes, normalizes, quantizes and lays out a frame for one of a model's inputs, in one pass.

        convert = ulna.FrameConverter(engine, fit="letterbox")
        tensor, mapping = convert(frame, "bgr")
        outputs = engine.run(tensor)

    Any number of threads may call one, and other Python threads go on meanwhile.

    Args:
        engine: An engine, or one of its signatures.
        input: The input's position or name.
        shape: The input's sizes, if the model leaves more open than the batch's.
        fit: For a frame of other proportions: "stretch", "crop" to its middle, or "letterbox" between two bars.
        mean, std, unit: A pixel from 0 to 255 becomes `(pixel / unit - mean) / std`, which is then quantized if the
            input is. The first two are numbers, or have one for each channel. If none is given, the model's metadata
            decides. Without that, floats get `pixel / 255`, uint8 `pixel` and int8 `pixel - 128`.
        bgr: The model takes blue first, whatever the frame has.
        antialias: Resizing is bilinear, as in OpenCV. With this it also averages where it shrinks, as in Pillow.
        padding: The grey level of a letterbox's bars. The default is what YOLO is trained with.
        layout: Such as "NCHW", if the shape alone does not tell.
    """

    def __init__(
        self,
        engine: Signature,
        input: int | str = 0,
        *,
        shape: Sequence[int] | None = None,
        fit: str = "stretch",
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        unit: float | None = None,
        bgr: bool = False,
        antialias: bool = False,
        padding: float = 114,
        layout: str | None = None,
    ) -> None:
        position = engine._positions.get(input, -1) if isinstance(input, str) else operator.index(input)
        if not 0 <= position < len(engine.inputs):
            raise engine._misuse(f"it has no input {input!r}")
        spec = engine.inputs[position]
        self.shape = _close_sizes(spec) if shape is None else tuple(map(operator.index, shape))
        self.dtype = spec.dtype
        is_given = mean is not None or std is not None or unit is not None
        self._native = _core.FrameConverter(
            engine._native.model(),
            engine._entry,
            position,
            self.shape,
            _choose(_core.Fit, "fit", fit),
            (_list_numbers(mean), _list_numbers(std), 1.0 if unit is None else float(unit)) if is_given else None,
            bool(bgr),
            bool(antialias),
            float(padding),
            layout or "",
        )
        self.layout = self._native.layout()

    def __call__(
        self,
        frame: Any,
        format: str = "rgb",
        *,
        chroma: Any = None,
        encoding: str = "bt601",
        out: Array | None = None,
        item: int = 0,
    ) -> tuple[Array, FrameMapping]:
        """Returns the input, and the mapping from its coordinates to the frame's.

        Args:
            frame: An array of uint8, shaped as OpenCV has it. It is read in place, also with gaps between its rows.
            format: "rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv21" or "yuyv". Grey, RGB and RGBA may be uint16.
            chroma: The second plane of NV12 or NV21, if it is apart. `frame` is then (height, width).
            encoding: Of YUV: "bt601" or "bt709", or "bt601_full" or "bt709_full" if Y runs from 0 to 255.
            out: An array to write into, of the converter's `shape` and `dtype`.
            item: Which item of the batch to write. The others keep their values, which are zeros without `out`.
        """
        if format not in _SHAPES:
            raise InvalidArgumentError(f"format is one of {', '.join(_SHAPES)}, and not {format!r}")
        pixels = np.asarray(frame)
        channels, form = _SHAPES[format]
        has_two_planes = format in ("nv12", "nv21")
        is_stacked = has_two_planes and chroma is None
        is_shaped = pixels.shape[2:] == (channels,) or (channels == 1 and pixels.ndim == 2)
        is_typed = pixels.dtype == np.uint8 or (pixels.dtype == np.uint16 and format in _WITH_16_BITS)
        if not is_shaped or not is_typed or (is_stacked and len(pixels) % 3):
            raise InvalidArgumentError(f"a frame of {format} is uint8 {form}, and not {pixels.dtype} {pixels.shape}")
        height, width = len(pixels) * 2 // 3 if is_stacked else len(pixels), pixels.shape[1]
        if chroma is not None:
            chroma = np.asarray(chroma)
            shapes = [(height // 2, width), (height // 2, width // 2, 2)]
            if not has_two_planes or chroma.dtype != np.uint8 or chroma.shape not in shapes:
                raise InvalidArgumentError(f"chroma is for nv12 and nv21, and here is uint8 {shapes[0]} or {shapes[1]}")
            chroma = _as_plane(chroma)
        if out is None:
            is_whole = self.layout[0] != "N" or self.shape[0] == 1
            out = np.empty(self.shape, self.dtype) if is_whole else np.zeros(self.shape, self.dtype)
        if not 0 <= item < 2**32:
            raise InvalidArgumentError(f"there is no item {item} in a batch")
        mapping = self._native.convert(
            _as_plane(pixels),
            width,
            height,
            _core.PixelFormat[format + "16" * (pixels.dtype == np.uint16)],
            chroma,
            _choose(_core.YuvEncoding, "encoding", encoding),
            out,
            item,
        )
        return out, FrameMapping(*mapping)
