"""Rewrites keep a model's numbers: nothing cancels, overflows or crosses a step that does not in the model as written.

The expected values are NumPy's, in float64 or from exact arithmetic. tests/compiler/NumericsTest.cpp draws such cases.
"""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto
from onnx_builder import Graph

F = np.float32


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, F)


def run(ulna, g, y, *options):
    """The one output, from a run that `ulna verify` passes too."""
    g.output(y)
    [result] = g.run(ulna, *options)
    for k, values in enumerate(g.values):
        np.save(ulna.folder / f"{k}.npy", values)
        options += ("-i", f"{k}.npy")
    ulna("verify", "model.onnx", *options)
    return result


def types(ulna, *options):
    layers = ulna.json("inspect", "model.onnx", *options)["layers"]
    return [kind for layer in layers for kind in layer["type"].split("+") if kind not in {"Reshape", "Transpose"}]


def features(mean):
    """The first was constant in training, so its deviation is Keras's floor."""
    x, means, deviations = noise(200, 8), np.zeros(8, F), np.ones(8, F)
    x[:, 0] = means[0] = mean
    deviations[0] = 1e-7
    return x, means, deviations


SCALERS = {
    "divide": lambda g, x, mean, std: g.op("Div", g.op("Sub", x, mean), std),
    "multiply": lambda g, x, mean, std: g.op("Mul", g.op("Add", -mean, x), 1 / std),
    "batch norm": lambda g, x, mean, std: g.op(
        "BatchNormalization", x, np.ones(8, F), np.zeros(8, F), mean, std * std, epsilon=0.0
    ),
    "after a selection": lambda g, x, mean, std: g.op(
        "Div", g.op("Sub", g.op("MatMul", x, np.eye(8, dtype=F)), mean), std
    ),
    "with an offset": lambda g, x, mean, std: g.op(
        "Sub", g.op("Abs", g.op("Add", g.op("Div", g.op("Sub", x, mean), std), F(9))), F(9)
    ),
}


@pytest.mark.parametrize("mean", [0.3, 1, 100.1, 30000])
@pytest.mark.parametrize("form", SCALERS)
def test_a_feature_scaler_before_a_dense_layer(ulna, form, mean):
    x, means, deviations = features(mean)
    weights = noise(8, 4, seed=1) / 3
    g = Graph()
    y = run(ulna, g, g.op("MatMul", SCALERS[form](g, g.input(x), means, deviations), weights))
    np.testing.assert_allclose(y, (x.astype("f8") - means) / deviations @ weights, rtol=0, atol=1e-5)


def test_a_mean_before_weights_that_hold_the_scale(ulna):
    x, means, deviations = features(100)
    weights = noise(8, 4, seed=1) / deviations[:, None]
    g = Graph()
    y = run(ulna, g, g.op("MatMul", g.op("Sub", g.input(x), means), weights))
    np.testing.assert_allclose(y, (x.astype("f8") - means) @ weights, rtol=0, atol=1e-5)


def test_a_difference_of_timestamps_is_taken_before_it_is_scaled(ulna):
    start = 16_000_000 + np.arange(50, dtype=F)
    x = np.stack([start, start + 3 * np.arange(50, dtype=F)], 1)
    g = Graph()
    y = run(ulna, g, g.op("Add", g.op("Div", g.op("MatMul", g.input(x), F([[-1], [1]])), F(3)), F(0.1)))
    np.testing.assert_array_equal(y[:, 0], np.arange(50, dtype=F) + F(0.1))


def test_a_min_max_scaler_is_not_a_hard_sigmoid(ulna):
    x = 1000 + np.arange(17, dtype=F) / 2**14
    g = Graph()
    y = run(ulna, g, g.op("Clip", g.op("Div", g.op("Sub", g.input(x), F(1000)), F(0.001)), F(0), F(1)))
    np.testing.assert_allclose(y, np.clip((x.astype("f8") - 1000) / F(0.001), 0, 1), rtol=2e-7)


@pytest.mark.parametrize("epsilon", [1e-8, 1e-30])
def test_an_epsilon_is_not_merged_into_a_larger_term(ulna, epsilon):
    g = Graph()
    y = run(ulna, g, g.op("Add", g.op("Sub", g.input(F([1, 2])), F(1)), F(epsilon)))
    np.testing.assert_array_equal(y, F([epsilon, 1]))


