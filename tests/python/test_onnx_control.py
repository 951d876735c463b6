"""If, Loop, Scan and sequences, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_builder import Graph

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ONE = np.float32(1)
TRUE = np.array(True)


def operand(g: Graph, values: np.ndarray, is_constant: bool) -> str:
    """A constant folds the control flow away, and an input causes a graph break."""
    return g.constant(values) if is_constant else g.input(values)


def returning(make) -> Graph:
    branch = Graph()
    branch.output(make(branch))
    return branch


def loop_body(*states: np.ndarray) -> tuple[Graph, str, str, list[str]]:
    """Also gives the trip's number, the condition and the states, whose sizes may change."""
    body = Graph()
    return body, body.input(np.int64(0)), body.input(TRUE), [body.input(x, [None] * x.ndim) for x in states]


both_ways = pytest.mark.parametrize("is_constant", [False, True])


@both_ways
@pytest.mark.parametrize(("outer", "inner"), [(False, False), (True, False), (True, True)])
def test_nested_if_reads_from_every_graph_around_it(ulna, is_constant, outer, inner):
    g = Graph()
    x, weights = g.input(X), g.constant(X * 2)
    first, second = (operand(g, np.array(value), is_constant) for value in (outer, inner))
    middle = Graph()
    y = middle.op("Neg", x)
    added = returning(lambda b: b.op("Add", y, weights))
    joined = returning(lambda b: b.op("Concat", x, y, axis=1))
    middle.output(middle.op("If", second, then_branch=added, else_branch=joined))
    g.output(g.op("Mul", g.op("If", first, then_branch=middle, else_branch=returning(lambda b: b.op("Abs", x))), ONE))
    g.check(ulna)


@both_ways
@pytest.mark.parametrize("trips", [0, 1, 5, 260])
def test_counted_loop_with_a_scan_output(ulna, is_constant, trips):
    g = Graph()
    x = g.input(X)
    body, trip, go_on, (state,) = loop_body(X)
    state = body.op("Add", body.op("Add", state, x), body.op("Cast", trip, to=TensorProto.FLOAT))
    body.output(body.op("Identity", go_on), state)
    body.proto.output.append(helper.make_tensor_value_info(body.op("Neg", state), TensorProto.FLOAT, X.shape))
    g.output(*g.op("Loop", operand(g, np.int64(trips), is_constant), TRUE, x, body=body, outputs=2))
    g.check(ulna)


@pytest.mark.parametrize(("count", "start"), [(None, True), (2, True), (9, False)])
def test_loop_that_stops_on_its_data_and_grows(ulna, count, start):
    g = Graph()
    body, _, _, (state,) = loop_body(X)
    grown = body.op("Concat", state, body.op("Add", state, ONE), axis=0)
    body.output(body.op("Less", body.op("ReduceMax", grown, keepdims=0), np.float32(27)), grown)
    limit = None if count is None else np.array([count])
    g.output(g.op("Loop", limit, g.input(np.array(start)), g.input(X), body=body))
    g.check(ulna)


@pytest.mark.parametrize("seed", range(6))
def test_scan_along_any_axes_and_in_both_directions(ulna, seed):
    rng = np.random.default_rng(seed)
    axes = rng.integers(-3, 3, 2).tolist()
    g, body = Graph(), Graph()
    gain = g.input(X[0] + 1)
    state, a, b = (body.input(X[0]) for _ in range(3))
    total = body.op("Add", state, body.op("Mul", a, gain))
    body.output(total, body.op("Sub", total, b), body.op("Neg", a))
    scanned = [g.input(np.ascontiguousarray(np.moveaxis(X + k, 0, axis))) for k, axis in enumerate(axes)]
    options = {
        "scan_input_axes": axes,
        "scan_output_axes": rng.integers(-3, 3, 2).tolist(),
        "scan_input_directions": rng.integers(0, 2, 2).tolist(),
        "scan_output_directions": rng.integers(0, 2, 2).tolist(),
    }
    g.output(*g.op("Scan", X[1], *scanned, body=body, num_scan_inputs=2, outputs=3, **options))
    g.check(ulna)


@both_ways
def test_sequence_of_different_shapes(ulna, is_constant):
    g = Graph()
    x = g.input(X)
    parts = g.op("SplitToSequence", x, np.int64(3), axis=-1)
    parts = g.op("SequenceInsert", parts, g.op("Neg", x), operand(g, np.int64(-1), is_constant))
    rows = g.op("SplitToSequence", x, axis=1, keepdims=0)
    mixed = g.op("SequenceErase", g.op("SequenceConstruct", x, ONE, X[0, :0], X[1]), np.int64(0))
    g.output(g.op("ConcatFromSequence", parts, axis=2), g.op("ConcatFromSequence", rows, axis=-1, new_axis=1))
    g.output(g.op("SequenceLength", parts))
    g.output(*(g.op("SequenceAt", mixed, operand(g, np.int64(k), is_constant)) for k in (0, 1, -1)))
    g.check(ulna)


@both_ways
def test_loop_that_appends_to_a_sequence(ulna, is_constant):
    """As PyTorch exports a list that a loop fills."""
    g = Graph()
    rows = g.op("SplitToSequence", g.input(X), axis=2)
    body, trip, go_on, _ = loop_body()
    body.proto.input.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None))
    item = body.op("Neg", body.op("SequenceAt", rows, trip))
    body.output(body.op("Identity", go_on), body.op("SequenceInsert", "list", item))
    filled = g.op("Loop", operand(g, np.int64(4), is_constant), TRUE, g.op("SequenceEmpty"), body=body)
    g.output(g.op("ConcatFromSequence", filled, axis=0))
    g.check(ulna)


def test_wrong_control_flow_is_named(ulna):
    def refusal(make) -> str:
        g = Graph()
        g.output(make(g, g.input(X)))
        return ulna.error("inspect", g.save(ulna.folder / "m.onnx"))

    one, two = returning(lambda b: b.constant(X)), Graph()
    two.output(two.constant(X), two.constant(X))
    assert "branches differ" in refusal(lambda g, x: g.op("If", TRUE, then_branch=one, else_branch=two))
    assert "'else_branch' is missing" in refusal(lambda g, x: g.op("If", TRUE, then_branch=one))
    assert "must take 3 inputs" in refusal(lambda g, x: g.op("Loop", None, TRUE, x, body=two))
    assert "cannot scan 2 of its 1" in refusal(lambda g, x: g.op("Scan", x, body=one, num_scan_inputs=2))
    assert "not a sequence" in refusal(lambda g, x: g.op("Neg", g.op("SequenceConstruct", x)))
    assert "no position 1" in refusal(lambda g, x: g.op("SequenceAt", g.op("SequenceConstruct", x), np.int64(1)))
