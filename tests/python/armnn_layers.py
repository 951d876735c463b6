"""One case of one of Arm NN's layers, in each type, and the program that runs it."""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from tool import PROGRAM

DRIVER = PROGRAM.parent / "tests" / "ulna_armnn_layers"
NCHW, NHWC, NDHWC, NCDHW = 1, 2, 3, 4
TYPES = {"float16": 0, "float32": 1, "uint8": 2, "int32": 3, "bool": 4, "int16": 5, "int8": 7, "int64": 9}
SYMMETRIC_INT8 = 6
FLOATS = ("float32", "float16")
NUMBERS = (*FLOATS, "uint8", "int8", "int16")


@dataclass
class Typed:
    """A tensor as it is stored. A case's plain float64 arrays take on each of its types instead."""

    stored: np.ndarray
    scale: float | np.ndarray = 0.0
    offset: int = 0
    axis: int = 0
    constant: bool = False

    def real(self):
        if np.all(self.scale == 0):
            return self.stored.astype(np.float64) if self.stored.dtype.kind == "f" else self.stored
        along = [-1 if axis == self.axis else 1 for axis in range(self.stored.ndim)]
        return (self.stored.astype(np.float64) - self.offset) * np.reshape(np.float32(self.scale), along)

    def words(self, role):
        scales = np.atleast_1d(np.float32(self.scale))
        code = SYMMETRIC_INT8 if scales.size > 1 and self.stored.dtype == np.int8 else TYPES[self.stored.dtype.name]
        data = "-" if role == "output" else self.stored.tobytes().hex()
        shape = [self.stored.ndim, *self.stored.shape]
        return [role, code, int(self.constant), *shape, scales.size, *scales, self.axis, self.offset, data]


def quantize(real, dtype, scale, offset=0):
    limits = np.iinfo(dtype)
    return Typed(np.clip(np.rint(real / scale) + offset, limits.min, limits.max).astype(dtype), scale, offset)


def cover(real, dtype):
    """In a quantization that holds all of it."""
    low, high = min(real.min(), 0), max(real.max(), 0.1)
    if dtype == "int16":
        return quantize(real, dtype, float(np.float32(max(-low, high) / 32000)))
    scale = float(np.float32((high - low) / 250))
    return quantize(real, dtype, scale, np.iinfo(dtype).min + round(-low / scale) + 1)


@dataclass
class Case:
    layer: str
    reference: Callable  # Of the real numbers in the inputs, and then in the constants.
    inputs: list
    fields: dict = field(default_factory=dict)
    constants: list = field(default_factory=list)
    types: tuple = NUMBERS
    moves: bool = False  # The outputs have the first input's quantization, and are exact.
    product: bool = False  # The third tensor is a bias.
    on_slots: bool = False  # The constants are Constant layers.
    infers: bool = True
    steps: int = 1  # How far a quantized result may be from the nearest step: ours are rounded in float32.

    def tensors(self, dtype):
        """The inputs, the constants and the expected outputs."""

        def typed(array):
            if not isinstance(array, np.ndarray):
                return array
            if array.dtype != np.float64:
                return Typed(array)
            return Typed(array.astype(dtype)) if dtype in FLOATS else cover(array, dtype)

        given = [*self.inputs, *self.constants]
        tensors = [typed(array) for array in given]
        if self.product and len(given) > 2 and dtype not in FLOATS:
            tensors[2] = quantize(given[2], "int32", np.float32(tensors[0].scale) * np.float32(tensors[1].scale))
        results = self.reference(*(tensor and tensor.real() for tensor in tensors))
        outputs = []
        for result in results if isinstance(results, list) else [results]:
            if self.moves and dtype not in FLOATS:
                result = quantize(result, dtype, tensors[0].scale, tensors[0].offset)
            outputs.append(typed(result))
        inputs, constants = tensors[: len(self.inputs)], tensors[len(self.inputs) :]
        if self.on_slots:
            return inputs + [replace(tensor, constant=True) for tensor in constants], [], outputs
        return inputs, constants, outputs


@cache
def driver():
    return subprocess.Popen([DRIVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


class LayerError(Exception):
    pass


def run(how, layer, fields, inputs, constants, outputs, save=None):
    words = [how, layer, *(["save", save] if save else [])]
    for name, value in fields.items():
        words += ["set", name, np.size(value), *np.ravel(value).astype(float)]
    for role, tensors in ("input", inputs), ("constant", constants), ("output", outputs):
        for tensor in tensors:
            words += tensor.words(role) if tensor else ["absent"]
    print(*words, file=driver().stdin, flush=True)
    # A Debug layer prints its tensor first.
    answer = next((line for line in driver().stdout if line.startswith(("ok", "error"))), None)
    if answer is None:
        driver.cache_clear()
        raise RuntimeError("the program crashed")
    if answer.startswith("error"):
        raise LayerError(answer)
    return [
        np.frombuffer(bytes.fromhex(data), like.stored.dtype).reshape(like.stored.shape)
        for data, like in zip(answer.split()[1:], outputs, strict=True)
    ]


def serialize(case, dtype):
    """The bytes of an .armnn file of that layer alone."""
    with tempfile.NamedTemporaryFile() as file:
        run("file", case.layer, case.fields, *case.tensors(dtype), save=file.name)
        return file.read()
