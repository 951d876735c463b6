"""Plug-ins, built against the installed headers alone."""

import os
import shutil

import numpy as np
import pytest
import ulna as package
from installation import COMPILER, call, prefix
from onnx_builder import Graph, assert_same, run_onnxruntime
from tool import DEMO, ROOT

MODEL = DEMO / "fashion.tflite"
SPLIT = ("--backend-path", ".", "--backends", "SampleDynamic,CpuAcc")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Built from a copy, so that it cannot reach into the source tree."""
    folder = tmp_path_factory.mktemp("sample")
    shutil.copytree(ROOT / "examples" / "sample_backend", folder / "source")
    flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wshadow -Werror"
    call("cmake", "-S", folder / "source", "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix()}", flags)
    call("cmake", "--build", folder / "build")
    return folder / "build" / "Ulna_SampleDynamic_backend.so"


def build_faulty(folder, *flags):
    source = ROOT / "tests" / "plugins" / "Faulty.cpp"
    flags += ("-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-I", prefix() / "include")
    call(COMPILER, *flags, source, "-ldl", "-o", folder / "faulty.so")
    return folder / "faulty.so"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return build_faulty(tmp_path_factory.mktemp("faulty"))


def only_warning(ulna, sample):
    """Of a search of the scratch folder, in which the sample, whose name comes last, must still load."""
    shutil.copy(sample, ulna.folder)
    done = ulna("backends", "--backend-path", ".")
    assert "SampleDynamic" in done.stdout
    (warning,) = done.stderr.splitlines()
    assert "warning" in warning
    return warning


def test_a_model_runs_split_between_the_sample_and_cpuacc_with_no_copy(ulna, sample):
    shutil.copy(sample, ulna.folder)
    plan = ulna.json("inspect", MODEL, *SPLIT)
    assert [layer["kernel"] for layer in plan["layers"] if layer["backend"] == "SampleDynamic"] == ["sample_add"]
    assert [layer["type"] for layer in plan["layers"] if layer["backend"] == "engine"] == ["MemImport"] * 3
    assert {layer["reason"] for layer in plan["layers"] if layer["backend"] == "CpuAcc"} == {
        "SampleDynamic: it only adds"
    }
    assert plan["copies"] == []

    picture = [np.load(DEMO / "pictures" / "bag.npy")]
    (split,) = ulna.run(MODEL, picture, *SPLIT)
    (alone,) = ulna.run(MODEL, picture, "--backends", "CpuAcc")
    # Alone, CpuAcc fuses the addition into a convolution, whose sum may then be rounded in another order.
    np.testing.assert_allclose(split, alone, rtol=1e-4, atol=1e-7)


def test_the_sample_runs_a_model_with_open_sizes_though_it_knows_nothing_of_them(sample):
    g = Graph()
    x, y = (g.input(np.float32(0), [rows, 3]) for rows in ("rows", "others"))
    positions = g.op("Range", np.int64(0), g.op("Size", x), np.int64(1))
    g.output(
        g.op("Relu", g.op("Add", g.op("Add", x, y), g.op("Reshape", g.op("CastLike", positions, x), g.op("Shape", x))))
    )
    model = g.to_model()
    engine = package.load(model.SerializeToString(), backends="SampleDynamic,CpuAcc", backend_path=sample.parent)
    # It takes only the additions that do not broadcast, so each set of sizes is placed by itself.
    for rows, others, additions in [(4, 4, 2), (9, 9, 2), (9, 1, 1), (2, 2, 2), (4, 4, 2)]:
        inputs = [np.arange(-5, 3 * count - 5, dtype=np.float32).reshape(count, 3) for count in (rows, others)]
        assert_same(engine.run(*inputs), run_onnxruntime(model, inputs))
        assert [layer["kernel"] for layer in engine.inspect(*inputs)["layers"]].count("sample_add") == additions
    assert (engine.compile_stats.compiles, engine.compile_stats.resizes) == (4, 0)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("OlderMajor", "of the backend interface"),
        ("NewerMajor", "of the backend interface"),
        ("NewerMinor", "of the backend interface"),
        ("NoId", "GetBackendId gives no id"),
        ("WrongId", "its id is WrongId, but its backend's is Another"),
        ("Null", "BackendFactory gives null"),
        ("Throws", "the driver is missing"),
        ("ThrowsInt", "it threw"),
        ("CpuAcc", "duplicate id: there is already a backend CpuAcc"),
    ],
)
def test_a_faulty_plugin_gives_a_warning_with_the_reason(ulna, sample, faulty, fault, reason):
    shutil.copy(faulty, ulna.folder / f"Test_{fault}_backend.so")
    warning = only_warning(ulna, sample)
    assert f"Test_{fault}_backend.so" in warning
    assert reason in warning


def test_a_missing_function_is_named(ulna, sample):
    build_faulty(ulna.folder, "-DWITHOUT_FACTORY").rename(ulna.folder / "Test_Bare_backend.so")
    assert "does not export BackendFactory" in only_warning(ulna, sample)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path, sample: path.write_text("not a library\n" * 20), "not a library"),
        (lambda path, sample: path.touch(), "not a library"),
        (lambda path, sample: path.write_bytes(sample.read_bytes()[:5000]), "truncated"),
        (lambda path, sample: path.symlink_to("nowhere"), "No such file"),
        (lambda path, sample: path.mkdir(), "folder"),
        (lambda path, sample: os.mkfifo(path), "pipe"),
    ],
)
def test_a_file_that_is_no_library_gives_a_warning(ulna, sample, make, reason):
    make(ulna.folder / "Test_Broken_backend.so", sample)
    assert reason in only_warning(ulna, sample)


def test_a_second_copy_is_a_duplicate_and_names_the_first(ulna, sample):
    shutil.copy(sample, ulna.folder / "Test_Copy_backend.so")
    warning = only_warning(ulna, sample)
    assert "duplicate id" in warning
    assert "Test_Copy_backend.so" in warning


def test_versioned_names_and_their_links_load_once(ulna, sample):
    shutil.copy(sample, ulna.folder / f"{sample.name}.1.2")
    (ulna.folder / f"{sample.name}.1").symlink_to(f"{sample.name}.1.2")
    (ulna.folder / sample.name).symlink_to(f"{sample.name}.1")
    for name in (f"{sample.name}.bak", f"{sample.name}.", "Sample_backend.so", "libSample.so"):
        shutil.copy(sample, ulna.folder / name)
    done = ulna("backends", "--backend-path", ".")
    assert f"{sample.name}.1.2" in done.stdout
    assert done.stderr == ""


def test_an_unavailable_plugin_of_the_oldest_minor_loads_and_is_skipped(ulna, faulty):
    shutil.copy(faulty, ulna.folder / "Test_OldestMinor_backend.so")
    done = ulna("inspect", MODEL, "--backend-path", ".", "--backends", "OldestMinor,CpuAcc")
    assert "OldestMinor is unavailable: it has no device" in done.stderr


def test_the_sample_refuses_an_option(ulna, sample):
    shutil.copy(sample, ulna.folder)
    error = ulna.error("inspect", MODEL, *SPLIT, "--backend-option", "SampleDynamic.speed=1")
    assert "SampleDynamic has no option 'speed'" in error


def test_asking_for_a_plugin_that_did_not_load_gives_the_reason(ulna, faulty):
    shutil.copy(faulty, ulna.folder / "Test_Throws_backend.so")
    assert "the driver is missing" in ulna.error("inspect", MODEL, "--backend-path", ".", "--backends", "Throws")


def test_plugins_are_found_beside_the_library_and_never_in_the_working_directory(ulna, sample):
    shutil.copy(sample, ulna.folder)
    assert "SampleDynamic" not in ulna("backends").stdout
    assert "no backend 'SampleDynamic'" in ulna.error("inspect", MODEL, "--backends", "SampleDynamic")

    own = shutil.copytree(prefix(), ulna.folder / "prefix", symlinks=True)
    shutil.copy(sample, next(own.rglob("libulna.so")).parent)
    assert "SampleDynamic" in call(own / "bin" / "ulna", "backends")


def test_a_folder_that_cannot_be_searched_gives_a_warning(ulna):
    assert "cannot search absent" in ulna("backends", "--backend-path", "absent").stderr
