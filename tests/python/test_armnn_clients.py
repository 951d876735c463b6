"""Programs written for Arm NN, built against an installed Ulna with nothing but Arm NN's names."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from control_models import COUNT, f32, i32, mul, repeat
from installation import COMPILER, call, prefix
from onnx import helper
from onnx_builder import Graph
from oracle import run_litert
from small_models import difference
from tflite_builder import Model, quantization, schema, table
from tool import DEMO, PROGRAM, ROOT

CLIENTS = ROOT / "tests" / "clients"
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]
LIBRARIES = {
    "tflite_run": ["-larmnn", "-larmnnTfLiteParser"],
    "binding_types": ["-larmnn", "-larmnnOnnxParser", "-larmnnTfLiteParser"],
    "import_profile_debug": ["-larmnn"],
    "workload_factory": ["-larmnn"],
    "convert": ["-larmnn", "-larmnnSerializer", "-larmnnOnnxParser", "-larmnnTfLiteParser"],
    "delegate_options": ["-larmnnDelegate", "-larmnn"],
}
# Those that need nothing newer of their own.
CXX14 = {"convert", "delegate_options"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with each program and, for those that need no CMake, the list of its headers."""
    folder = tmp_path_factory.mktemp("clients")
    lib = next(prefix().rglob("libarmnn.*")).parent

    def compile_plainly(name):
        flags = [
            f"-std=c++{14 if name in CXX14 else 17}",
            *WARNINGS,
            "-MD",
            "-I",
            prefix() / "include",
            "-L",
            lib,
            f"-Wl,-rpath,{lib}",
        ]
        call(COMPILER, *flags, CLIENTS / f"{name}.cpp", "-o", folder / name, *LIBRARIES[name])

    def compile_with_cmake():
        source = shutil.copytree(CLIENTS, folder / "source")
        flags = "-DCMAKE_CXX_FLAGS=" + " ".join(WARNINGS)
        call("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix()}", flags)
        call("cmake", "--build", folder)

    with ThreadPoolExecutor(2) as pool:
        for job in [pool.submit(compile_with_cmake), *(pool.submit(compile_plainly, name) for name in LIBRARIES)]:
            job.result()
    return folder


@pytest.mark.parametrize("name", [*LIBRARIES, "newest_style"])
def test_a_program_uses_nothing_of_another_arm_nn(built, name):
    headers = re.findall(r"\S+\.h(?:pp)?\b", next(built.rglob(f"{name}*.d")).read_text())
    libraries = re.findall(r"=> (\S+)", call("ldd", built / name))
    for files in headers, libraries:
        ours = [Path(file) for file in files if re.search(r"armnn|arm_compute|/neon/|libulna", file)]
        assert ours
        assert [file for file in ours if not file.is_relative_to(prefix())] == []


def test_all_of_arm_nns_headers_are_cxx14(tmp_path):
    include = prefix() / "include"
    headers = [h for h in include.rglob("*.hpp") if h.relative_to(include).parts[0] not in ("ulna", "arm_compute")]
    assert len(headers) > 80
    (tmp_path / "all.cpp").write_text("".join(f'#include "{header}"\n' for header in headers))
    call(COMPILER, "-std=c++14", "-pedantic", *WARNINGS, "-fsyntax-only", "-I", include, tmp_path / "all.cpp")


def test_the_delegates_entry_points(built):
    call(built / "delegate_options")


