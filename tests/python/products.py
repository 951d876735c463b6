"""The weights, bias and tolerance of a convolution or a matrix product, in each form."""

import numpy as np
from operator_cases import QUANTIZED, Case, Tolerance, summed
from tflite_builder import Tensor, quantization

FORMS = ("float32", *QUANTIZED, "dynamic", "int4")
FLOAT_FORMS = ("float32", "dynamic")

# LiteRT rounds the activations to steps of 4/127, and Ulna does not. The weights' squares sum to about 1/3, so the
# roundings add up to a deviation of a sixth of a step.
DYNAMIC = Tolerance(0, 4 / 127)


def summed_in_halves(c: Case, depth: int) -> Tolerance:
    """Only LiteRT's default kernels have these sums. They may round each partial one, below 4, by half of 2^-9."""
    c.reference = False
    return Tolerance(0, 2 * (depth + 1) ** 0.5 * 2**-10)


def int4(c: Case, values: np.ndarray, q) -> Tensor:
    nibbles = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
    packed = nibbles[::2] | nibbles[1::2] << 4
    return c.graph.tensor(values.shape, "int4", buffer=c.model.buffer(packed.tobytes()), quantization=q)


def weights_and_bias(c: Case, shape: list[int], depth: int, axis: int = 0, per_channel: bool | None = None):
    """For data from Case.input(). The output channels are along `axis`. The sums stay about as large as the data."""
    channels = shape[axis]
    if c.form == "float32":
        return c.weights(shape, depth), c.weights([channels])
    if c.form == "float16":
        return c.constant(shape, -(depth**-0.5), depth**-0.5), c.constant([channels], -1, 1)
    most = 7 if c.form == "int4" else 127
    if per_channel is None:
        # LiteRT's dynamic-range convolutions insist on a scale for each channel.
        per_channel = c.form != "quint8" and (c.random() < 0.7 or (c.form == "dynamic" and "CONV_2D" in c.operator))
    scales = c.values([channels if per_channel else 1], 0.5, 1) / (most * depth**0.5)
    values = c.numbers.integers(-most, most, shape, endpoint=True)
    if c.form == "quint8":
        q = quantization(scales, c.randint(100, 156))
        weights = c.graph.constant((values + 128).astype(np.uint8), quantization=q)
    elif c.form == "int4":
        weights = int4(c, values, quantization(scales, 0, axis))
    else:
        weights = c.graph.constant(values.astype(np.int8), quantization=quantization(scales, 0, axis))
    if c.form == "dynamic":
        return weights, c.values([channels], -1, 1)
    units = scales * c.quantization().scale
    wide = c.form == "qint16" and (c.flag() or c.operator == "DEPTHWISE_CONV_2D")
    bias = np.rint(c.values([channels], -1, 1) / units).astype("int64" if wide else "int32")
    return weights, c.graph.constant(bias, quantization=quantization(units))


def finish(c: Case, inputs, options, depth: int) -> Tolerance:
    """A few of the sums saturate."""
    if hasattr(options, "quantizedBiasType") and c.form == "qint16" and inputs[-1] is not None:
        options.quantizedBiasType = c.graph.table.tensors[inputs[-1].index].type
    c.finish(inputs, options, q=c.quantization(-3, 3) if c.quantized else None)
    if c.form == "float16":
        return summed_in_halves(c, depth)
    return DYNAMIC if c.form == "dynamic" else summed(depth)
