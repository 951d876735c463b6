"""Operators that are composed from gathered windows: their results where they are cut into strips, and their memory.
Also pools whose window is larger than their image."""

import numpy as np
import pytest
from onnx_builder import Graph, assert_same, run_onnxruntime

rng = np.random.default_rng(0)


def uniform(*shape: int, low: float = -1, high: float = 1) -> np.ndarray:
    return rng.uniform(low, high, shape).astype(np.float32)


def check_in_little_memory(ulna, g: Graph, backends: str = "CpuAcc", atol: float = 0) -> None:
    """The limit is three times the inputs and outputs, and 16 MiB for a strip's temporaries."""
    expected = run_onnxruntime(g.to_model(), g.values)
    limit = 3 * sum(x.nbytes for x in [*g.values, *expected]) + (16 << 20)
    assert_same(g.run(ulna, "--backends", backends, "--max-memory", limit), expected, atol=atol)


@pytest.mark.parametrize(
    ("shape", "dtype", "attributes"),
    [
        ((1, 2, 400, 500), "f4", {"kernel_shape": [5, 5], "pads": [2] * 4}),
        ((3, 50, 60, 70), "f4", {"kernel_shape": [4, 3], "strides": [1, 2], "dilations": [3, 2], "pads": [2, 1, 3, 2]}),
        ((1, 1, 500, 400), "i1", {"kernel_shape": [7, 2], "strides": [2, 1], "ceil_mode": 1, "storage_order": 1}),
        ((1, 2, 40, 50, 60), "f8", {"kernel_shape": [3, 4, 3], "pads": [1] * 6, "storage_order": 1}),
        ((1, 1, 100_000), "f4", {"kernel_shape": [60], "pads": [30, 30]}),
        ((1, 1, 100_000), "f4", {"kernel_shape": [30], "pads": [20, 25], "strides": [2], "dilations": [3]}),
    ],
)
def test_max_pool_indices(ulna, shape, dtype, attributes):
    g = Graph()
    # Few distinct values, so that most windows have ties.
    g.output(*g.op("MaxPool", g.input(rng.integers(-9, 9, shape).astype(dtype)), outputs=2, **attributes))
    check_in_little_memory(ulna, g)


# The tolerances are for float32 positions, whose last bit is 3e-5 of a pixel at 500, and for the order of the sums.


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_grid_sample(ulna, mode):
    g = Graph()
    g.output(g.op("GridSample", g.input(uniform(2, 4, 50, 60)), g.input(uniform(2, 300, 301, 2)), mode=mode))
    check_in_little_memory(ulna, g, atol=1e-4)


@pytest.mark.parametrize("sampling_ratio", [0, 3])
def test_roi_align(ulna, sampling_ratio):
    g = Graph()
    boxes = np.concatenate([uniform(301, 2, low=0, high=10), uniform(301, 2, low=12, high=30)], axis=1)
    inputs = g.input(uniform(2, 64, 30, 30)), g.input(boxes), g.input(rng.integers(0, 2, 301))
    g.output(g.op("RoiAlign", *inputs, output_height=7, output_width=7, sampling_ratio=sampling_ratio))
    check_in_little_memory(ulna, g, atol=1e-4)


def test_deformable_convolution(ulna):
    g = Graph()
    image, offsets, mask = (g.input(uniform(2, channels, 71, 90)) for channels in (32, 36, 18))
    g.output(g.op("DeformConv", image, uniform(4, 32, 3, 3), offsets, None, mask, pads=[1] * 4, offset_group=2))
    check_in_little_memory(ulna, g, atol=1e-3)


@pytest.mark.parametrize(("size", "antialias"), [(1101, 0), (50, 1)])
def test_cubic_resize(ulna, size, antialias):
    g = Graph()
    sizes = np.array([1, 4, size, size])
    image = g.input(uniform(1, 4, 500, 600))
    g.output(g.op("Resize", image, None, None, sizes, mode="cubic", antialias=antialias, exclude_outside=1))
    check_in_little_memory(ulna, g, atol=1e-3)


@pytest.mark.parametrize("hop", [16, 100, 700])
def test_short_time_fourier_transform(ulna, hop):
    g = Graph()
    g.output(g.op("STFT", g.input(uniform(1, 100_001, 1)), np.array(hop), uniform(256)))
    expected = run_onnxruntime(g.to_model(), g.values)
    assert_same(g.run(ulna, "--max-memory", 6 * expected[0].nbytes + (4 << 20)), expected, atol=1e-3)


def test_columns_to_image(ulna):
    g = Graph()
    columns = g.input(rng.integers(0, 9, (1, 9, 600 * 700)).astype(np.float32))
    g.output(g.op("Col2Im", columns, np.array([600, 700]), np.array([3, 3]), pads=[1] * 4))
    check_in_little_memory(ulna, g, "CpuAcc,CpuRef")


@pytest.mark.parametrize("operator", ["GatherElements", "ScatterElements"])
def test_an_index_for_each_element(ulna, operator):
    g = Graph()
    shape = (4, 20, 100, 200)
    operands = [g.input(uniform(*shape)), g.input(rng.integers(-4, 4, shape))]
    g.output(g.op(operator, *operands, *([g.input(uniform(*shape))] if operator == "ScatterElements" else [])))
    check_in_little_memory(ulna, g)


@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    ("operator", "opset", "outputs", "options"),
    [
        ("MaxPool", 21, 1, {}),
        ("MaxPool", 21, 2, {}),
        ("AveragePool", 21, 1, {}),
        ("AveragePool", 21, 1, {"count_include_pad": 1}),
        ("AveragePool", 17, 1, {}),
        ("AveragePool", 17, 1, {"count_include_pad": 1}),
        ("LpPool", 21, 1, {}),
    ],
)
def test_a_pool_window_larger_than_its_image(ulna, operator, opset, outputs, options, ceil_mode):
    g = Graph(opset)
    x = g.input(uniform(2, 3, 2, 5))
    windows = [
        {"kernel_shape": [3, 2], "strides": [2, 2]},
        {"kernel_shape": [5, 7], "strides": [3, 3], "pads": [1, 0, 0, 1]},
        {"kernel_shape": [4, 6], "strides": [3, 2], "auto_pad": "VALID"},
        {"kernel_shape": [5, 2], "strides": [2, 1]},  # It has no place.
    ]
    if opset >= 19:
        windows.append({"kernel_shape": [3, 2], "strides": [4, 1], "dilations": [2, 1], "pads": [1, 0, 0, 0]})
    for window in windows:
        results = g.op(operator, x, outputs=outputs, ceil_mode=ceil_mode, **window, **options)
        g.output(*([results] if outputs == 1 else results))
    g.check(ulna, "--backends", "CpuAcc", atol=1e-6)  # The order of the sums.


def test_a_pool_window_far_larger_than_its_image_is_refused(ulna):
    g = Graph()
    g.output(g.op("MaxPool", g.input(uniform(1, 1, 2)), kernel_shape=[6], strides=[2]))
    assert "a window of 6 does not fit into 2 elements" in ulna.error("bench", g.save(ulna.folder / "m.onnx"))
