"""Branches, loops, graph breaks, state and signatures, against LiteRT."""

import numpy as np
import pytest
from calls import RESET, Call, call_litert, call_ulna
from control_models import (
    COUNT,
    HANDLE,
    accumulator,
    add,
    assign,
    branch,
    concat,
    f32,
    handle,
    i32,
    less,
    loop,
    mul,
    read,
    repeat,
    ring_buffer,
    routine,
)
from oracle import run_litert
from tflite_builder import Model, table

ROW = ("float32", (3,))
X = f32([1, -2, 3])


@pytest.fixture
def agree(ulna):
    """Expects LiteRT's outputs, exactly, from successive calls. Returns the first graph break, if any."""

    def check(model, *steps):
        path = model.save(ulna.folder / "m.tflite")
        calls = [Call(step) if isinstance(step, list) else step for step in steps]
        expected = call_litert(path, calls)
        for backend in "CpuAcc", "CpuRef":
            for found, wanted in zip(call_ulna(path, calls, expected, backend), expected, strict=True):
                for a, b in zip(found, wanted, strict=True):
                    np.testing.assert_array_equal(a, b, strict=True)
        return ulna.json("inspect", path)["cut"]

    return check


def doubled(graph, x):
    return [mul(graph, x, f32(2))]


def twice_as_long(graph, x):
    return [concat(graph, [x, x])]


def if_model():
    model = Model()
    main = model.main
    flag, x = main.input((1,), "bool", name="flag"), main.input((3,))
    before = add(main, x, f32(1))
    main.output(branch(main, flag, before, ROW, doubled, twice_as_long), add(main, before, x), x)
    return model


def test_a_branch_on_data_may_give_either_shape(agree):
    calls = [[np.array([flag]), X * k] for k, flag in enumerate([True, False, False, True])]
    assert "(IF) depends on the values of 'flag'" in agree(if_model(), *calls)


def test_a_branch_on_a_shape_is_inlined(agree):
    model = Model()
    main = model.main
    x = main.input((3,))
    size = main.op("SHAPE", [x], table("ShapeOptions", outType=2), main.tensor((1,), "int32"))
    main.output(branch(main, less(main, size, i32([4])), x, ROW, doubled, twice_as_long))
    assert agree(model, [X], [f32(range(5))], [X]) is None


@pytest.mark.parametrize("trips", [0, 1, 7, 255, 256, 257, 1000])
def test_a_counted_loop_is_unrolled_up_to_a_limit(agree, trips):
    model = Model()
    main = model.main
    main.output(repeat(main, i32(trips), main.input((3,)), ROW, lambda g, _, x: add(g, x, X)))
    assert (agree(model, [X], [-X]) is None) == (trips <= 256)


def test_a_loop_may_be_counted_by_an_input_and_grow_from_nothing(agree):
    model = Model()
    main = model.main
    trips, x = main.input((), "int32"), main.input((3,))
    empty = main.op("SLICE", [x, i32([0]), i32([0])], out=main.tensor((0,)))
    main.output(repeat(main, trips, empty, ROW, lambda g, _, y: concat(g, [add(g, y, f32(1)), X])))
    assert "WHILE" in agree(model, *[[i32(n), X] for n in (3, 1, 6, 3, 300)])


@pytest.mark.parametrize("counted_by_input", [False, True])
def test_a_body_may_slice_by_its_counter(agree, counted_by_input):
    def step(graph, counter, total):
        begin = graph.op("RESHAPE", [counter, i32([1])], out=graph.tensor((1,), "int32"))
        return add(graph, total, graph.op("SLICE", [f32(np.arange(12) ** 2), begin, i32([3])]))

    model = Model()
    main = model.main
    trips, x = main.input((), "int32"), main.input((3,))
    main.output(repeat(main, trips if counted_by_input else i32(6), x, ROW, step))
    assert (agree(model, [i32(4), X], [i32(9), X], [i32(0), X]) is not None) == counted_by_input


