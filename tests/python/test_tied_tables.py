"""A table that is both the embedding and the output layer is held once."""

import json
import subprocess
import sys

import numpy as np
import pytest
import ulna as package
from onnx_builder import Graph, assert_same, run_onnxruntime
from test_onnx_quantized import MS, Draw

WORDS, DEPTH = 32768, 256
# CpuAcc rounds the rows of an int8 product to 16 bits: a few parts in 2^15 of results of up to about 4.
TOLERANCE = 1e-3
FORMS = ["floats", "transposed floats", "bytes", "transposed bytes", "blocks", "branches"]


def make_model(form, words=WORDS):
    """Looks up any number of words, and multiplies the first one's row by the table. Also gives the table's size."""
    g = Draw()
    ids = g.input(np.array([5, -1, 0, 5, words // 2]), ["count"])

    def finish(graph, rows, multiply):
        first = graph.op("Slice", rows, np.array([0]), np.array([1]))
        return graph.op("ReduceMax", rows, np.array([1])), multiply(first)

    if form == "blocks":
        values = g.integers("uint8", (words, DEPTH // 32, 16))
        table, scales = g.constant(values), g.scale(0.02, words, DEPTH // 32)
        flat = g.op("Reshape", table, np.array([words, -1]))
        rows = g.op(MS + "GatherBlockQuantized", flat, ids, scales, block_size=32)
        sizes = {"K": DEPTH, "N": words, "bits": 4, "block_size": 32}
        g.output(*finish(g, rows, lambda x: g.op(MS + "MatMulNBits", x, table, scales, **sizes)))
        return g, values.nbytes + words * DEPTH // 8

    is_transposed = form.startswith("transposed")
    shape = (DEPTH, words) if is_transposed else (words, DEPTH)
    values = g.integers("int8", shape) if form.endswith("bytes") else g.random.random(shape, "float32") / 8
    stored = g.constant(values)

    def build(graph):
        table = graph.op("DequantizeLinear", stored, np.float32(0.001)) if form.endswith("bytes") else stored
        other = graph.op("Transpose", table)
        embedding, weights = (other, table) if is_transposed else (table, other)
        graph.output(*finish(graph, graph.op("Gather", embedding, ids), lambda x: graph.op("MatMul", x, weights)))
        return graph

    if form == "branches":
        is_even = g.op("Equal", g.op("Mod", g.op("Gather", ids, np.int64(0)), np.int64(2)), np.int64(0))
        g.output(*g.op("If", is_even, then_branch=build(Graph()), else_branch=build(Graph()), outputs=2))
    else:
        build(g)
    return g, values.nbytes


@pytest.mark.parametrize("form", FORMS)
def test_rows_are_right_as_they_come_and_go(tmp_path, form):
    words = 8200
    g, _ = make_model(form, words)
    path = g.save(tmp_path / "model.onnx")
    engine = package.load(path, threads=1)
    random = np.random.default_rng(0)
    for ids in [g.values[0], g.values[0], np.arange(words), *(random.integers(-words, words, n) for n in (1, 300, 9))]:
        assert_same(engine.run(ids), run_onnxruntime(path, [ids]), atol=TOLERANCE)


# The arena takes its full size first, on a few words, so that only the table can grow afterwards.
MEASURE = """
import json, sys
import numpy as np
import ulna

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096

words = int(sys.argv[2])
batches = np.random.default_rng(0).permutation(words).reshape(-1, 512)[:16]
start = resident()
engine = ulna.load(sys.argv[1], threads=1)
for first in (0, 1):
    engine.run(np.full(512, first))
loaded = resident()
for batch in batches:
    engine.run(batch)
print(json.dumps([loaded - start, resident() - loaded]))
"""


@pytest.mark.parametrize("form", FORMS)
def test_the_table_is_held_once(tmp_path, form):
    # Enough words to make each table large beside the engine's own memory.
    words = WORDS * (4 if form == "blocks" else 2 if form.endswith("bytes") else 1)
    g, size = make_model(form, words)
    command = [sys.executable, "-c", MEASURE, g.save(tmp_path / "model.onnx"), str(words)]
    held, growth = json.loads(subprocess.check_output(command))
    assert held < 1.6 * size
    assert growth < size / 8


@pytest.mark.parametrize("form", ["floats", "transposed floats"])
def test_saving_over_the_model(tmp_path, form):
    g, _ = make_model(form, 4096)
    path = g.save(tmp_path / "model.onnx")
    replaced, overwritten = (package.load(name, threads=1) for name in (g.save(tmp_path / "other.onnx"), path))
    known, new = np.array([1, 2]), np.array([1, 3000])
    expected = [run_onnxruntime(path, [ids]) for ids in (known, new)]
    for engine in (replaced, overwritten):
        engine.run(known)

    (tmp_path / "new.onnx").write_bytes(b"new")
    (tmp_path / "new.onnx").replace(tmp_path / "other.onnx")
    assert_same(replaced.run(new), expected[1], atol=TOLERANCE)

    path.write_bytes(bytes(path.stat().st_size))
    assert_same(overwritten.run(known), expected[0], atol=TOLERANCE)
    for _ in range(2):
        with pytest.raises(package.RunError, match="has changed since it was opened"):
            overwritten.run(new)
