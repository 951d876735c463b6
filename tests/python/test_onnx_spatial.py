"""ONNX's spatial, recurrent and signal operators, with random attributes and shapes."""

import random
from itertools import product

import numpy as np
import pytest
from onnx_formulas import Constant, Node, ask_oracle, check, make_graph, refusal

FAMILIES = []


def family(function):
    FAMILIES.append(function)
    return function


class Draw(random.Random):
    def __call__(self, *shape, dtype="float32", spread=1.0):
        return np.random.default_rng(self.getrandbits(32)).uniform(-spread, spread, shape).astype(dtype)

    def one(self, *options):
        return self.choice(options)

    def sizes(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def weights(self, *shape, **options):
        values = self(*shape, **options)
        return self.one(Constant(values), Constant(values), values)

    def window(self, axes):
        """The kernel, and the attributes. ONNX Runtime has SAME padding only without dilations or skipped pixels."""
        kernel = self.sizes(axes, 1, 4)
        mode = self.one(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
        if mode in ("SAME_UPPER", "SAME_LOWER"):
            return kernel, {"auto_pad": mode, "strides": [self.randint(1, size) for size in kernel]}
        return kernel, {
            "auto_pad": mode,
            "strides": self.sizes(axes, 1, 3),
            "dilations": self.one(None, self.sizes(axes, 1, 2)),
            "pads": None if mode else [self.randrange(size) for size in kernel * 2],
        }


@family
def convolutions(draw):
    for _ in range(60):
        axes, groups, dtype = draw.one(1, 2, 2, 3), draw.one(1, 1, 2, 9), draw.one(*["float32"] * 5, "float16")
        inputs, outputs = draw.one((1, 1), draw.sizes(2, 1, 5))
        kernel, window = draw.window(axes)
        image = draw(draw.one(1, 2), groups * inputs, *draw.sizes(axes, 7, 10), dtype=dtype)
        bias = draw.one(None, draw.weights(groups * outputs, dtype=dtype))
        window |= {"group": groups, "opset": draw.one(7, 11, 22)}
        yield Node("Conv", image, draw.weights(groups * outputs, inputs, *kernel, dtype=dtype), bias, **window)
        if draw.one(True, False):
            window["strides"] = [1] * axes
        window["output_padding"] = draw.one(None, [draw.randrange(stride) for stride in window["strides"]])
        weights = draw.weights(groups * inputs, outputs, *kernel, dtype=dtype)
        yield Node("ConvTranspose", image, weights, bias, **window)
    for size, mode in product(range(8, 13), (None, "SAME_UPPER", "SAME_LOWER")):
        yield Node("ConvTranspose", draw(1, 2, 5), draw(2, 3, 3), strides=[2], output_shape=[size], auto_pad=mode)
    yield Node("ConvTranspose", draw(1, 2, 5), draw(2, 3, 2), strides=[3], auto_pad="SAME_UPPER")
    yield Node("Conv", draw(1, 2, 5, 5, dtype="float64"), draw(3, 2, 1, 1, dtype="float64"), oracle="reference")
    for name, parameters in {"Relu": None, "LeakyRelu": [0.1], "Clip": [-0.5, 1.0], "HardSigmoid": [0.3, 0.4]}.items():
        inputs = [draw(1, 2, 5, 5), Constant(draw(3, 2, 2, 2)), Constant(draw(3)), draw.one(None, draw(1, 3, 4, 4))]
        yield Node("com.microsoft.FusedConv", *inputs, activation=name, activation_params=parameters)


@family
def poolings(draw):
    for _ in range(60):
        axes = draw.one(1, 2, 2, 3)
        kernel, window = draw.window(axes)
        image = draw(draw.one(1, 2), draw.one(1, 3, 9), *draw.sizes(axes, 7, 10))
        window |= {"kernel_shape": kernel, "ceil_mode": draw.one(0, 1), "opset": draw.one(19, 22)}
        yield Node("MaxPool", image.astype(draw.one("float32", "float32", "float16", "float64")), **window)
        yield Node("AveragePool", image, count_include_pad=draw.one(0, 1), **window)
        yield Node("LpPool", image, p=draw.one(1, 2, 3), **window)
        # Few values, so that there are ties.
        steps = (image * 3 + 3).astype(draw.one("int8", "uint8"))
        yield Node("MaxPool", steps, outputs=draw.one(1, 2, 2), storage_order=draw.one(0, 1), **window)
    yield Node("MaxPool", draw(1, 2, 2, 2), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    for name, axes in product(("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), (1, 2, 3)):
        yield Node(name, draw(2, 5, *draw.sizes(axes, 1, 6)))


@family
def windows_put_back(draw):
    for axes in (1, 2, 2, 2, 3):
        image, block = draw.sizes(axes, 5, 8), draw.sizes(axes, 1, 3)
        strides, dilations, pads = draw.sizes(axes, 1, 3), draw.sizes(axes, 1, 2), draw.sizes(2 * axes, 0, 2)
        slack = np.add(image, pads[:axes]) + pads[axes:] - (np.array(block) - 1) * dilations - 1
        columns = draw(2, 3 * np.prod(block), np.prod(slack // strides + 1))
        # ONNX Runtime disagrees with the reference unless there are two axes.
        options = {"strides": strides, "dilations": dilations, "pads": pads, "oracle": "reference"}
        yield Node("Col2Im", columns, Constant(image), Constant(block), **options)
        window = {"kernel_shape": [2] * axes, "strides": [2] * axes}
        pooled = ask_oracle(Node("MaxPool", draw(2, 3, *[4] * axes), outputs=2, **window))
        yield Node("MaxUnpool", *pooled, *draw.one([], [Constant([2, 3, *[4] * axes])]), **window)


TRANSFORMATIONS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@family
def nearest_pixels(draw):
    """A last bit of a position decides these."""
    for transformation, rounding, _ in product([*TRANSFORMATIONS, "tf_half_pixel_for_nn"], ROUNDINGS, range(8)):
        image = draw(1, 2, *draw.sizes(2, 4, 60))
        scales = Constant([1, 1, *draw.choices([0.3, 0.5, 0.6, 0.7, 1.1, 1.5, 2, 7 / 3, 3], k=2)], "float32")
        target = draw.one([scales], [None, Constant([1, 2, *draw.sizes(2, 1, 90)])])
        yield Node("Resize", image, None, *target, coordinate_transformation_mode=transformation, nearest_mode=rounding)


@family
def resizes(draw):
    for transformation, mode, antialias, _ in product(TRANSFORMATIONS, ("linear", "cubic"), (0, 1), range(3)):
        options = {"mode": mode, "coordinate_transformation_mode": transformation, "antialias": antialias}
        if mode == "cubic":
            options |= {"exclude_outside": draw.one(0, 1), "cubic_coeff_a": draw.one(-0.5, -0.75)}
        image = draw(2, 3, *draw.sizes(2, 5, 12))
        yield Node(
            "Resize", image, None, Constant([1, 1, *draw.sample([0.4, 0.75, 1, 1.3, 2], 2)], "float32"), **options
        )
        policy = draw.one("stretch", "not_larger", "not_smaller")
        sizes = np.array(draw.sizes(2, 3, 20))
        yield Node("Resize", image, None, None, sizes, axes=[3, 2], keep_aspect_ratio_policy=policy, **options)
    for mode, rank in product(("nearest", "linear", "cubic"), range(1, 6)):
        image = draw(*draw.sizes(rank, 2, 4))
        yield Node("Resize", image, None, None, Constant(draw.sizes(rank, 1, 4)), mode=mode, oracle="reference")
    for mode in ("nearest", "linear", "cubic"):
        yield Node("Resize", draw(3, 4, dtype="float64"), None, None, Constant([6, 2]), mode=mode, oracle="reference")
        region = Constant([0, 0, 0.21, -0.3, 1, 1, 1.3, 0.83], "float32")
        options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 3.0}
        yield Node("Resize", draw(1, 2, 6, 7), region, None, Constant([1, 2, 9, 5]), mode=mode, **options)
    for mode, scales in product(("nearest", "linear"), ([1, 1, 2.5, 3], [1, 2, 1.5, 1], [1, 1, 2, 2, 3])):
        image = draw(*draw.sizes(len(scales), 2, 5))
        yield Node("Upsample", image, scales=[float(scale) for scale in scales], mode=mode, opset=7)
        yield Node("Upsample", image, Constant(scales, "float32"), mode=mode, opset=9)
        yield Node("Resize", draw(1, 2, 9, 9), Constant([1, 1, 0.6, 1.7], "float32"), mode=mode, opset=10)


@family
def samplings(draw):
    for mode, padding, aligns, axes in product(
        ("nearest", "linear", "cubic"), ("zeros", "border", "reflection"), (0, 1), (2, 3)
    ):
        inputs = [draw(2, 3, *draw.sizes(axes, 2, 6)), draw(2, *draw.sizes(axes, 2, 5), axes, spread=draw.one(1.2, 4))]
        if (mode, axes) != ("cubic", 3):
            yield Node("GridSample", *inputs, mode=mode, padding_mode=padding, align_corners=aligns)
    for aligns, axes in product((0, 1), (2, 3)):
        yield Node(
            "AffineGrid", draw(2, axes, axes + 1), Constant([2, 3, *draw.sizes(axes, 2, 5)]), align_corners=aligns
        )
    for mode, samples, opset in product(("avg", "max"), (0, 1, 2), (10, 16)):
        corners = draw(6, 2, spread=12) + 8
        boxes = np.hstack([corners, corners + draw(6, 2, spread=8) + 8])
        options = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5, "sampling_ratio": samples}
        yield Node(
            "RoiAlign", draw(2, 3, 9, 11), boxes, np.array(draw.sizes(6, 0, 1)), mode=mode, opset=opset, **options
        )
    for groups, moved in product((1, 2), (1, 2)):
        inputs = [
            draw(2, 4, 5, 6),
            draw.weights(6, 4 // groups, 2, 3),
            draw(2, moved * 12, 3, 4, spread=2),
            draw.weights(6),
        ]
        window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
        mask = draw.one(None, draw(2, moved * 6, 3, 4))
        yield Node("DeformConv", *inputs, mask, group=groups, offset_group=moved, opset=22, **window)


def recurrent_inputs(draw, gates, directions, steps, batch, cells):
    return [
        draw(steps, batch, 5),
        draw.weights(directions, gates * cells, 5, spread=0.5),
        draw.weights(directions, gates * cells, cells, spread=0.3),
        draw.one(None, draw.weights(directions, 2 * gates * cells)),
    ]


@family
def recurrences(draw):
    for (name, gates), _ in product({"RNN": 1, "GRU": 3, "LSTM": 4}.items(), range(30)):
        direction = draw.one("forward", "reverse", "bidirectional")
        directions = 2 if direction == "bidirectional" else 1
        steps, batch, cells = draw.randint(1, 5), draw.one(1, 2, 9), draw.one(1, 4, 8, 19)
        inputs = recurrent_inputs(draw, gates, directions, steps, batch, cells)
        lengths = np.array(draw.sizes(batch, 0, steps - 1), "int32") + (np.arange(batch) == 0)
        inputs += [draw.one(None, None, lengths, Constant([steps] * batch, "int32"))]
        inputs += [draw.one(None, draw(directions, batch, cells)) for _ in range(2 if gates == 4 else 1)]
        options = {"hidden_size": cells, "direction": direction, "clip": draw.one(None, None, 0.8)}
        if name == "GRU":
            options["linear_before_reset"] = draw.one(0, 1)
        if name == "LSTM":
            inputs += [draw.one(None, None, draw.weights(directions, 3 * cells))]
            options["input_forget"] = draw.one(0, 0, 1)
        if draw.one(True, False, False):
            names = {1: ["LeakyRelu"], 3: ["HardSigmoid", "Relu"], 4: ["HardSigmoid", "Softplus", "Tanh"]}[gates]
            options |= {"activations": names * directions, "activation_alpha": [0.3] * directions}
            options |= {"activation_beta": [0.5] * directions}
        yield Node(name, *inputs, outputs=3 if gates == 4 else 2, opset=draw.one(7, 14, 22), **options)


def test_a_batch_may_come_first(ulna):
    draw = Draw(1)
    sequence, *weights = recurrent_inputs(draw, 3, 2, 4, 3, 6)
    state = draw(2, 3, 6)
    options = {"hidden_size": 6, "direction": "bidirectional", "outputs": 2}
    results, last = ask_oracle(Node("GRU", sequence, *weights, None, state, **options))
    node = Node("GRU", sequence.swapaxes(0, 1), *weights, None, state.swapaxes(0, 1), layout=1, **options)
    expected = [results.transpose(2, 0, 1, 3), last.swapaxes(0, 1)]
    for got, result in zip(make_graph([node]).run(ulna), expected, strict=True):
        np.testing.assert_allclose(got, result, atol=1e-5)


@family
def signals(draw):
    for parts, inverse, onesided, length in product((1, 2), (0, 1), (0, 1), (None, 5, 12)):
        if not onesided or parts == 1 + inverse:
            inputs = [draw(2, 6, 7, parts), length and Constant(length), Constant(draw.one(1, -2))]
            yield Node("DFT", *inputs, inverse=inverse, onesided=onesided, oracle="reference")
    yield Node("DFT", draw(2, 8, 3, 1), opset=17)
    for window, length, onesided in product((None, draw(16)), (None, Constant(16)), (0, 1)):
        if window is not None or length is not None:
            yield Node("STFT", draw(2, 50, 1), Constant(7), window, length, onesided=onesided)
    for name, periodic in product(("HannWindow", "HammingWindow", "BlackmanWindow"), (0, 1)):
        yield Node(name, np.array(draw.randint(2, 40)), periodic=periodic)
    for bands, length in ((8, 16), (40, 400), (80, 512)):
        edges = [Constant(20, "float32"), Constant(7600, "float32")]
        yield Node("MelWeightMatrix", Constant(bands), Constant(length), Constant(16000), *edges)


@pytest.mark.parametrize("make", FAMILIES, ids=lambda make: make.__name__)
def test_agrees_with_an_oracle(ulna, make):
    check(ulna, list(make(Draw(1))))


def ones(*shape):
    return np.ones(shape, "float32")


def test_usual_resizes_are_one_kernel(ulna):
    for transformation, rounding in product(TRANSFORMATIONS, ROUNDINGS):
        options = {"coordinate_transformation_mode": transformation, "nearest_mode": rounding}
        node = Node("Resize", ones(1, 2, 20, 13), None, Constant([1, 1, 2, 3], "float32"), **options)
        layers = ulna.json("inspect", make_graph([node]).save(ulna.folder / "resize.onnx"))["layers"]
        assert [layer["type"] for layer in layers] == ["Transpose", "Resize", "Transpose"]


def test_one_dimensional_layers_need_no_fallback(ulna):
    draw = Draw(1)
    line = draw(2, 9, 20)
    nodes = [
        Node("Conv", line, Constant(draw(9, 1, 3)), group=9),
        Node("MaxPool", line, kernel_shape=[3]),
        Node("Resize", line, None, Constant([1, 1, 2], "float32"), mode="linear"),
    ]
    make_graph(nodes).check(ulna, "--backends", "CpuAcc", atol=1e-6)


def test_volumes_need_no_fallback(ulna):
    volume = Draw(1)(2, 3, 5, 6, 7)
    window = {"kernel_shape": [3, 2, 3], "strides": [2, 1, 3], "pads": [1, 0, 2, 0, 1, 1]}
    nodes = [Node("MaxPool", volume, dilations=[1, 2, 1], **window), Node("AveragePool", volume, **window)]
    nodes += [Node("Resize", volume, None, Constant([1, 1, 2, 0.5, 3], "f"), mode=m) for m in ("nearest", "linear")]
    make_graph(nodes).check(ulna, "--backends", "CpuAcc", atol=1e-6)


FAULTS = [
    (Node("Conv", ones(1, 2, 5), ones(3, 2, 2), strides=[0]), "'strides' must have"),
    (Node("Conv", ones(1, 2, 5), ones(3, 2, 2), kernel_shape=[3]), "'kernel_shape' differs"),
    (Node("Conv", ones(1, 1, 1, 1, 1, 1), ones(1, 1, 1, 1, 1, 1)), "not supported on 4 spatial axes"),
    (Node("ConvTranspose", ones(1, 3, 5), ones(3, 2, 2), group=2), "do not divide"),
    (Node("ConvTranspose", ones(1, 1, 2), ones(1, 1, 2), pads=[4, 4]), "leaves nothing"),
    (Node("MaxPool", ones(1, 1, 3)), "'kernel_shape' is missing"),
    (Node("MaxUnpool", ones(1, 1, 1), np.array([[[7]]]), kernel_shape=[2]), "out of range"),
    (Node("Col2Im", ones(1, 4, 3), Constant([4, 4]), Constant([2, 2])), "has 9 blocks"),
    (Node("Resize", ones(1, 1, 2), None, Constant([1, 1, np.nan], "float32")), "cannot scale"),
    (Node("Resize", ones(1, 1, 2), None, Constant([1, 1, 1e20], "float32")), "cannot be resized"),
    (Node("GridSample", ones(1, 1, 2, 2), ones(1, 2, 2, 3)), "does not suit"),
    (Node("RoiAlign", ones(1, 1, 2, 2), ones(1, 4), np.array([-1])), "out of range"),
    (Node("RoiAlign", ones(1, 1, 2, 2), np.array([[0, 0, 1e9, 1]], "float32"), np.array([0])), "samples along"),
    (Node("GRU", ones(2, 1, 3), ones(1, 6, 3), ones(1, 5, 2)), "input 2 must be"),
    (Node("RNN", ones(2, 1, 3), ones(1, 2, 3), ones(1, 2, 2), None, np.array([3], "int32")), "the length 3"),
    (Node("RNN", ones(2, 1, 3), ones(1, 2, 3), ones(1, 2, 2), activations=["Softsign"]), "Softsign is not supported"),
    (Node("STFT", ones(1, 4, 1), Constant(1), ones(5)), "no frame of 5"),
]


@pytest.mark.parametrize(("node", "words"), FAULTS, ids=[words for _, words in FAULTS])
def test_says_what_is_wrong(ulna, node, words):
    assert words in refusal(ulna, node)
