"""What random one-operator models do not reach: bad indices, damaged options, empty results and mixed scales."""

import numpy as np
import pytest
from cases_detection import detection_options, post_process
from flatbuffers import flexbuffers
from operator_cases import EPSILON, Case, dequantize, integers
from oracle import relative_error, run_litert
from sparse import sparse_constant
from tflite_builder import quantization, table

each_backend = pytest.mark.parametrize("backends", ["CpuAcc,CpuRef", "CpuRef"])


def run(ulna, c: Case, *options) -> list[np.ndarray]:
    return ulna.run(c.model.save(ulna.folder / "model.tflite"), c.inputs, *options)


def failure(ulna, c: Case, *options) -> str:
    for k, values in enumerate(c.inputs):
        np.save(ulna.folder / f"{k}.npy", values)
        options += ("-i", f"{k}.npy")
    return ulna.error("run", c.model.save(ulna.folder / "model.tflite"), *options)


@each_backend
@pytest.mark.parametrize("index", [-1, 5, 2**32 + 1, -(2**63)])
@pytest.mark.parametrize("operator", ["GATHER", "GATHER_ND", "SCATTER_ND"])
def test_an_index_out_of_range_is_an_error(ulna, operator, index, backends):
    c = Case(operator, 0)
    places = c.feed(np.array([[0], [index]]))
    c.finish([places, c.input([2, 3]), integers([5, 3])] if operator == "SCATTER_ND" else [c.input([5, 3]), places])
    assert f"index {index} is out of range for axis 0 of [5,3]" in failure(ulna, c, "--backends", backends)


def test_nothing_can_be_gathered_from_an_empty_table(ulna):
    c = Case("GATHER", 0)
    c.finish([c.input([0, 3]), c.feed(integers([0]))])
    assert "index 0 is out of range" in failure(ulna, c)


@pytest.mark.parametrize("shape", [(2, 3), (0, 3)], ids=str)
def test_where_may_find_nothing(ulna, shape):
    c = Case("WHERE", 0)
    c.finish([c.feed(np.zeros(shape, bool))], dtype="int64")
    assert run(ulna, c)[0].shape == (0, 2)


def test_a_range_needs_a_step(ulna):
    c = Case("RANGE", 0, "int32")
    c.finish([integers(0), integers(5), integers(0)])
    assert "zero" in failure(ulna, c)


def test_a_huge_fill_costs_nothing_if_only_its_shape_is_read(ulna):
    c = Case("SHAPE", 0)
    filled = c.graph.op("FILL", [integers([2**20, 2**5]), np.array(1, "f4")])
    c.finish([c.graph.op("TILE", [filled, integers([2**10, 4])])], dtype="int32")
    assert run(ulna, c)[0].tolist() == [2**30, 2**7]


@pytest.mark.parametrize("form", ["quint8", "qint8", "qint16"])
@pytest.mark.parametrize("operator", ["CONCATENATION", "PACK", "PADV2"])
def test_parts_are_requantized(ulna, operator, form):
    """LiteRT does so only in its uint8 concatenation, and refuses the others."""
    c = Case(operator, 0, form)
    parts = [c.stored([4, 5], -1, 3), c.stored([] if operator == "PADV2" else [4, 5], -4, 2)]
    (x, y), (a, b) = [c.feed(*part) for part in parts], [dequantize(*part) for part in parts]
    q = c.quantization(-4, 4)
    if operator == "PADV2":
        c.finish([x, integers([[1, 1], [1, 1]]), y], q=q)
        expected = np.pad(a, 1, constant_values=b)
    else:
        c.finish([x, y], q=q)
        expected = (np.stack if operator == "PACK" else np.concatenate)([a, b])
    # Half a step, and float32's error on a count of up to 2^15 steps.
    np.testing.assert_allclose(dequantize(run(ulna, c)[0], q), expected, 0, q.scale[0] * (0.5 + 2**16 * EPSILON))


