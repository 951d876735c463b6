"""A model's metadata, in Python and in the tool."""

import contextlib
import io
import json
import zipfile

import numpy as np
import pytest
import ulna as package
from onnx import helper
from onnx_builder import Graph
from PIL import Image
from small_models import identity
from tflite_builder import Model, table
from tflite_metadata import AXIS_LABELS, CENTER, VOCABULARY, describe, pack, tensor_metadata

FILES = {"ids.txt": "/m/1\n/m/2\n/m/3\n", "en.txt": "\ufeffred\r\ngreen\r\n<b>blue\x1b\r\n", "words.bin": b"\0\1"}


def classifier(description="") -> bytes:
    """Scores the three colours by their means."""
    model = Model()
    g = model.main
    g.output(g.op("MEAN", [g.input([1, 2, 2, 3]), np.int32([1, 2])], table("ReducerOptions"), g.tensor([1, 3])))
    model.table.description = "a converter"
    model.table.metadata = [
        table("Metadata", name="min_runtime_version", buffer=model.buffer(b"1.5.0".ljust(16, b"\0"))),
        table("Metadata", name="binary", buffer=model.buffer(b"\x10\0\0\0x")),
    ]
    files = [("words.bin", VOCABULARY, ""), ("ids.txt", AXIS_LABELS, ""), ("en.txt", AXIS_LABELS, "en-GB")]
    image = tensor_metadata("image", image=True, mean=[10, 20, 30], std=[2])
    return describe(model, [image], [tensor_metadata("colours", files=files, threshold=0.25)], FILES, description)


@pytest.fixture
def green(tmp_path):
    Image.new("RGB", (5, 4), (0, 100, 50)).save(tmp_path / "green.png")
    return "green.png"


@pytest.mark.parametrize("description", ["short", "long " * 4000], ids=["short", "of several pages"])
def test_all_that_a_tflite_file_says(tmp_path, description):
    (tmp_path / "model").write_bytes(classifier(description))
    engine = package.load(tmp_path / "model")
    labels = ("red", "green", "<b>blue\x1b")
    assert engine.metadata == package.Metadata(
        name="a name",
        description=description,
        graph_description="the graph",
        version="v7",
        author="us",
        license="MIT",
        producer="a converter",
        domain="",
        properties={"min_runtime_version": "1.5.0"},
        inputs=(package.TensorMetadata("image", "", "image", (10, 20, 30), (2,), (), "", None, None),),
        outputs=(package.TensorMetadata("colours", "", "scores", (), (), labels, "en.txt", 0.25, None),),
        files=tuple(sorted(FILES)),
    )
    assert engine.read_packed_file("words.bin") == b"\0\1"
    with pytest.raises(package.InvalidArgumentError, match="no packed file 'other'"):
        engine.read_packed_file("other")


def test_a_box_format():
    engine = package.load(describe(identity([1, 5, 4]), outputs=[tensor_metadata(box=(CENTER, [0, 2, 1, 3], True))]))
    assert engine.metadata.outputs[0].box_format == ("center", (0, 2, 1, 3), True)


def test_onnx_properties_and_the_tensors_that_carrying_leaves(ulna, tmp_path):
    g = Graph()
    total = g.op("Add", g.input(np.ones(2, "f4"), name="state"), g.input(np.ones(2, "f4")))
    g.output(total, g.op("Neg", total))
    model = g.to_model()
    model.producer_name, model.domain, model.model_version = "torch", "org.example", 3
    model.doc_string, model.graph.doc_string = "the model", "the graph"
    properties = {"character": "a\nb\n" * 5000, "": "é"}
    helper.set_model_props(model, properties)
    (tmp_path / "model").write_bytes(model.SerializeToString())
    got = package.load(tmp_path / "model", carry={total: "state"}).metadata
    texts = (got.name, got.producer, got.domain, got.version, got.description, got.graph_description)
    assert texts == ("graph", "torch", "org.example", "3", "the model", "the graph")
    assert (got.properties, len(got.inputs), len(got.outputs)) == (properties, 1, 1)
    assert ulna.json("inspect", "model")["metadata"]["properties"] == properties
    assert "'character'" in ulna("inspect", "model").stdout


def zipped(files, comment=b"") -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        for name, text in files.items():
            archive.writestr(name, text)
    return file.getvalue()


