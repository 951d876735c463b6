"""What exporters write and count on, beyond what the standard promises."""

import numpy as np
import pytest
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


def test_boxes_rank_by_score_of_either_sign_and_then_by_index(ulna):
    g = Graph()
    apart = np.float32([[[2 * k, 0, 2 * k + 1, 1] for k in range(9)]])
    scores = np.float32([[[-1, 0.0, 3, -0.0, -1e-40, 3, -2, 0.0, 1e-40]]])
    g.output(g.op("NonMaxSuppression", g.input(apart), g.input(scores), np.array([9]), np.float32([0.3])))
    g.check(ulna)


def test_boxes_are_suppressed_once_though_their_count_is_a_graph_break(ulna):
    g = Graph()
    boxes, scores = g.input(RNG.random((1, 30, 4), np.float32)), g.input(RNG.random((1, 2, 30), np.float32))
    g.output(g.op("NonMaxSuppression", boxes, scores, np.array([30]), np.float32([0.3])))
    g.check(ulna)
    layers = ulna.json("profile", "model.onnx", "--iterations", 1)["layers"]
    assert [layer["type"] for layer in layers].count("NonMaxSuppression") == 1


@pytest.mark.parametrize(("groups", "size"), [(1, 1), (1, 3), (2, 3), (32, 5)])
def test_filters_that_the_model_computes_need_no_fallback(ulna, groups, size):
    """As in StyleGAN and in Siamese trackers. The slice could be a strided view, and the ends could be fused."""
    g = Graph()
    x = g.op("Sigmoid", g.input(RNG.standard_normal((1, 32, 48, 48), np.float32)))
    bank = g.input(RNG.standard_normal((32, size, size, 40), np.float32) / 8)
    filters = g.op("Slice", bank, np.array([3]), np.array([3 + 32 // groups]), np.array([3]))
    filters, bias = g.op("Transpose", filters, perm=[0, 3, 1, 2]), g.input(RNG.random(32, np.float32))
    y = g.op("Conv", x, filters, bias, group=groups, pads=[size // 2] * 4)
    g.output(g.op("MaxPool", g.op("Relu", g.op("Add", y, x)), kernel_shape=[2, 2]))
    # Sums of up to 288 float32 terms, in another order.
    g.check(ulna, "--backends", "CpuAcc", atol=1e-5)
