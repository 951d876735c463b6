"""ulna.dropin changes the whole process, so each test starts one."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from onnx_builder import Graph
from tool import DEMO, PROGRAM

DROPIN = ("-m", "ulna.dropin")
# A library that knows nothing of Ulna.
LIBRARY = f"""
import numpy as np
import onnxruntime as ort
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

def list_engines():
    return sorted({{x.__module__.split(".")[0] for x in (ort.InferenceSession, InferenceSession, Interpreter)}})

def infer():
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    session = InferenceSession("model.onnx", options)
    try:
        session.run(None, {{"x": np.ones((1, 32))}})
    except InvalidArgument:
        [y] = session.run(None, {{"x": np.ones((1, 32), "f4")}})
    it = Interpreter({str(DEMO / "fashion.tflite")!r}, experimental_op_resolver_type=OpResolverType.AUTO)
    it.allocate_tensors()
    it.set_tensor(0, np.load({str(DEMO / "pictures/bag.npy")!r}))
    it.invoke()
    return y.tolist(), int(it.get_tensor(it.get_output_details()[0]["index"]).argmax())
"""
RESULT = "([[32.0, 32.0]], 8)"


class Python:
    """Runs in a scratch folder that holds the library and its model."""

    def __init__(self, folder):
        self.folder, self.flags, self.path = folder, [], [str(PROGRAM.parent / "python")]
        g = Graph()
        g.output(g.op("MatMul", g.input(np.ones((1, 32), "f4"), name="x"), np.ones((32, 2), "f4")))
        g.save(folder / "model.onnx")
        self.write("library.py", LIBRARY)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def uninstall_all_but_numpy(self):
        site = self.folder / "site"
        site.mkdir()
        for path in Path(np.__file__).parents[1].glob("numpy*"):
            (site / path.name).symlink_to(path)
        self.flags, self.path = ["-S"], [*self.path, str(site)]

    def start(self, *words):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(self.path)}
        command = [sys.executable, *self.flags, *words]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout, done.stderr

    def __call__(self, text, *launcher):
        self.write("script.py", text)
        status, printed, errors = self.start(*launcher, "script.py")
        assert status == 0, errors
        return printed.splitlines()


@pytest.fixture
def python(tmp_path):
    return Python(tmp_path)


@pytest.fixture(params=["installed", "absent"])
def any_python(request, python):
    if request.param == "absent":
        python.uninstall_all_but_numpy()
    return python


def test_nothing_is_replaced_unless_it_is_asked_for(python):
    script = """
        import sys, ulna
        print("ulna.onnxruntime" in sys.modules)
        import ulna.litert, ulna.onnxruntime, library
        print(library.list_engines(), library.infer())
    """
    assert python(script) == ["False", f"['ai_edge_litert', 'onnxruntime'] {RESULT}"]


@pytest.mark.parametrize("first_line, launcher", [("import ulna.dropin", ()), ("", DROPIN)])
def test_a_library_runs_on_ulna(any_python, first_line, launcher):
    script = f"""
        {first_line}
        import library
        print(library.list_engines(), library.infer())
        print([line for line in open("/proc/self/maps") if "/onnxruntime/" in line or "interpreter_wrapper" in line])
    """
    assert any_python(script, *launcher) == [f"['ulna'] {RESULT}", "[]"]


def test_each_way_to_import_and_to_detect(any_python):
    script = """
        import importlib.metadata, importlib.util, pickle, ulna.litert, ulna.onnxruntime
        for name in ("onnxruntime", "tflite_runtime", "ai_edge_litert"):
            assert importlib.util.find_spec(name).name == name
            assert importlib.metadata.version(name).count(".") == 2
            assert importlib.import_module(name).__version__.count(".") == 2
        import onnxruntime, tensorflow as tf, tensorflow.lite, tflite_runtime.interpreter
        from ai_edge_litert import interpreter
        from onnxruntime.capi import _pybind_state
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from tensorflow import lite
        from tensorflow.lite.python.interpreter import Interpreter
        found = {x.Interpreter for x in (tf.lite, lite, tflite_runtime.interpreter, interpreter)} | {Interpreter}
        assert found == {ulna.litert.Interpreter}
        assert tf.lite.experimental.load_delegate is ulna.litert.load_delegate
        assert InferenceSession is ulna.onnxruntime.InferenceSession
        assert _pybind_state.Fail is onnxruntime.capi.onnxruntime_pybind11_state.Fail
        assert type(pickle.loads(pickle.dumps(_pybind_state.Fail("why")))) is _pybind_state.Fail
        print(_pybind_state.get_available_providers())
        for missing in (lambda: tf.keras, lambda: importlib.metadata.version("tensorflow")):
            try:
                missing()
            except (AttributeError, ImportError) as error:
                print(type(error).__name__, "ulna.dropin" in str(error))
    """
    expected = ["['CPUExecutionProvider']", "AttributeError True", "PackageNotFoundError False"]
    assert any_python(script, *DROPIN) == expected


def test_the_real_packages_keep_what_is_not_an_engine(python):
    script = """
        import numpy as np, onnxruntime
        from ai_edge_litert import schema_py_generated
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.capi._pybind_state import quantize_matmul_4bits
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail
        quantize_dynamic("model.onnx", "int8.onnx")
        [y] = onnxruntime.InferenceSession("int8.onnx").run(None, {"x": np.ones((1, 32), "f4")})
        print(y.round(3).tolist(), schema_py_generated.TensorType.INT8, callable(quantize_matmul_4bits))
        print(Fail.__module__.split(".")[0])
    """
    assert python(script, *DROPIN) == ["[[32.0, 32.0]] 9 True", "ulna"]


def test_engines_that_were_imported_first(python):
    script = """
        import library, numpy as np, onnxruntime, warnings
        class Derived(onnxruntime.InferenceSession): ...
        old, held = onnxruntime.InferenceSession("model.onnx"), [onnxruntime]
        with warnings.catch_warnings(record=True) as caught:
            import ulna.dropin
        print(library.list_engines(), library.infer())
        print(held[0].InferenceSession is library.InferenceSession, [str(x.message).split()[0] for x in caught])
        print(old.run(None, {"x": np.ones((1, 32), "f4")})[0].tolist())
        from onnxruntime.capi._pybind_state import quantize_matmul_4bits
    """
    assert python(script) == [f"['ulna'] {RESULT}", "True ['__main__.Derived']", "[[32.0, 32.0]]"]


@pytest.mark.parametrize("imports", ["ulna.dropin, tensorflow as tf", "tensorflow as tf, ulna.dropin"])
def test_an_installed_tensorflow_loses_only_its_interpreter(python, imports):
    """The real one is too large to install, so this package has its layout."""
    take = "from tensorflow.lite.python.interpreter import Interpreter\n"
    python.write("tensorflow/__init__.py", "from tensorflow._api import lite\nkeras = 'keras'")
    python.write("tensorflow/_api/lite.py", take + "from tensorflow.lite.python.convert import convert")
    python.write("tensorflow/lite/python/interpreter.py", "class Interpreter: ...")
    python.write("tensorflow/lite/python/convert.py", take + "def convert(): return Interpreter.__module__")
    script = f"""
        import {imports}
        {take}
        print(tf.keras, tf.lite.convert(), tf.lite.Interpreter.__module__, Interpreter.__module__)
    """
    assert python(script) == ["keras tensorflow.lite.python.interpreter ulna.litert ulna.litert"]


def test_the_children_of_multiprocessing(any_python):
    script = """
        import multiprocessing, library
        def work():
            return library.list_engines(), library.infer()
        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.apply_async(work).get(60))
    """
    assert any_python(script, *DROPIN) == [f"['ulna'] {RESULT}"] * 3


SHOW = """
import atexit, sys
print(sys.argv, sys.path[:2], __name__, globals().get("__file__"), __package__, __spec__ and __spec__.name)
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
if sys.argv[-1] == "raise":
    raise KeyError("on purpose")
sys.exit(3)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["tool/show.py", "-m", "--help"],
        ["tool/show.py", "raise"],
        ["-m", "tool.show", "a"],
        ["tool", "a"],
        ["-c", SHOW, "a"],
    ],
)
def test_a_program_sees_what_plain_python_shows_it(python, words):
    python.write("tool/show.py", SHOW)
    python.write("tool/__main__.py", SHOW)
    expected = python.start(*words)
    assert expected[0] in (1, 3) and "__main__" in expected[1]
    assert python.start(*DROPIN, *words) == expected


@pytest.mark.parametrize(
    "words, status, message",
    [([], 2, "usage"), (["-m"], 2, "usage"), (["absent.py"], 2, "can't open"), (["-m", "absent"], 1, "No module")],
)
def test_a_wrong_command_line(python, words, status, message):
    done = python.start(*DROPIN, *words)
    assert done[:2] == (status, "") and message in done[2]
