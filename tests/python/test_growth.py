"""Loops that extend a tensor, or update a row of it, on each trip: their results, and that their trips share plans.

A run that compiles more than 4,096 plans counts each as 32 trips. So a loop of TRIPS trips passes under SHARED_PLANS
only if it does not compile one for each."""

import numpy as np
import pytest
from control_models import COUNT, add, concat, i32, less, loop, repeat
from onnx_builder import Graph, assert_same
from tflite_builder import Model, table

TRIPS = 4500
SHARED_PLANS = ("--max-loop-trips", 3 * TRIPS)
TRUE = np.array(True)
rng = np.random.default_rng(0)


def integers(*shape: int) -> np.ndarray:
    """Small ones, so that sums are exact."""
    return rng.integers(-3, 4, shape).astype(np.float32)


def body_of(*states: np.ndarray) -> tuple[Graph, str, list[str]]:
    """A body that never ends its loop, its trip's number, and its states, whose sizes may change."""
    body = Graph()
    trip = body.input(np.int64(0))
    body.output(body.op("Identity", body.input(TRUE)))
    return body, trip, [body.input(x, [None] * x.ndim) for x in states]


def sequence_body() -> tuple[Graph, str, str]:
    body, trip, _ = body_of()
    sequence = body.input(np.float32(0))
    tensor = type(body.proto.input[-1].type)()
    tensor.tensor_type.elem_type = body.proto.input[-1].type.tensor_type.elem_type
    body.proto.input[-1].type.sequence_type.elem_type.CopyFrom(tensor)
    return body, trip, sequence


def as_float(g: Graph, trip: str) -> str:
    return g.op("Cast", trip, to=1)


@pytest.mark.parametrize(("axis", "backwards"), [(0, 0), (0, 1), (1, 0), (2, 1)])
def test_scan(ulna, axis, backwards):
    body = Graph()
    total = body.op("Add", body.input(integers(2, 3)), body.input(integers(2, 3)))
    body.output(total, body.op("Neg", total))
    g = Graph()
    start, rows = g.input(integers(2, 3)), g.input(np.moveaxis(integers(TRIPS, 2, 3), 0, axis).copy())
    ways = {"scan_input_axes": [axis], "scan_output_axes": [axis]}
    ways |= {"scan_input_directions": [backwards], "scan_output_directions": [backwards]}
    g.output(*g.op("Scan", start, rows, body=body, num_scan_inputs=1, outputs=2, **ways))
    g.check(ulna, *SHARED_PLANS, "--backends", "CpuAcc")


@pytest.mark.parametrize("trips", [0, 1, 2, 3, 256, 257, TRIPS])
@pytest.mark.parametrize(("axis", "order"), [(0, "xr"), (1, "rx"), (1, "rxr"), (2, "xrr")])
def test_concat_onto_a_carried_tensor(ulna, trips, axis, order):
    x = integers(2, 1, 3)
    body, trip, (grown,) = body_of(x)
    parts = [grown if part == "x" else body.op("Add", as_float(body, trip), integers(2, 1, 3)) for part in order]
    body.output(body.op("Concat", *parts, axis=axis))
    g = Graph()
    count = g.input(np.int64(trips)) if axis == 0 else np.int64(trips)
    g.output(g.op("Loop", count, TRUE, g.input(x), body=body))
    g.check(ulna, *SHARED_PLANS)


def test_an_unrolled_loop_of_constants_is_not_folded_trip_by_trip(ulna):
    x = integers(1, 8192)
    body, trip, (grown,) = body_of(x)
    body.output(body.op("Concat", grown, body.op("Add", as_float(body, trip), x), axis=0))
    g = Graph()
    g.output(g.op("Add", g.input(np.float32(1)), g.op("Loop", np.int64(250), TRUE, x, body=body)))
    g.check(ulna, "--max-memory", 4 * 250 * x.nbytes)


def test_a_loop_that_its_data_ends(ulna):
    body = Graph()
    _, _, x = (body.input(value) for value in (np.int64(0), TRUE, np.float32(0)))
    x = body.op("Add", x, np.float32(1))
    body.output(body.op("Less", x, np.float32(TRIPS)), x, body.op("Mul", x, integers(5)))
    g = Graph()
    # Exporters give the largest count to a loop that has none.
    g.output(*g.op("Loop", np.int64(2**63 - 1), TRUE, g.input(np.float32(0)), body=body, outputs=2))
    g.check(ulna, *SHARED_PLANS)


