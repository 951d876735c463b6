"""Models whose primitives are turned back into Arm NN's layers: for a file, and for a backend written for Arm NN."""

import numpy as np
import onnxruntime
import pytest
from installation import call
from onnx_builder import Graph
from operator_cases import CASES, Case
from oracle import relative_error, run_litert
from test_operators import compare
from tool import DEMO, PROGRAM

MIRROR = ["--backend-path", PROGRAM.parent / "tests" / "mirror"]
# In float32, Arm NN has layers for every draw of these. Others may be refused.
ALWAYS_RAISED = {
    *("ADD", "SUB", "MUL", "DIV", "LOGISTIC", "TANH", "RELU", "RELU6", "SOFTMAX", "MEAN", "SUM", "ARG_MAX"),
    *("DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "MAX_POOL_2D", "AVERAGE_POOL_2D", "RESIZE_BILINEAR"),
    *("RESHAPE", "TRANSPOSE", "CONCATENATION", "PAD", "SLICE", "SPLIT", "PACK", "TILE", "DEPTH_TO_SPACE"),
}


def convert(source, target):
    return call(PROGRAM.parent / "tests" / "ulna_armnn_convert", source, target).strip()


@pytest.mark.parametrize("operator", sorted({operator for operator, _ in CASES}))
def test_an_operator_keeps_its_results_or_is_refused_by_name(ulna, tmp_path, operator):
    draws = [("float32", 0), ("float32", 1), ("qint8", 0), ("quint8", 0), ("int32", 0), ("bool", 0)]
    for form, seed in [draw for draw in draws if (operator, draw[0]) in CASES] or [
        (min(f for o, f in CASES if o == operator), 0)
    ]:
        case = Case(operator, seed, form)
        tolerance = CASES[operator, form].draw(case)
        path = case.model.save(tmp_path / f"{form}_{seed}.tflite")
        results = case.expected or run_litert(path.read_bytes(), case.inputs, reference=case.reference)
        tensors = [case.graph.table.tensors[index] for index in case.graph.table.outputs]
        must = form == "float32" and operator in ALWAYS_RAISED
        runs = {"Mirror": ulna.run(path, case.inputs, *MIRROR, "--backends", "Mirror" if must else "Mirror,CpuRef")}
        file = path.with_suffix(".armnn")
        said = convert(path, file)
        if must or said.endswith("written"):
            # Arm NN's scalars have the shape [1].
            outputs = ulna.run(file, [np.atleast_1d(x) for x in case.inputs])
            runs["file"] = [got if like.ndim else got.reshape(()) for got, like in zip(outputs, results, strict=True)]
        else:
            assert "cannot serialize the network: " in said
            assert not file.exists()
        for how, outputs in runs.items():
            for got, expected, tensor in zip(outputs, results, tensors, strict=True):
                compare(got, expected, tensor.quantization is not None, tolerance, f"{path} by {how}")


def test_a_classifier_shows_its_layers_and_gives_the_same_file_again(ulna, tmp_path):
    first, second = tmp_path / "first.armnn", tmp_path / "second.armnn"
    layers = convert(DEMO / "fashion.tflite", first).split()
    assert {"Input", "Constant", "Convolution2d", "FullyConnected", "Output", "written"} <= set(layers)
    assert convert(first, second).endswith("written")
    assert first.read_bytes() == second.read_bytes()
    image = [np.random.default_rng(0).random((1, 28, 28, 1), "f4")]
    (expected,) = run_litert((DEMO / "fashion.tflite").read_bytes(), image)
    assert relative_error(ulna.run(first, image)[0], expected) < 1e-5


def test_a_channels_first_model_needs_a_transpose_only_at_each_end(ulna, tmp_path):
    random = np.random.default_rng(1)
    x = random.random((1, 3, 9, 8), "f4")
    g = Graph()
    y = g.op("Relu", g.op("Conv", g.input(x), random.normal(size=(4, 3, 3, 3)).astype("f4")))
    g.output(
        g.op("Conv", g.op("MaxPool", y, kernel_shape=[2, 2]), random.normal(size=(4, 1, 2, 2)).astype("f4"), group=4)
    )
    path = g.save(tmp_path / "m.onnx")
    layers = convert(path, tmp_path / "m.armnn").split()
    assert (layers.count("Transpose"), layers.count("DepthwiseConvolution2d")) == (2, 1)
    session = onnxruntime.InferenceSession(path)
    (expected,) = session.run(None, {session.get_inputs()[0].name: x})
    assert relative_error(ulna.run(tmp_path / "m.armnn", [x])[0], expected) < 1e-5


def test_a_primitive_without_a_layer_is_a_stand_in_and_is_named(tmp_path):
    g = Graph()
    g.output(g.op("CumSum", g.input(np.ones(4, "f4")), np.array(0)))
    said = convert(g.save(tmp_path / "m.onnx"), tmp_path / "m.armnn")
    assert said.startswith("Input StandIn Output refused: ")
    assert "Arm NN has no layer for CumSum" in said
