"""Quantized ONNX models compile to integer layers, with nothing between those, and agree with ONNX Runtime."""

import sys
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx_builder import Graph, assert_same, run_onnxruntime
from onnxruntime import quantization
from tool import ROOT

sys.path.append(str(ROOT / "bench"))
from networks.architectures import NETWORKS
from networks.to_onnx import to_onnx
from networks.to_tflite import to_tflite

F = np.float32


def count_layers(ulna, path):
    """By their primitives. Those that only rearrange a tensor are left to the tests of layouts."""
    kinds = Counter(layer["type"] for layer in ulna.json("inspect", path, "--backends", "CpuRef")["layers"])
    del kinds["Transpose"], kinds["Reshape"]
    return kinds


class Qdq(Graph):
    """Its inputs and outputs are integers, so any Convert in its plan that is not a requantization shows a float."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype
        self.random = np.random.default_rng(3)

    def range(self, scale=0.02, zero=-9):
        return F(scale), np.asarray(zero + (128 if self.dtype == "uint8" else 0), self.dtype)

    def integers(self, *shape):
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(self.dtype)

    def real(self, *shape, scale=0.02):
        return self.op("DequantizeLinear", self.input(self.integers(*shape)), *self.range(scale))

    def image(self, **more):
        return self.real(2, 4, 6, 5, **more)

    def reals(self, *shape):
        return self.random.normal(0, 0.3, shape).astype(F)

    def weights(self, *shape, axis=None, trained=False):
        """Training with quantization leaves floats and a QuantizeLinear."""
        channels = () if axis is None else shape[axis]
        parameters = F(self.random.uniform(0.002, 0.004, channels)), np.full(channels, self.range(zero=0)[1])
        stored = (
            self.op("QuantizeLinear", self.reals(*shape), *parameters, axis=axis) if trained else self.integers(*shape)
        )
        return self.op("DequantizeLinear", stored, *parameters, axis=axis)

    def convolution(self):
        return self.op("Conv", self.image(), self.weights(4, 4, 3, 3, axis=0), self.reals(4), pads=[1] * 4)

    def result(self, real, scale=0.02):
        self.output(self.op("QuantizeLinear", real, *self.range(scale)))


def integer_bias(g):
    weights = g.op("DequantizeLinear", g.integers(3, 4, 1, 1), *g.range(0.004))
    return g.op("Conv", g.image(), weights, g.op("DequantizeLinear", np.int32([-9000, 5, 7000]), F(0.02) * F(0.004)))


def shared_reader(g):
    x = g.image()
    g.result(g.op("Tanh", x))
    g.result(g.op("Transpose", x))
    return g.op("Mul", x, x)


def movement(g):
    x = g.op("Pad", g.op("Transpose", g.image(), perm=[0, 2, 3, 1]), np.array([0, 1, 0, 0, 0, 0, 2, 0]))
    first, second = g.op("Split", x, outputs=2, num_outputs=2, axis=3)
    return g.op("Gather", g.op("Flatten", g.op("Concat", second, first, axis=1)), np.array([5, 30, 11]), axis=1)


def resize(g, mode):
    return g.op("Resize", g.image(), None, F([1, 1, 2, 2]), mode=mode)


# Each with the layers that it must compile to.
FUSED = {
    "convolution": (Qdq.convolution, "Convolution"),
    "integer bias": (integer_bias, "Convolution"),
    "trained": (lambda g: g.op("Conv", g.image(), g.weights(4, 1, 3, 3, axis=0, trained=True), group=4), "Convolution"),
    "relu": (lambda g: g.op("Relu", g.convolution()), "Convolution Unary"),
    "idle clip": (lambda g: g.op("Clip", g.convolution(), F(-6), F(6)), "Convolution"),
    "relu and pool": (
        lambda g: g.op("MaxPool", g.op("Relu", g.convolution()), kernel_shape=[2, 2]),
        "Convolution Unary Pooling",
    ),
    "transposed": (
        lambda g: g.op("ConvTranspose", g.image(), g.weights(4, 3, 2, 2, axis=1), g.reals(3), strides=[2, 2]),
        "TransposedConvolution",
    ),
    "gemm": (lambda g: g.op("Gemm", g.real(3, 8), g.weights(5, 8, axis=0), g.reals(5), transB=1), "MatMul"),
    "linear": (lambda g: g.op("Add", g.op("MatMul", g.real(2, 3, 8), g.weights(8, 5, axis=1)), g.reals(5)), "MatMul"),
    "attention": (
        lambda g: g.op("MatMul", g.real(2, 3, 4), g.op("Transpose", g.real(2, 5, 4), perm=[0, 2, 1])),
        "MatMul",
    ),
    "add": (lambda g: g.op("Add", g.image(), g.image(scale=0.013)), "Binary"),
    "sub": (lambda g: g.op("Sub", g.weights(4, 1, 1), g.image()), "Binary"),
    "scalar": (lambda g: g.op("Mul", g.image(), F(-0.37)), "Binary"),
    "average": (
        lambda g: g.op("AveragePool", g.image(), kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        "Pad Pooling",
    ),
    "global": (lambda g: g.op("GlobalAveragePool", g.image()), "Reduce"),
    "mean": (lambda g: g.op("ReduceMean", g.image(), np.array([1]), keepdims=0), "Reduce"),
    "softmax": (lambda g: g.op("Softmax", g.image(), axis=1), "Softmax"),
    "table": (lambda g: g.op("HardSwish", g.image(scale=0.03)), "Unary"),
    "nearest": (lambda g: resize(g, "nearest"), "Resize"),
    "bilinear": (lambda g: resize(g, "linear"), "Resize"),
    "concat": (
        lambda g: g.op("Concat", g.image(), g.image(scale=0.013), g.convolution(), axis=1),
        "Convolution Convert Concat",
    ),
    "movement": (movement, "Pad Slice Slice Concat Gather"),
    "shared reader": (shared_reader, "Unary Binary"),
}


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("name", FUSED)
def test_fuses(ulna, name, dtype):
    build, layers = FUSED[name]
    g = Qdq(dtype)
    g.result(build(g))
    # An integer layer rounds once, so a result next to a tie may fall on the other side.
    g.check(ulna, atol=1)
    found = count_layers(ulna, "model.onnx")
    del found["Bitcast"]
    assert found == Counter(layers.split())


def test_what_cannot_fuse_runs_in_float(ulna):
    g = Qdq("uint8")
    uneven = g.op("DequantizeLinear", g.integers(3, 4, 1, 1), F([0.002, 0.003, 0.004]), g.integers(3), axis=0)
    g.result(g.op("Conv", g.image(), uneven))
    g.result(g.op("Conv", g.image(), g.weights(3, 4, 1, 1, axis=1)))
    g.result(g.op("Conv", g.image(), g.reals(3, 4, 1, 1)))
    g.result(g.op("Conv", g.image(), g.weights(3, 4, 1, 1), g.input(g.reals(3))))
    g.result(g.op("Conv", g.image(scale=1e-9), g.weights(3, 4, 1, 1), g.reals(3)))
    g.result(g.op("ConvTranspose", g.image(), g.weights(4, 3, 2, 2, axis=1), group=2))
    g.result(g.op("Pad", g.op("Sin", g.image()), np.array([0, 1] * 4), F(0.333)))
    g.result(resize(g, "linear"), 0.005)
    shared = g.convolution()
    g.result(shared)
    g.result(g.op("Cos", shared))
    g.check(ulna, atol=1)


def test_tables_are_dequantized_after_the_lookup(ulna):
    g = Qdq("int8")
    for axis in (None, 0):
        g.output(g.op("Gather", g.weights(500, 16, axis=axis), g.input(np.array([[7, 499, 0]]))))
    g.check(ulna)
    assert ulna.json("inspect", "model.onnx")["weight_bytes"] < 500 * 16 * 3


def make_network(path):
    random = np.random.default_rng(11)
    g = Graph(opset=17)

    def reals(*shape):
        return F(random.normal(0, np.prod(shape[1:]) ** -0.5, shape))

    def convolve(x, *shape, **attributes):
        return g.op("Conv", x, reals(*shape), reals(shape[0]) / 4, pads=[shape[2] // 2] * 4, **attributes)

    images = [F(random.normal(size=(2, 3, 16, 16))) for _ in range(4)]
    x = g.op("Relu", convolve(g.input(images[0], name="image"), 8, 3, 3, 3))
    x = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.op("Add", x, convolve(g.op("Clip", convolve(x, 8, 1, 3, 3, group=8), F(0), F(6)), 8, 8, 1, 1))
    x = g.op("Mul", x, g.op("Sigmoid", convolve(g.op("GlobalAveragePool", x), 8, 8, 1, 1)))
    left, right = g.op("Split", x, outputs=2, axis=1)
    x = g.op("Concat", left, g.op("LeakyRelu", convolve(right, 4, 4, 3, 3)), axis=1)
    x = g.op("Transpose", g.op("Reshape", x, np.array([2, 2, 4, 8, 8])), perm=[0, 2, 1, 3, 4])
    x = g.op("AveragePool", g.op("Reshape", x, np.array([2, 8, 8, 8])), kernel_shape=[4, 4], strides=[4, 4])
    x = g.op("Gemm", g.op("Reshape", x, np.array([2, 32])), reals(16, 32), reals(16), transB=1)
    g.output(g.op("MatMul", x, reals(16, 10)))
    onnx.save(onnx.shape_inference.infer_shapes(g.to_model()), path)
    return images


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, images):
        self.feeds = ({"image": image} for image in images)

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize("per_channel", [False, True], ids=["per-tensor", "per-channel"])
@pytest.mark.parametrize("types", ["QUInt8 QUInt8", "QUInt8 QInt8", "QInt8 QInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_networks_from_onnxruntimes_quantizer(ulna, tmp_path, form, types, per_channel):
    source, path = tmp_path / "float.onnx", tmp_path / "quantized.onnx"
    images = make_network(source)
    data, weights = (quantization.QuantType[name] for name in types.split())
    # With all 8 bits of signed weights, ONNX Runtime's sums of products saturate on some CPUs.
    options = {"per_channel": per_channel, "weight_type": weights, "reduce_range": "QInt8" in types}
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, **options)
    else:
        quantization.quantize_static(
            source, path, Calibration(images), quantization.QuantFormat[form], activation_type=data, **options
        )
    step = np.ptp([run_onnxruntime(source, [image]) for image in images]) / 255
    # Two steps of the result, for the roundings that fall the other way in the layers before it.
    assert_same(ulna.run(path, images[:1]), run_onnxruntime(path, images[:1]), atol=2.01 * step)
    layers = count_layers(ulna, path)
    if form == "dynamic":
        assert layers["DynamicQuantize"] == layers["Convolution"] + layers["MatMul"] == layers["Convert"]
    elif (form, types, per_channel) != ("QOperator", "QUInt8 QUInt8", True):  # Its zero points differ by channel.
        # One at each end, and one for each part of the Concat.
        assert (layers["Convert"], layers["Binary"], layers["Unary"], layers["Bitcast"]) == (4, 2, 2, 0)


@pytest.mark.parametrize("name", ["mobilenet_v3", "squeezenet"])
def test_network_has_the_layers_of_its_tflite_twin(ulna, tmp_path, name):
    graph = NETWORKS[name]()
    layers = []
    for write in (to_onnx, to_tflite):
        path = tmp_path / "model"
        path.write_bytes(write(graph, int8=True))
        layers.append(count_layers(ulna, path))
        path.unlink()
    # It takes and gives floats.
    assert layers[0] == layers[1] + Counter(Convert=2)
