"""The six benchmark networks, whole: in float32 on CpuAcc alone, and in int8."""

import sys

import numpy as np
import pytest
from oracle import relative_error, run_litert
from tool import ROOT

sys.path.append(str(ROOT / "bench"))
from networks.architectures import NETWORKS
from networks.to_onnx import to_onnx
from networks.to_tflite import to_tflite


@pytest.fixture(scope="module", params=sorted(NETWORKS))
def network(request, tmp_path_factory):
    graph = NETWORKS[request.param]()
    path = tmp_path_factory.mktemp("networks") / f"{request.param}.tflite"
    path.write_bytes(to_tflite(graph, int8=False))
    yield path, graph
    path.unlink()  # pytest keeps its last few folders, and these files come to 160 MB.


def test_agrees_with_litert_whatever_the_threads(ulna, network):
    path, graph = network
    (expected,) = run_litert(path.read_bytes(), [graph.input.value], reference=False)
    one, three = (ulna.run(path, [graph.input.value], "--backends", "CpuAcc", "--threads", n)[0] for n in (1, 3))
    # Some fifty layers, each of which sums in another order than LiteRT's and differs by about 1e-6.
    assert relative_error(one, expected) <= 1e-4
    np.testing.assert_array_equal(one, three)


def test_plan_moves_no_data_and_wastes_little_memory(ulna, network):
    path, graph = network
    plan = ulna.json("inspect", path, "--backends", "CpuAcc")
    assert plan["copies"] == []
    concats = [layer["kernel"] for layer in plan["layers"] if layer["type"] == "Concat"]
    assert concats == ["view" for node in graph.nodes if node.kind == "concat"]
    assert 0 < plan["peak_live_bytes"] <= plan["arena_bytes"] <= 1.1 * plan["peak_live_bytes"]


def test_onnx_twin_has_the_same_kernels_but_for_its_ends(ulna, network, tmp_path):
    path, graph = network
    twin = tmp_path / "twin.onnx"
    twin.write_bytes(to_onnx(graph, int8=False))
    expected, got = (
        [(layer["type"], layer["kernel"]) for layer in ulna.json("inspect", model, "--backends", "CpuAcc")["layers"]]
        for model in (path, twin)
    )
    (last,) = ulna.run(path, [graph.input.value])
    (first,) = ulna.run(twin, [np.ascontiguousarray(graph.input.value.transpose(0, 3, 1, 2))])
    twin.unlink()
    back = ("Reshape", "view") if last.shape[1:3] == (1, 1) else ("Transpose", "copy")
    # A convolution of few channels works on planes, and so needs no transpose.
    if got[-1][1] == "planar convolution":
        expected, back = expected[:-1], got[-1]
    assert got == [("Transpose", "copy"), *expected, back]
    np.testing.assert_array_equal(first.transpose(0, 2, 3, 1), last)


@pytest.mark.parametrize("name", sorted(NETWORKS))
def test_int8_agrees_with_litert(ulna, tmp_path, record_property, name):
    graph = NETWORKS[name]()
    path = tmp_path / f"{name}.tflite"
    path.write_bytes(to_tflite(graph, int8=True))
    scale, zero = graph.input.quantization()
    image = np.clip(np.rint(graph.input.value / scale) + zero, -128, 127).astype(np.int8)
    (expected,) = run_litert(path.read_bytes(), [image], reference=False)
    (got,) = ulna.run(path, [image])
    path.unlink()
    _, zero = graph.nodes[-1].quantization()
    error = relative_error(got.astype(np.int32) - zero, expected.astype(np.int32) - zero)
    record_property("relative_error", error)
    # Each layer passes on the steps by which the last one differed. On mobilenet_v3, LiteRT's own kernel sets are 9%
    # apart.
    assert error <= (0.12 if name == "mobilenet_v3" else 0.04)
