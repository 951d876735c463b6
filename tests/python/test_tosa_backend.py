"""TosaRef as a user meets it: its options, its files, and a reference model that is missing or fails."""

import json
import os
import re

import numpy as np
import pytest
from installation import call, prefix
from operator_cases import Case
from oracle import run_litert
from products import weights_and_bias
from tflite_builder import quantization, table
from tool import DEMO
from tosa import TOOLS, needs_reference_model, on_tosa

MODEL = DEMO / "fashion.tflite"
PICTURE = DEMO / "pictures" / "bag.npy"


def write_script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def status(ulna, *words, **more):
    return re.search("TosaRef +(.*)", ulna("backends", *words, **more).stdout)[1]


def test_it_is_installed_where_the_library_finds_it():
    assert re.search(f"TosaRef .*{prefix()}", call(prefix() / "bin" / "ulna", "backends"))


def test_a_default_run_does_not_open_it(ulna):
    traced = {**os.environ, "LD_DEBUG": "files"}
    assert "TosaRef" in ulna("backends", env=traced).stderr
    assert "TosaRef" not in ulna("run", MODEL, "-i", PICTURE, env=traced).stderr


def test_without_the_reference_model_it_says_why_and_a_run_falls_back(ulna):
    write_script(ulna.folder / "tosa_reference_model", "exit 1")
    relative = os.environ | {"PATH": ":."}
    assert re.match("unavailable: .*not on PATH.*tosa-tools", status(ulna, env=relative))
    done = ulna("run", MODEL, "-i", PICTURE, "--backends", "TosaRef,CpuRef", env=relative)
    assert "TosaRef is unavailable" in done.stderr
    assert done.stdout == ulna("run", MODEL, "-i", PICTURE, "--backends", "CpuRef").stdout

    assert status(ulna, env=os.environ | {"PATH": f"/absent:{ulna.folder}"}).startswith("available")
    bare = {name: value for name, value in os.environ.items() if name != "PATH"}
    assert status(ulna, "--backend-option", "TosaRef.executable=tosa_reference_model", env=bare).startswith("available")
    assert "absent, which is not a program" in status(ulna, "--backend-option", "TosaRef.executable=absent")


def test_mistakes_in_backend_options_are_named(ulna):
    inspect = ("inspect", MODEL, "--backends", "TosaRef,CpuRef", "--backend-option")
    for word in ("save=x", "TosaRef.save", ".save=x", "TosaRef.=x", "save=x.y"):
        assert "Backend.name=value" in ulna.error(*inspect, word, status=2)
    assert "no option 'sav'" in ulna.error(*inspect, "TosaRef.sav=x")
    assert "TosaRef.save needs a path" in ulna.error(*inspect, "TosaRef.save=")
    assert "is for a backend 'Tosa', and there is none" in ulna.error(*inspect, "Tosa.save=x")
    assert "TosaRef.save has no effect" in ulna("inspect", MODEL, "--backend-option", "TosaRef.save=x").stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo the cause >&2; exit 3", "exited with 3\n  the cause"),
        ("kill -TERM $$", "was ended by signal 15"),
        ("true", "gave no result: cannot read"),
        ('cp "${2%/*}/input_0.npy" "${2%/*}/output_0.npy"', "an output that is not float32 [1,10]"),
        (None, "cannot start"),
    ],
)
def test_a_failing_reference_model_is_an_error_and_leaves_nothing(ulna, body, message):
    script = write_script(ulna.folder / "a b;$(c)" / "model", body)
    if body is None:
        script.write_text("echo only a shell would run this")
    scratch = ulna.folder / "scratch, 'quoted'"
    scratch.mkdir()
    words = ("run", MODEL, "-i", PICTURE, "-o", "out", *on_tosa(executable=script))
    assert message in ulna(*words, status=1, env={**os.environ, "TMPDIR": str(scratch)}).stderr
    assert [*scratch.iterdir(), *ulna.folder.glob("out/*")] == []