@pytest.mark.parametrize("inner_is_unrolled", [False, True])
def test_nested_loops_extend_one_tensor(ulna, inner_is_unrolled):
    x = integers(1, 4)
    g = Graph()
    count = np.int64(2) if inner_is_unrolled else g.input(np.int64(2))
    outer, i, (held,) = body_of(x)
    inner, j, (grown,) = body_of(x)
    row = inner.op("Add", as_float(inner, inner.op("Sub", i, j)), integers(1, 4))
    inner.output(inner.op("Concat", grown, row, axis=0), row)
    outer.output(*outer.op("Loop", count, TRUE, held, body=inner, outputs=2))
    g.output(*g.op("Loop", g.input(np.int64(TRIPS)), TRUE, g.input(x), body=outer, outputs=2))
    g.check(ulna, *SHARED_PLANS)


def test_tensors_that_share_a_beginning_stay_apart(ulna):
    x = integers(1, 2)
    body, trip, (grown, _, _) = body_of(x, x, x)
    row = body.op("Add", as_float(body, trip), x)
    body.output(body.op("Concat", grown, row, axis=0), body.op("Concat", grown, body.op("Neg", row), axis=0))
    body.output(body.op("Identity", grown))
    g = Graph()
    g.output(*g.op("Loop", g.input(np.int64(50)), TRUE, *[g.input(x)] * 3, body=body, outputs=3))
    g.check(ulna)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("width", [2, 4096])  # A large tensor is read in a stage of its own.
@pytest.mark.parametrize("reader", ["Shape", "ReduceSum"])
@pytest.mark.parametrize("reads_result", [False, True])
def test_a_body_may_read_what_grows(ulna, axis, width, reader, reads_result):
    x = integers(2, 2, width)
    body, trip, (before,) = body_of(x)
    after = body.op("Concat", before, body.op("Add", as_float(body, trip), x), axis=axis)
    body.output(after, body.op(reader, after if reads_result else before))
    g = Graph()
    g.output(*g.op("Loop", g.input(np.int64(20)), TRUE, g.input(x), body=body, outputs=2))
    g.check(ulna)


def test_a_tensor_may_grow_along_two_axes_and_be_updated(ulna):
    x = integers(9, 9)
    body, trip, (grown,) = body_of(x)
    for axis in (0, 1):
        edge = body.op("ReduceMax", grown, np.array([axis]))
        grown = body.op("Concat", grown, body.op("Add", edge, as_float(body, trip)), axis=axis)
    body.output(
        body.op("ScatterND", grown, np.array([[1, 2]]), body.op("Reshape", as_float(body, trip), np.array([1])))
    )
    g = Graph()
    g.output(g.op("Loop", g.input(np.int64(10)), TRUE, g.input(x), body=body))
    g.check(ulna)


@pytest.mark.parametrize("width", [3, 2048])
def test_a_row_update_leaves_other_holders_alone(ulna, width):
    x = integers(40, width)
    body, trip, (rows, _) = body_of(x, x)
    row = body.op("Add", body.op("Gather", rows, body.op("Sub", trip, np.array([1]))), integers(1, width))
    updated = body.op("ScatterND", rows, body.op("Reshape", trip, np.array([1, 1])), row)
    body.output(updated, body.op("Identity", rows), body.op("Gather", updated, trip))
    g = Graph()
    start = g.op("Neg", g.input(x))
    g.output(start, *g.op("Loop", g.input(np.int64(40)), TRUE, start, start, body=body, outputs=3))
    g.check(ulna)
    g.values[1] = np.int64(41)
    with pytest.raises(AssertionError, match=r"\(ScatterND\): index 40 is out of range"):
        g.run(ulna)