MEMBERS = {"empty": b"", "a/é.txt": b"text " * 9000, "noise": np.random.default_rng(0).bytes(70000)}


@pytest.mark.parametrize(
    "append",
    [
        lambda content: pack(content, MEMBERS),
        lambda content: pack(content, MEMBERS, zipfile.ZIP_DEFLATED),
        lambda content: content + zipped(MEMBERS, b"a comment with PK\5\6 in it"),
    ],
    ids=["stored", "deflated", "concatenated"],
)
def test_each_way_of_packing_files(append):
    engine = package.load(append(identity([1]).to_bytes()))
    assert {name: engine.read_packed_file(name) for name in engine.metadata.files} == MEMBERS


def test_a_member_of_another_method_is_refused_by_name():
    engine = package.load(pack(identity([1]).to_bytes(), {"a": "b"}, zipfile.ZIP_BZIP2))
    with pytest.raises(package.ParseError, match=r"'a' is .* other than deflate"):
        engine.read_packed_file("a")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([tensor_metadata(), tensor_metadata()], "describes 2 inputs, but the model has 1"),
        ([tensor_metadata(mean=[0], std=[0])], "input 0: .* not zero"),
        ([tensor_metadata(box=(CENTER, [0, 1, 2, 9], False))], "each of 0 to 3"),
        ([tensor_metadata(files=[("words.bin", AXIS_LABELS, "")])], "words.bin: this is UTF-16 or not text"),
    ],
)
def test_unsound_metadata_is_an_error_only_for_its_reader(ulna, tmp_path, green, inputs, cause):
    (tmp_path / "model").write_bytes(describe(identity([1, 2, 2, 3]), inputs, files=FILES))
    with pytest.raises(package.ParseError, match=f"model: its metadata: .*{cause}"):
        _ = package.load(tmp_path / "model").metadata
    said = ulna("run", "model", "-i", green).stderr
    assert "going on without it" in said
    assert "pixel / 255" in said


def test_damage_anywhere_gives_an_error_or_a_result():
    whole = pack(classifier(), {"more": "text " * 50}, zipfile.ZIP_DEFLATED)
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(1500):
        content = bytearray(whole)
        content[random.integers(8, len(content))] = random.choice([0, 1, 0x7F, 0xFF])
        with contextlib.suppress(package.Error):
            engine = package.load(bytes(content), threads=1)
            try:
                outcomes.add(len([engine.read_packed_file(name) for name in engine.metadata.files]))
            except package.ParseError:
                outcomes.add("refused")
    assert {"refused", 4} <= outcomes


def test_the_tool_normalizes_and_names_with_no_option(ulna, tmp_path, green):
    (tmp_path / "model").write_bytes(classifier())
    done = ulna("run", "model", "-i", green)
    assert done.stdout.splitlines()[-3:] == [
        "  1. green (class 1)  40.0000",
        "  2. <b>blue\\x1b (class 2)  10.0000",
        "  3. red (class 0)  -5.0000",
    ]
    assert "(pixel - [10,20,30]) / 2 as float32 [1,2,2,3], as the model's metadata says" in done.stderr
    best = json.loads(ulna("run", "model", "-i", green, "--json").stdout)["classes"][0]
    assert best == {"class": 1, "label": "green", "score": pytest.approx(40), "output": 0, "item": 0}


def test_the_users_options_outrank_the_metadata(ulna, tmp_path, green):
    (tmp_path / "model").write_bytes(classifier())
    (tmp_path / "labels").write_text("a\nb\nc\n")
    assert "1. b (class 1)  100.0000" in ulna("run", "model", "-i", green, "--std", 1, "--labels", "labels").stdout


def test_inspect_shows_it(ulna, tmp_path):
    (tmp_path / "model").write_bytes(classifier())
    words = ulna("inspect", "model").stdout
    assert "image; (x - [10,20,30]) / 2" in words
    assert "scores; 3 labels in en.txt: red, green, <b>blue\\x1b; threshold 0.25" in words
    got = ulna.json("inspect", "model")["metadata"]
    assert got["inputs"] == [{"name": "image", "role": "image", "mean": [10, 20, 30], "std": [2]}]
    assert (got["name"], got["files"], got["outputs"][0]["labels"][1]) == ("a name", sorted(FILES), "green")
