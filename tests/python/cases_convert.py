"""Changes of type."""

import ml_dtypes  # noqa: F401 (it gives NumPy the name "bfloat16")
import numpy as np
from operator_cases import EPSILON, EXACT, IDENTICAL, INTEGERS, QUANTIZED, Case, Tolerance, draws
from products import int4
from tflite_builder import quantization, table


def dequantize_weights(c: Case) -> Tolerance:
    """Over float16's whole range, subnormals included, and added to zeros so that the constant has a consumer."""
    shape = c.shape()
    halves = (c.values(shape, -1, 1) * 2 ** c.values(shape, -24, 15)).astype(np.float16)
    weights = c.graph.op("DEQUANTIZE", [halves], out=c.graph.tensor(shape), version=3)
    c.graph.output(c.graph.op("ADD", [c.input(shape, 0, 0, "float32"), weights], table("AddOptions")))
    return EXACT


def channel_scales(c: Case, shape: list[int]):
    axis = c.randrange(len(shape))
    return quantization(c.values([shape[axis]], 0.01, 0.04), 0, axis)


@draws("DEQUANTIZE", forms=("float16", *QUANTIZED, "int4"))
def dequantize(c: Case) -> Tolerance:
    if c.form == "float16" and c.flag():
        return dequantize_weights(c)
    shape = c.shape()
    if c.form == "int4":
        x = int4(c, c.numbers.integers(-8, 8, shape), channel_scales(c, shape) if c.flag() else quantization(0.3))
    else:
        x = c.input(shape, q=channel_scales(c, shape) if c.form == "qint8" and c.flag() else None)
    c.finish([x], dtype="float32")
    return EXACT


@draws("QUANTIZE", forms=("float32", "int32", *QUANTIZED), accelerated=())
def quantize(c: Case) -> Tolerance:
    """To a narrower range than the input's, so that some elements saturate."""
    targets = {"quint8": ["uint8", "int8"], "qint8": ["uint8", "int8"], "qint16": ["int8", "int16"]}
    targets["int32"] = ["int8", "int16"]
    dtype, shape = c.choice(targets.get(c.form, ["uint8", "int8", "int16"])), c.shape()
    per_channel = c.form == "float32" and dtype == "int8" and c.flag()
    q = channel_scales(c, shape) if per_channel else c.quantization(-2, 3, dtype)
    x = c.input(shape, q=quantization(1e-6, 17) if c.form == "int32" else None)
    c.graph.output(c.graph.op("QUANTIZE", [x], out=c.graph.tensor(shape, dtype, quantization=q)))
    return Tolerance()


CAST_TYPES = ("float32", "float16", "float64", "complex64", "bool", *INTEGERS)


@draws("CAST", forms=(*CAST_TYPES, *QUANTIZED), accelerated=())
def cast(c: Case) -> Tolerance:
    """Integers wrap. A float outside an integer's range has no defined result in LiteRT, so none is drawn."""
    dtype = c.choice(CAST_TYPES)
    if c.form in INTEGERS:
        most = min(np.iinfo(c.form).max, 60000 if dtype == "float16" else 2**40)
        x = c.input(c.shape(), -most, c.choice([2, most]))
    else:
        x = c.input(c.shape(), 0 if dtype.startswith("uint") else -100, 100)
    c.finish([x], dtype=dtype)
    if "uint64" in (c.form, dtype):
        # LiteRT cannot cast this type.
        c.expected = [(c.inputs[0].real if dtype != "complex64" else c.inputs[0]).astype(dtype)]
    return IDENTICAL


@draws("CAST", forms=("bfloat16",), accelerated=())
def cast_bfloat16(c: Case) -> Tolerance:
    """LiteRT's interpreter cannot be fed this type, so NumPy judges."""
    c.finish([c.input(c.shape(), -100, 100)], dtype=(dtype := c.choice(["float32", "float64", "int32"])))
    c.expected = [c.inputs[0].astype(np.float32).astype(dtype)]
    return IDENTICAL


@draws("CAST", forms=("int4",))
def cast_int4(c: Case) -> Tolerance:
    c.finish([int4(c, c.numbers.integers(-8, 8, c.shape()), quantization(0.3) if c.flag() else None)], dtype="float32")
    return IDENTICAL


@draws("BITCAST", forms=("float32", "float16", "float64", *INTEGERS, *QUANTIZED), accelerated=())
def bitcast(c: Case) -> Tolerance:
    dtype = c.choice([*INTEGERS, "float32"])
    ratio = np.dtype(dtype).itemsize // np.dtype(c.dtype).itemsize
    c.finish([c.input(c.shape(1, 3) + [ratio] * (ratio > 1), -100, 100)], dtype=dtype)
    return IDENTICAL


@draws("FAKE_QUANT", accelerated=())
def fake_quant(c: Case) -> Tolerance:
    """The inputs keep away from the ties between two levels, which LiteRT finds by a reciprocal."""
    low, high, bits = c.uniform(-3, 0.5), c.uniform(1, 3), c.choice([2, 4, 8, 8, 16])
    step, shape = (high - low) / (2**bits - 1), c.shape()
    values = (np.rint(c.values(shape) / step) + c.values(shape, -0.4, 0.4)) * step
    c.finish([c.feed(values.astype(np.float32))], table("FakeQuantOptions", min=low, max=high, numBits=bits))
    # LiteRT counts the levels from the low end, so it rounds twice at the size of the whole range.
    return Tolerance(0, 2 * (high - low) * EPSILON)
