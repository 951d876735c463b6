"""GpuAcc, on whatever OpenCL device there is. A driver compiles programs slowly, so the tests share few."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from onnx_builder import Graph, assert_same, run_onnxruntime
from tool import DEMO, PROGRAM

MODEL = DEMO / "fashion.tflite"
PICTURE = [np.load(DEMO / "pictures" / "bag.npy")]
GPU = ("--backends", "GpuAcc")
SPLIT = ("--backends", "GpuAcc,CpuAcc")
RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.skipif(not (PROGRAM.parent / "Ulna_GpuAcc_backend.so").exists(), reason="GpuAcc was not built")


def option(name, value):
    return "--backend-option", f"GpuAcc.{name}={value}"


@pytest.fixture(autouse=True)
def caches(monkeypatch):
    """GpuAcc's and the driver's, in the build folder. PoCL would also compile for each size of work-group."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(PROGRAM.parent / "gpu-cache"))
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")


@pytest.fixture
def gpu(ulna):
    (line,) = (line for line in ulna("backends").stdout.splitlines() if "GpuAcc" in line)
    if "unavailable" in line:
        (pytest.fail if os.environ.get("ULNA_TEST_GPU") else pytest.skip)(line)
    return ulna


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def chain():
    """One program, whose operands are broadcast along different axes."""
    g = Graph()
    y = g.op("Add", g.input(floats(2, 5, 7)), g.input(floats(2, 1, 7)))
    g.output(g.op("Relu", g.op("Mul", y, g.op("Sub", y, floats(5, 1)))))
    return g


def gpu_layers(plan):
    return [layer for layer in plan["layers"] if layer["backend"] == "GpuAcc" and layer["kernel"] != "view"]


@pytest.mark.parametrize(
    ("variables", "options", "reason"),
    [
        ({"ULNA_OPENCL_LIBRARY": "libMissing.so"}, (), "there is no OpenCL library (libMissing.so"),
        ({"ULNA_OPENCL_LIBRARY": "libm.so.6"}, (), "the OpenCL library has no cl"),
        ({"OCL_ICD_VENDORS": "."}, (), "no OpenCL driver is installed"),
        ({}, option("device", "abacus"), "no OpenCL device fits 'abacus'; there is device 0: "),
    ],
)
def test_without_a_device_the_tool_says_why_and_a_run_falls_back(gpu, monkeypatch, variables, options, reason):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert f"unavailable: {reason}" in gpu("backends", *options).stdout
    assert reason in gpu.error("bench", MODEL, *GPU, *options)
    assert_same(gpu.run(MODEL, PICTURE, *SPLIT, *options), gpu.run(MODEL, PICTURE))


def test_the_library_is_also_sought_without_its_version(gpu):
    """An empty file hides the system's library, and any other library shows by its lack of functions."""
    (gpu.folder / "libOpenCL.so.1").touch()
    (gpu.folder / "libOpenCL.so").symlink_to(PROGRAM.parent / "libulna.so")
    listing = gpu("backends", env=os.environ | {"LD_LIBRARY_PATH": str(gpu.folder)}).stdout
    assert "the OpenCL library has no cl" in listing


def test_a_run_on_the_cpu_loads_no_opencl(gpu):
    def libraries(*options):
        return gpu("inspect", MODEL, *options, env=os.environ | {"LD_DEBUG": "files"}).stderr

    assert "libOpenCL" in libraries(*GPU)
    assert "libOpenCL" not in libraries("--backend-path", ".")


def test_a_wrong_option_is_an_error(gpu):
    assert "GpuAcc has no option 'fuson'" in gpu.error("inspect", MODEL, *SPLIT, *option("fuson", "off"))
    assert "GpuAcc.tuning must be from 0 to 3" in gpu.error("inspect", MODEL, *SPLIT, *option("tuning", 9))
    assert "GpuAcc.tile must be like 8x4" in gpu.error("inspect", MODEL, *SPLIT, *option("tile", "4x5"))


@pytest.mark.parametrize("shared", ["on", "off"])
def test_a_network_runs_on_the_device_alone(gpu, shared):
    layers = gpu_layers(gpu.json("inspect", MODEL, *GPU, *option("shared-memory", shared)))
    assert {"convolution", "matmul", "softmax"} <= {layer["kernel"] for layer in layers}
    # Sums of up to 576 terms, in another order.
    got = gpu.run(MODEL, PICTURE, *GPU, *option("shared-memory", shared))
    assert_same(got, gpu.run(MODEL, PICTURE, "--backends", "CpuRef"), rtol=1e-4)


def test_fusion_leaves_no_elementwise_kernel_after_a_product(gpu):
    fused = gpu_layers(gpu.json("inspect", MODEL, *GPU))
    apart = gpu_layers(gpu.json("inspect", MODEL, *GPU, *option("fusion", "off")))
    assert "elementwise" not in {layer["kernel"] for layer in fused}
    assert len(fused) == sum(layer["kernel"] != "elementwise" for layer in apart) <= len(apart) * 2 / 3


