"""Float64 models are computed in float64. The oracles are NumPy, and the onnx package's evaluator where that keeps
float64 throughout."""

import math

import numpy as np
import pytest
from onnx_builder import Graph
from onnx_formulas import Constant, Node, ask_oracle, make_graph

RANDOM = np.random.default_rng(0)
HUGE = 1e60  # Far beyond float32.


def draw(*shape):
    return RANDOM.normal(size=shape)


def by_reference(name, *inputs, **attributes):
    return Node(name, *inputs, oracle="reference", **attributes)


def windows(image, size):
    """As [N, C, height, width, size, size]."""
    return np.lib.stride_tricks.sliding_window_view(image, (size, size), axis=(2, 3))


def convolve(image, weights):
    return np.einsum("nchwij,ocij->nohw", windows(image, weights.shape[2]), weights)


def convolutions():
    for keep in (Constant, np.asarray):
        yield by_reference("Conv", HUGE * draw(2, 3, 7, 6), keep(draw(4, 3, 3, 3)), keep(HUGE * draw(4)), pads=[1] * 4)
        yield by_reference("ConvTranspose", HUGE * draw(1, 3, 4, 5), keep(draw(3, 2, 3, 3)), strides=[2, 2])
    yield by_reference("Conv", draw(1, 4, 9), Constant(draw(4, 1, 3)), group=4, dilations=[2])
    yield by_reference("Conv", draw(1, 2, 4, 4, 4), Constant(draw(3, 2, 2, 2, 2)), strides=[2, 1, 2])
    yield by_reference("ConvTranspose", draw(1, 2, 6), Constant(draw(2, 3, 2)), Constant(draw(3)))


def pools():
    image = HUGE * draw(2, 3, 6, 5)
    padded = np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)])
    yield Node("AveragePool", image, kernel_shape=[3, 3], oracle=lambda x: windows(x, 3).mean((4, 5)))
    yield Node(
        "AveragePool",
        image,
        kernel_shape=[3, 3],
        pads=[1] * 4,
        count_include_pad=1,
        oracle=lambda _: windows(padded, 3).mean((4, 5)),
    )
    yield Node("AveragePool", draw(1, 2, 7), kernel_shape=[2], oracle=lambda x: (x[..., 1:] + x[..., :-1]) / 2)
    yield Node("LpPool", image, kernel_shape=[2, 2], p=3, oracle=lambda x: np.cbrt(windows(abs(x) ** 3, 2).sum((4, 5))))
    yield Node("GlobalLpPool", image, oracle=lambda x: np.sqrt((x * x).sum((2, 3), keepdims=True)))


def triangle(distance):
    return np.maximum(1 - distance, 0)


def cubic(d):
    return np.where(d < 1, 1.25 * d**3 - 2.25 * d**2 + 1, np.where(d < 2, -0.75 * (d**3 - 5 * d**2 + 8 * d - 4), 0))


def blend(image, rows, columns, weigh=triangle):
    """Samples of [..., height, width], with zeros outside."""
    down = weigh(abs(rows[..., None] - np.arange(image.shape[-2])))
    across = weigh(abs(columns[..., None] - np.arange(image.shape[-1])))
    return np.einsum("pqh,pqw,...hw->...pq", down, across, image)