def test_the_reference_model_works_in_a_private_folder_with_the_engines_threads(ulna):
    script = write_script(ulna.folder / "model", 'stat -c "%a $OMP_NUM_THREADS" "${2%/*}"; exit 1')
    words = ("run", MODEL, "-i", PICTURE, *on_tosa(executable=script))
    assert "700 1" in ulna(*words, status=1, env={**os.environ, "OMP_NUM_THREADS": "9"}).stderr
    assert "temporary folder in absent" in ulna(*words, status=1, env={"TMPDIR": "absent"}).stderr


@needs_reference_model
def test_a_whole_network_is_one_precompiled_layer_with_no_copy(ulna):
    plan = ulna.json("inspect", MODEL, *on_tosa("TosaRef,CpuRef"))
    assert [(layer["type"], layer["backend"]) for layer in plan["layers"]] == [("PreCompiled", "TosaRef")]
    assert plan["copies"] == []
    picture = [np.load(PICTURE)]
    # Sums of a few hundred terms in another order, through a softmax that makes their absolute errors relative.
    expected = run_litert(MODEL.read_bytes(), picture)
    np.testing.assert_allclose(ulna.run(MODEL, picture, *on_tosa()), expected, rtol=1e-4)


def quantized_classifier(form):
    c = Case("saved", 0, form)
    g = c.graph

    def tensor(q=None):
        return g.tensor(dtype=c.dtype, quantization=q or c.quantization(), name="../../escaped\n")

    x = c.input([1, 6, 6, 4])
    options = table("DepthwiseConv2DOptions", strideH=1, strideW=1, depthMultiplier=1, fusedActivationFunction=1)
    y = g.op("DEPTHWISE_CONV_2D", [x, *weights_and_bias(c, [1, 3, 3, 4], 9, 3)], options, tensor())
    y = g.op("ADD", [x, y], table("AddOptions"), tensor())
    y = g.op("FULLY_CONNECTED", [y, *weights_and_bias(c, [5, 144], 144)], table("FullyConnectedOptions"), tensor())
    shares = tensor(quantization(2**-8, np.iinfo(c.dtype).min))
    g.output(g.op("SOFTMAX", [y], table("SoftmaxOptions", beta=1), shares))
    return c


@needs_reference_model
@pytest.mark.parametrize("form", ["qint8", "quint8"])
def test_a_saved_file_is_tosa_1_0_in_integers_with_constant_weights(ulna, form):
    quantized_classifier(form).model.save(ulna.folder / "m.tflite")
    (layer,) = ulna.json("inspect", "m.tflite", *on_tosa(), "--backend-option", "TosaRef.save=a/b")["layers"]
    (saved,) = (ulna.folder / "a" / "b").iterdir()
    assert saved.name == layer["kernel"] == "subgraph_0.tosa"

    # The official schema judges the field numbers.
    dump = ("--json", "--strict-json", "--defaults-json", "-o", ulna.folder)
    call(TOOLS / "flatc", *dump, TOOLS / "tosa.fbs", "--", saved)
    graph = json.loads((ulna.folder / "subgraph_0.json").read_text())
    assert graph["version"] == {"_major": 1, "_minor": 0, "_patch": 0, "_draft": False}
    block = graph["regions"][0]["blocks"][0]
    assert {tensor["type"] for tensor in block["tensors"]} == {"INT8", "INT32"}
    makers = {operator["outputs"][0]: operator["op"] for operator in block["operators"]}
    products = [operator for operator in block["operators"] if operator["op"].endswith("CONV2D")]
    assert [makers[operator["inputs"][1]] for operator in products] == ["CONST", "CONST"]

    # The reference model would also run later versions and extensions. MLIR's validator is strict.
    call(TOOLS / "tosa-translate", "--deserialize", saved, "-o", ulna.folder / "m.mlir")
    target = "--tosa-attach-target=specification_version=1.0 level=8k profiles=pro_int"
    call(TOOLS / "tosa-opt", ulna.folder / "m.mlir", target, "--tosa-validate=strict-op-spec-alignment")


def test_a_folder_that_cannot_be_made_is_an_error(ulna):
    script = write_script(ulna.folder / "model", "true")
    error = ulna.error("inspect", MODEL, *on_tosa(executable=script), "--backend-option", "TosaRef.save=model/x")
    assert "cannot make the folder model/x" in error
