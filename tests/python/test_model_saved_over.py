"""Saving over a model's file under a live engine gives the old answers or a clear error, and never a mix or a crash."""

import functools
import os
import pickle
import resource
import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import pytest
import ulna
from onnx_builder import Graph
from tflite_builder import Model, table

ROWS, WIDTH = 65_536, 64  # The smallest table that is read row by row.
KINDS = ["onnx", "external", "tflite"]


@functools.cache
def make_weights(version, rows=ROWS):
    rng = np.random.default_rng(version)
    return rng.integers(-4, 5, (rows, WIDTH)).astype("f4"), rng.integers(-4, 5, (WIDTH, WIDTH)).astype("f4")


def answer(version, indices):
    """Sums of small integers are exact."""
    rows, matrix = make_weights(version)
    return rows[indices] @ matrix


def save(kind, folder, version, count=ROWS):
    """A lookup and then a product. Gives the model, and the file that holds its weights."""
    folder.mkdir(exist_ok=True)
    rows, matrix = make_weights(version, count)
    if kind == "tflite":
        model = Model()
        picked = model.main.op("GATHER", [rows, model.main.input([1], "int32", shapeSignature=[-1])])
        model.main.output(model.main.op("FULLY_CONNECTED", [picked, matrix.T, None], table("FullyConnectedOptions")))
        return model.save(folder / "model"), folder / "model"
    graph = "g (int32[n] x) => (float[n, 64] y) {a = Gather(t, x) y = MatMul(a, w)}"
    proto = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]> ' + graph)
    proto.graph.initializer.extend([onnx.numpy_helper.from_array(rows, "t"), onnx.numpy_helper.from_array(matrix, "w")])
    onnx.save(proto, folder / "model", save_as_external_data=kind == "external", location="data")
    return folder / "model", folder / ("data" if kind == "external" else "model")


def outcome(run, indices):
    try:
        [result] = run(np.array(indices, np.int32))
    except ulna.RunError as error:
        assert "has changed since it was opened: load the model again" in str(error)
        return "error"
    np.testing.assert_array_equal(result, answer(1, indices))
    return "old"


def rewrite(path, content):
    with path.open("r+b") as file:
        file.write(content)


