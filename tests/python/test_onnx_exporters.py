"""What exporters write and count on, beyond what the standard promises."""

import numpy as np
from onnx_builder import Graph

RNG = np.random.default_rng(0)
X = RNG.standard_normal((2, 3, 4), np.float32)


def test_unbind_drops_its_axis_though_it_gives_a_size(ulna):
    g = Graph()
    rows = g.op("SplitToSequence", g.input(X), np.int64(1), axis=1, keepdims=0)
    g.output(g.op("SequenceAt", rows, np.int64(2)))
    g.check(ulna)


def test_an_empty_embedding_bag_has_a_mean_of_zero(ulna):
    g = Graph()
    g.output(g.op("ReduceMean", g.input(X[:0]), np.array([0]), keepdims=0))
    g.check(ulna)


def test_boxes_are_suppressed_once_though_their_count_cuts_the_plan(ulna):
    g = Graph()
    boxes, scores = g.input(RNG.random((1, 30, 4), np.float32)), g.input(RNG.random((1, 2, 30), np.float32))
    g.output(g.op("NonMaxSuppression", boxes, scores, np.array([30]), np.float32([0.3])))
    g.check(ulna)
    layers = ulna.json("profile", "model.onnx", "--iterations", 1)["layers"]
    assert [layer["type"] for layer in layers].count("NonMaxSuppression") == 1