def test_loops_and_branches_nest(agree):
    scalar = ("float32", (1,))

    def inner(graph, _, x):
        return branch(graph, less(graph, x, f32(20)), x, scalar, doubled, lambda g, y: [add(g, y, f32(-17))])

    model = Model()
    main = model.main
    main.output(repeat(main, i32(5), main.input((1,)), scalar, lambda g, k, x: repeat(g, k, x, scalar, inner)))
    assert "(IF)" in agree(model, [f32([1])], [f32([33])], [f32([1])])


def test_a_loop_may_swap_its_values_and_stop_on_them(agree):
    model = Model()
    main = model.main
    main.output(
        *loop(
            main,
            [main.input((), "int32"), i32(1)],
            [COUNT, COUNT],
            lambda g, a, _: [less(g, a, i32(1000))],
            lambda g, a, b: [b, add(g, a, b, "int32")],
        )
    )
    agree(model, [i32(1)], [i32(2000)], [i32(7)])


def test_sizes_and_axes_may_be_inputs(agree):
    model = Model()
    main = model.main
    x, shape, order = main.input((12,)), main.input((2,), "int32", name="shape"), main.input((2,), "int32")
    matrix = main.op("RESHAPE", [add(main, x, x), shape], out=main.tensor((1, 1)))
    main.output(main.op("TRANSPOSE", [matrix, order]), main.op("RESHAPE", [x, shape]), shape)
    cases = [([3, 4], [1, 0]), ([3, 4], [0, 1]), ([-1, 2], [1, 0]), ([3, 4], [1, 0])]
    cut = agree(model, *[[f32(np.arange(12) + k), i32(a), i32(b)] for k, (a, b) in enumerate(cases)])
    assert "(RESHAPE) depends on the values of 'shape'" in cut


def test_one_operator_may_need_several_values_and_give_nothing(agree):
    model = Model()
    main = model.main
    x, *indices = main.input((8,)), *(main.input((1,), "int32") for _ in range(3))
    main.output(add(main, main.op("STRIDED_SLICE", [x, *indices], table("StridedSliceOptions")), f32(1)))
    cases = [(0, 8, 2), (0, 8, 3), (6, 1, -2), (4, 4, 1), (0, 8, 2)]
    agree(model, *[[f32(range(8)), *(i32([n]) for n in case)] for case in cases])


@pytest.mark.parametrize("quantized", [False, True])
def test_a_streaming_model_over_twenty_calls_and_after_a_reset(agree, quantized):
    frames = np.random.default_rng(1).integers(-9, 9, (40, 1, 4)).astype("int8" if quantized else "float32")
    calls = [[frame] for frame in frames]
    assert agree(ring_buffer(quantized), *calls[:20], RESET, *calls[20:]) is None


def test_a_loop_may_update_a_variable_through_its_handle(agree):
    def body(graph, counter, trips, variable):
        value = graph.op("READ_VARIABLE", [variable], out=graph.tensor((3,)))
        graph.operator("ASSIGN_VARIABLE", [variable, add(graph, value, X)], [])
        return [add(graph, counter, i32(1), "int32"), trips, variable]

    model = Model()
    main = model.main
    trips = main.input((), "int32")
    assign(main, "v", main.input((3,)))
    loop(main, [i32(0), trips, handle(main, "v")], [COUNT, COUNT, HANDLE], lambda g, k, n, _: [less(g, k, n)], body)
    main.output(read(main, "v", ROW))
    agree(model, [i32(3), X], [i32(0), -X], [i32(5), X])


def test_signatures_share_their_variables(agree):
    plus, scale = Call([f32([3, 5])], "add"), Call([f32([2]), f32([0, 1])], "scale")
    agree(accumulator(), scale, plus, plus, scale, RESET, plus, scale)


