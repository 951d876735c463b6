"""`ulna profile`: what it counts, and what it writes. Times themselves are checked only against each other."""

import json

import numpy as np
import pytest
from control_models import COUNT, f32, mul, repeat
from onnx_builder import Graph
from small_models import convolution, difference
from tflite_builder import Model, table


def profile(ulna, model, *options):
    return ulna.json("profile", model.save(ulna.folder / "m.tflite"), "--iterations", 3, "--threads", 1, *options)


def test_a_fused_group_has_the_names_and_the_work_of_its_layers(ulna):
    found = profile(ulna, convolution())
    conv, pool = found["layers"]
    assert (conv["origins"], pool["origins"]) == (["conv", "relu"], ["pool"])
    assert conv["kernel"] == ulna.json("inspect", "m.tflite")["layers"][0]["kernel"]
    assert conv["guid"] != pool["guid"]
    assert conv["outputs"] == [{"type": "float32", "shape": [1, 8, 8, 4]}]
    assert (conv["multiply_adds"], pool["multiply_adds"]) == (8 * 8 * 4 * 27, 0)
    assert (conv["bytes"], pool["bytes"]) == (4 * (8 * 8 * 3 + 4 * 27 + 4 + 8 * 8 * 4), 4 * (8 * 8 * 4 + 4 * 4 * 4))
    assert pool["bound"] == "memory"
    assert conv["share"] + pool["share"] == pytest.approx(1)
    assert conv["limit_ms"] >= conv["multiply_adds"] / found["peak_multiply_adds_per_second"] * 1000
    for layer in conv, pool:
        assert 0 < layer["min_ms"] <= layer["median_ms"] <= found["median_ms"]
        assert layer["efficiency"] == pytest.approx(layer["limit_ms"] / layer["median_ms"])


def test_a_matrix_product_and_a_gather_count_only_what_they_use(ulna):
    model = Model()
    g = model.main
    rows = g.op("GATHER", [np.ones((1000, 16), "f4"), g.input([5], "int32")], table("GatherOptions"), g.tensor([5, 16]))
    g.output(g.op("FULLY_CONNECTED", [rows, np.ones((7, 16), "f4")], table("FullyConnectedOptions"), g.tensor([5, 7])))
    gather, product = profile(ulna, model)["layers"]
    assert gather["bytes"] == 4 * (5 + 2 * 5 * 16)
    assert product["multiply_adds"] == 5 * 16 * 7


def test_every_trip_of_a_loop_is_counted(ulna):
    model = Model()
    g = model.main
    trips = g.input(COUNT[1], COUNT[0], name="trips")
    g.output(repeat(g, trips, g.input([3]), ("float32", (3,)), lambda body, _, x: mul(body, x, f32(0.5))))
    np.save(ulna.folder / "trips.npy", np.full(COUNT[1], 40, COUNT[0]))
    layers = profile(ulna, model, "-i", "trips=trips.npy")["layers"]
    products = [layer for layer in layers if layer["type"] == "Binary" and layer["outputs"][0]["type"] == "float32"]
    assert sum(layer["calls"] for layer in products) == 40
    assert len(products) <= 2


def test_the_trace_has_each_call_within_its_run_and_names_stay_text(ulna):
    name = '"}]\x1b[2J\n'
    path = difference(result=name).save(ulna.folder / "m.tflite")
    words = ulna("profile", path, "--iterations", 12, "--trace", "trace.json").stdout
    assert '"}]\\x1b[2J\\x0a' in words
    events = json.loads((ulna.folder / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == ["run", name] * 10
    for run, call in zip(events[::2], events[1::2], strict=True):
        assert run["ts"] <= call["ts"] <= call["ts"] + call["dur"] <= run["ts"] + run["dur"]


def test_a_trace_that_cannot_be_written_is_an_error(ulna):
    path = difference().save(ulna.folder / "m.tflite")
    assert "missing/trace.json" in ulna.error("profile", path, "--iterations", 1, "--trace", "missing/trace.json")
    assert [file.name for file in ulna.folder.iterdir()] == ["m.tflite"]


@pytest.mark.parametrize("command", ["inspect", "profile --iterations 1"])
def test_a_table_cuts_a_long_group_short(ulna, command):
    g = Graph()
    x = g.input(np.zeros((1, 16, 224, 224), np.float32))
    for _ in range(3):
        x = g.op("Relu", g.op("Conv", x, np.ones((16, 1, 3, 3), np.float32), pads=[1] * 4, group=16))
        x = g.op("Relu", g.op("Conv", x, np.ones((16, 16, 1, 1), np.float32)))
    g.output(x)
    words = [*command.split(), g.save(ulna.folder / "m.onnx"), "--threads", 1]
    group = max(ulna.json(*words)["layers"], key=lambda layer: len(layer["origins"]))
    kernels = group["kernel"].split(" > ")
    assert len(kernels) > 2
    text = ulna(*words).stdout
    assert f" Convolution+Unary and {group['type'].count('+') - 1} more " in text
    assert f" {kernels[0]} and {len(kernels) - 1} more " in text
    assert f" {', '.join(group['origins'][:3])} and {len(group['origins']) - 3} more\n" in text
