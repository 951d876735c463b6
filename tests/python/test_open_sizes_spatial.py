"""Convolutions, pools, resizes, samplers, recurrences and transforms go through many shapes on one engine. They must
give what ONNX Runtime gives, and compile only a few times."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pytest
import ulna
from onnx_builder import Graph, assert_same, run_onnxruntime
from oracle import run_litert
from tflite_builder import Model, table

rng = np.random.default_rng(0)

# As batch, height and width. Each side takes every remainder by 2, 3 and 4, and some sizes are equal by chance.
IMAGES = [(2, 8, 8), (3, 9, 14), (2, 23, 9), (4, 10, 11), (8, 8, 8), (2, 64, 37), (5, 13, 12), (2, 12, 131)]
# A size of 0 or 1, of an input or of a result, is compiled apart.
TINY_IMAGES = [(1, 9, 8), (2, 4, 5), (2, 3, 3), (1, 5, 4), (3, 6, 3), (0, 8, 8)]


def uniform(*shape: int, low: float = -1, high: float = 1) -> np.ndarray:
    return rng.uniform(low, high, shape).astype(np.float32)


def open_input(g: Graph, *shape: int | str, dtype: str = "f4") -> str:
    return g.input(np.zeros((), dtype), shape)


def check(g: Graph, runs: Iterable[Sequence[np.ndarray]], atol: float = 1e-5) -> int:
    """Returns the number of compiles."""
    model = g.to_model()
    engine = ulna.load(model.SerializeToString(), threads=1)
    for inputs in runs:
        assert_same(engine.run(*inputs), run_onnxruntime(model, inputs), atol=atol)
    return engine.compile_stats.compiles


def list_images(sizes: Iterable[tuple[int, int, int]]) -> list[list[np.ndarray]]:
    return [[uniform(batch, 4, height, width)] for batch, height, width in sizes]


def make_image_model(name: str, *operands: np.ndarray | None, opset: int = 21, **attributes: Any) -> Graph:
    g = Graph(opset)
    g.output(g.op(name, open_input(g, "batch", 4, "height", "width"), *operands, **attributes))
    return g


def check_one_compile(g: Graph, atol: float = 1e-5) -> None:
    assert check(g, list_images(IMAGES), atol) == 1
    check(g, list_images([IMAGES[0], *TINY_IMAGES[:-1], IMAGES[1]]), atol)


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"pads": [1, 0, 2, 1], "strides": [2, 3]},
        {"pads": [2] * 4, "dilations": [2, 2]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
        {"auto_pad": "SAME_LOWER", "strides": [3, 2]},
    ],
    ids=str,
)
def test_convolution(attributes, groups):
    check_one_compile(make_image_model("Conv", uniform(8, 4 // groups, 3, 3), uniform(8), group=groups, **attributes))


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize(
    "attributes",
    [
        {"pads": [1] * 4},
        {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 0]},
        {"strides": [2, 3], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
    ],
    ids=str,
)
def test_transposed_convolution(attributes, groups):
    check_one_compile(make_image_model("ConvTranspose", uniform(4, 2, 3, 3), group=groups, **attributes))


@pytest.mark.parametrize(
    ("name", "more"), [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})], ids=str
)
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [2, 2], "strides": [2, 2]},
        {"kernel_shape": [3, 3], "strides": [2, 3], "pads": [1, 1, 1, 0]},
        # Rounding up would start a window in the padding.
        {"kernel_shape": [2, 2], "strides": [2, 3], "pads": [1] * 4},
        {"kernel_shape": [3, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"},
    ],
    ids=str,
)
def test_pool(name, more, ceil_mode, attributes):
    check_one_compile(make_image_model(name, ceil_mode=ceil_mode, **attributes, **more))


@pytest.mark.parametrize("name", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
def test_global_pool(name):
    check_one_compile(make_image_model(name), atol=1e-4)


def test_an_empty_batch_keeps_its_open_sizes():
    g = make_image_model("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    assert check(g, list_images((0, height, width) for _, height, width in IMAGES)) == 1


@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [3, 2]},
        {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1, "storage_order": 1},
        {"kernel_shape": [3, 3], "strides": [2, 3], "pads": [1, 1, 1, 0]},
        {"kernel_shape": [2, 3], "dilations": [2, 1], "pads": [1, 2, 1, 0]},
    ],
    ids=str,
)
def test_max_pool_indices(attributes):
    g = Graph()
    g.output(*g.op("MaxPool", open_input(g, "batch", 4, "height", "width"), outputs=2, **attributes))
    check_one_compile(g)


def test_max_pool_indices_of_large_images_are_found_in_strips():
    g = Graph()
    x = open_input(g, 1, 1, "height", "width")
    g.output(*g.op("MaxPool", x, outputs=2, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    assert check(g, ([uniform(1, 1, height, width)] for height, width in [(1200, 900), (1500, 811), (1302, 7)])) == 1


@pytest.mark.parametrize("name", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("pad", [0, 1])
def test_a_volume_that_is_pooled_by_planes_may_shrink(name, pad):
    g = Graph()
    x = open_input(g, "batch", 3, "depth", "height", "width")
    g.output(g.op(name, x, kernel_shape=[2, 3, 3], strides=[2, 1, 2], pads=[pad] * 6))
    sizes = [(2, 6, 9, 151), (3, 5, 7, 8), (2, 4, 12, 70), (2, 7, 5, 33)]
    assert check(g, ([uniform(batch, 3, *rest)] for batch, *rest in sizes)) == 1


def test_a_nearest_resize_that_picks_from_planes_follows_the_sizes():
    check_one_compile(make_image_model("Resize", None, np.array([1, 1, 0.5, 0.25], "f4"), mode="nearest"))


def test_max_unpool():
    g = Graph()
    x, window = open_input(g, "batch", 4, "height", "width"), {"kernel_shape": [2, 2], "strides": [2, 2]}
    g.output(g.op("MaxUnpool", *g.op("MaxPool", x, outputs=2, **window), **window))
    assert check(g, list_images((2 + k, 4 + 2 * k, 30 - 4 * k) for k in range(5))) == 1


@pytest.mark.parametrize("scales", [(2, 2), (0.5, 0.5), (3, 1.5), (1, 4)], ids=str)
@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "nearest"},
        {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "ceil"},
        {"mode": "linear"},
        {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"},
    ],
    ids=str,
)
def test_resize_by_scales(attributes, scales):
    check_one_compile(make_image_model("Resize", None, np.array([1, 1, *scales], "f4"), **attributes), atol=1e-4)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample(mode):
    check_one_compile(make_image_model("Upsample", np.array([1, 1, 2, 2], "f4"), opset=9, mode=mode))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_to_a_multiple_of_the_sizes(mode):
    g = Graph()
    x = open_input(g, "batch", 4, "height", "width")
    g.output(g.op("Resize", x, None, None, g.op("Mul", g.op("Shape", x), np.array([1, 1, 2, 3])), mode=mode))
    check_one_compile(g, atol=1e-4)


TRANSFORMATIONS = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners", "tf_half_pixel_for_nn"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
each_resize = pytest.mark.parametrize(
    "attributes",
    [
        {"coordinate_transformation_mode": transformation, **method}
        for transformation in TRANSFORMATIONS
        for method in [{"mode": "linear"}, *({"nearest_mode": rounding} for rounding in ROUNDINGS)]
    ],
    ids=lambda attributes: "-".join(attributes.values()),
)


def check_like_fixed_sizes(g: Graph, runs: Sequence[Sequence[np.ndarray]]) -> int:
    """Like check(), and the bits must also be those of a model that declares each run's sizes."""
    model = g.to_model()
    engine = ulna.load(model.SerializeToString(), threads=1)
    for inputs in runs:
        for declared, given in zip(model.graph.input, inputs, strict=True):
            for dim, size in zip(declared.type.tensor_type.shape.dim, given.shape, strict=True):
                dim.dim_value = size
        outputs = engine.run(*inputs)
        assert_same(outputs, run_onnxruntime(model, inputs), atol=1e-4)
        np.testing.assert_array_equal(outputs[0], ulna.load(model.SerializeToString(), threads=1).run(*inputs)[0])
    return engine.compile_stats.compiles