def test_float16_rounds_the_tensors_on_the_device(gpu):
    """Small integers are exact in float16, and 2049 is the first that is not."""
    g = Graph()
    g.output(g.op("Relu", g.input(np.array([-3, 5, 2048, 2049, 2051], np.float32))))
    (got,) = g.run(gpu, *GPU, *option("float16", "on"), *option("shared-memory", "off"))
    assert got.tolist() == [0, 5, 2048, 2048, 2052]


@pytest.mark.parametrize("shared", ["on", "off"])
def test_a_split_copies_only_without_shared_memory(gpu, shared):
    g = Graph()
    on_gpu = g.op("Relu", g.input(floats(6, 10)))
    on_cpu = g.op("CumSum", g.op("Reshape", on_gpu, np.array([4, 15])), np.array(1))
    g.output(g.op("Relu", g.op("Reshape", on_cpu, np.array([5, 12]))))
    options = (*SPLIT, *option("shared-memory", shared))
    plan = gpu.json("inspect", g.save(gpu.folder / "split.onnx"), *options)
    kernels = {(layer["backend"], layer["kernel"]) for layer in plan["layers"]}
    assert {("GpuAcc", "elementwise"), ("CpuAcc", "running sum")} <= kernels
    if shared == "on" and any("cannot import" in copy["reason"] for copy in plan["copies"]):
        pytest.skip("the device has memory of its own")
    # The input, the output, and each way across.
    assert len(plan["copies"]) == (0 if shared == "on" else 4)
    g.check(gpu, *options, rtol=1e-6)


def test_an_index_out_of_range_is_an_error(gpu):
    g = Graph()
    g.output(g.op("Gather", floats(3, 4, 5), g.input(np.array([3, -4, 0])), axis=1))
    g.check(gpu, *GPU)
    np.save(gpu.folder / "bad.npy", np.array([3, -(2**40), 0]))
    message = gpu.error("run", "model.onnx", "-i", "bad.npy", "-o", "out", *GPU)
    assert f"index {-(2**40)} is out of range for axis 1 of [3,4,5]" in message
    assert not list(gpu.folder.glob("out/*"))


