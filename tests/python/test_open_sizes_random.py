"""One engine, run on many sizes, gives what a new engine and ONNX Runtime give for each."""

import os
import random
from collections.abc import Iterator

import numpy as np
import onnxruntime
import pytest
import ulna
from open_graphs import SYMBOLS, TABLE_ROWS, OpenGraph

SEEDS = int(os.environ.get("ULNA_TEST_SEEDS", "20"))
BATCHES = 12
RUNS = 20


def draw_inputs(graph: OpenGraph, seed: int) -> Iterator[list[np.ndarray]]:
    """The first sizes are often equal to each other or to a constant of the model, which a plan must not rely on."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    first = draw.choice([[2], [3], [4], [8], [2, 4, 8], [5, 6, 7, 9], [12, 16]])
    for run in range(RUNS):
        usual = (
            [range(2, 10)] * 4 + [range(5, 18)] * 2 + [range(4), [draw.randint(2, 9)], [1, 5, 6], [TABLE_ROWS + 1, 3]]
        )
        choices = draw.choice(usual) if run else first
        sizes = {symbol: draw.choice(choices) for symbol in SYMBOLS}
        shapes = [[sizes.get(axis, axis) for axis in axes] for axes in graph.declared]
        if run and draw.random() < 0.15:
            # One axis differs from the others of its name. That may broadcast, be invalid, or not matter.
            k = draw.randrange(len(shapes))
            shapes[k][draw.choice([i for i, axis in enumerate(graph.declared[k]) if axis in sizes])] = draw.choice(
                [1, 5]
            )
        yield [numbers.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]


def spread(values: np.ndarray) -> np.ndarray:
    """The same elements, with gaps between the rows."""
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(1, 2)])[..., 1:-2]


class Judge:
    """ONNX Runtime, which also shows the tensors within the graph."""

    def __init__(self, graph: OpenGraph) -> None:
        model = graph.graph.to_model()
        self.count = len(graph.outputs)
        for value in graph.values[len(graph.inputs) :]:
            model.graph.output.add(name=value.name)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.enable_mem_reuse = False  # It would trust the sizes' names.
        self.names = [value.name for value in graph.inputs]
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, inputs: list[np.ndarray]) -> list[np.ndarray] | None:
        """None if it refuses, or if any tensor is empty. Runtimes differ on what becomes of those."""
        if any(values.size == 0 for values in inputs):
            return None
        try:
            results = self.session.run(None, dict(zip(self.names, inputs, strict=True)))
        except Exception:  # Its errors have no base class of their own.
            return None
        return None if any(values.size == 0 for values in results) else list(results[: self.count])


def attempt(engine: ulna.Engine, inputs: list[np.ndarray]) -> list[np.ndarray] | ulna.Error:
    try:
        return list(engine.run(*inputs))
    except ulna.Error as error:
        return error


def assert_close(got: list[np.ndarray] | ulna.Error, expected: list[np.ndarray]) -> None:
    assert not isinstance(got, ulna.Error), got
    assert [values.shape for values in got] == [values.shape for values in expected]
    for a, b in zip(got, expected, strict=True):
        # A norm multiplies the rounding errors before it by up to 10, and a graph may have several.
        assert np.allclose(a, b, rtol=1e-3, atol=1e-3, equal_nan=True), f"they differ by {np.abs(a - b).max()}"


def check(seed: int, counts: dict[str, int]) -> None:
    graph = OpenGraph(seed)
    model = graph.graph.to_model().SerializeToString()
    judge = Judge(graph)
    engine = ulna.load(model, threads=1 + seed % 2, backends="CpuRef" if seed % 7 == 0 else None)
    for run, inputs in enumerate(draw_inputs(graph, seed)):
        try:
            is_strided = seed % 3 == 0 and run % 5 != 4
            got = attempt(engine, [spread(values) for values in inputs] if is_strided else inputs)
            fresh = attempt(ulna.load(model, threads=1), inputs)
            if isinstance(fresh, ulna.Error):
                assert isinstance(got, ulna.Error), f"only a new engine says: {fresh}"
                counts["refused"] += 1
            else:
                assert_close(got, fresh)
            if (expected := judge.run(inputs)) is not None:
                assert_close(got, expected)
                counts["judged"] += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}, run {run}, shapes {[x.shape for x in inputs]}: {error}") from error
    counts["resizes"] += engine.compile_stats.resizes


@pytest.mark.parametrize("batch", range(BATCHES))
def test_one_engine_serves_all_sizes(batch):
    counts = dict.fromkeys(["refused", "judged", "resizes"], 0)
    for k in range(SEEDS):
        check(k * BATCHES + batch, counts)
    # An engine that compiled for every size, or graphs that were never valid, would pass too.
    assert min(counts["judged"], counts["resizes"]) > SEEDS * RUNS / 3, counts
    assert counts["refused"] > 0