@each_resize
def test_resize_to_the_sizes_of_another_image(attributes):
    g = Graph()
    x, like = open_input(g, "batch", 4, "height", "width"), open_input(g, "rows", "columns")
    sizes = g.op("Concat", g.op("Shape", x, end=2), g.op("Shape", like), axis=0)
    g.output(g.op("Resize", x, None, None, sizes, **attributes))

    def make_runs(sizes: Iterable[Sequence[int]]) -> list[list[np.ndarray]]:
        return [[uniform(2, 4, height, width), uniform(rows, columns)] for height, width, rows, columns in sizes]

    changing = [(4, 6, 8, 12), (7, 5, 13, 9), (14, 26, 46, 22), (12, 9, 4, 3), (2, 300, 82, 77)]
    changing += [sizes for sizes in rng.integers(2, 60, (20, 4)).tolist() if len(set(sizes)) == 4]
    equal = [(5, 6, 5, 9), (5, 6, 7, 6), (8, 8, 8, 8)]
    # These would not leave an axis as it is, so they must ask whether its size stays.
    transformation = attributes["coordinate_transformation_mode"]
    asks = transformation.startswith("tf") or (transformation == "align_corners" and "mode" not in attributes)
    assert check_like_fixed_sizes(g, make_runs(changing if asks else equal + changing + equal)) == 1
    check_like_fixed_sizes(g, make_runs([(1, 5, 4, 1), (1, 7, 3, 1), (6, 1, 1, 1), (9, 1, 1, 1), (8, 8, 8, 8)]))