def test_programs_are_compiled_once_and_again_if_damaged(gpu):
    g, folder = chain(), gpu.folder / "programs"
    options = (*GPU, *option("cache", folder))
    gpu("inspect", g.save(gpu.folder / "model.onnx"), *options)
    assert not folder.exists()

    def load():
        """Each compilation puts a new file in place."""
        g.check(gpu, *options)
        (file,) = folder.iterdir()
        return file, (file.stat().st_ino, file.stat().st_mtime_ns)

    file, stamp = load()
    assert load() == (file, stamp)
    whole = file.read_bytes()
    for damaged in whole[:-100] + bytes([whole[-100] ^ 1]) + whole[-99:], whole[: len(whole) // 2], b"":
        file.write_bytes(damaged)
        load()
        assert len(file.read_bytes()) > len(whole) // 2 and file.read_bytes() != damaged

    # A cache that cannot be written only costs time.
    g.check(gpu, *GPU, *option("cache", file / "below"))


def test_tuned_sizes_are_kept_and_checked(gpu):
    g, file = chain(), gpu.folder / "tuned.txt"
    options = (*GPU, *option("tuning-file", file), *option("tuning", 1))
    g.check(gpu, *options)
    key, *size = file.read_text().split()
    assert len(size) == 3

    file.write_text(f"{key} 3 1 1\n")
    g.check(gpu, *options)
    assert file.read_text() == f"{key} 3 1 1\n"

    file.write_text(f"nonsense\n{key} 4294967296 4294967296 1\n")
    g.check(gpu, *options)
    assert "4294967296" not in file.read_text()


def test_the_profile_has_each_kernels_time_on_the_device(gpu):
    layers = gpu.json("profile", MODEL, "--iterations", 2, *GPU)["layers"]
    assert len(layers) == len(gpu_layers(gpu.json("inspect", MODEL, *GPU)))
    assert all(layer["median_ms"] > 0 for layer in layers)


def check_on_oclgrind(ulna, g, kernels, *options, rtol=1e-4, atol=1e-5):
    """The simulator calls itself a GPU, so it also takes other tiles than PoCL does. The tolerances are for sums of up
    to 168 terms of a few units each, in another order."""
    if not shutil.which("oclgrind"):
        (pytest.fail if os.environ.get("ULNA_TEST_GPU") else pytest.skip)("it needs oclgrind")
    model = g.save(ulna.folder / "model.onnx")
    plan = subprocess.run(
        ["oclgrind", PROGRAM, "inspect", model, "--json", *GPU, *options], capture_output=True, check=True
    )
    assert kernels <= {name for layer in gpu_layers(json.loads(plan.stdout)) for name in layer["kernel"].split(", ")}
    command = ["oclgrind", "--check-api", "--data-races", PROGRAM, "run", model]
    for k, values in enumerate(g.values):
        np.save(ulna.folder / f"input_{k}.npy", values)
        command += ["-i", f"input_{k}.npy"]
    command += ["-o", ".", *GPU, *option("cache", "off"), *options]
    done = subprocess.run(command, cwd=ulna.folder, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    got = [np.load(ulna.folder / f"output_{k}.npy") for k in range(len(g.proto.output))]
    assert_same(got, run_onnxruntime(g.to_model(), g.values), rtol=rtol, atol=atol)


def test_oclgrind_finds_no_invalid_access_or_race(ulna):
    g = Graph()
    x = g.input(floats(1, 5, 6, 7))
    y = g.op("Sigmoid", g.op("Conv", x, floats(9, 5, 3, 3), floats(9), pads=[1] * 4))
    y = g.op("Conv", y, floats(9, 1, 3, 3), group=9)
    y = g.op("Concat", y, g.op("MaxPool", x, kernel_shape=[3, 3]), axis=1)
    rows = g.op("Reshape", g.op("Pad", y, np.array([0, 0, 0, 1, 0, 0, 0, 0])), np.array([2, 168]))
    g.output(g.op("Softmax", g.op("LayerNormalization", rows, floats(168))), g.op("MatMul", rows, floats(168, 3)))
    check_on_oclgrind(ulna, g, {"convolution", "depthwise", "pool", "normalization", "softmax", "matmul"})


def float_products():
    """No size is a multiple of any tile's."""
    g = Graph()
    image, a = g.input(floats(2, 6, 3, 9)), g.input(floats(2, 1, 3, 37))
    g.output(
        g.op("Conv", image, floats(10, 3, 2, 3), floats(10), group=2, pads=[1, 2, 0, 1], dilations=[1, 2]),
        g.op("ConvTranspose", image, floats(6, 3, 2, 3), strides=[2, 3], pads=[0, 1, 1, 0]),
        g.op("Conv", g.input(floats(1, 3, 2, 3, 21)), floats(5, 3, 2, 2, 3), pads=[0, 0, 1] * 2, strides=[1, 1, 2]),
        g.op("MatMul", a, g.input(floats(1, 3, 37, 5))),
    )
    return g


@pytest.mark.parametrize("tile", ["8x8", "4x4x4"])
def test_products_stay_within_their_tensors_with_any_tile(ulna, tile):
    g = float_products()
    data = g.input(RANDOM.integers(0, 256, (1, 19, 3, 5), np.uint8))
    weights = RANDOM.integers(0, 256, (7, 19, 3, 3), np.uint8)
    g.output(g.op("ConvInteger", data, weights, g.input(np.uint8(255)), np.uint8(3), pads=[1] * 4))
    check_on_oclgrind(ulna, g, {"convolution", "matmul"}, *option("tile", tile))


def test_products_take_float16(ulna):
    # Each of up to 37 terms has two factors that are rounded to 11 bits, and then so is the sum.
    check_on_oclgrind(
        ulna, float_products(), {"convolution", "matmul"}, *option("float16", "on"), rtol=2**-10, atol=37**0.5 * 2**-10
    )


def test_pools_resizes_and_reductions_of_any_rank(ulna):
    g = Graph()
    volume, numbers = g.input(floats(1, 4, 3, 4, 5)), g.input(RANDOM.integers(-99, 99, (3, 70, 2), np.int32))
    g.output(
        g.op("AveragePool", volume, kernel_shape=[2, 3, 3], pads=[1] * 6, strides=[1, 2, 2]),
        g.op("MaxPool", volume, kernel_shape=[3, 4, 5]),
        g.op("Resize", volume, None, None, np.array([1, 4, 5, 3, 7]), mode="linear"),
        g.op("ReduceMean", numbers, np.array([0, 2])),
        g.op("ArgMin", numbers, axis=1),
    )
    check_on_oclgrind(ulna, g, {"pool", "reduce", "resize"})


def test_a_window_beyond_32_bits_is_left_to_the_next_backend(gpu):
    g = Graph()
    g.output(g.op("Conv", g.input(floats(1, 2, 3)), floats(2, 2, 2), dilations=[2**30], pads=[2**30, 0]))
    layers = gpu.json("inspect", g.save(gpu.folder / "model.onnx"), "--backends", "GpuAcc,CpuRef")["layers"]
    (layer,) = (layer for layer in layers if layer["type"] == "Convolution")
    assert layer["backend"] == "CpuRef" and "32-bit positions" in layer["reason"]
