"""Kernels keep the model's numbers: each case is held to NumPy in float64, and most of them to the bit."""

import os

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx_builder import Graph
from tool import PROGRAM
from ulna import load

F = np.float32
DENORMAL = F(1e-42)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(params=[("CpuAcc", 1), ("CpuAcc", 3), ("CpuRef", 1), ("GpuAcc", 1)], ids="{0[0]}-{0[1]}".format)
def options(request, monkeypatch):
    """With one backend in the list, what it refuses is an error."""
    backend, threads = request.param
    if backend == "GpuAcc":
        if not os.environ.get("ULNA_TEST_GPU"):
            pytest.skip("its driver compiles slowly, so it waits for ULNA_TEST_GPU")
        monkeypatch.setenv("XDG_CACHE_HOME", str(PROGRAM.parent / "gpu-cache"))
    return "--backends", backend, "--threads", threads


def kernels(ulna, g, *options):
    return " ".join(
        layer["kernel"] for layer in ulna.json("inspect", g.save(ulna.folder / "model.onnx"), *options)["layers"]
    )


def convolve(x, w):
    windows = sliding_window_view(np.pad(x[0].astype("f8"), [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))
    return np.einsum("cyxij,ocij->oyx", windows, w.astype("f8"), optimize=True)[None]


def run_winograd(ulna, x, w):
    g = Graph()
    g.output(g.op("Conv", g.input(x), w, pads=[1] * 4))
    assert "winograd" in kernels(ulna, g)
    (got,) = g.run(ulna, "--threads", 1)
    np.testing.assert_array_equal(g.run(ulna, "--threads", 3)[0], got)
    return got


def assert_within_own_window(got, x, w):
    """Each result may err by a few dozen roundings of what its own window holds, and by nothing for its neighbours'."""
    largest_taps = np.broadcast_to(np.abs(w).max((2, 3), keepdims=True), w.shape)
    assert (np.abs(got - convolve(x, w)) <= 2e-6 * convolve(np.abs(x), largest_taps)).all()


@pytest.mark.parametrize("fill", [9.96921e36, 1e9, -9999, 65535])
@pytest.mark.parametrize("channels", [slice(None), 5], ids=["all", "one"])
def test_winograd_keeps_a_fill_value_to_its_windows(ulna, random, fill, channels):
    x, w = random.standard_normal((1, 16, 50, 47), F), random.standard_normal((32, 16, 3, 3), F) / 12
    x[:, :, 36:, :20] = 0
    for rows, columns in (slice(3, 17), slice(22, 41)), (30, 30), (0, 0), (49, 46), (43, 9), (24, 3):
        x[:, channels, rows, columns] = fill
    assert_within_own_window(run_winograd(ulna, x, w), x, w)


@pytest.mark.parametrize(("taps", "stride", "dilation"), [(3, 1, 1), (3, 2, 1), (7, 1, 3), (11, 2, 2)])
@pytest.mark.parametrize("scale", [1, 1e-12, 1e12])
def test_winograd_along_a_line_errs_only_by_what_a_window_holds(ulna, random, taps, stride, dilation, scale):
    x, w = random.standard_normal((2, 192, 700), F) * F(scale), random.standard_normal((192, 192, taps), F)
    x[0, :, 100:180] = 0
    x[0, :, 300:380] *= 1e-5
    x[1, 7, 333] *= 1e7
    pad = taps * dilation
    g = Graph()
    g.output(g.op("Conv", g.input(x), w, pads=[pad, pad], strides=[stride], dilations=[dilation]))
    assert "winograd 1x4" in kernels(ulna, g)
    (got,) = g.run(ulna, "--threads", 1)
    np.testing.assert_array_equal(g.run(ulna, "--threads", 3)[0], got)

    def convolve_line(x, w):
        windows = sliding_window_view(np.pad(x.astype("f8"), [(0, 0), (0, 0), (pad, pad)]), pad - dilation + 1, 2)
        return np.einsum("ncxi,oci->nox", windows[:, :, ::stride, ::dilation], w.astype("f8"), optimize=True)

    largest_taps = np.broadcast_to(np.abs(w).max(2, keepdims=True), w.shape)
    assert (np.abs(got - convolve_line(x, w)) <= 2e-6 * convolve_line(np.abs(x), largest_taps)).all()


def test_winograd_weighs_each_channel_by_its_weights(ulna, random):
    x, w = random.standard_normal((1, 16, 40, 40), F), random.standard_normal((32, 16, 3, 3), F)
    x[:, 0] *= 1e6
    w[:, 0] /= 1e6
    x[:, 1, 20, 21] = 65535
    assert_within_own_window(run_winograd(ulna, x, w), x, w)


@pytest.mark.parametrize("factor", [0, 1e6])
def test_winograd_yields_to_taps_of_very_different_sizes(ulna, random, factor):
    x, w = random.standard_normal((1, 16, 40, 40), F), random.standard_normal((32, 16, 3, 3), F)
    w[:, :, 0, 0] *= factor
    x[:, :, 20, 21] = 1e9
    # A direct sum of 144 terms.
    assert (np.abs(run_winograd(ulna, x, w) - convolve(x, w)) <= 2e-6 * convolve(np.abs(x), np.abs(w))).all()


def test_a_strict_convolution_of_integers_is_exact(ulna, random, options):
    x, w = random.integers(0, 2, (1, 16, 32, 32)).astype(F), np.ones((16, 16, 3, 3), F)
    g = Graph()
    g.output(g.op("Conv", g.input(x), w, pads=[1] * 4))
    np.testing.assert_array_equal(g.run(ulna, *options, "--strict-math")[0], convolve(x, w))


def test_a_strict_weight_only_matmul_does_not_quantize_its_rows(ulna, random):
    x, w = random.integers(-99, 99, (5, 128)).astype(F), random.integers(-99, 99, (128, 64), np.int8)
    g = Graph()
    g.output(g.op("MatMul", g.input(x), g.op("DequantizeLinear", w, F(0.5))))
    np.testing.assert_array_equal(g.run(ulna, "--strict-math")[0], x.astype("f8") @ w / 2)


def test_a_flat_image_keeps_its_value(ulna, options):
    """1 / 41 and several other reciprocals do not give 1 when they are multiplied back."""
    values = np.arange(1, 65, dtype=F).reshape(1, 64, 1, 1)
    g = Graph()
    x = g.input(np.tile(values, (1, 1, 41, 47)))
    g.output(
        g.op("GlobalAveragePool", x),
        g.op("ReduceMean", x, np.array([2])),
        g.op("ReduceMean", x, np.array([3])),
        g.op("AveragePool", x, kernel_shape=[1, 7]),
        g.op("AveragePool", x, kernel_shape=[41, 2]),
        g.op("Resize", x, None, None, np.array([1, 64, 59, 53]), mode="linear"),
    )
    for got in g.run(ulna, *options):
        np.testing.assert_array_equal(got, np.broadcast_to(values, got.shape))


def test_the_mean_of_a_large_image_is_right_in_either_layout(ulna, options):
    g = Graph()
    planes, pixels = g.input(np.full((3, 540, 960), 202, F)), g.input(np.full((540, 960, 3), 202, F))
    g.output(g.op("ReduceMean", planes, np.array([1, 2])), g.op("ReduceMean", pixels, np.array([0, 1])))
    for got in g.run(ulna, *options):
        assert got.ravel().tolist() == [202] * 3


def test_a_long_running_sum_does_not_stall(ulna):
    x = np.full(1_000_000, 0.7, F)
    g = Graph()
    g.output(g.op("CumSum", g.input(x), np.array(0)))
    np.testing.assert_array_equal(g.run(ulna, "--backends", "CpuAcc")[0], x.astype("f8").cumsum().astype(F))


def test_functions_are_exact_where_their_results_are_floats(ulna, options):
    quarters = np.arange(-16, 17, dtype=F) * 0.75
    cases = [
        ("Exp", [0, -200], [1, 0]),
        ("Log", [1, 0], [0, -np.inf]),
        ("Sqrt", [0, 49, 2.0**-140], [0, 7, 2.0**-70]),
        ("Tanh", [0, 20, -20, 1e30], [0, 1, -1, 1]),
        ("Sigmoid", [0, 40, -200, 1e30, -1e30], [0.5, 1, 0, 1, 0]),
        ("HardSwish", quarters, quarters * np.clip(quarters + 3, 0, 6) / 6),
    ]
    g = Graph()
    g.output(*(g.op(name, g.input(np.array(x, F))) for name, x, _ in cases))
    g.output(g.op("Pow", g.input(np.array([2, 3, 2, 10, 4], F)), g.input(np.array([3, 2, -140, 3, 0.5], F))))
    *got, powers = g.run(ulna, *options, "--strict-math")
    for result, (name, _, expected) in zip(got, cases, strict=True):
        np.testing.assert_array_equal(result, np.array(expected, F), name)
    assert powers.tolist() == [8, 9, 2.0**-140, 1000, 2]


def test_a_strict_logarithm_is_rounded_correctly(ulna):
    x = np.concatenate([2.0 ** np.arange(-20, 40), 10.0 ** np.arange(11), np.arange(1, 999)]).astype(F)
    g = Graph()
    g.output(g.op("Log", g.input(x)))
    np.testing.assert_array_equal(g.run(ulna, "--strict-math")[0], np.log(x.astype("f8")).astype(F))


def test_a_strict_normalization_divides(ulna, options):
    x = np.arange(1, 200, dtype=F)[:, None] * np.tile(np.array([1, -1], F), 8)
    g = Graph()
    g.output(g.op("LayerNormalization", g.input(x), np.ones(16, F), epsilon=0.0))
    np.testing.assert_array_equal(g.run(ulna, *options, "--strict-math")[0], np.sign(x))


@pytest.fixture
def on_cpu(options):
    if "GpuAcc" in options:
        pytest.skip("OpenCL lets a device flush denormals")
    return options


def test_functions_take_and_give_denormals(ulna, on_cpu):
    tiny = np.tile(np.array([1e-45, 3e-42, 1e-39, 2e-38], F), 20_000)
    wide, exponents = tiny.astype("f8"), np.linspace(-103, -80, 200, dtype=F)
    g = Graph()
    x, e = g.input(tiny), g.input(exponents)
    g.output(g.op("Log", x), g.op("Sqrt", x), g.op("Div", x, g.op("Add", x, x)), g.op("Pow", x, F(0.25)))
    g.output(g.op("ReduceSum", x), g.op("Greater", x, F(0)), g.op("Exp", e), g.op("Sigmoid", e))
    small = np.exp(exponents.astype("f8"))
    expected = np.log(wide), np.sqrt(wide), 0.5, wide**0.25, wide.sum(), True, small, small
    for got, wanted in zip(g.run(ulna, *on_cpu), expected, strict=True):
        # A few roundings, and one step between denormals.
        np.testing.assert_allclose(got.astype("f8"), wanted, rtol=5e-7, atol=1.5e-45)


@pytest.mark.parametrize("form", ["bias", "scalar", "tensor", "input", "clamp"])
def test_an_epsilon_survives_after_a_product(ulna, random, on_cpu, form):
    g = Graph()
    x, w = g.input(np.zeros((1, 8, 48, 48), F)), random.standard_normal((64, 8, 1, 1), F)
    y = g.op("Conv", x, w, np.full(64, DENORMAL) if form == "bias" else None)
    everywhere = np.full((1, 64, 48, 48), DENORMAL)
    if form == "clamp":
        y = g.op("Clip", y, DENORMAL)
    elif form != "bias":
        y = g.op("Add", y, DENORMAL if form == "scalar" else everywhere if form == "tensor" else g.input(everywhere))
    g.output(g.op("MaxPool", g.op("Sqrt", y), kernel_shape=[2, 2], strides=[2, 2]))
    (got,) = g.run(ulna, *on_cpu)
    assert (got == np.sqrt(DENORMAL)).all()


def test_a_row_of_zeros_with_the_least_epsilon_normalizes_to_zeros(ulna, on_cpu):
    g = Graph()
    x = g.input(np.array([[1] * 64, [0] * 64], F))
    squares = g.op("ReduceSum", g.op("Mul", x, x), np.array([-1]))
    g.output(g.op("Div", x, g.op("Sqrt", g.op("Add", squares, np.finfo(F).tiny))))
    assert g.run(ulna, *on_cpu)[0].tolist() == [[0.125] * 64, [0] * 64]


@pytest.mark.parametrize("outlier", [1e4, -1e9, 9.96921e36])
def test_an_outlier_does_not_swamp_its_row_before_quantized_weights(ulna, random, outlier):
    """Half of the results ignore the two features that have it, as a model ignores a row's serial number."""
    x, w = random.standard_normal((30, 200), F), random.integers(-127, 128, (200, 160), "i1")
    x[::3, 7], x[::6, 150] = outlier, outlier / 1000
    w[[7, 150], ::2] = 0
    g = Graph()
    g.output(g.op("Gemm", g.input(x), g.op("DequantizeLinear", w, F(1 / 128)), np.ones(160, F)))
    assert "scaled rows" in kernels(ulna, g)
    terms = np.abs(x.astype("f8")) @ np.abs(w / 128)
    # Each element keeps 11 bits or more beside the largest that it is rounded with.
    assert (np.abs(g.run(ulna)[0] - (x.astype("f8") @ (w / 128) + 1)) <= 2**-11 * terms).all()


def test_the_mean_of_a_volume_is_exact_before_a_step(ulna):
    g = Graph()
    x = np.arange(256, dtype=F).reshape(1, 256, 1, 1, 1)
    g.output(
        g.op(
            "Floor",
            g.op("AveragePool", g.input(x + np.arange(-13, 14, dtype=F).reshape(3, 3, 3)), kernel_shape=[3] * 3),
        )
    )
    np.testing.assert_array_equal(g.run(ulna, "--backends", "CpuAcc")[0], x)


@pytest.mark.parametrize("rows", [1, 5, 40])
@pytest.mark.parametrize("place", [0, 300, 70000, -1])
def test_floats_are_packed_as_bfloat16_only_if_every_one_is_exact(ulna, random, rows, place):
    """One weight with a low bit, wherever it lies, keeps them all whole. The other columns do not change."""
    x = random.standard_normal((rows, 700), F)
    short = (random.standard_normal((700, 200), F).view(np.uint32) & 0xFFFF0000).view(F)
    whole = short.copy()
    whole.reshape(-1).view(np.uint32)[place] |= 0x8000
    results = []
    for w in short, whole:
        g = Graph()
        g.output(g.op("MatMul", g.input(x), w))
        assert ("of bfloat16" in kernels(ulna, g)) == (w is short)
        (layer,) = load(ulna.folder / "model.onnx").profile(x, iterations=1)["layers"]
        assert layer["bytes"] == 4 * rows * (700 + 200) + w.size * (2 if w is short else 4)
        results.append(g.run(ulna)[0])
        assert (np.abs(results[-1] - x.astype("f8") @ w) <= 1e-6 * np.abs(x) @ np.abs(w)).all()
    np.testing.assert_array_equal(*(np.delete(y, place % 200, 1) for y in results))