@each_resize
def test_resize_to_fixed_sizes(attributes):
    g = make_image_model("Resize", None, None, np.array([21, 16]), axes=[2, 3], **attributes)
    assert check_like_fixed_sizes(g, list_images(IMAGES)) == 1


@pytest.mark.parametrize("transformation", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "cubic"},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
        {"mode": "cubic", "antialias": 1},
        {"mode": "linear", "antialias": 1, "exclude_outside": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("target", ["scales", "fixed sizes", "open sizes"])
def test_cubic_and_antialiased_resize(target, attributes, transformation):
    g = Graph()
    x, like = open_input(g, "batch", 4, "height", "width"), open_input(g, "rows", "columns")
    operands = {
        "scales": [np.float32([0.5, 1.5])],
        "fixed sizes": [None, np.array([5, 64])],
        "open sizes": [None, g.op("Shape", like)],
    }[target]
    g.output(
        g.op("Resize", x, None, *operands, axes=[2, 3], coordinate_transformation_mode=transformation, **attributes)
    )
    # The height shrinks by many ratios, and the width grows.
    sizes = [(12, 6, 5, 9), (40, 10, 3, 31), (8, 20, 7, 22), (90, 2, 11, 40), (22, 30, 2, 33)]
    runs = [[uniform(2, 4, height, width), uniform(rows, columns)] for height, width, rows, columns in sizes]
    assert check(g, runs, atol=1e-4) == 1


@each_resize
def test_resize_by_inexact_scales(attributes):
    g = make_image_model("Resize", None, np.array([1, 1, 0.7, 5 / 3], "f4"), **attributes)
    assert check_like_fixed_sizes(g, list_images([*IMAGES, (2, 20, 30), (2, 90, 27)])) == 1


@pytest.mark.parametrize("scale", [0.1, 1 / 3, 0.7, 0.9, 1.3, 2.1, np.pi], ids="{:.2f}".format)
def test_a_scaled_size_is_rounded_in_float32(scale):
    """90 * 1.3 is just below 117 in float32, but 10 * 1.3 is 13."""
    g = Graph()
    g.output(g.op("Resize", open_input(g, 1, 1, "length"), None, np.array([1, 1, scale], "f4"), mode="linear"))
    engine = ulna.load(g.to_model().SerializeToString(), threads=1)
    for length in range(20, 1300):
        assert engine.run(uniform(1, 1, length))[0].shape[2] == int(np.float32(scale) * np.float32(length))
    # At worst, one for each power of two.
    assert engine.compile_stats.compiles <= 8


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("spatial", [1, 3])
def test_resize_of_signals_and_volumes(mode, spatial):
    g = Graph()
    x = open_input(g, 2, 3, *"dhw"[:spatial])
    g.output(g.op("Resize", x, None, None, np.array([2, 3, 7, 4, 9][: 2 + spatial]), mode=mode))
    assert check_like_fixed_sizes(g, [[uniform(2, 3, *rng.integers(2, 12, spatial))] for _ in range(10)]) == 1


@pytest.mark.parametrize(("corners", "centres"), [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_tflite_resize_to_the_sizes_of_another_image(name, corners, centres):
    model = Model()
    g = model.main
    x, like = g.input([1, 1, 1, 3], shapeSignature=[1, -1, -1, 3]), g.input([1, 1], shapeSignature=[-1, -1])
    size = g.op("SHAPE", [like], table("ShapeOptions", outType=2), g.tensor([2], "int32"))
    kind = "ResizeBilinearOptions" if name == "RESIZE_BILINEAR" else "ResizeNearestNeighborOptions"
    g.output(g.op(name, [x, size], table(kind, alignCorners=corners, halfPixelCenters=centres), g.tensor([1, 1, 1, 3])))
    engine = ulna.load(model.to_bytes(), threads=1)
    for height, width, rows, columns in [(4, 4, 8, 8), (5, 6, 5, 6), *rng.integers(2, 60, (30, 4))]:
        inputs = [uniform(1, height, width, 3), uniform(rows, columns)]
        np.testing.assert_allclose(engine.run(*inputs)[0], run_litert(model.to_bytes(), inputs)[0], atol=1e-5)
    assert engine.compile_stats.compiles == 1


def test_nearest_resize_of_ever_longer_signals():
    g = Graph()
    g.output(g.op("Resize", open_input(g, 1, 2, "length"), None, np.array([1, 1, 3], "f4")))
    assert check(g, ([uniform(1, 2, length)] for length in (5, 2000, 5001, 4000, 100_000, 7))) <= 3


@pytest.mark.parametrize(
    ("operands", "attributes"),
    [
        ([np.array([1, 1, 0.7, 1.3], "f4")], {"coordinate_transformation_mode": "half_pixel_symmetric"}),
        ([None, np.array([16, 16])], {"axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"}),
    ],
    ids=["symmetric", "aspect ratio"],
)
def test_a_resize_that_depends_on_the_sizes_leaves_the_batch_open(operands, attributes):
    g = make_image_model("Resize", None, *operands, **attributes)
    assert check(g, list_images((batch, 10, 9) for batch in (2, 5, 3)), atol=1e-4) == 1
    check(g, list_images(IMAGES), atol=1e-4)


@pytest.mark.parametrize(("name", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
@pytest.mark.parametrize("has_lengths", [False, True])
def test_recurrence(name, gates, direction, has_lengths):
    g = Graph()
    directions = 2 if direction == "bidirectional" else 1
    x = open_input(g, "length", "batch", 5)
    lengths = open_input(g, "batch", dtype="i4") if has_lengths else None
    weights = uniform(directions, gates * 6, 5), uniform(directions, gates * 6, 6) / 2, uniform(directions, gates * 12)
    g.output(*g.op(name, x, *weights, lengths, outputs=2, hidden_size=6, direction=direction))

    def make_inputs(length: int, batch: int) -> list[np.ndarray]:
        return [uniform(length, batch, 5), rng.integers(1, length + 1, batch, np.int32)][: 1 + has_lengths]

    assert check(g, (make_inputs(*sizes) for sizes in [(5, 5), (2, 3), (40, 2), (7, 17), (6, 6)])) == 1
    check(g, (make_inputs(*sizes) for sizes in [(3, 2), (1, 2), (4, 1), (1, 1)]))


@pytest.mark.parametrize(("frame", "hop"), [(16, 4), (20, 8), (8, 12)])
def test_short_time_fourier_transform(frame, hop):
    g = Graph()
    g.output(g.op("STFT", open_input(g, "batch", "length", 1), np.int64(hop), uniform(frame)))
    assert check(g, ([uniform(2 + length % 3, length, 1)] for length in [*range(48, 62), 1000]), atol=1e-4) == 1
    check(g, ([uniform(1, length, 1)] for length in (50, frame, frame + 1, frame + hop)), atol=1e-4)


@pytest.mark.parametrize("inverse", [0, 1])
def test_fourier_transform(inverse):
    g = Graph()
    g.output(g.op("DFT", open_input(g, "batch", "length", 2), inverse=inverse))
    assert check(g, ([uniform(batch, length, 2)] for batch, length, _ in IMAGES), atol=1e-3) == 1


def make_boxes(count: int, side: float) -> np.ndarray:
    corners = uniform(count, 2, low=0, high=side / 2)
    return np.concatenate([corners, corners + uniform(count, 2, low=1, high=side / 2)], axis=1)


@pytest.mark.parametrize("limit", [8, 2**63 - 1])
def test_non_max_suppression(limit):
    g = Graph()
    boxes, scores = open_input(g, 1, "boxes", 4), open_input(g, 1, 3, "boxes")
    taken = g.op("NonMaxSuppression", boxes, scores, np.array([limit]), np.float32([0.4]), np.float32([0.2]))
    g.output(taken, g.op("Gather", boxes, g.op("Gather", taken, np.int64(2), axis=1), axis=1))
    # One for each side of the graph break.
    assert check(g, ([make_boxes(count, 50)[None], uniform(1, 3, count)] for count in (20, 9, 33, 200, 7, 15))) == 2
    check(g, ([make_boxes(count, 50)[None], uniform(1, 3, count)] for count in (20, 1, 2, 3, 8, 2, 1)))


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(mode):
    g = Graph()
    x = open_input(g, "batch", 4, "height", "width")
    regions = open_input(g, "regions", 4), open_input(g, "regions", dtype="i8")
    g.output(g.op("RoiAlign", x, *regions, output_height=3, output_width=2, sampling_ratio=2, mode=mode))

    def make_inputs(count: int, batch: int, height: int, width: int) -> list[np.ndarray]:
        return [uniform(batch, 4, height, width), make_boxes(count, height + 3), rng.integers(0, batch, count)]

    assert check(g, (make_inputs(2 + 5 * k, *sizes) for k, sizes in enumerate(IMAGES)), atol=1e-4) == 1
    check(g, (make_inputs(count, 1, 5, 6) for count in (3, 1, 0, 4)), atol=1e-4)


def make_grid_sample(**attributes: Any) -> Graph:
    g = Graph()
    inputs = open_input(g, "batch", 4, "height", "width"), open_input(g, "batch", "rows", "columns", 2)
    g.output(g.op("GridSample", *inputs, **attributes))
    return g


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(("padding_mode", "align_corners"), [("zeros", 0), ("border", 1), ("reflection", 0)])
def test_grid_sample(mode, padding_mode, align_corners):
    g = make_grid_sample(mode=mode, padding_mode=padding_mode, align_corners=align_corners)
    runs = ([uniform(n, 4, height, width), uniform(n, width // 2, height, 2) * 1.2] for n, height, width in IMAGES)
    assert check(g, runs, atol=1e-4) == 1


def test_a_large_grid_is_cut_into_strips():
    runs = ([uniform(2, 4, 9, 8), uniform(2, rows, 301, 2)] for rows in (5, 400, 433, 7))
    assert check(make_grid_sample(), runs, atol=1e-4) == 2


def test_affine_grid():
    g = Graph()
    x = open_input(g, "batch", 4, "height", "width")
    g.output(g.op("AffineGrid", open_input(g, "batch", 2, 3), g.op("Shape", x)))
    assert check(g, ([image, uniform(len(image), 2, 3)] for (image,) in list_images(IMAGES))) == 1


def test_deformable_convolution():
    g = Graph(22)
    x, offsets = open_input(g, "batch", 4, "height", "width"), open_input(g, "batch", 18, "height", "width")
    g.output(g.op("DeformConv", x, uniform(3, 4, 3, 3), offsets, pads=[1] * 4))
    runs = ([uniform(n, 4, height, width), uniform(n, 18, height, width)] for n, height, width in IMAGES)
    assert check(g, runs, atol=1e-4) == 1