@pytest.mark.parametrize("total", ["ReduceSum", "ReduceMean"])
@pytest.mark.parametrize("epsilon", [1e-12, np.finfo(F).tiny, 1e-44])
def test_a_tiny_epsilon_keeps_a_row_of_zeros_finite(ulna, total, epsilon):
    x = np.ones((2, 64), F) * F([[1], [0]])
    g = Graph()
    rows = g.input(x)
    squares = g.op(total, g.op("Mul", rows, rows), np.array([-1]))
    y = run(ulna, g, g.op("Div", rows, g.op("Sqrt", g.op("Add", squares, F(epsilon)))))
    np.testing.assert_allclose(y, x / (8 if total == "ReduceSum" else 1), rtol=1e-6)


def test_factors_that_would_take_weights_out_of_range(ulna):
    weights = noise(8, 4) * F(1e-33)
    x = noise(5, 8, seed=1) * F(1e33)
    g = Graph()
    y = run(ulna, g, g.op("MatMul", g.op("Mul", g.input(x), F(1e-7)), weights))
    np.testing.assert_allclose(y, x.astype("f8") * 1e-7 @ weights, rtol=0, atol=1e-12)


def test_attention_whose_unscaled_scores_would_overflow(ulna):
    q, k, v = noise(5, 4) * F(1e20), noise(4, 7, seed=1) * F(1e20), noise(7, 4, seed=2)
    g = Graph()
    queries, keys = (g.op("Mul", g.op("Mul", g.op("Mul", g.input(x), F(1e-7)), F(1e-7)), F(1e-6)) for x in (q, k))
    y = run(ulna, g, g.op("MatMul", g.op("Softmax", g.op("MatMul", queries, keys)), g.input(v)))
    terms = np.exp(q.astype("f8") @ k.astype("f8") * 1e-40)
    np.testing.assert_allclose(y, terms / terms.sum(1, keepdims=True) @ v, rtol=0, atol=1e-5)


def to_float(g, x):
    return g.op("Cast", x, to=TensorProto.FLOAT)