def test_the_tool_takes_a_signature_and_its_names(ulna):
    path = accumulator().save(ulna.folder / "m.tflite")
    np.save(ulna.folder / "gain.npy", f32([3]))
    np.save(ulna.folder / "pair.npy", f32([10, 20]))
    assert "values 13 26" in ulna("run", path, "--signature", "scale", "-i", "offset=pair.npy", "-i", "gain.npy").stdout
    assert "values 11 22" in ulna("run", path, "-i", "x=pair.npy").stdout
    assert "'arg0' or 'gain'" in ulna.error("run", path, "--signature", "scale", "-i", "x=pair.npy")
    assert "there is no signature 'train'; it has 'add', 'scale'" in ulna.error("bench", path, "--signature", "train")
    report = ulna.json("inspect", path, "--signature", "scale")
    assert (report["signatures"], report["state_bytes"]) == (["add", "scale"], 8)
    assert [spec["signature_name"] for spec in report["inputs"]] == ["gain", "offset"]
    assert ulna.json("bench", path, "--signature", "scale", "--iterations", 3)["iterations"] == 3


def test_the_tool_copes_with_a_graph_break(ulna):
    path = if_model().save(ulna.folder / "m.tflite")
    assert "The plan is partial, since layer" in ulna("inspect", path, "--dot", "plan.dot").stdout
    assert ulna.json("bench", path, "--iterations", 3)["iterations"] == 3


def test_unsupported_operators_are_listed_from_every_subgraph_that_can_run(ulna):
    def unknown(name):
        return lambda g, x: [g.op(name, [x], out=g.tensor((3,), name=f"in_{name}"), custom=True)]

    model = Model()
    main = model.main
    routine(model, [ROW], unknown("Unreachable"))
    x = unknown("First")(main, main.input((3,)))[0]

    def step(graph, counter, y):
        return branch(graph, less(graph, counter, i32(1)), y, ROW, unknown("Second"), unknown("Third"))

    main.output(repeat(main, i32(2), x, ROW, step))
    message = ulna.error("bench", model.save(ulna.folder / "m.tflite"))
    assert "3 operators" in message
    assert all(f"{name} (custom), at 'in_{name}'" in message for name in ("First", "Second", "Third"))


@pytest.mark.parametrize(
    ("condition", "subgraph", "message"),
    [
        (np.array(True), 0, "its subgraphs nest 65 deep, and the limit is 64"),
        (np.array(True), 5, "there is no subgraph 5"),
        (np.array(True), 1, "it needs 2 values for its subgraph, but has 1"),
        (np.array(True), 2, "is declared as int32, but gets float32 [3]"),
        (np.array(True), 3, "it gives 2 outputs, but the file lists 1"),
        (np.array(True), 4, "the variable 'v' is read before it is assigned"),
        (np.array([True, False]), 0, "its condition must be one bool, but is bool [2]"),
    ],
)
def test_a_broken_call_is_refused(ulna, condition, subgraph, message):
    model = Model()
    routine(model, [ROW, ROW], lambda _, a, b: [a])
    routine(model, [COUNT], lambda _, a: [a])
    routine(model, [ROW], lambda _, a: [a, a])
    routine(model, [ROW], lambda g, _: [read(g, "v", ROW)])
    options = table("IfOptions", thenSubgraphIndex=subgraph)
    model.main.output(model.main.op("IF", [condition, model.main.input((3,))], options))
    assert message in ulna.error("inspect", model.save(ulna.folder / "m.tflite"))


def test_buffers_may_lie_past_the_flatbuffer(ulna):
    """As in a model over 2 GB. The second file is that large, but sparse."""
    model = Model()
    model.main.output(add(model.main, model.main.input((3,)), X * 10))
    weights = model.table.buffers[-1].data.tobytes()
    path = ulna.folder / "m.tflite"
    for offset in 4096, 2**32 + 16:
        model.table.buffers[-1] = table("Buffer", offset=offset, size=len(weights))
        model.save(path)
        assert "lies past its" in ulna.error("inspect", path)
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(weights)
        np.testing.assert_array_equal(ulna.run(path, [X])[0], X * 11)
        if offset == 4096:
            np.testing.assert_array_equal(run_litert(path.read_bytes(), [X])[0], X * 11)
    path.unlink()
