"""Sizes that no expression follows. The first run pins them, and once they change the model gets a graph break."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_builder import Graph, assert_same, run_onnxruntime
from test_open_sizes_onnx import SIZES, SMALL_SIZES, build, ints


def as_float(g, size):
    return g.op("Cast", size, to=TensorProto.FLOAT)


def rounded_down(g, number):
    return g.op("Cast", g.op("Floor", number), to=TensorProto.INT64)


def square_grid(g):
    """As a vision transformer lays its tokens out again."""
    x = g.floats("b", "n*n")
    side = rounded_down(g, g.op("Sqrt", as_float(g, g.size(x, 1))))
    return g.op("Transpose", g.op("Reshape", x, g.join(g.size(x, 0), side, side)))


def fitted_image(g):
    """As torchvision's detectors scale the shorter side to a fixed size."""
    x = g.floats(1, 2, "n", "n+m")
    sides = as_float(g, g.op("Shape", x, start=2))
    scale = g.op("Mul", g.op("Reciprocal", g.op("ReduceMin", sides)), np.float32(40))
    return g.op("Resize", x, None, None, g.join(1, 2, rounded_down(g, g.op("Mul", sides, scale))), mode="linear")


def slice_between_roots(g):
    """One layer reads two such sizes."""
    x = g.floats("n*n+m")
    length = as_float(g, g.size(x, 0))
    begin, end = (rounded_down(g, g.op("Pow", length, np.float32(power))) for power in (0.3, 0.9))
    return g.op("Slice", x, begin, end)


def while_loop(compares_floats):
    """As tf2onnx writes a recurrent layer: the body tests its counter against the length."""

    def case(g):
        x = g.floats("n", 3)
        length = g.scalar(x, 0)

        def is_below(graph, count):
            sides = [graph.op("Identity", side) for side in (count, length)]
            below = graph.op("Less", *(as_float(graph, side) if compares_floats else side for side in sides))
            return graph.op("And", below, below)

        body = Graph(24)
        _, _, count, total = (body.input(value) for value in (np.int64(0), np.True_, np.int64(0), np.ones(3, "f4")))
        following = body.op("Add", count, np.int64(1))
        body.output(is_below(body, following), following, body.op("Add", total, body.op("Gather", x, count)))
        starts = np.int64(0), np.zeros(3, "f4")
        return g.op("Loop", None, is_below(g, np.int64(0)), *starts, body=body, outputs=2)

    return case


CASES = {
    "a square root": square_grid,
    "a kept aspect ratio": fitted_image,
    "two sizes for one layer": slice_between_roots,
    "a loop that compares integers": while_loop(False),
    "a loop that compares floats": while_loop(True),
}


def check(g, engine, sizes):
    inputs = [feed(sizes) for feed in g.feeds]
    assert_same(engine.run(*inputs), run_onnxruntime(g.to_model(), inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_compiling_stops_after_the_first_change(name):
    g, engine = build(CASES[name])
    compiles = []
    for sizes in SIZES:
        check(g, engine, sizes)
        compiles.append(engine.compile_stats.compiles)
    assert compiles[0] == 1
    assert compiles[1] == compiles[-1]
    for sizes in SMALL_SIZES:
        check(g, engine, sizes)


@pytest.mark.parametrize("name", CASES)
def test_inspecting_still_reaches_the_outputs(name):
    g, engine = build(CASES[name])
    for sizes in SIZES[:3]:
        check(g, engine, sizes)
    assert not engine.inspect(*(feed(SIZES[3]) for feed in g.feeds))["later_stages"]


def test_a_size_that_a_layer_works_out_for_itself_is_pinned():
    def case(g):
        x = g.floats("n*n")
        limit = g.op("Sqrt", as_float(g, g.scalar(x, 0)))
        steps = g.op("Range", np.float32(0), limit, np.float32(0.3))
        return g.op("Add", steps, g.op("Slice", x, ints(0), g.op("Shape", steps)))

    g, engine = build(case)
    for sizes in SIZES:
        check(g, engine, sizes)
