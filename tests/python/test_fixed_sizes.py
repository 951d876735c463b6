"""A size that the file fixes is enforced, unless the caller asks to resize."""

import pickle

import numpy as np
import pytest
import ulna as package
from onnx_builder import Graph
from tflite_builder import Model
from ulna.litert import Interpreter


def save(kind, folder):
    """It negates x [open,3] and y [2]."""
    if kind == "onnx":
        g = Graph()
        x, y = g.input(np.ones((1, 3), "f4"), ["n", 3], "x"), g.input(np.ones(2, "f4"), name="y")
        g.output(g.op("Neg", x), g.op("Neg", y))
        return g.save(folder / "model")
    model = Model()
    x, y = model.main.input([1, 3], name="x", shapeSignature=[-1, 3]), model.main.input([2], name="y")
    model.main.output(model.main.op("NEG", [x]), model.main.op("NEG", [y]))
    return model.save(folder / "model")


def ones(*shapes):
    return [np.ones(shape, "f4") for shape in shapes]


def assert_runs(run, *shapes):
    for result, given in zip(run(*ones(*shapes)), ones(*shapes), strict=True):
        np.testing.assert_array_equal(result, -given, strict=True)


@pytest.fixture(params=["onnx", "tflite"])
def model(request, tmp_path):
    return save(request.param, tmp_path)


def test_python_takes_open_sizes_and_names_its_remedy_for_fixed_ones(model):
    engine = package.load(model)
    assert_runs(engine.run, (5, 3), 2)
    for call in (engine.run, engine.clone().run, engine.profile):
        with pytest.raises(package.InvalidArgumentError, match=r"input 'x' expects .*\[3,1\].*allow_resize=True"):
            call(*ones((3, 1), 2))


def test_allow_resize_holds_for_clones_and_pickles(model):
    engine = package.load(model, allow_resize=True)
    for same in (engine, engine.clone(), pickle.loads(pickle.dumps(engine))):
        assert_runs(same.run, (3, 1), 7)


def test_inspect_allows_just_the_shapes_that_it_is_given(model):
    engine = package.load(model)
    engine.inspect((1, 4))
    for same in (engine, engine.clone()):
        assert_runs(same.run, (1, 4), 2)
        assert_runs(same.run, (1, 3), 2)
    for shapes in ([(1, 5), 2], [(1, 4), 3]):
        with pytest.raises(package.InvalidArgumentError, match="allow_resize"):
            engine.run(*ones(*shapes))


def test_the_tool_frees_only_the_input_that_shape_names(ulna, model):
    assert_runs(lambda *x: ulna.run(model, x), (5, 3), 2)
    assert_runs(lambda *x: ulna.run(model, x, "--shape", "x=1x4"), (1, 4), 2)
    assert_runs(lambda *x: ulna.run(model, x, "--allow-resize"), (1, 4), 3)
    for name, values in zip("xy", ones((1, 4), 3), strict=True):
        np.save(ulna.folder / name, values)
    for command in ("run", "bench", "inspect", "profile", "verify"):
        words = (command, model, "-i", "x.npy", "-i", "y.npy")
        assert "use --shape x=1x4" in ulna.error(*words)
        assert "use --shape y=3" in ulna.error(*words, "--shape", "x=1x4")


def test_the_interpreter_resizes_only_by_resize_tensor_input(tmp_path):
    interpreter = Interpreter(save("tflite", tmp_path))
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match="expects"):
        interpreter.set_tensor(1, *ones(5))
    interpreter.resize_tensor_input(1, [5])
    interpreter.allocate_tensors()
    interpreter.set_tensor(1, *ones(5))
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_tensor(3), -np.ones(5))
