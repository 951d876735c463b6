"""`ulna verify`: what it says, and that correct kernels pass. tests/runtime/VerifyTest.cpp plants the faults."""

import json

import numpy as np
import pytest
from control_models import COUNT, accumulator, f32, repeat
from onnx_builder import Graph
from tflite_builder import Model
from tool import DEMO

RANDOM = np.random.default_rng(5)


def noise(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype("f4")


def verify(ulna, graph, *options, status=0):
    for k, values in enumerate(graph.values):
        np.save(ulna.folder / f"{k}.npy", values)
        options += ("-i", f"{k}.npy")
    return ulna("verify", graph.save(ulna.folder / "m.onnx"), *options, status=status)


def passing_layers(ulna, graph):
    found = json.loads(verify(ulna, graph, "--json", "--backends", "CpuAcc").stdout)
    assert found["passed"] and found["first"] is None
    return found["layers"]


def test_it_checks_the_plan_that_runs(ulna):
    model = DEMO / "fashion.tflite"
    planned = [layer for layer in ulna.json("inspect", model)["layers"] if layer["kernel"] != "view"]
    checked = ulna.json("verify", model)["layers"]
    assert [(layer["origins"], layer["kernel"]) for layer in checked] == [(x["origins"], x["kernel"]) for x in planned]
    assert {layer["finding"] for layer in checked} == {"agrees"}
    assert f"passed; {len(planned)} workloads" in ulna("verify", model, "-i", DEMO / "pictures" / "bag.npy").stdout


def test_it_names_the_layer_that_makes_a_nan_and_exits_with_1(ulna):
    g = Graph()
    root = g.op("Sqrt", g.op("Sub", g.input(f32([[4, 9, 0.5, 0]])), f32([1, 1, 1, 1])))
    g.output(g.op("Tanh", root))
    g.proto.node[1].name = "root\x1b"
    done = verify(ulna, g, status=1)
    assert "layer 'root\\x1b' makes a NaN, as CpuRef does" in done.stdout
    assert f"[0,2] of '{root}'" in done.stdout
    assert "root\\x1b" in done.stderr and "seeded" not in done.stderr
    assert "seeded" in ulna("verify", "m.onnx", status=1).stderr

    found = json.loads(verify(ulna, g, "--json", status=1).stdout)
    assert not found["passed"]
    assert [layer["finding"] for layer in found["layers"]] == ["makes_nan"]  # The three layers are one group.
    keys = "layer", "element", "found", "expected", "elements", "elements_at_fault"
    assert [found["first"][key] for key in keys] == ["root\x1b", [0, 2], "nan", "nan", 4, 2]


def test_it_follows_a_loop_to_the_trip_that_goes_wrong(ulna):
    model = Model()
    g = model.main
    trips = g.input(COUNT[1], COUNT[0], name="trips")
    logs = repeat(
        g, trips, g.input([1]), ("float32", (1,)), lambda body, _, x: body.op("LOG", [x], None, body.tensor([1]))
    )
    g.output(logs)
    model.save(ulna.folder / "m.tflite")
    np.save(ulna.folder / "x.npy", f32([1000]))
    # 6.9, 1.9, 0.66, -0.42, NaN
    for count, status in (4, 0), (5, 1):
        np.save(ulna.folder / "trips.npy", np.full(COUNT[1], count, COUNT[0]))
        done = ulna("verify", "m.tflite", "-i", "trips.npy", "-i", "x.npy", status=status)
        assert ("makes a NaN" in done.stdout) == bool(status)


def test_a_model_with_state_passes(ulna):
    assert ulna.json("verify", accumulator().save(ulna.folder / "m.tflite"))["layers"]


@pytest.mark.parametrize("signal", ["noise", "flat", "spikes"])
def test_winograd_along_a_line_and_its_instance_norm_pass(ulna, signal):
    x = noise(1, 64, 400)
    x = {"noise": x, "flat": np.full_like(x, 0.1), "spikes": np.where(x > 3, x * 1e6, 0)}[signal]
    g = Graph()
    y = g.op("Conv", g.input(x), noise(64, 64, 7, scale=0.05), pads=[9, 9], dilations=[3], strides=[2])
    g.output(g.op("InstanceNormalization", y, noise(64), noise(64)))
    layers = passing_layers(ulna, g)
    assert any("winograd" in layer["kernel"] for layer in layers)
    assert signal != "noise" or max(layer["tolerance"] for layer in layers) < 2e-3


@pytest.mark.parametrize("image", ["noise", "flat", "spikes", "tiny"])
def test_winograd_and_bands_pass_with_narrow_tolerances(ulna, image):
    x = noise(1, 32, 48, 48)
    x = {"noise": x, "flat": np.full_like(x, 0.1), "spikes": np.where(x > 3, x * 1e6, 0), "tiny": x * 1e-24}[image]
    g = Graph()
    y = g.op("Relu", g.op("Conv", g.input(x), noise(32, 32, 3, 3, scale=0.06), pads=[1] * 4))
    y = g.op("Relu", g.op("Conv", y, noise(192, 32, 1, 1, scale=0.2)))
    y = g.op("HardSwish", g.op("Conv", y, noise(192, 1, 3, 3, scale=0.3), pads=[1] * 4, group=192))
    g.output(g.op("GlobalAveragePool", g.op("Conv", y, noise(8, 192, 1, 1, scale=0.1))))
    layers = passing_layers(ulna, g)
    assert any("winograd" in layer["kernel"] for layer in layers)
    assert image != "noise" or max(layer["tolerance"] for layer in layers) < 2e-3


@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_the_tolerance_of_a_long_recurrence_does_not_compound(ulna, cell, gates):
    g = Graph()
    weights = noise(2, gates * 16, 8), noise(2, gates * 16, 16), noise(2, gates * 32)
    x, lengths = g.input(noise(100, 2, 8)), g.input(np.array([100, 37], "i4"))
    g.output(g.op(cell, x, *weights, lengths, hidden_size=16, direction="bidirectional"))
    steps = [layer for layer in passing_layers(ulna, g) if layer["type"] == "Recurrent"]
    assert len(steps) == 2
    assert all(0 < layer["tolerance"] < 1e-3 for layer in steps)


@pytest.mark.parametrize("name", ["Exp", "Tanh", "Sigmoid", "Erf", "Gelu", "Softplus", "Elu", "Floor", "Sign", "Abs"])
def test_functions_pass_from_denormals_to_infinity(ulna, name):
    sizes = np.concatenate([np.logspace(-44, 38, 999), np.linspace(0, 100, 1001)]).astype("f4")
    g = Graph()
    g.output(g.op(name, g.input(np.concatenate([sizes, -sizes, f32([np.inf, np.nan])]))))
    assert len(passing_layers(ulna, g)) == 1