def rewrite_and_keep_the_time(path, content):
    before = path.stat()
    rewrite(path, content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def change_only_the_middle_and_keep_the_time(path, content):
    old = path.read_bytes()
    rewrite_and_keep_the_time(path, old[:50_000] + content[50_000:200_000] + old[200_000:])


def rewrite_and_hide_it_behind_a_chmod(path, content):
    rewrite_and_keep_the_time(path, content)
    path.chmod(0o400)


def replace(path, content):
    path.with_name("next").write_bytes(content)
    path.with_name("next").replace(path)


HARMFUL = [
    lambda path, content: path.write_bytes(content),
    lambda path, content: path.write_bytes(b""),
    lambda path, content: os.truncate(path, 10_000),
    rewrite,
    rewrite_and_keep_the_time,
    change_only_the_middle_and_keep_the_time,
    rewrite_and_hide_it_behind_a_chmod,
]
HARMLESS = [
    replace,
    lambda path, content: path.unlink(),
    lambda path, content: path.rename(path.with_name("moved")),
    lambda path, content: path.chmod(0o400),
    lambda path, content: os.link(path, path.with_name("second")),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", HARMFUL + HARMLESS)
def test_what_was_read_stays_and_the_rest_is_old_or_refused(tmp_path, kind, change):
    new = save(kind, tmp_path / "new", 2)[1].read_bytes()
    path, weights = save(kind, tmp_path / "live", 1)
    used, unused = ulna.load(path, threads=1), ulna.load(path, threads=1)
    assert outcome(used.run, [999]) == "old"
    change(weights, new)

    assert outcome(used.run, [999]) == "old"
    outcome(used.run, [999, 999])
    outcome(used.clone().run, [999])
    rest = "old" if change in HARMLESS else "error"
    assert [outcome(used.run, [500]), outcome(used.clone().run, [1, 300]), outcome(unused.run, [999])] == [rest] * 3
    assert outcome(used.run, [999]) == "old"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", [rewrite, replace])
def test_a_pickle_never_joins_the_old_graph_to_new_weights(tmp_path, kind, change):
    new = save(kind, tmp_path / "new", 2)[1].read_bytes()
    path, weights = save(kind, tmp_path / "live", 1)
    engine = ulna.load(path, threads=1)
    early = pickle.dumps(engine)
    assert outcome(pickle.loads(early).run, [7]) == "old"
    change(weights, new)
    outcome(lambda x: pickle.loads(early).run(x), [7])
    outcome(lambda x: pickle.loads(pickle.dumps(engine)).run(x), [7])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_sees_the_change_too(tmp_path):
    path, _ = save("tflite", tmp_path, 1)
    engine = ulna.load(path, threads=1)
    assert outcome(engine.run, [999]) == "old"
    if (child := os.fork()) == 0:
        seen = []
        try:
            seen.append(outcome(engine.run, [100]))
            path.write_bytes(b"")
            seen += [outcome(engine.run, [999]), outcome(engine.run, [500])]
        finally:
            os._exit(0 if seen == ["old", "old", "error"] else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("kind", ["onnx", "tflite"])
def test_loads_and_runs_that_race_with_a_writer_give_one_version_or_an_error(tmp_path, kind):
    contents = [save(kind, tmp_path / str(version), version)[0].read_bytes() for version in (1, 2)]
    path, stop = tmp_path / "model", threading.Event()
    path.write_bytes(contents[0])

    def write():
        pauses = np.random.default_rng(0)
        while not stop.wait(pauses.uniform(0, 0.03)):
            contents.reverse()
            path.write_bytes(contents[0])

    writer = threading.Thread(target=write)
    writer.start()
    whole, deadline = 0, time.monotonic() + 60
    indices = np.arange(0, ROWS, ROWS // 20, dtype=np.int32)
    answers = [answer(version, indices) for version in (1, 2)]
    try:
        while whole < 30 and time.monotonic() < deadline:
            try:
                engine = ulna.load(path, threads=1)
                rows = np.concatenate([engine.run(indices[k : k + 1])[0] for k in range(len(indices))])
            except ulna.Error:
                continue
            assert any(np.array_equal(rows, expected) for expected in answers)
            whole += 1
    finally:
        stop.set()
        writer.join()
    assert whole > 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_table_takes_memory_only_for_the_rows_in_use(tmp_path, kind):
    path, _ = save(kind, tmp_path, 1, count=131_072)
    script = """if True:
        import re, sys, numpy, ulna
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        ulna.load(sys.argv[1], threads=1).run(numpy.int32([5, 70_000, 131_071]))
        print(peak() - before)"""
    grown = int(subprocess.check_output([sys.executable, "-c", script, path])) * 1024
    assert grown < 131_072 * WIDTH * 4 / 2


def test_a_small_table_is_read_whole_by_the_first_run(tmp_path):
    path, _ = save("onnx", tmp_path, 1, count=1000)
    engine = ulna.load(path, threads=1)
    engine.run(np.int32([5]))
    path.write_bytes(b"")
    rows, matrix = make_weights(1, 1000)
    np.testing.assert_array_equal(engine.run(np.int32([999]))[0], rows[[999]] @ matrix)


@pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])
def test_parts_of_a_table_that_is_still_in_its_file_are_right(tmp_path, backend):
    rows, g = make_weights(1)[0], Graph()
    indices = np.array([[-1, 0], [517, -1000]])
    given, pairs = g.input(indices), g.input(np.array([[900, 3], [-2, -1]]))
    g.output(g.op("Gather", rows, given), g.op("Gather", rows, indices), g.op("GatherND", rows, pairs))
    g.output(g.op("Gather", rows.reshape(1, ROWS, WIDTH), given, axis=1), g.op("Gather", rows.T, given, axis=1))
    g.output(g.op("Slice", rows, *np.array([[800, 3], [100, 60], [0, 1], [-7, 2]])))
    shared = g.constant(rows)
    g.output(g.op("Gather", shared, given), g.op("Add", shared, g.input(np.float32([1]))))
    expected = [rows[indices], rows[indices], rows[[900, -2], [3, -1]], rows[None, indices], rows.T[:, indices]]
    expected += [rows[800:100:-7, 3:60:2], rows[indices], rows + 1]
    results = ulna.load(g.save(tmp_path / "model"), backends=backend).run(*g.values)
    for result, values in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, values)


def test_a_model_may_have_more_files_than_the_process_may_open(tmp_path):
    g = Graph()
    g.output(g.op("Sum", g.input(np.zeros(4096, "f4")), *(np.full(4096, k, "f4") for k in range(200))))
    onnx.save(g.to_model(), tmp_path / "model", save_as_external_data=True, all_tensors_to_one_file=False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        [total] = ulna.load(tmp_path / "model", threads=1).run(*g.values)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    np.testing.assert_array_equal(total, np.full(4096, sum(range(200))))
