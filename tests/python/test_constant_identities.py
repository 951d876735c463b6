"""A constant has the same identity in every process, and no other constant of its model has that one."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from installation import COMPILER, call, prefix
from onnx import external_data_helper
from onnx_builder import Graph
from sparse import sparse_constant
from tflite_builder import Model
from tool import PROGRAM, ROOT

SOURCES = ROOT / "tests" / "plugins"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds a plug-in that tells the identities, and a program that uses the plug-in."""
    made = tmp_path_factory.mktemp("identities")
    lib = next(prefix().rglob("libulna.*")).parent
    flags = ["-std=c++17", "-I", prefix() / "include", "-L", lib, f"-Wl,-rpath,{lib}"]
    plugin = made / "Test_Identities_backend.so"
    call(COMPILER, *flags, "-shared", "-fPIC", SOURCES / "Identities.cpp", "-o", plugin, "-lulna")
    call(COMPILER, *flags, SOURCES / "IdentitiesClient.cpp", "-o", made / "client", "-larmnn", "-lulna")
    return made


def identities(folder, *command, count):
    """Of two processes, which must agree. The second one's allocator puts every block somewhere else."""
    found = []
    for prefix_words in ([], ["env", "MALLOC_MMAP_THRESHOLD_=0"]):
        done = subprocess.run([*prefix_words, *command], cwd=folder, capture_output=True, text=True, timeout=60)
        found.append(re.findall(r"<\d+\.\d+>", done.stdout + done.stderr))
        assert len(set(found[-1])) == count, done.stdout + done.stderr
    assert found[0] == found[1]
    return found[0]


def of_file(folder, name, count):
    return identities(folder, PROGRAM, "inspect", name, "--backend-path", ".", "--backends", "Identities", count=count)


def maxima(count):
    g = Graph()
    x = g.input(np.zeros(2000, np.float32))
    for k in range(count):
        x = g.op("Max", x, np.arange(2000, dtype=np.float32) * (-1) ** k + k)
    g.output(x)
    return g


def test_an_onnx_file_and_its_bytes(folder):
    maxima(2).save(folder / "plain.onnx")
    assert of_file(folder, "plain.onnx", 2) == identities(folder, "./client", "plain.onnx", count=2)


def test_a_tflite_file_with_a_sparse_constant_and_its_bytes(folder):
    model = Model()
    graph = model.main
    values = np.eye(20, dtype=np.float32)
    sparse = graph.op("DENSIFY", [sparse_constant(graph, values, [0, 1], {}, [False, True])])
    graph.output(graph.op("MAXIMUM", [graph.op("MINIMUM", [graph.input([20, 20]), values + 1]), sparse]))
    model.save(folder / "sparse.tflite")
    assert of_file(folder, "sparse.tflite", 2) == identities(folder, "./client", "sparse.tflite", count=2)


def test_tensors_at_one_offset_of_three_files(ulna, folder):
    g = maxima(3)
    model = g.to_model()
    own = model.graph.initializer[0].raw_data
    offset = 4096
    # Moving the others out changes the place of the first tensor, so it takes a second round to match that.
    for _ in range(2):
        saved = onnx.ModelProto()
        saved.CopyFrom(model)
        for name, tensor in zip(("a.bin", "b.bin"), saved.graph.initializer[1:], strict=True):
            (folder / name).write_bytes(bytes(offset) + tensor.raw_data)
            external_data_helper.set_external_data(tensor, name, offset)
            tensor.ClearField("raw_data")
        used, offset = offset, saved.SerializeToString().index(own)
    assert used == offset
    (folder / "external.onnx").write_bytes(saved.SerializeToString())
    of_file(folder, "external.onnx", 3)
    np.testing.assert_array_equal(ulna.run(folder / "external.onnx", g.values), g.run(ulna))


def test_an_armnn_network(folder):
    identities(folder, "./client", count=2)