def test_moved_bytes_take_the_scale_that_the_file_declares(ulna):
    c = Case("DEQUANTIZE", 0, "quint8")
    moved = c.graph.tensor([6], "uint8", quantization=quantization(0.5, 3))
    c.finish([c.graph.op("RESHAPE", [c.input([2, 3]), integers([6])], out=moved)], dtype="float32")
    np.testing.assert_array_equal(run(ulna, c)[0], run_litert(c.model.to_bytes(), c.inputs)[0])


@pytest.mark.parametrize("lengths", [(3, 10), (1, 400), (6, 7), (1, 1), (61, 67), (2, 3 * 1009)], ids=str)
def test_fourier_lengths_need_not_be_powers_of_two(ulna, lengths):
    c = Case("RFFT2D", 0)
    c.finish([c.input([2, *lengths]), integers(lengths)], dtype="complex64")
    expected = np.fft.rfft2(c.inputs[0].astype(np.float64))
    # One rounding for each axis.
    assert np.linalg.norm(run(ulna, c)[0] - expected) < 2 * EPSILON * np.linalg.norm(expected)


def pruned_layer(block: int) -> Case:
    c = Case("FULLY_CONNECTED", block)
    weights = c.values([6, 16]) * np.repeat(c.values([6, 16 // block]) > 0, block, 1)
    blocks = {1: block} if block > 1 else {}
    levels = 2 + len(blocks)
    sparse = sparse_constant(c.graph, weights, list(range(levels)), blocks, [False, True, False][:levels])
    c.finish([c.input([3, 16]), sparse, c.values([6])], table("FullyConnectedOptions"), version=8)
    return c


@each_backend
@pytest.mark.parametrize("block", [1, 4])
def test_sparse_weights_need_no_densify(ulna, block, backends):
    c = pruned_layer(block)
    # Sums of at most 16 terms.
    assert relative_error(run(ulna, c, "--backends", backends)[0], run_litert(c.model.to_bytes(), c.inputs)[0]) < 1e-6


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: s.dimMetadata[1].arrayIndices.values.insert(0, 4), "index that is out of range"),
        (lambda s: s.dimMetadata[1].arrayIndices.values.insert(0, -1), "index that is out of range"),
        (lambda s: s.dimMetadata[1].arrayIndices.values.pop(), "segment that is out of range"),
        (lambda s: s.dimMetadata[1].arraySegments.values.insert(1, 99), "segment that is out of range"),
        (lambda s: s.dimMetadata[1].arraySegments.values.pop(), "lacks some segments"),
        (lambda s: setattr(s.dimMetadata[0], "denseSize", 7), "disagrees with its shape"),
        (lambda s: setattr(s.dimMetadata[2], "denseSize", 0), "blocks that do not fit"),
        (lambda s: s.dimMetadata.insert(1, table("DimensionMetadata", denseSize=4)) or s.dimMetadata.pop(2), "buffer"),
        (lambda s: setattr(s, "blockMap", [2]), "blocks that do not fit"),
        (lambda s: setattr(s, "traversalOrder", [0, 0, 2]), "each axis once"),
    ],
)
def test_damaged_sparse_weights_are_refused(ulna, damage, message):
    c = pruned_layer(4)
    damage(c.graph.table.tensors[0].sparsity)
    assert message in failure(ulna, c)


def detector(change) -> Case:
    c = Case("detector", 0)
    options = change(detection_options(c, 3))
    stored = options if isinstance(options, bytes) else bytes(flexbuffers.Dumps(options))
    post_process(c.model, [c.input([1, 5, 4]), c.input([1, 5, 4]), c.values([5, 4])], stored)
    return c


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda options: b"", "damaged"),
        (lambda options: [1, 2], "not a FlexBuffers map"),
        (lambda options: bytes(flexbuffers.Dumps(options))[-40:], "damaged"),
        (lambda options: bytes(flexbuffers.Dumps(options))[20:], "damaged"),
        (lambda options: options | {"x_scale": "ten"}, "no number 'x_scale'"),
        (lambda options: options | {"max_detections": -1}, "'max_detections' cannot be -1"),
        (lambda options: options | {"num_classes": 9}, "do not suit 9 classes"),
    ],
)
def test_bad_detection_options_are_refused(ulna, change, message):
    assert message in failure(ulna, detector(change))
