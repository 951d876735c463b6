"""The cache of packed weights, and the weights that a precision of float16 keeps in half the memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import ulna as package
from onnx_builder import Graph

SIDE = 1024
X = np.random.default_rng(0).integers(-4, 5, (3, SIDE)).astype("f4")


def save(path, seed, external=False, dtype="f4"):
    """Returns what the model must give. Its weights have more bits than bfloat16, and its sums are exact."""
    weights = np.random.default_rng(seed).integers(-1000, 1000, (SIDE, SIDE)).astype(dtype)
    g = Graph()
    constant = g.constant(weights)
    g.output(
        g.op("MatMul", g.input(X), constant if dtype == "f4" else g.op("Cast", constant, to=onnx.TensorProto.FLOAT))
    )
    path.with_suffix(".data").unlink(missing_ok=True)
    onnx.save(g.to_model(), path, save_as_external_data=external, location=path.with_suffix(".data").name)
    return X @ weights.astype("f4")


def run(path, cache, **options):
    (result,) = package.load(path, cache_folder=cache, **options).run(X)
    return result


def only_file(folder):
    (file,) = folder.iterdir()
    return file


def mapped_kib(file, field, process="self"):
    lines = Path(f"/proc/{process}/smaps").read_text().splitlines()
    starts = [k for k, line in enumerate(lines) if line.endswith(str(file))]
    return sum(int(next(line for line in lines[k:] if line.startswith(field)).split()[1]) for k in starts)


@pytest.fixture
def cached(tmp_path):
    model, cache = tmp_path / "m.onnx", tmp_path / "new" / "cache"
    expected = save(model, 1)
    np.testing.assert_array_equal(run(model, cache), expected)
    return model, cache, expected


def test_a_warm_cache_is_mapped_and_left_as_it_is(cached):
    model, cache, expected = cached
    file = only_file(cache)
    before = file.stat()
    assert before.st_mode & 0o077 == 0
    engine = package.load(model, cache_folder=cache)
    np.testing.assert_array_equal(engine.run(X)[0], expected)
    assert mapped_kib(file, "Rss:") >= SIDE * SIDE * 4 // 1024
    assert (only_file(cache).stat().st_ino, file.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_two_processes_share_its_pages(cached):
    model, cache, _ = cached
    engine = package.load(model, cache_folder=cache)
    engine.run(X)
    program = f"""
import sys, numpy as np, ulna
engine = ulna.load({str(model)!r}, cache_folder={str(cache)!r})
engine.run(np.ones({X.shape}, "f4"))
print(flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        file = only_file(cache)
        assert mapped_kib(file, "Rss:", other.pid) >= SIDE * SIDE * 4 // 1024
        assert mapped_kib(file, "Pss:", other.pid) <= 0.55 * mapped_kib(file, "Rss:", other.pid)


@pytest.mark.parametrize("external", [False, True])
def test_a_model_that_is_saved_over_never_gets_the_old_weights(tmp_path, external):
    model, cache = tmp_path / "m.onnx", tmp_path / "cache"
    save(model, 1, external)
    run(model, cache)
    times = {file: file.stat() for file in tmp_path.glob("m.*")}
    expected = save(model, 2, external)
    for file, old in times.items():
        os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    np.testing.assert_array_equal(run(model, cache), expected)
    np.testing.assert_array_equal(run(model, cache), expected)
    assert len(list(cache.iterdir())) == 1


def test_models_that_are_given_as_bytes_are_told_apart(tmp_path):
    expected = {seed: save(tmp_path / f"{seed}.onnx", seed) for seed in (1, 2)}
    for seed in (1, 2, 1):
        got = run((tmp_path / f"{seed}.onnx").read_bytes(), tmp_path / "cache")
        np.testing.assert_array_equal(got, expected[seed])
    assert len(list((tmp_path / "cache").iterdir())) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:40],
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data[:20] + b"\xff" * 200 + data[220:],
        lambda data: data[:100_000] + bytes(4096) + data[104_096:],
    ],
)
def test_a_damaged_file_is_rebuilt(cached, damage):
    model, cache, expected = cached
    whole = only_file(cache).read_bytes()
    only_file(cache).write_bytes(damage(whole))
    np.testing.assert_array_equal(run(model, cache), expected)
    assert only_file(cache).read_bytes()[4096:] == whole[4096:]


def test_a_copy_of_the_folder_serves_too(cached, tmp_path):
    model, cache, expected = cached
    copy = shutil.copytree(cache, tmp_path / "copy", copy_function=shutil.copy)
    inode = only_file(copy).stat().st_ino
    np.testing.assert_array_equal(run(model, copy), expected)
    assert only_file(copy).stat().st_ino == inode


def test_the_tool_takes_a_folder_and_refuses_a_file(ulna, tmp_path):
    expected = save(tmp_path / "m.onnx", 1)
    for _ in range(2):
        np.testing.assert_array_equal(ulna.run(tmp_path / "m.onnx", [X], "--cache", "cache")[0], expected)
    assert only_file(tmp_path / "cache").stat().st_size > SIDE * SIDE * 4
    assert "cannot make the cache folder 'm.onnx'" in ulna.error("bench", "m.onnx", "--cache", "m.onnx")


@pytest.mark.parametrize(("dtype", "precision"), [("f4", "float16"), ("f2", "float32")])
def test_weights_in_float16_take_half_the_room(ulna, tmp_path, dtype, precision):
    expected = save(tmp_path / "m.onnx", 1, dtype=dtype)
    layers = ulna.json("inspect", "m.onnx", "--precision", precision)["layers"]
    if not any("of float16" in layer["kernel"] for layer in layers):
        assert not any(level in ulna("backends").stdout for level in ("level avx", "level amx"))
        pytest.skip("this CPU does not widen float16 weights")
    np.testing.assert_array_equal(run(tmp_path / "m.onnx", tmp_path / "cache", precision=precision), expected)
    assert only_file(tmp_path / "cache").stat().st_size < 0.51 * SIDE * SIDE * 4


def test_a_precision_is_checked(tmp_path):
    save(tmp_path / "m.onnx", 1)
    with pytest.raises(package.InvalidArgumentError, match="'float32' or 'float16'"):
        package.load(tmp_path / "m.onnx", precision="int8")
    with pytest.raises(package.InvalidArgumentError, match="strict math"):
        package.load(tmp_path / "m.onnx", precision=np.float16, strict_math=True)


def test_python_warns_once_if_the_cache_cannot_be_written(tmp_path):
    expected = save(tmp_path / "model.onnx", 1)
    folder = tmp_path / "cache"
    engine = package.load(tmp_path / "model.onnx", cache_folder=folder)
    shutil.rmtree(folder, ignore_errors=True)
    folder.write_text("a file is in the folder's place")
    with pytest.warns(RuntimeWarning, match="cannot save packed weights") as caught:
        for _ in range(2):
            np.testing.assert_array_equal(engine.run(X)[0], expected)
    assert len(caught) == 1