@pytest.mark.parametrize("names_position", [False, True])
@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (1, 0), (0, 1), (-1, 1)])
def test_a_sequence_made_from_another(ulna, names_position, axis, new_axis):
    g = Graph()
    members = g.op("SplitToSequence", g.input(integers(TRIPS, 2, 3)), keepdims=0)
    body, trip, made = sequence_body()
    member = body.op("Add", body.op("SequenceAt", members, trip), as_float(body, body.op("SequenceLength", made)))
    body.output(body.op("SequenceInsert", made, member, *([trip] if names_position else [])))
    result = g.op("Loop", g.op("SequenceLength", members), TRUE, g.op("SequenceEmpty"), body=body)
    g.output(g.op("ConcatFromSequence", result, axis=axis, new_axis=new_axis))
    g.check(ulna, *SHARED_PLANS, "--backends", "CpuAcc")


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_sequence_of_equal_parts(ulna, axis):
    g = Graph()
    parts = g.op("SplitToSequence", g.input(integers(4, 6, 8)), np.int64(2), axis=axis)
    g.output(g.op("SequenceAt", parts, g.input(np.int64(-1))), g.op("ConcatFromSequence", parts, axis=1))
    g.check(ulna)
    g.values[1] = np.int64(4)
    with pytest.raises(AssertionError, match="has no position 4"):
        g.run(ulna)


def test_verify_follows_a_loop_that_writes_in_place(ulna):
    assert "passed" in ulna("verify", counted(300, 4, True).save(ulna.folder / "m.onnx")).stdout


def test_a_sequence_of_varied_members_that_reads_its_last(ulna):
    body, trip, made = sequence_body()
    size = body.op("Reshape", body.op("Mod", trip, np.int64(3)), np.array([1]))
    total = body.op("ReduceSum", body.op("SequenceAt", made, np.int64(-1)), keepdims=0)
    body.output(body.op("SequenceInsert", made, body.op("Expand", body.op("Add", total, as_float(body, trip)), size)))
    g = Graph()
    result = g.op("Loop", g.input(np.int64(30)), TRUE, g.op("SequenceConstruct", g.input(integers(2))), body=body)
    g.output(g.op("ConcatFromSequence", result, axis=0), g.op("SequenceAt", result, np.int64(-2)))
    g.check(ulna)


def tflite_row(g, k):
    return add(g, g.op("CAST", [k]), np.float32([[0, 1, 2]]))


def test_tflite_while_that_concatenates(ulna):
    model = Model()
    g = model.main
    count, start = g.input((), "int32"), g.input((1, 3))
    g.output(repeat(g, count, start, ("float32", (1, 3)), lambda b, k, x: concat(b, [x, tflite_row(b, k)])))
    x = integers(1, 3)
    rows = np.arange(TRIPS, dtype=np.float32)[:, None] + np.float32([0, 1, 2])
    got = ulna.run(model.save(ulna.folder / "m.tflite"), [i32(TRIPS), x], *SHARED_PLANS)
    assert_same(got, [np.concatenate([x, rows])])


def test_tflite_while_that_updates_a_row(ulna):
    def step(b, k, x):
        starts = b.op("PACK", [k, i32(0)], table("PackOptions", valuesCount=2), b.tensor((2,), "int32"))
        return b.op("DYNAMIC_UPDATE_SLICE", [x, tflite_row(b, k), starts])

    model = Model()
    g = model.main
    g.output(repeat(g, i32(TRIPS - 1), g.input((TRIPS, 3)), ("float32", (TRIPS, 3)), step))
    x = integers(TRIPS, 3)
    rows = np.arange(TRIPS - 1, dtype=np.float32)[:, None] + np.float32([0, 1, 2])
    got = ulna.run(model.save(ulna.folder / "m.tflite"), [x], *SHARED_PLANS)
    assert_same(got, [np.concatenate([rows, x[-1:]])])


@pytest.mark.parametrize(("trips", "skipped"), [(5, 1), (TRIPS, 1), (300, 0), (5, 2)])
def test_tflite_while_that_replaces_a_row_by_slices(ulna, trips, skipped):
    """As TensorFlow's converter spells it. Slices that leave out no row or two mean something else."""

    def step(b, k, x):
        def pair(first, second):
            return b.op("PACK", [first, i32(second)], table("PackOptions", valuesCount=2), b.tensor((2,), "int32"))

        before = b.op("SLICE", [x, i32([0, 0]), pair(k, -1)])
        after = b.op("SLICE", [x, pair(add(b, k, i32(skipped), "int32"), 0), i32([-1, -1])])
        return concat(b, [before, tflite_row(b, k), after])

    model = Model()
    g = model.main
    g.output(repeat(g, i32(trips), g.input((TRIPS, 3)), ("float32", (TRIPS, 3)), step))
    x = expected = integers(TRIPS, 3)
    for k in range(trips):
        expected = np.concatenate([expected[:k], k + np.float32([[0, 1, 2]]), expected[k + skipped :]])
    got = ulna.run(model.save(ulna.folder / "m.tflite"), [x], *SHARED_PLANS, "--backends", "CpuAcc")
    assert_same(got, [expected])


