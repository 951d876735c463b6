"""Each operator that the TFLite reader lowers, in each of its forms, against LiteRT, on each CPU backend."""

import os

import numpy as np
import pytest
from operator_cases import CASES, Case, Tolerance, integers, load_cases
from oracle import relative_error, run_litert
from tflite_builder import Model, schema, table

load_cases()

SEEDS = int(os.environ.get("ULNA_TEST_SEEDS", "20"))

each_backend = pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])


def compare(got: np.ndarray, expected: np.ndarray, quantized: bool, tolerance: Tolerance, where: str) -> None:
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), where
    if got.dtype.kind in "fc":
        np.testing.assert_allclose(got, expected, tolerance.relative, tolerance.absolute, err_msg=where)
    elif quantized:
        np.testing.assert_allclose(got.astype(np.int64), expected, 0, tolerance.steps, err_msg=where)
    else:
        np.testing.assert_array_equal(got, expected, err_msg=where)


@pytest.mark.parametrize(("operator", "form"), sorted(CASES))
def test_operator_agrees_with_litert(ulna, tmp_path, operator, form):
    drawing = CASES[operator, form]
    # The other forms share float32's handling of shapes and options, and so need fewer draws.
    for seed in range(SEEDS if form == "float32" else max(SEEDS * (drawing.seeds or 8) // 20, 1)):
        case = Case(operator, seed, form)
        tolerance = drawing.draw(case)
        path = case.model.save(tmp_path / f"seed_{seed}.tflite")
        results = case.expected or run_litert(path.read_bytes(), case.inputs, reference=case.reference)
        tensors = [case.graph.table.tensors[index] for index in case.graph.table.outputs]
        # Where CpuAcc need not have a kernel, the draws take turns.
        for backends in ["CpuAcc", "CpuRef"] if drawing.accelerated else [["CpuAcc,CpuRef", "CpuRef"][seed % 2]]:
            outputs = ulna.run(path, case.inputs, "--backends", backends, "--threads", 1 + seed % 2)
            for got, expected, tensor in zip(outputs, results, tensors, strict=True):
                compare(got, expected, tensor.quantization is not None, tolerance, f"{path} on {backends}")


def classifier() -> Model:
    """Declared for one 16 x 16 image. As in a converted model, the last reshape computes its sizes from the input's."""
    case = Case("classifier", 0)
    g = case.graph
    x = g.input([1, 16, 16, 3], shapeSignature=[-1, -1, -1, 3])
    conv = table("Conv2DOptions", strideH=2, strideW=2, fusedActivationFunction=3)
    x = g.op("CONV_2D", [x, case.weights([12, 3, 3, 3], 27), case.weights([12])], conv)
    depthwise = table("DepthwiseConv2DOptions", strideH=1, strideW=1, depthMultiplier=1)
    y = g.op("DEPTHWISE_CONV_2D", [x, case.weights([1, 3, 3, 12], 9), case.weights([12])], depthwise)
    x = g.op("CONCATENATION", [x, g.op("ADD", [x, y], table("AddOptions"))], table("ConcatenationOptions", axis=3))
    features = g.op("MAX_POOL_2D", [x], table("Pool2DOptions", strideH=2, strideW=2, filterHeight=3, filterWidth=3))
    x = g.op("MEAN", [features, integers([1, 2])], table("ReducerOptions"))
    scores = g.op("FULLY_CONNECTED", [x, case.weights([5, 24], 24), None], table("FullyConnectedOptions"))

    shape = g.op("SHAPE", [features], table("ShapeOptions", outType=schema.TensorType.INT32), g.tensor([4], "int32"))
    first = [shape, integers([0]), integers([1]), integers([1])]
    batch = g.op("STRIDED_SLICE", first, table("StridedSliceOptions", shrinkAxisMask=1), g.tensor([], "int32"))
    sizes = g.op("PACK", [batch, integers(-1)], table("PackOptions", valuesCount=2), g.tensor([2], "int32"))
    g.output(g.op("SOFTMAX", [scores], table("SoftmaxOptions", beta=1)), g.op("RESHAPE", [features, sizes]))
    return case.model


@each_backend
@pytest.mark.parametrize("sizes", [(1, 16, 16), (3, 16, 16), (1, 37, 22), (2, 1, 1)], ids=str)
def test_sizes_other_than_the_files(ulna, tmp_path, sizes, backend):
    path = classifier().save(tmp_path / "classifier.tflite")
    image = np.random.default_rng(0).uniform(-4, 4, (*sizes, 3)).astype(np.float32)
    outputs = ulna.run(path, [image], "--backends", backend, "--allow-resize")
    for got, expected in zip(outputs, run_litert(path.read_bytes(), [image]), strict=True):
        # Five layers of short sums, each good to a few times 1e-7.
        assert relative_error(got, expected) < 1e-5


@each_backend
def test_a_pooling_window_that_dwarfs_the_image_takes_all_of_it(ulna, tmp_path, backend):
    case = Case("MAX_POOL_2D", 0)
    options = table("Pool2DOptions", strideH=1, strideW=1, filterHeight=2**30, filterWidth=2**30)
    case.finish([case.input([1, 5, 4, 3])], options)
    (got,) = ulna.run(case.model.save(tmp_path / "pool.tflite"), case.inputs, "--backends", backend)
    np.testing.assert_array_equal(got, np.broadcast_to(case.inputs[0].max(axis=(1, 2)), (1, 5, 4, 3)))
