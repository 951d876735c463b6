"""Tiny int8 models give the very bytes that TensorFlow Lite's own kernels do, without XNNPACK."""

import platform

import numpy as np
import pytest
from c_api import OK, OURS, REAL, Handle, Session
from pymicro_wakeword import Model as WakeWord
from test_c_api_wake_words import features, listen  # noqa: F401
from tflite_builder import Model, quantization, table

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the fixed-point backend is for x86-64")


def layer(name, shape, weights, *, per_channel=True, bias=True, gain=1.0, **options) -> Model:
    """`gain` multiplies the scale by which the sums are requantized."""
    random, model = np.random.default_rng(0), Model()
    axis = 3 if name == "DEPTHWISE_CONV_2D" else 0
    channels = weights[axis]
    scales = np.float32(random.uniform(0.004, 0.02, channels if per_channel else 1) * gain)
    limit = max(2, int(127 / np.sqrt(np.prod(weights) / channels) / max(gain, 1)))
    inputs = [
        model.main.input(shape, "int8", quantization=quantization(0.05, -7)),
        model.main.constant(random.integers(-limit, limit, weights, "i1"), quantization=quantization(scales, 0, axis)),
        model.main.constant(random.integers(-99, 99, channels, "i4"), quantization=quantization(scales * 0.05)),
    ]
    kind = {"CONV_2D": "Conv2D", "DEPTHWISE_CONV_2D": "DepthwiseConv2D", "FULLY_CONNECTED": "FullyConnected"}[name]
    steps = {} if name == "FULLY_CONNECTED" else {"strideH": 1, "strideW": 1}
    result = model.main.tensor([], "int8", quantization=quantization(0.06, 3))
    operands = inputs if bias else [*inputs[:2], None]
    model.main.output(model.main.op(name, operands, table(f"{kind}Options", **steps | options), result))
    return model


def run_often(it, shape):
    it.resize(shape)
    return np.array([it.run(x)[0] for x in np.random.default_rng(1).integers(-128, 128, (100, *shape), "i1")])


def run(library, model, shape=None, **settings):
    with Session(library, model, **settings) as it:
        return run_often(it, shape or it.describe()[0]["dims"])


@pytest.fixture
def xnnpack():
    with Handle(OURS, "XNNPackDelegate", OURS.XNNPackDelegateCreate(None)) as delegate:
        yield delegate.pointer


LAYERS = {
    "padded": layer("CONV_2D", [2, 5, 6, 3], [7, 3, 2, 3]),
    "strided": layer("CONV_2D", [1, 9, 8, 5], [8, 3, 3, 5], strideH=2, strideW=3, fusedActivationFunction=1),
    "dilated": layer("CONV_2D", [1, 9, 8, 4], [5, 3, 2, 4], dilationHFactor=2, dilationWFactor=3, padding=1),
    "pointwise": layer("CONV_2D", [1, 4, 4, 33], [9, 1, 1, 33], per_channel=False),
    "depthwise": layer("DEPTHWISE_CONV_2D", [1, 9, 1, 32], [1, 5, 1, 32], depthMultiplier=1, padding=1),
    "odd depthwise": layer("DEPTHWISE_CONV_2D", [1, 9, 2, 21], [1, 5, 1, 21], depthMultiplier=1, gain=4),
    "narrow depthwise": layer("DEPTHWISE_CONV_2D", [1, 9, 9, 3], [1, 3, 3, 6], depthMultiplier=2, dilationHFactor=2),
    "multiplier": layer("DEPTHWISE_CONV_2D", [1, 5, 5, 8], [1, 3, 2, 16], depthMultiplier=2),
    "dense": layer("FULLY_CONNECTED", [3, 50], [20, 50], per_channel=False),
    "dense by channel": layer("FULLY_CONNECTED", [3, 50], [20, 50]),
    "no bias": layer("FULLY_CONNECTED", [3, 50], [20, 50], per_channel=False, bias=False),
    "scales around 1": layer("CONV_2D", [1, 4, 4, 2], [16, 1, 1, 2], gain=100),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_tiny_layer_rounds_as_the_real_library_does(name, xnnpack):
    expected = run(REAL, LAYERS[name])
    np.testing.assert_array_equal(run(OURS, LAYERS[name]), expected)
    # Ulna's usual rounding would not have passed.
    assert np.abs(run(OURS, LAYERS[name], AddDelegate=[xnnpack]) - expected.astype(int)).max() == 1


def test_a_scale_too_small_to_count_gives_the_zero_point():
    assert set(run(OURS, layer("CONV_2D", [1, 4, 4, 2], [4, 1, 1, 2], gain=1e-20)).flat) == {3}


@pytest.mark.parametrize("declared", [1, 200])
def test_a_larger_model_or_batch_keeps_the_fast_kernels(declared, xnnpack):
    model = layer("FULLY_CONNECTED", [declared, 50], [20, 50])
    np.testing.assert_array_equal(run(OURS, model, [200, 50]), run(OURS, model, [200, 50], AddDelegate=[xnnpack]))


def test_a_later_xnnpack_delegate_brings_the_fast_kernels(xnnpack):
    with Session(OURS, LAYERS["dense"]) as it:
        assert it.ModifyGraphWithDelegate(xnnpack) == OK
        np.testing.assert_array_equal(run_often(it, [3, 50]), run(OURS, LAYERS["dense"], AddDelegate=[xnnpack]))


@pytest.mark.parametrize("model", WakeWord)
def test_a_wake_word_model_gives_the_same_logits(features, model):  # noqa: F811
    assert listen(OURS, model, features) == listen(REAL, model, features)