def samplings():
    image = HUGE * draw(1, 2, 5, 7)

    def sample(x, grid, weigh=triangle):
        grid = grid[0].astype(np.float64)
        return blend(x, (grid[..., 1] + 1) * 2.5 - 0.5, (grid[..., 0] + 1) * 3.5 - 0.5, weigh)

    for dtype in ("float64", "float32"):
        yield Node("GridSample", image, RANDOM.uniform(-1.2, 1.2, (1, 4, 3, 2)).astype(dtype), oracle=sample)
    yield Node("GridSample", image, draw(1, 4, 3, 2), mode="cubic", oracle=lambda x, grid: sample(x, grid, cubic))
    # In float32 this point would be halfway between the pixels, and go to the first.
    yield Node(
        "GridSample",
        np.array([[[[3.0, 4.0]]]]),
        np.array([[[[1e-12, 0]]]]),
        mode="nearest",
        oracle=lambda x, _: x[..., 1:],
    )

    def transform(matrices, _):
        y, x = np.meshgrid(np.linspace(-1, 1, 4), np.linspace(-1, 1, 7), indexing="ij")
        return np.einsum("nij,hwj->nhwi", matrices, np.stack([x, y, np.ones_like(x)], -1))

    yield Node("AffineGrid", draw(2, 2, 3), Constant([2, 1, 4, 7]), align_corners=1, oracle=transform)

    def align(x, boxes, _):
        left, top, right, bottom = boxes[0] - 0.5
        shares = (np.arange(6) + 0.5) / 6
        samples = blend(x, *np.meshgrid(top + shares * (bottom - top), left + shares * (right - left), indexing="ij"))
        return samples.reshape(1, 2, 3, 2, 3, 2).mean((3, 5))

    box = np.array([[0.7, 0.9, 5.3, 4.1]])
    yield Node("RoiAlign", image, box, np.array([0]), output_height=3, output_width=3, sampling_ratio=2, oracle=align)

    def deform(x, weights, offsets):
        rows, columns = np.meshgrid(np.arange(4), np.arange(6), indexing="ij")
        moves = offsets.reshape(2, 2, 2, 4, 6)
        taps = [[blend(x, rows + i + moves[i, j, 0], columns + j + moves[i, j, 1]) for j in (0, 1)] for i in (0, 1)]
        return np.einsum("ijnchw,ocij->nohw", np.array(taps), weights)

    yield Node("DeformConv", image, Constant(draw(3, 2, 2, 2)), draw(1, 8, 4, 6), oracle=deform)


def resizes():
    image = HUGE * draw(1, 2, 5, 7)
    sizes = Constant([1, 2, 9, 11])

    def at(rows, columns):
        return lambda x, *_: blend(x, *np.meshgrid(rows.clip(0, 4), columns.clip(0, 6), indexing="ij"))

    def resize(region, mode, oracle):
        return Node("Resize", image, region, None, sizes, mode="linear", **mode, oracle=oracle)

    key = "coordinate_transformation_mode"
    yield resize(None, {}, at((np.arange(9) + 0.5) * 5 / 9 - 0.5, (np.arange(11) + 0.5) * 7 / 11 - 0.5))
    yield resize(None, {key: "align_corners"}, at(np.linspace(0, 4, 9), np.linspace(0, 6, 11)))
    region = Constant([0, 0, 0.1, 0.2, 1, 1, 0.7, 0.9])
    yield resize(region, {key: "tf_crop_and_resize"}, at(4 * np.linspace(0.1, 0.7, 9), 6 * np.linspace(0.2, 0.9, 11)))

    def stretch(x, *_):
        """The edges repeat."""
        places = np.meshgrid((np.arange(9) + 0.5) * 5 / 9 + 1.5, (np.arange(11) + 0.5) * 7 / 11 + 1.5, indexing="ij")
        return blend(np.pad(x, [(0, 0), (0, 0), (2, 2), (2, 2)], "edge"), *places, cubic)

    yield Node("Resize", image, None, None, sizes, mode="cubic", oracle=stretch)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def recurrences():
    def run(step):
        def oracle(sequence, weights, recurrent, biases):
            own, other = np.split(biases[0], 2)
            state = cell = np.zeros((2, 4))
            states = []
            for x in sequence:
                state, cell = step(x @ weights[0].T + own, state @ recurrent[0].T + other, state, cell)
                states.append(state)
            return np.array(states)[:, None]

        return oracle

    def rnn(given, fed, _, cell):
        return np.tanh(given + fed), cell

    def gru(given, fed, state, cell):
        update, reset = np.split(sigmoid(given + fed)[:, :8], 2, 1)
        return update * state + (1 - update) * np.tanh(given[:, 8:] + reset * fed[:, 8:]), cell

    def lstm(given, fed, _, cell):
        admit, show, keep, candidate = np.split(given + fed, 4, 1)
        cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
        return sigmoid(show) * np.tanh(cell), cell

    for name, rows, step, late in (("RNN", 4, rnn, None), ("GRU", 12, gru, 1), ("LSTM", 16, lstm, None)):
        weights = map(Constant, (draw(1, rows, 3), draw(1, rows, 4), draw(1, 2 * rows)))
        yield Node(name, draw(5, 2, 3), *weights, hidden_size=4, linear_before_reset=late, oracle=run(step))
    weights = (draw(1, 16, 3), draw(1, 16, 4), draw(1, 32))
    yield by_reference("LSTM", draw(5, 2, 3), *weights, None, draw(1, 2, 4), draw(1, 2, 4), draw(1, 12), hidden_size=4)


