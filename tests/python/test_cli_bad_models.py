"""Files that are no model, and models that Ulna cannot run."""

import gzip
import re
import shutil

import numpy as np
import pytest
from onnx_builder import Graph
from small_models import convolution
from tflite_builder import Model
from tool import DEMO

each_command = pytest.mark.parametrize("command", ["run", "bench", "inspect"])


@each_command
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"Not Found", "not a TFLite model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_file_that_is_no_model(ulna, tmp_path, command, content, cause):
    if content is not None:
        (tmp_path / "m.tflite").write_bytes(content)
    assert re.fullmatch(f"ulna: error: m.tflite: .*{cause}.*\n", ulna.error(command, "m.tflite"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html><title>404</title>", "HTML page"),
        (b"\xef\xbb\xbf\n\n<html lang=en>", "HTML page"),
        (gzip.compress(b"model"), "gzip archive"),
    ],
    ids=["html", "html after blanks", "gzip"],
)
def test_failed_download_is_named(ulna, tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    assert cause in ulna.error("inspect", "m.onnx")


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_archive_of_a_model_is_named(ulna, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "m", kind, DEMO, "fashion.tflite")
    assert f"{kind} archive, not a model: unpack it" in ulna.error("inspect", archive)


def test_model_for_an_edge_tpu_is_named(ulna, tmp_path):
    model = Model()
    model.main.output(model.main.op("edgetpu-custom-op", [model.main.input([1, 4])], custom=True))
    assert "compiled for an Edge TPU" in ulna.error("bench", model.save(tmp_path / "m.tflite"))


def test_onnx_model_cut_at_any_length(ulna, tmp_path):
    g = Graph()
    g.output(g.op("Add", g.input(np.ones(2, "f4")), np.ones(2, "f4")))
    whole = g.to_model().SerializeToString()
    for length in range(1, len(whole)):
        (tmp_path / "m.onnx").write_bytes(whole[:length])
        assert re.search("m.onnx: .*truncated", ulna.error("inspect", "m.onnx")), length


def test_folder_in_place_of_a_model(ulna):
    assert "folder" in ulna.error("inspect", ".")


@pytest.mark.parametrize("source", ["built", "demo"])
def test_model_cut_at_any_length(ulna, tmp_path, source):
    whole = convolution().to_bytes() if source == "built" else (DEMO / "fashion.tflite").read_bytes()
    # The last few bytes may be padding, which nothing reads.
    for length in [*range(1, 40), *np.linspace(40, len(whole) - 8, 100, dtype=int)]:
        (tmp_path / "m.tflite").write_bytes(whole[:length])
        assert re.search("m.tflite: .*truncated", ulna.error("inspect", "m.tflite")), length


@pytest.fixture
def unsupported(tmp_path):
    """Two custom operators, one of them used twice, and a builtin one from a schema of the future."""
    model = Model()
    g = model.main
    x = g.op("RELU", [g.input([1, 4], name="x")])
    for k, name in enumerate(["Frobnicate", "Twiddle", "Frobnicate"]):
        x = g.op(name, [x], out=g.tensor([1, 4], name=f"place{k}"), custom=True)
    g.output(g.op("COS", [x], out=g.tensor([1, 4], name="place3")))
    model.table.operatorCodes[-1].builtinCode = 9999
    return model.save(tmp_path / "m.tflite")


@pytest.mark.parametrize("command", ["run", "bench"])
def test_one_message_names_every_unsupported_operator(ulna, unsupported, command):
    message = ulna.error(command, unsupported)
    assert [message.count(name) for name in ("Frobnicate", "Twiddle", "9999")] == [1, 1, 1]


def test_inspect_still_describes_a_model_that_cannot_run(ulna, tmp_path, unsupported):
    plan = ulna.json("inspect", unsupported)
    assert [spec["name"] for spec in plan["inputs"] + plan["outputs"]] == ["x", "place3"]
    assert plan["layers"] == []
    for name, entry in zip(("Frobnicate", "Twiddle", "9999"), plan["unsupported"], strict=True):
        assert name in entry
    assert re.search("Frobnicate.*'place0', 'place2'", ulna("inspect", unsupported, "--dot", "plan.dot").stdout)
    assert "Twiddle" in (tmp_path / "plan.dot").read_text()
