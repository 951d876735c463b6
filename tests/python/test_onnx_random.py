"""Random numbers have no oracle, so these tests hold their statistics and their repetition."""

import numpy as np
from calls import RESET, Call, call_ulna
from onnx import TensorProto
from onnx_builder import Graph

COUNT = 20000
# Five standard errors of a mean, or of a correlation, of that many numbers with a deviation of 1.
NOISE = 5 / np.sqrt(COUNT)


def test_distributions(ulna):
    g = Graph()
    x = g.input(np.zeros((2, COUNT // 2), np.float64))
    g.output(g.op("RandomNormalLike", x, mean=3.0, scale=2.0), g.op("RandomNormal", shape=[COUNT]))
    g.output(g.op("RandomUniformLike", x, dtype=1, low=-1.0, high=2.0))
    wide, normal, uniform = g.run(ulna)
    assert (wide.dtype, wide.shape, normal.dtype, uniform.dtype) == (np.float64, (2, COUNT // 2), "f", "f")
    assert uniform.min() >= -1 and uniform.max() <= 2
    standard = np.stack([(wide.ravel() - 3) / 2, normal, (uniform.ravel() - 0.5) / np.sqrt(0.75), np.roll(normal, 1)])
    np.testing.assert_allclose(standard.mean(1), 0, atol=NOISE)
    np.testing.assert_allclose(np.cov(standard), np.eye(4), atol=NOISE * np.sqrt(2))
    assert abs(np.mean(np.abs(normal) < 1) - 0.6827) < NOISE / 2


def test_bernoulli(ulna):
    chances = np.float32([0, 0.2, 0.7, 1])
    g = Graph()
    g.output(g.op("Bernoulli", g.input(np.tile(chances, (COUNT, 1))), dtype=TensorProto.BOOL))
    (hits,) = g.run(ulna)
    assert hits.dtype == bool and not hits[:, 0].any() and hits[:, -1].all()
    np.testing.assert_allclose(hits.mean(0), chances, atol=NOISE / 2)


def test_each_run_draws_anew_until_a_reset(ulna):
    g = Graph()
    g.output(*(g.op("RandomUniform", shape=[50], seed=seed) for seed in (1.0, 1.0, 2.0)))
    like = [[np.float32(0)] * 3] * 3
    first, second, again = call_ulna(g.save(ulna.folder / "m.onnx"), [Call([]), Call([]), RESET, Call([])], like)
    assert np.array_equal(first, again) and np.array_equal(first[0], first[1])
    assert len({*first[0], *first[2], *second[0]}) == 150
