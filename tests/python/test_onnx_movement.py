"""The operators that move elements, on random shapes and options that ONNX's node tests leave out."""

import numpy as np
import pytest
from onnx_builder import Graph, assert_same

LIMIT = np.iinfo(np.int64).max
each_backend = pytest.mark.parametrize("backend", ["CpuAcc,CpuRef", "CpuRef"])


def counting(rng, rank: int, least: int = 1) -> np.ndarray:
    shape = rng.integers(least, 6, rank)
    return np.arange(shape.prod(), dtype=rng.choice(["float32", "int64", "uint8"])).reshape(shape)


def some_axes(rng, rank: int) -> np.ndarray:
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)]
    return axes - rank * rng.integers(0, 2, len(axes))


@each_backend
def test_slice(ulna, backend):
    rng, g = np.random.default_rng(1), Graph()
    for _ in range(60):
        x = counting(rng, 3, least=0)
        axes = some_axes(rng, 3)
        starts = rng.choice([*range(-7, 8), LIMIT, -LIMIT - 1], len(axes))
        # ONNX Runtime reads the largest end as "to the far end" even when going backward, against the specification.
        ends = rng.choice([*range(-7, 8), LIMIT - 1, -LIMIT - 1], len(axes))
        g.output(g.op("Slice", g.input(x), starts, ends, axes, rng.choice([-9, -2, -1, 1, 2, 3, 9], len(axes))))
    g.check(ulna, "--backends", backend)


@each_backend
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(ulna, backend, mode):
    """NumPy is the judge, since ONNX Runtime cannot reflect by more than an axis's length."""
    rng, g, expected = np.random.default_rng(2), Graph(), []
    for _ in range(60):
        x = counting(rng, 3, least=3)
        axes = some_axes(rng, 3)
        pads = np.zeros((3, 2), np.int64)
        pads[axes] = rng.integers(-1, 12, (len(axes), 2)) // rng.integers(1, 5)
        g.output(g.op("Pad", g.input(x), pads[axes].T.flatten(), x.dtype.type(7), axes, mode=mode))
        kept = x[tuple(slice(max(-a, 0), n + min(b, 0)) for n, (a, b) in zip(x.shape, pads, strict=True))]
        expected.append(np.pad(kept, pads.clip(0), mode, **({"constant_values": 7} if mode == "constant" else {})))
    assert_same(g.run(ulna, "--backends", backend), expected)


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 18])
def test_lists_as_attributes_or_inputs(ulna, opset):
    g = Graph(opset)
    x = g.input(np.arange(30, dtype=np.float32).reshape(2, 1, 3, 5))

    def op(name, since, value, outputs=1, **lists):
        if opset < since:
            return g.op(name, value, outputs=outputs, **lists)
        return g.op(name, value, *map(np.array, lists.values()), outputs=outputs)

    g.output(op("Squeeze", 13, x, axes=[1]), g.op("Squeeze", x), op("Unsqueeze", 13, x, axes=[5, 0]))
    g.output(op("Slice", 10, x, starts=[1, -2], ends=[9, 3], axes=[3, 2]), *op("Split", 13, x, 2, split=[0, 2]))
    g.output(op("Pad", 11, x, pads=[0, 1, -1, 2, 1, 0, 0, -3]), g.op("Reshape", x, np.array([0, -1, 3])))
    g.output(g.op("Flatten", x, axis=4), g.op("Dropout", x), g.op("Concat", x, np.zeros((2, 1, 0, 5), "f"), x, axis=2))
    g.check(ulna)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_blocks_there_and_back(ulna, mode):
    x = np.arange(2 * 18 * 2 * 3, dtype=np.float32).reshape(2, 18, 2, 3)
    g = Graph()
    g.output(g.op("DepthToSpace", g.input(x), blocksize=3, mode=mode))
    g.check(ulna)
    g.opsets[""] = 28
    g.output(g.op("SpaceToDepth", g.proto.output[0].name, blocksize=3, mode=mode))
    assert_same(g.run(ulna)[1:], [x])


@pytest.mark.parametrize(
    ("name", "lists", "attributes"),
    [
        ("Reshape", [[-1, -1]], {}),
        ("Reshape", [[0, 0, 0]], {}),
        ("Reshape", [[LIMIT, 2]], {}),
        ("Squeeze", [[0]], {}),
        ("Unsqueeze", [[0, -4]], {}),
        ("Transpose", [], {"perm": [1, 1]}),
        ("Slice", [[0], [1], [0], [0]], {}),
        ("Slice", [[0, 0, 0], [1, 1, 1]], {}),
        ("Split", [[1]], {}),
        ("Pad", [[0, -LIMIT, 0, -LIMIT]], {}),
        ("Pad", [[0, LIMIT, 0, 1]], {"mode": "wrap"}),
        ("Pad", [[0, 0, 0, 0]], {"mode": "sideways"}),
        ("Expand", [[4, 3]], {}),
        ("Tile", [[-1, 1]], {}),
        ("Concat", [[1]], {"axis": 0}),
        ("DepthToSpace", [], {"blocksize": 0}),
    ],
)
def test_wrong_options_are_errors_that_name_the_layer(ulna, name, lists, attributes):
    g = Graph()
    g.output(g.op(name, g.input(np.ones((2, 3), np.float32)), *map(np.array, lists), **attributes))
    assert f"({name}): " in ulna.error("inspect", g.save(ulna.folder / "m.onnx"))
