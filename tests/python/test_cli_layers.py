"""`ulna run --layers`, which writes the tensors between a model's layers."""

import re

import numpy as np
from onnx_builder import Graph

X = np.float32([[-1, 4]])


def save_model(ulna):
    g = Graph()
    g.output(g.op("Gather", g.op("Sqrt", g.op("Abs", g.input(X))), g.input(np.array([1])), axis=1))
    np.save(ulna.folder / "x.npy", X)
    return g.save(ulna.folder / "m.onnx"), g


def test_each_layer_gets_a_file_and_a_line(ulna):
    path, g = save_model(ulna)
    np.save(ulna.folder / "index.npy", np.array([1]))
    printed = ulna("run", path, "-i", "x.npy", "-i", "index.npy", "--layers", "out").stdout
    listed = re.findall(r"^(layer_\d+\.npy) '(.*)': ", printed, re.MULTILINE)
    assert sorted(file for file, _ in listed) == sorted(file.name for file in (ulna.folder / "out").iterdir())
    tensors = {name: np.load(ulna.folder / "out" / file).tolist() for file, name in listed}
    assert [tensors[node.output[0]] for node in g.proto.node] == [[[1, 4]], [[1, 2]], [[2]]]


def test_a_run_that_fails_leaves_no_files(ulna):
    path, _ = save_model(ulna)
    np.save(ulna.folder / "index.npy", np.array([7]))
    assert "7" in ulna.error("run", path, "-i", "x.npy", "-i", "index.npy", "--layers", "out")
    assert list((ulna.folder / "out").iterdir()) == []


def test_a_folder_of_inputs_is_refused(ulna):
    path, _ = save_model(ulna)
    np.save(ulna.folder / "index.npy", np.array([1]))
    assert "--layers is for one run" in ulna.error("run", path, "-i", ".", "-i", "index.npy", "--layers", "out")
