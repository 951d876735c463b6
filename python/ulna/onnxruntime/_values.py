"""OrtValue, which here is a NumPy array, and ONNX's names for the types of elements."""

from __future__ import annotations

import ctypes
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._tensors import Array

# NumPy's name for each type, with its number and its name in ONNX.
_TYPES = {
    "float32": (1, "float"),
    "uint8": (2, "uint8"),
    "int8": (3, "int8"),
    "uint16": (4, "uint16"),
    "int16": (5, "int16"),
    "int32": (6, "int32"),
    "int64": (7, "int64"),
    "bool": (9, "bool"),
    "float16": (10, "float16"),
    "float64": (11, "double"),
    "uint32": (12, "uint32"),
    "uint64": (13, "uint64"),
    "complex64": (14, "complex64"),
    "bfloat16": (16, "bfloat16"),
}
_DEVICES = ("cuda", "gpu", "cann", "dml", "webgpu", "npu", "ort")


def name_type(numpy_name: str) -> str:
    """As ONNX Runtime spells it: float32 is `tensor(float)`."""
    return f"tensor({_TYPES[numpy_name][1] if numpy_name in _TYPES else numpy_name})"


def find_dtype(element_type: Any) -> np.dtype[Any]:
    """Takes a NumPy type, its name, or its number in onnx.TensorProto."""
    if isinstance(element_type, numbers.Integral):
        name = next((name for name, (number, _) in _TYPES.items() if number == int(element_type)), None)
    else:
        name = element_type if element_type == "bfloat16" else np.dtype(element_type).name
    if name is None or name not in _TYPES:
        raise RuntimeError(f"Ulna has no tensors of the element type {element_type!r}")
    if name == "bfloat16":
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(name)


def require_cpu(device_type: str) -> None:
    if device_type in _DEVICES:
        raise RuntimeError(f"Ulna keeps every OrtValue on the device 'cpu', and cannot use '{device_type}'")
    if device_type != "cpu":
        raise ValueError(f"there is no device of the type {device_type!r}: use 'cpu'")


def view_memory(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    """An array over memory that the caller owns, and must keep alive."""
    dtype, sizes = find_dtype(element_type), tuple(map(int, shape))
    if min(sizes, default=1) <= 0:
        return np.empty(sizes, dtype)
    if not address:
        raise RuntimeError(f"the buffer for a tensor of the shape {[*sizes]} is a null pointer")
    memory = (ctypes.c_char * (math.prod(sizes) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(sizes)


class OrtDevice:
    """The CPU."""

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        require_cpu(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return 0

    def device_vendor_id(self) -> int:
        return 0


class OrtValue:
    """A tensor in the CPU's memory. Make one with a class method:

    value = OrtValue.ortvalue_from_numpy(array)    # shares the array's memory
    """

    def __init__(self, array: Array | None) -> None:
        """None stands for a bound output that no run has computed yet."""
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """It shares the memory of a C-contiguous array, and copies any other."""
        require_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray) or numpy_obj.dtype.name not in _TYPES:
            raise RuntimeError("an OrtValue is made from a NumPy array of numbers")
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> OrtValue:
        """Reads the array's bits as another type of the same width, such as uint16 as bfloat16."""
        dtype = find_dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise RuntimeError(f"an array of {data.dtype} cannot be read as {dtype}, which has another width")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.zeros(tuple(shape), find_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        """Shares the memory of any object that has `__dlpack__`, such as a tensor of PyTorch."""
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        """The tensor itself, with no copy."""
        if self._array is None:
            raise RuntimeError("this OrtValue has no data: it is an output that no run has computed")
        return self._array

    def update_inplace(self, data: Array | OrtValue) -> None:
        """Copies as many elements as the tensor has into its memory."""
        target, source = self.numpy(), np.asarray(data)
        if source.size != target.size or source.dtype != target.dtype:
            raise RuntimeError(
                f"the OrtValue is {target.dtype} {[*target.shape]}, but got {source.dtype} {[*source.shape]}"
            )
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return name_type(self.numpy().dtype.name)

    def element_type(self) -> int:
        return _TYPES[self.numpy().dtype.name][0]

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._array is not None

    def is_tensor(self) -> bool:
        return self._array is not None

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()