# Each gives back an image of whole numbers, whose 3 x 3 pixels are equal.
STEPS = {
    "cast": lambda g, x, _: to_float(g, g.op("Cast", x, to=TensorProto.UINT8)),
    "floor": lambda g, x, _: g.op("Floor", x),
    "ceil": lambda g, x, _: g.op("Ceil", x),
    "equal": lambda g, x, whole: g.op("Mul", to_float(g, g.op("Equal", x, whole)), whole),
    "mod": lambda g, x, whole: g.op("Add", g.op("Ceil", g.op("Mod", x, F(1), fmod=1)), whole),
}
WAYS = {
    "directly": lambda g, x: x,
    "through a clip": lambda g, x: g.op("Clip", x, F(0), F(255)),
    "through moves": lambda g, x: g.op("Transpose", g.op("Identity", x), perm=[0, 1, 3, 2]),
    "through a pool": lambda g, x: g.op("MaxPool", x, kernel_shape=[1, 1]),
    "through a sum": lambda g, x: g.op("ReduceMean", g.op("Concat", x, x, axis=1), np.array([1])),
    "through a filter": lambda g, x: g.op("Conv", g.op("Relu", x), np.ones((1, 1, 1, 1), F)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("step", STEPS)
def test_exact_arithmetic_reaches_a_step_exactly(ulna, step, way):
    whole = np.arange(256, dtype=F).reshape(256, 1, 1, 1)
    g = Graph()
    blurred = g.op("Div", g.op("Conv", g.input(whole * np.ones((3, 3), F)), np.ones((1, 1, 3, 3), F)), F(9))
    rescaled = g.op("Div", g.op("Div", g.op("Mul", blurred, F(41 * 7)), F(41)), F(7))
    np.testing.assert_array_equal(run(ulna, g, STEPS[step](g, WAYS[way](g, rescaled), whole)), whole)


def test_exact_arithmetic_reaches_a_step_in_a_later_stage(ulna):
    x = np.arange(0, 41 * 7 * 100, 41 * 7, dtype=F)
    g = Graph()
    quotients = g.op("Div", g.op("Div", g.input(x), F(41)), F(7))
    floor, same = Graph(), Graph()
    floor.output(floor.op("Floor", quotients))
    same.output(same.op("Identity", quotients))
    y = run(ulna, g, g.op("If", g.input(np.array(True)), then_branch=floor, else_branch=same))
    np.testing.assert_array_equal(y, np.arange(100))


def test_float16_is_rounded_before_a_step(ulna):
    x = np.arange(1, 2000, dtype="f2")
    g = Graph()
    y = run(ulna, g, g.op("Floor", g.op("Mul", g.input(x), np.float16(0.1))))
    np.testing.assert_array_equal(y, np.floor(x * np.float16(0.1)))


@pytest.mark.parametrize("use", ["equal", "root", "ratio"])
def test_the_sums_of_a_mask_are_exact(ulna, use):
    """As in a partial convolution, on an image that is large enough for Winograd's."""
    mask = np.ones((1, 16, 64, 64), F)
    mask[:, :, 17:35, 12:34] = mask[:, :, 5:9, 3:61] = 0
    sums = 16 * sliding_window_view(np.pad(mask[0, 0], 1), (3, 3)).sum((2, 3)) * np.ones((1, 16, 1, 1), F)
    g = Graph()
    y = g.op("Conv", g.input(mask), np.ones((16, 16, 3, 3), F), pads=[1] * 4)
    if use == "equal":
        y, expected = g.op("Equal", y, F(0)), sums == 0
    elif use == "root":
        y, expected = g.op("Sqrt", y), np.sqrt(sums)
    else:
        y, expected = g.op("Div", F(144), g.op("Add", y, F(1e-8))), 144 / (sums + F(1e-8))
    np.testing.assert_array_equal(run(ulna, g, y), expected)


def test_ordinary_constants_are_still_folded_unless_math_is_strict(ulna):
    g = Graph()
    x = g.op("Div", g.input(noise(1, 16, 32, 32)), F(255))
    x = g.op("Conv", x, noise(32, 16, 3, 3, seed=1), pads=[1] * 4)
    gain, bias, mean, variance = noise(32, seed=2), noise(32, seed=3), noise(32, seed=4), noise(32, seed=5) ** 2
    gain[0] = 1e-30  # A dead channel.
    x = g.op("BatchNormalization", x, gain, bias, mean, variance)
    y = run(ulna, g, g.op("Mul", x, g.op("Sigmoid", x)))
    assert types(ulna) == ["Convolution", "Unary"]
    assert "winograd" in ulna("inspect", "model.onnx").stdout

    assert types(ulna, "--strict-math") == ["Binary", "Convolution", *["Binary"] * 3, "Unary", "Binary"]
    assert "winograd" not in ulna("inspect", "model.onnx", "--strict-math").stdout
    np.testing.assert_allclose(g.run(ulna, "--strict-math")[0], y, rtol=0, atol=1e-5 * np.abs(y).max())


@pytest.mark.parametrize("options", [(), ("--strict-math",)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("upper", ["Greater", "GreaterOrEqual"])
def test_the_exported_form_of_atan2_is_atan2(ulna, upper, dtype, options):
    points = np.array([0, -0.0, 1, -1, 0.25, -300], dtype)
    g = Graph()
    y, x, zero, pi = g.input(points[:, None]), g.input(points), np.zeros((), dtype), np.array(np.pi, dtype)
    angle = g.op("Atan", g.op("Div", y, x))
    left = g.op("Where", g.op(upper, y, zero), g.op("Add", angle, pi), g.op("Sub", angle, pi))
    result = run(ulna, g, g.op("Where", g.op("Less", x, zero), left, angle), *options)
    np.testing.assert_allclose(result, np.arctan2(points[:, None], points), rtol=2 * np.finfo(dtype).eps)


def test_what_only_resembles_atan2_is_left_alone(ulna):
    g = Graph()
    y, x = g.input(noise(50)), g.input(noise(50, seed=1))
    angle = g.op("Atan", g.op("Div", y, x))
    left = g.op("Where", g.op("Greater", y, F(0)), g.op("Sub", angle, F(np.pi)), g.op("Add", angle, F(np.pi)))
    g.output(g.op("Where", g.op("Less", x, F(0)), left, angle))
    g.check(ulna, atol=1e-6)
