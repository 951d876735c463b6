"""The demo's classifier in JAX. Its layers and weight layouts are TFLite's, so export.py only has to copy them."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import relu

Layer = dict[str, Any]
Parameters = dict[str, Layer]

WEIGHT_SHAPES = {
    "conv1": (16, 3, 3, 1),
    "conv2": (32, 3, 3, 16),
    "depthwise": (1, 3, 3, 32),
    "pointwise": (32, 1, 1, 32),
    "conv3": (64, 3, 3, 32),
    "hidden": (64, 3 * 3 * 64),
    "logits": (10, 64),
}


def initial_parameters(random: np.random.Generator) -> Parameters:
    """He-initialised weights and zero biases."""
    parameters: Parameters = {}
    for name, shape in WEIGHT_SHAPES.items():
        channels = shape[-1] if name == "depthwise" else shape[0]
        weights = random.normal(0, np.sqrt(2 * channels / np.prod(shape)), shape)
        parameters[name] = {"weights": weights.astype(np.float32), "bias": np.zeros(channels, np.float32)}
    return parameters


def conv(x: Any, layer: Layer) -> Any:
    layouts = ("NHWC", "OHWI", "NHWC")
    return lax.conv_general_dilated(x, layer["weights"], (1, 1), "SAME", dimension_numbers=layouts) + layer["bias"]


def depthwise(x: Any, layer: Layer) -> Any:
    """3 x 3 with same padding, as shifted products: XLA's grouped convolution has a slow gradient on CPUs."""
    size = x.shape[1]
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    taps = (padded[:, i : i + size, j : j + size] * layer["weights"][0, i, j] for i in range(3) for j in range(3))
    return sum(taps) + layer["bias"]


def max_pool(x: Any) -> Any:
    batch, height, width, channels = x.shape
    return x.reshape(batch, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))


def average_pool(x: Any) -> Any:
    return lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 2, 2, 1), "VALID") / 9


def dense(x: Any, layer: Layer) -> Any:
    return x @ layer["weights"].T + layer["bias"]


def logits(p: Parameters, images: Any) -> Any:
    x = max_pool(relu(conv(images, p["conv1"])))
    x = relu(conv(x, p["conv2"]))
    x = relu(x + conv(relu(depthwise(x, p["depthwise"])), p["pointwise"]))
    x = average_pool(relu(conv(max_pool(x), p["conv3"])))
    return dense(relu(dense(x.reshape(len(x), -1), p["hidden"])), p["logits"])