@pytest.mark.skipif((PROGRAM.parent / "libulna.a").exists(), reason="a static library cannot serve a plug-in")
def test_a_plug_in_runs_a_converted_model(built, ulna, tmp_path):
    lib = next(prefix().rglob("libarmnn.*")).parent
    flags = ["-std=c++14", *WARNINGS, "-shared", "-fPIC", "-I", prefix() / "include", "-L", lib, f"-Wl,-rpath,{lib}"]
    call(COMPILER, *flags, CLIENTS / "mirror_backend.cpp", "-o", tmp_path / "Test_Mirror_backend.so", "-larmnn")
    call(built / "convert", difference().save(tmp_path / "m.tflite"), tmp_path / "m.armnn")
    inputs = [f32([[5, 7, 12]]), f32([[1, 2, 3]])]
    outputs = ulna.run(tmp_path / "m.armnn", inputs, "--backend-path", tmp_path, "--backends", "Mirror")
    for got, expected in zip(outputs, run_litert((tmp_path / "m.tflite").read_bytes(), inputs), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_import_profile_and_debug(built):
    call(built / "import_profile_debug")


def test_workloads_without_a_network(built):
    call(built / "workload_factory")


def run_tflite(built, path, inputs):
    """The program holds each output to LiteRT's."""
    files = []
    for values in [*inputs, *run_litert(path.read_bytes(), inputs)]:
        files.append(built / f"{len(files)}.bin")
        values.tofile(files[-1])
    assert "PASS" in call(built / "tflite_run", path, *files)


def test_tflite_models_with_several_inputs_and_with_a_loop(built):
    run_tflite(built, DEMO / "fashion.tflite", [np.random.default_rng(0).random((1, 28, 28, 1), "f4")])
    run_tflite(built, difference().save(built / "m.tflite"), [f32([[5, 7, 12]]), f32([[1, 2, 3]])])
    model = Model()
    g = model.main
    trips = g.input(COUNT[1], COUNT[0], name="trips")
    g.output(repeat(g, trips, g.input([3], name="x"), ("float32", (3,)), lambda body, _, x: mul(body, x, f32(2))))
    run_tflite(built, model.save(built / "m.tflite"), [i32(4), f32([1, -2, 3])])


def test_the_tflite_parser_finds_the_shapes_after_a_loop_over_an_open_size(built):
    model = Model()
    g = model.main
    x = g.input([3], name="x", shapeSignature=[-1])
    shape = g.op("SHAPE", [x], table("ShapeOptions", outType=schema.TensorType.INT32), g.tensor([1], "int32"))
    trips = g.op("RESHAPE", [shape, i32([])], out=g.tensor((), "int32"))
    g.output(repeat(g, trips, x, ("float32", (1,)), lambda body, _, x: mul(body, x, f32(2))))
    run_tflite(built, model.save(built / "m.tflite"), [f32([1, -2, 3])])


def onnx_model(operator, *more):
    g = Graph()
    g.output(g.op(operator, g.input(np.ones((1, 2), "f4"), ["batch", 2], "x"), *more))
    return g


def test_the_newest_style_with_its_profile(built, monkeypatch):
    # It prefers GpuAcc, and must fall back.
    monkeypatch.setenv("ULNA_OPENCL_LIBRARY", "libMissing.so")
    g = onnx_model("MatMul", f32([[1], [10]]))
    product, parsed, profile = call(built / "newest_style", g.save(built / "m.onnx")).split("\n", 2)
    assert product == "in 5 out 7 [1,3] 9 12 15"
    assert parsed == f"x 0 {g.proto.output[0].name} 0 [3,1] 21 43 65"

    execution = json.loads(profile)["ArmNN"]["inference_measurements_#1"]["Execute_#2"]
    times = execution["product_NeonFullyConnectedWorkload_Execute_#3"]["Wall clock time_#3"]
    assert (times["type"], times["unit"], len(times["raw"])) == ("Measurement", "us", 3)
    assert all(part <= whole for part, whole in zip(times["raw"], execution["Wall clock time_#2"]["raw"], strict=True))


def test_the_parsers_refuse_what_they_cannot_run(built):
    def refusal(path):
        return re.search("ParseException: (.*)", call(built / "newest_style", path), re.DOTALL)[1]

    assert "Unheard" in refusal(onnx_model("example.Unheard").save(built / "m.onnx"))
    assert "MatMul" in refusal(onnx_model("MatMul", np.ones((5, 1), "f4")).save(built / "m.onnx"))
    assert "armnnTfLiteParser" in refusal(DEMO / "fashion.tflite")
    path = onnx_model("Relu").save(built / "m.onnx")
    done = subprocess.run([built / "tflite_run", path, "a", "b"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.split(": ")[0], "armnnOnnxParser" in done.stderr) == (2, "parse", True)


def run_bound(built, path, x, *sizes):
    """What binding_types prints, and the bytes of the output."""
    x.tofile(built / "x.bin")
    printed = call(built / "binding_types", path, built / "x.bin", built / "y.bin", *sizes)
    return printed.strip(), (built / "y.bin").read_bytes()


@pytest.mark.parametrize(
    ("dtype", "q", "reported"),
    [
        ("uint8", None, "QAsymmU8 1 0"),
        ("int8", None, "QSymmS8 1 0"),
        ("int16", None, "QSymmS16 1 0"),
        ("int32", None, "Signed32 1 0"),
        ("int64", None, "Signed64 1 0"),
        ("bool", None, "Boolean 1 0"),
        ("uint8", quantization(0.5, 3), "QAsymmU8 0.5 3"),
        ("int8", quantization(0.5, 3), "QAsymmS8 0.5 3"),
        ("int32", quantization(0.5, 3), "Signed32 0.5 3"),
    ],
)
def test_the_tflite_parser_reports_arm_nns_types(built, dtype, q, reported):
    """As the parser of Arm NN 23.08 maps them."""
    model = Model()
    g = model.main
    x, y = g.input([4], dtype, name="x", quantization=q), g.tensor([4], dtype, name="y", quantization=q)
    g.output(g.op("REVERSE_V2", [x, i32([0])], out=y))
    values = np.array([0, -2, 100, 2**40 + 1]).astype(dtype)
    result = run_bound(built, model.save(built / "m.tflite"), values)
    assert result == (f"{reported}, {reported}", values[::-1].tobytes())


def test_plain_uint8_is_still_plain_to_the_model(built):
    model = Model()
    g = model.main
    g.output(g.op("CAST", [g.input([3], "uint8", name="x")], out=g.tensor([3], name="y")))
    result = run_bound(built, model.save(built / "m.tflite"), np.array([0, 128, 255], np.uint8))
    assert result == ("QAsymmU8 1 0, Float32 1 0", f32([0, 128, 255]).tobytes())


def onnx_vector(built, dtype, operator, *more, **attributes):
    """Declares an input "x" of four elements, and an output "y" of its type."""
    x, y = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, shape in (("x", [4]), ("y", ["length"]))
    )
    g = Graph()
    g.proto.input.append(x)
    g.proto.node.append(helper.make_node(operator, ["x", *map(g.constant, more)], ["y"], **attributes))
    g.proto.output.append(y)
    return g.save(built / "m.onnx")


def test_the_onnx_parser_binds_int64_as_signed32(built):
    path = onnx_vector(built, "int64", "Mul", np.array(2))
    x = i32([-(2**30), -1, 7, 2**30 - 1])
    assert run_bound(built, path, x) == ("Signed32 1 0, Signed32 1 0", (2 * x).tobytes())
    for too_large in 2**30, -(2**30) - 1:
        printed, _ = run_bound(built, path, i32([0, 0, too_large, 0]))
        assert "refused: output 'y' is int64 in the model, and has a value that does not fit" in printed


@pytest.mark.parametrize(("dtype", "reported"), [("uint8", "QAsymmU8"), ("int8", "QSymmS8"), ("int16", "QSymmS16")])
def test_the_onnx_parser_has_no_plain_narrow_integers(built, dtype, reported):
    x = np.array([1, 2, 100, 120], dtype)
    result = run_bound(built, onnx_vector(built, dtype, "Add", np.array(7, dtype)), x)
    assert result == (f"{reported} 1 0, {reported} 1 0", (x + 7).tobytes())


def test_the_onnx_parsers_input_shapes_override_a_fixed_size(built):
    x = i32([1, 2, 3, 4, 5, 6])
    assert run_bound(built, onnx_vector(built, "int64", "Neg"), x, 6, 6)[1] == (-x).tobytes()


def test_an_output_that_is_too_small_is_refused_and_not_overrun(built):
    x = i32([5, 6, 5, 8])
    assert "refused: output 0 ('y')" in run_bound(built, onnx_vector(built, "int64", "Neg"), x, 3)[0]
    # Only a run tells this one's size.
    path = onnx_vector(built, "int64", "Unique")
    assert run_bound(built, path, x, 3)[1] == i32([5, 6, 8]).tobytes()
    assert "refused: " in run_bound(built, path, x, 2)[0]
