"""The `ulna` module: loading, arrays in and out, reports and errors."""

import ast
import gc
import json
import re
import resource
import subprocess
import sys
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import small_models
import ulna
from control_models import accumulator, f32, ring_buffer
from onnx_builder import Graph
from oracle import run_litert
from tflite_builder import Model, quantization
from tool import DEMO, ROOT, Tool
from ulna.litert import Interpreter

MODEL = DEMO / "fashion.tflite"
BAG = np.load(DEMO / "pictures" / "bag.npy").reshape(1, 28, 28, 1)
DECLARATIONS = ast.ClassDef | ast.FunctionDef | ast.AnnAssign
SIGNED = ["int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex64"]
TYPES = [*SIGNED, "bool", "uint8", "uint16", "uint32", "uint64", ml_dtypes.bfloat16]


def load(model, **options):
    return ulna.load(model.to_bytes(), **options)


class OnlyDlpack:
    """Stands for another library's tensor."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("source", [MODEL, str(MODEL), MODEL.read_bytes(), bytearray(MODEL.read_bytes())], ids=type)
@pytest.mark.parametrize("backends", [None, "CpuRef", ["CpuAcc"]], ids=str)
def test_a_real_model_agrees_with_litert(source, backends):
    engine = ulna.load(source, threads=2, backends=backends)
    batch = np.concatenate([BAG, 1 - BAG, BAG / 2])
    # float32's roundings, in sums of some thousands of terms.
    np.testing.assert_allclose(engine.run(batch), run_litert(MODEL.read_bytes(), [batch]), atol=1e-5)
    assert engine.threads == 2
    assert engine.inputs == [ulna.TensorSpec("image", np.dtype("float32"), (1, 28, 28, 1))]
    assert {layer["backend"] for layer in engine.inspect()["layers"]} == {
        backends if backends == "CpuRef" else "CpuAcc"
    }


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 3)])
def test_every_type_goes_in_and_comes_out(dtype, shape):
    values = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    [result] = load(small_models.identity(shape, dtype)).run(values)
    np.testing.assert_array_equal(result, values, strict=True)


def test_any_strides_alignment_and_byte_order_are_accepted():
    engine = load(small_models.identity([1, 1]), allow_resize=True)
    base = np.arange(48, dtype="f4").reshape(6, 8)
    misaligned = np.frombuffer(b"\0" + base.tobytes(), "f4", offset=1).reshape(6, 8)
    views = [base.T, base[::-1, ::2], base[1:4, 2:5], np.broadcast_to(base[0], (3, 8)), base.astype(">f4"), misaligned]
    for view in views:
        np.testing.assert_array_equal(engine.run(view)[0], view)
    for other in (OnlyDlpack(base), OnlyDlpack(base.T), memoryview(base)):
        np.testing.assert_array_equal(np.sort(engine.run(other)[0], axis=None), base.ravel())


def test_contiguous_inputs_are_not_copied():
    engine = load(small_models.identity([1, 1]), allow_resize=True)
    large = np.ones((512, 512), "f4")

    def numpy_allocates(value):
        tracemalloc.start()
        engine.run(value)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak >= large.nbytes

    assert [numpy_allocates(x) for x in (large, OnlyDlpack(large), large.T)] == [False, False, True]


@pytest.mark.parametrize(
    "make", [ulna.load, lambda content: Interpreter(model_content=content)], ids=["load", "litert"]
)
def test_a_bytes_object_is_held_for_as_long_as_the_model(make):
    content = MODEL.read_bytes()
    references = sys.getrefcount(content)
    holder = make(content)
    assert sys.getrefcount(content) == references + 1
    del holder
    gc.collect()
    assert sys.getrefcount(content) == references


def test_a_bytes_object_is_not_copied():
    def count_resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    # A reader ignores what follows the flatbuffer, but a copy would include it.
    padding = 64 << 20
    content = MODEL.read_bytes() + bytes(padding)
    before = count_resident_bytes()
    engine = ulna.load(content, threads=1)
    assert count_resident_bytes() - before < padding / 2
    clone = engine.clone()
    del content, engine
    np.testing.assert_array_equal(clone.run(BAG), ulna.load(MODEL).run(BAG))


def test_a_bytearray_may_change_after_loading():
    content = bytearray(MODEL.read_bytes())
    engine = ulna.load(content)
    content[:] = bytes(len(content))
    np.testing.assert_array_equal(engine.run(BAG), ulna.load(MODEL).run(BAG))


def test_outputs_are_the_callers_own():
    engine = load(small_models.identity([3]))
    given = f32([1, 2, 3])
    [first], [second] = engine.run(given), engine.run(given + 3)
    del engine
    gc.collect()
    first += 10
    assert (given.tolist(), first.tolist(), second.tolist()) == ([1, 2, 3], [11, 12, 13], [4, 5, 6])


def test_a_view_keeps_its_outputs_memory_from_being_reused():
    engine = load(small_models.identity([3]))
    view = engine.run(f32([1, 2, 3]))[0][1:]
    for _ in range(20):
        engine.run(f32([7, 8, 9]))
    assert view.tolist() == [2, 3]


def test_growing_outputs_that_are_fed_back_seldom_touch_new_pages():
    g = Graph()
    row = np.ones((1, 1024), "f4")  # a page
    g.output(*(g.op("Concat", g.input(row, ["length", 1024]), g.constant(row), axis=0) for _ in range(8)))
    engine = ulna.load(g.to_model().SerializeToString(), threads=1)
    past = [np.ones((256, 1024), "f4")] * 8
    faults = []
    for _ in range(60):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        past = engine.run(*past)
        faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    assert all(x.shape == (316, 1024) and x.all() for x in past)
    # The outputs have over 2,000 pages. Only the first runs and a change of size class should fault them in.
    assert sum(count > 250 for count in faults) <= 6


def test_inputs_go_by_position_or_by_name():
    engine = load(small_models.difference("self", "b:0"), allow_resize=True)
    a, b = f32([[5, 6, 7]]), f32([[1, 1, 2]])
    for result in (engine.run(a, b), engine.run(a, **{"b:0": b}), engine.run(**{"b:0": b, "self": a})):
        assert result[0].tolist() == [[4, 5, 5]]
    for arrays, named, message in [
        ((a,), {}, "input 'b:0' is missing; it takes 'self', 'b:0'"),
        ((a, b, b), {}, "it got 3 inputs"),
        ((a,), {"self": a}, "'self' is given twice"),
        ((a,), {"c": b}, "it has no input 'c'"),
        ((a, b.astype("f8")), {}, r"input 'b:0'.* expects float32 \[1,3\], but got float64 \[1,3\]"),
        ((a, b[0]), {}, r"expects float32 \[1,3\], but got float32 \[3\]"),
        ((a, b[:, :2]), {}, r"cannot take float32 \[1,2\]"),
        ((a, None), {}, "but got object"),
        ((a, b.reshape((1,) * 8 + (3,))), {}, "at most 8 dimensions"),
    ]:
        with pytest.raises(ulna.InvalidArgumentError, match=message):
            engine.run(*arrays, **named)


def test_plain_numbers_take_the_inputs_type_if_it_holds_them():
    assert load(small_models.identity([2])).run([1, 0.5])[0].tolist() == [1, 0.5]
    assert load(small_models.identity([], "int32")).run(16000)[0] == 16000
    engine = load(small_models.identity([1], "uint8"))
    for values in ([256], [-1], [0.5], [float("nan")], ["1"], [1j]):
        with pytest.raises(ulna.InvalidArgumentError, match="cannot hold"):
            engine.run(values)


def test_quantization_is_told_and_applied():
    engine = load(small_models.identity([5], "int8", quantization=quantization(0.5, -3)))
    [spec] = engine.inputs
    assert spec.quantization == engine.outputs[0].quantization == ulna.Quantization(0.5, -3)
    stored = spec.quantize([0, 0.25, 0.75, -1e9, np.inf])
    np.testing.assert_array_equal(stored, np.array([-3, -3, -1, -128, 127], "int8"), strict=True)
    np.testing.assert_array_equal(spec.dequantize(engine.run(stored)[0]), f32([0, 0, 1, -62.5, 65]), strict=True)
    with pytest.raises(ulna.InvalidArgumentError, match="NaN"):
        spec.quantize([np.nan])
    by_row = ulna.TensorSpec("x", np.dtype("int8"), (2, 2), ulna.Quantization((1, 0.25), 0, axis=0))
    assert by_row.quantize([[1, 2], [1, 2]]).tolist() == [[1, 2], [4, 8]]


def test_values_near_a_tie_are_quantized_as_the_tool_does_it(tmp_path):
    values = np.append((np.arange(-100, 100) + 0.5) * 0.1, [1e300, -1e300])
    model = small_models.identity(values.shape, "int8", quantization=quantization(0.1, 0)).save(tmp_path / "m.tflite")
    [expected] = Tool(tmp_path).run(model, [values])
    np.testing.assert_array_equal(ulna.load(model).inputs[0].quantize(values), expected, strict=True)


def test_open_sizes_have_their_names():
    g = Graph()
    g.output(g.op("Neg", g.input(np.ones((1, 1, 3), "f4"), ["batch", None, 3])))
    engine = ulna.load(g.to_model().SerializeToString())
    assert engine.inputs[0].shape == ("batch", "?", 3)
    assert engine.inspect()["outputs"][0]["shape"] == [1, 1, 3]
    assert engine.inspect((4, 5, 3))["outputs"][0]["shape"] == [4, 5, 3]


def test_compile_stats_count_compiles_and_resizes():
    g = Graph()
    g.output(g.op("Neg", g.input(np.ones(1, "f4"), ["length"])))
    engine = ulna.load(g.to_model().SerializeToString())
    assert engine.compile_stats == ulna.CompileStats(compiles=0, compile_ms=0, resizes=0, resize_ms=0)
    for length in (5, 6, 6, 7):
        engine.run(np.ones(length, "f4"))
    stats = engine.compile_stats
    assert (stats.compiles, stats.resizes) == (1, 2)
    assert stats.compile_ms > 0 and stats.resize_ms > 0
    assert engine.clone().compile_stats.compiles == 0
    assert engine.inspect([1])["guards"] == [{"condition": "length == 1", "layer": None, "layer_type": None}]


def test_signatures_share_state_which_a_clone_and_a_profile_leave_alone():
    engine = load(accumulator())
    add, scale = engine.signatures["add"], engine.signatures["scale"]
    assert [spec.signature_name for spec in scale.inputs] == ["gain", "offset"]
    assert add.run(x=[1, 1])[0].tolist() == [2, 3]
    assert engine.clone().run([5, 5])[0].tolist() == [6, 7]
    engine.profile([1, 1], iterations=2)
    assert scale.run(offset=[0, 1], gain=[10])[0].tolist() == [20, 31]
    engine.reset_state()
    assert engine.run(x=[0, 0])[0].tolist() == [1, 2]


def test_reports_agree_with_the_tools(tmp_path):
    engine, tool = ulna.load(MODEL, threads=1), Tool(tmp_path)
    words = (MODEL, "--shape", "2x28x28x1", "--threads", 1)
    plan, expected = engine.inspect(image=(2, 28, 28, 1)), tool.json("inspect", *words)
    assert plan == {key: expected[key] for key in plan}

    profile = json.loads(json.dumps(engine.profile(np.concatenate([BAG, BAG]), iterations=3)))
    expected = tool.json("profile", *words, "--iterations", 3)
    assert profile["iterations"] == 3 and profile.keys() <= expected.keys()
    assert sum(layer["share"] for layer in profile["layers"]) == pytest.approx(1)
    for ours, theirs in zip(profile["layers"], expected["layers"], strict=True):
        assert 0 < ours["min_ms"] <= ours["median_ms"]
        assert all(ours[key] == theirs[key] for key in ours.keys() - {"min_ms", "median_ms", "share"})
    assert load(ring_buffer(quantized=False)).profile()["layers"][0]["calls"] == 1


def test_failures_are_exceptions_of_the_fitting_kind(tmp_path):
    lacking = Model()
    lacking.main.output(lacking.main.op("Mystery", [lacking.main.input([1], name=b"\xff")], custom=True))
    for source, options, kinds, message in [
        (tmp_path / "absent\udcff", {}, (ulna.FileError, FileNotFoundError), "absent\ufffd: cannot open it"),
        (f"{MODEL}\0", {}, (ulna.InvalidArgumentError,), "null byte"),
        (b"", {}, (ulna.ParseError, ValueError), "empty"),
        (MODEL.read_bytes()[:999], {}, (ulna.ParseError,), "damaged|truncated"),
        (lacking.to_bytes(), {}, (ulna.UnsupportedError, NotImplementedError), "Mystery"),
        (MODEL, {"backends": "Abacus"}, (ulna.InvalidArgumentError, ValueError), "Abacus"),
        (MODEL, {"threads": -1}, (ulna.InvalidArgumentError,), "threads must be"),
        (MODEL, {"limits": ulna.Limits(max_layers=3)}, (ulna.LimitExceededError, RuntimeError), "limit"),
    ]:
        with pytest.raises(ulna.Error, match=message) as caught:
            ulna.load(source, **options)
        assert all(isinstance(caught.value, kind) for kind in kinds)
    with pytest.raises(TypeError, match="a path or bytes"):
        ulna.load(3)


def test_a_bad_plugin_is_a_warning(tmp_path):
    (tmp_path / "Some_Broken_backend.so").write_text("no library")
    with pytest.warns(RuntimeWarning, match="Some_Broken") as caught:
        ulna.load(MODEL, backend_path=tmp_path)
        backends = ulna.list_backends(backend_path=tmp_path)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert {"CpuAcc", "CpuRef"} <= {backend.id for backend in backends if backend.unavailable_reason is None}


def test_an_option_may_make_a_backend_available(tmp_path):
    def find_obstacle(program):
        backends = ulna.list_backends(backend_options={"TosaRef.executable": program})
        return next(backend.unavailable_reason for backend in backends if backend.id == "TosaRef")

    assert "absent" in find_obstacle(tmp_path / "absent")
    assert find_obstacle(sys.executable) is None


def test_the_public_names_are_these():
    """They are promised, so one is added or removed on purpose."""

    def public(scope):
        return " ".join(name for name in dir(scope) if not name.startswith("_"))

    # The sub-package is an attribute only once some test has imported it.
    assert public(ulna).replace(" onnxruntime", "") == " ".join(sorted(ulna.__all__))
    members = "cancel clone compile_stats copy_state_from inputs inspect metadata outputs profile read_packed_file"
    assert public(ulna.load(MODEL)) == members + " reset_state run run_named signatures threads"
    manual = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in ulna.__all__ if not re.search(rf"[`.]{name}\b", manual)] == []


def test_the_stubs_name_all_that_the_extension_has():
    def public(scope):
        return {name for name in vars(scope) if not name.startswith("_")}

    def declared(body):
        named = [getattr(node, "name", None) or node.target.id for node in body if isinstance(node, DECLARATIONS)]
        members = [node.targets[0].id for node in body if isinstance(node, ast.Assign)]
        return {*named, *members} - {"__init__"}

    stubs = ast.parse(Path(ulna.__file__).with_name("_core.pyi").read_text()).body
    assert declared(stubs) == public(ulna._core)
    for node in stubs:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == public(getattr(ulna._core, node.name))


def test_the_module_runs_the_tool():
    done = subprocess.run([sys.executable, "-m", "ulna", "--version"], capture_output=True, text=True, check=True)
    assert ulna.__version__ in done.stdout


def test_the_manuals_examples_run(monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    assert examples
    monkeypatch.chdir(ROOT)
    exec("".join(examples), {})