def counted(trips: int, width: int, is_constant: bool) -> Graph:
    g = Graph()
    body, trip, _ = body_of()
    body.output(body.op("Add", as_float(body, trip), g.input(integers(width))))
    g.output(g.op("Loop", np.int64(trips) if is_constant else g.input(np.int64(trips)), TRUE, body=body))
    return g


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_count_past_a_limit_is_refused_before_the_trips(ulna, is_constant):
    """The message has the whole count, or the whole size, and not the first that is past the limit."""
    with pytest.raises(AssertionError, match=r" 1000000000000 trips.*--max-loop-trips"):
        counted(10**12, 1, is_constant).run(ulna)
    with pytest.raises(AssertionError, match=r"it needs 4000000\d{3} bytes.*--max-memory"):
        counted(10**6, 1000, is_constant).run(ulna, "--max-memory", "1GiB")


def test_a_tflite_count_past_the_limit_is_refused_before_the_trips(ulna):
    model = Model()
    g = model.main
    bound = g.input((), "int32")
    step = lambda b, k, n: [add(b, k, i32(2), "int32"), n]  # noqa: E731
    g.output(loop(g, [i32(0), bound], [COUNT, COUNT], lambda c, k, n: [less(c, k, n)], step)[0])
    path = model.save(ulna.folder / "m.tflite")
    assert_same(ulna.run(path, [i32(601)], "--max-loop-trips", 301), [i32(602)])
    with pytest.raises(AssertionError, match=" 1000000000 trips"):
        ulna.run(path, [i32(2 * 10**9)])


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_scan_output_needs_no_more_than_itself_and_the_result(ulna, is_constant):
    counted(2000, 2048, is_constant).check(ulna, "--max-memory", int(2.3 * 2000 * 2048 * 4))


def random_loop(seed: int) -> Graph:
    """Three carried tensors, which each trip extends, updates, reads, shortens and swaps at random."""
    choose = np.random.default_rng(seed)
    axis, width = int(choose.integers(2)), int(choose.choice([2, 2, 1024]))
    x = np.moveaxis(choose.integers(-3, 4, (18, 2, width)), 0, axis).astype(np.float32)
    body, trip, values = body_of(x, x, x)
    row = body.op("Add", as_float(body, trip), x.take([0], axis))
    for _ in range(choose.integers(1, 6)):
        source, other, target = (int(k) for k in choose.integers(3, size=3))
        value = values[source if choose.random() < 0.3 else target]
        kind = choose.choice(["append", "append", "prepend", "update", "read", "shape", "shorten", "swap", "branch"])
        if kind in ("append", "prepend"):
            values[target] = body.op("Concat", *([value, row] if kind == "append" else [row, value]), axis=axis)
        elif kind == "update":
            place = body.op("Reshape", body.op("Mod", trip, np.int64(2)), np.array([1, 1]))
            update = body.op("Expand", as_float(body, trip), np.array([1, width]))
            values[target] = body.op("ScatterND", value, body.op("Concat", place, place, axis=1), update)
        elif kind == "read":
            row = body.op("Add", row, body.op("Gather", value, np.array([-1]), axis=axis))
        elif kind == "shape":
            row = body.op("Add", row, as_float(body, body.op("Size", value)))
        elif kind == "shorten":
            values[target] = body.op("Slice", value, np.array([-18]), np.array([2**31]), np.array([axis]))
        elif kind == "swap":
            values[other], values[target] = values[target], values[other]
        else:
            longer, same = Graph(), Graph()
            longer.output(longer.op("Concat", value, row, axis=axis))
            same.output(same.op("Identity", value))
            is_third = body.op("Equal", body.op("Mod", trip, np.int64(3)), np.int64(0))
            values[target] = body.op("If", is_third, then_branch=longer, else_branch=same)
    body.output(*[body.op("Identity", value) for value in values], row)
    g = Graph()
    start = g.op("Neg", g.input(x))
    g.output(*g.op("Loop", g.input(np.int64(12)), TRUE, start, start, x, body=body, outputs=4))
    return g


@pytest.mark.parametrize("seed", range(60))
def test_random_loops(ulna, seed):
    random_loop(seed).check(ulna, rtol=1e-6)  # Sums of sizes may pass what float32 counts exactly.
