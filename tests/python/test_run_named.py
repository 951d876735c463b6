"""Engine.run_named(): dictionaries in and out, outputs that the call chooses, and the caller's own arrays."""

import numpy as np
import pytest
import ulna
from control_models import accumulator, f32
from onnx_builder import Graph, assert_same, run_onnxruntime

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def three_outputs():
    """`picked` fails for a bad index, and `found` needs a graph break."""
    g = Graph()
    x, index = g.input(X, ["rows", 3], "x"), g.input(np.int64(1), name="index")
    for name, value in [
        ("negated", g.op("Neg", x)),
        ("picked", g.op("Gather", x, index)),
        ("found", g.op("NonZero", x)),
    ]:
        next(node for node in g.proto.node if node.output[0] == value).output[0] = name
        g.output(name)
    return g.to_model()


@pytest.fixture
def engine():
    return ulna.load(three_outputs().SerializeToString())


def test_all_outputs_by_default(engine):
    results = engine.run_named({"index": 1, "x": X})
    assert list(results) == ["negated", "picked", "found"]
    assert_same(list(results.values()), run_onnxruntime(three_outputs(), [X, np.array(1)]))


def test_layers_that_only_other_outputs_need_do_not_run(engine):
    assert_same([engine.run_named({"x": X, "index": 99}, ["negated"])["negated"]], [-X])
    assert engine.compile_stats.compiles == 1
    assert engine.run_named({"x": X, "index": 99}, []) == {}
    with pytest.raises(ulna.RunError, match="index 99"):
        engine.run_named({"x": X, "index": 99}, ["picked"])


def test_each_set_of_outputs_is_compiled_once_in_any_order(engine):
    for rows in range(2, 9):
        x = np.ones((rows, 3), np.float32)
        for names in (["picked", "negated"], ("negated", "picked", "negated"), iter(["picked"])):
            results = engine.run_named({"x": x, "index": 0}, names)
            assert_same([results["picked"]], [x[0]])
    assert list(engine.run_named({"x": X, "index": 0}, ["picked", "negated"])) == ["picked", "negated"]
    assert engine.compile_stats.compiles == 2


def test_more_sets_of_outputs_than_the_cache_holds():
    engine = ulna.load(three_outputs().SerializeToString(), plan_cache_size=1)
    expected = dict(
        zip(["negated", "picked", "found"], run_onnxruntime(three_outputs(), [X, np.array(1)]), strict=True)
    )
    for names in [["found"], ["found", "picked"], ["negated"], ["negated", "found"]] * 3:
        assert_same(list(engine.run_named({"x": X, "index": 1}, names).values()), [expected[name] for name in names])


def test_the_state_is_updated_whatever_the_outputs():
    add = ulna.load(accumulator().to_bytes()).signatures["add"]
    assert add.run_named({"x": f32([1, 1])}, []) == {}
    assert_same([add.run_named({"x": f32([0, 0])})["total"]], [f32([2, 3])])


def test_outputs_are_written_into_the_callers_arrays(engine):
    mine = np.zeros((4, 3), np.float32)
    results = engine.run_named({"x": X, "index": 1}, ["picked"], out={"negated": (view := mine[1:3])})
    assert list(results) == ["picked", "negated"]
    assert results["negated"] is view
    assert_same([mine, results["picked"]], [np.pad(-X, [(1, 1), (0, 0)]), X[1]])


def test_an_output_may_be_written_over_an_input(engine):
    x = X.copy()
    results = engine.run_named({"x": x, "index": 1}, out={"negated": x})
    assert_same(list(results.values()), run_onnxruntime(three_outputs(), [X, np.array(1)]))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 3), np.float32), r"output 'negated' is float32 \[2,3\], but its buffer is float32 \[3,3\]"),
        (np.zeros((2, 3), np.float64), "output 'negated': it is float32 .*, but its array is float64"),
        (np.zeros((2, 6), np.float32)[:, ::2], "must be C-contiguous"),
        (np.frombuffer(bytes(24), np.float32).reshape(2, 3), "read-only"),
    ],
)
def test_an_array_that_cannot_hold_its_output_is_refused_untouched(engine, array, message):
    with pytest.raises(ulna.InvalidArgumentError, match=message):
        engine.run_named({"x": X, "index": 1}, out={"negated": array})
    assert not array.any()


def test_wrong_names_are_refused(engine):
    with pytest.raises(ulna.InvalidArgumentError, match="no output 'logits'; it gives 'negated', 'picked', 'found'"):
        engine.run_named({"x": X, "index": 1}, ["logits"])
    with pytest.raises(ulna.InvalidArgumentError, match="input 'index' is missing"):
        engine.run_named({"x": X})
    with pytest.raises(TypeError, match="a list of names"):
        engine.run_named({"x": X, "index": 1}, "negated")
    with pytest.raises(TypeError, match="must be a NumPy array"):
        engine.run_named({"x": X, "index": 1}, out={"picked": [0, 0, 0]})