def transforms():
    def pairs(z):
        return np.stack([z.real, z.imag], -1)

    for length in (12, 7):
        real, both = HUGE * draw(2, length, 3, 1), HUGE * draw(2, length, 3, 2)
        axis = (None, Constant(1))
        yield Node("DFT", both, *axis, oracle=lambda x, *_: pairs(np.fft.fft(x @ [1, 1j], axis=1)))
        yield Node("DFT", both, *axis, inverse=1, oracle=lambda x, *_: pairs(np.fft.ifft(x @ [1, 1j], axis=1)))
        yield Node("DFT", real, *axis, onesided=1, oracle=lambda x, *_: pairs(np.fft.rfft(x[..., 0], axis=1)))
        yield Node(
            "DFT", both, *axis, inverse=1, onesided=1, oracle=lambda x, *_: np.fft.irfft(x @ [1, 1j], axis=1)[..., None]
        )

    def short_time(x, hop, window):
        return pairs(np.fft.rfft(np.lib.stride_tricks.sliding_window_view(x[..., 0], 10, 1)[:, ::hop] * window))

    yield Node("STFT", HUGE * draw(2, 40, 1), Constant(3), draw(10), oracle=short_time)


def derived_constants():
    """A constant that an operator derives from its sizes is as precise as its tensors."""

    def attend(queries, keys, values):
        weights = np.exp(queries @ keys.swapaxes(2, 3) / np.sqrt(7))
        return weights / weights.sum(-1, keepdims=True) @ values

    yield Node("Attention", draw(1, 2, 3, 7), draw(1, 2, 5, 7), draw(1, 2, 5, 7), opset=23, oracle=attend)

    def respond(x):
        squares = np.pad(x * x, [(0, 0), (1, 1), (0, 0), (0, 0)])
        return x / (1 + (squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]) / 3) ** 0.75

    yield Node("LRN", draw(1, 5, 2, 2), size=3, alpha=1.0, opset=23, oracle=respond)


def formulas():
    x, gain = draw(3, 6), draw(6)
    erf = np.vectorize(math.erf)
    yield Node("Erf", x, opset=23, oracle=erf)
    yield Node("Gelu", x, oracle=lambda x: x * (1 + erf(x / np.sqrt(2))) / 2)
    yield Node("HardSwish", x, oracle=lambda x: x * (x / 6 + 0.5).clip(0, 1))

    def normalize(x, gain):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 0.25) * gain

    yield Node("RMSNormalization", x, gain, epsilon=0.25, oracle=normalize)
    centred = x - x.mean(1, keepdims=True)
    yield Node("LayerNormalization", x, gain, epsilon=0.25, oracle=lambda *_: normalize(centred, gain))


def assert_precise(got, expected, what):
    assert (got.dtype, got.shape) == (np.float64, expected.shape), what
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-13 * abs(expected).max(), err_msg=str(what))


@pytest.mark.parametrize(
    "family", [convolutions, pools, samplings, resizes, recurrences, transforms, derived_constants, formulas]
)
def test_operators_keep_float64(ulna, family):
    nodes = list(family())
    expected = [ask_oracle(node)[0] for node in nodes]
    for backend in ("CpuAcc", "CpuRef"):
        results = make_graph(nodes).run(ulna, "--backends", backend)
        for node, got, wanted in zip(nodes, results, expected, strict=True):
            assert_precise(got, wanted, node)


def test_layers_that_float32_would_fuse_keep_float64(ulna):
    image, weights, gain = draw(1, 8, 10, 10), draw(8, 8, 3, 3), draw(8, 1, 1)
    g = Graph()
    x = g.input(image)
    y = g.op("Conv", g.op("Pad", x, np.array([0, 0, 1, 1] * 2)), weights)
    y = g.op("Relu", g.op("Add", g.op("Mul", y, gain), x))
    g.output(g.op("AveragePool", g.op("Relu", g.op("Conv", y, weights)), kernel_shape=[2, 2]))
    y = np.maximum(convolve(np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)]), weights) * gain + image, 0)
    assert_precise(g.run(ulna)[0], windows(np.maximum(convolve(y, weights), 0), 2).mean((4, 5)), "network")


def test_verify_passes_float64_layers(ulna):
    nodes = [node for family in (convolutions, pools, recurrences, transforms) for node in family()]
    assert "passed" in ulna("verify", make_graph(nodes).save(ulna.folder / "model.onnx")).stdout
