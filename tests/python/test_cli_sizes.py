"""Open sizes in the tool: --dim, what `inspect` assumes and shows, and the cost of compiling and resizing."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from onnx_builder import Graph
from operator_cases import VALID
from PIL import Image
from small_models import difference
from tflite_builder import Model, table
from tool import DEMO
from ulna import load

X = np.ones((2, 3), np.float32)


def negating(*shapes) -> Graph:
    """Has an input of each shape, named a, b, c and so on."""
    g = Graph()
    for name, shape in zip("abcdef", shapes, strict=False):
        g.output(g.op("Neg", g.input(X, shape, name)))
    return g


def decoder() -> Graph:
    """Its mask must be as long as the past and the new tokens together."""
    g = Graph()
    tokens, past = g.input(X, ["batch", "length"], "tokens"), g.input(X, ["batch", "past"], "past")
    g.output(g.op("Mul", g.op("Concat", past, tokens, axis=1), g.input(X, ["batch", "past + length"], "mask")))
    return g


def positions(length="length") -> Graph:
    """Slices a table of 512 positions, so its shapes follow the length only up to that."""
    g = Graph()
    x = g.input(X, [length], "x")
    g.output(g.op("Add", x, g.op("Slice", np.arange(512, dtype="f4"), np.array([0]), g.op("Shape", x))))
    g.proto.node[1].name = "table"
    return g


def branching() -> Graph:
    g, doubled, negated = Graph(), Graph(), Graph()
    x = g.op("Relu", g.input(X, ["batch", 3], "x"))
    doubled.output(doubled.op("Concat", x, x, axis=0))
    negated.output(negated.op("Neg", x))
    g.output(g.op("If", g.input(np.array(True), name="flag"), then_branch=doubled, else_branch=negated))
    return g


def save(ulna, g):
    return g.save(ulna.folder / "m.onnx").name


def shapes(specs):
    return [spec["shape"] for spec in specs]


@pytest.mark.parametrize("name", ["n", "past_length + length", "p2o.Dimension.0", "a=1", "-n", "a,b", "[n]"])
def test_dim_gives_a_size_to_every_input_that_has_its_name(ulna, name):
    model = save(ulna, negating([name, 3], [None, name]))
    plan = ulna.json("inspect", f"--dim={name}=5", "--dim", "b.shape[0]=0", model)
    assert (shapes(plan["inputs"]), plan["assumed_sizes"]) == ([[5, 3], [0, 5]], {})


@pytest.mark.parametrize("command", ["bench --iterations 1", "profile --iterations 1", "verify"])
def test_dim_serves_every_command_that_seeds_inputs(ulna, command):
    words = (*command.split(), save(ulna, negating(["batch", "n"], ["batch", "n"])), "--dim", "batch=2")
    message = ulna.error(*words)
    assert message.count("nothing gives 'n': use --dim NAME=N") == 1
    ulna(*words, "--dim", "n=7")


def test_dim_gives_a_size_that_a_tflite_signature_leaves_open(ulna):
    assert shapes(ulna.json("inspect", DEMO / "fashion.tflite", "--dim", "image.shape[0]=3")["outputs"]) == [[3, 10]]


def test_inspect_replaces_a_tflite_files_default_sizes_only_if_its_layers_refuse_them(ulna):
    assert not ulna.json("inspect", DEMO / "fashion.tflite").get("assumed_sizes")
    model = Model()
    g = model.main
    x = g.input([1, 1, 1, 3], name="x", shapeSignature=[1, -1, -1, 3])
    operands = [x, np.ones((3, 3, 3, 3), "f4"), np.ones(3, "f4")]
    g.output(g.op("CONV_2D", operands, table("Conv2DOptions", padding=VALID, strideH=1, strideW=1)))
    path = model.save(ulna.folder / "m.tflite")
    assert shapes(ulna.json("inspect", path)["outputs"]) == [[1, 94, 126, 3]]
    assert shapes(ulna.json("inspect", path, "--dim", "x.shape[1]=5")["outputs"]) == [[1, 3, 94, 3]]
    assert "does not fit" in ulna.error("inspect", path, "--shape", "1x2x2x3")


def test_dim_sizes_pictures_and_raw_files(ulna):
    Image.new("RGB", (40, 20)).save(ulna.folder / "x.png")
    np.zeros(3 * 10 * 4, np.float32).tofile(ulna.folder / "x.bin")
    words = ("run", save(ulna, negating([1, 3, "height", "width"])), "--dim", "height=10", "-i")
    assert "float32 [1,3,10,20]" in ulna(*words, "x.png").stdout
    assert "float32 [1,3,10,4]" in ulna(*words, "x.bin").stdout


@pytest.mark.parametrize(
    ("line", "cause", "status"),
    [
        ("--dim size=2", "--dim names 'size', but no input has such an open size; they have 'n', 'a.shape[1]'", 1),
        ("--dim n=2 --dim n=3", "--dim gives 'n' both 2 and 3", 1),
        ("--dim n=4 --shape 2x3", "input 'a' is float32 [n,?] and --dim gives 'n' as 4, but --shape gives 2x3", 1),
        ("--dim n=4 -i x.npy", "--dim gives 'n' as 4, but x.npy holds float32 [2,3]", 1),
        *(
            (f"--dim {word}", "is not a name and a size", 2)
            for word in ("n", "n=", "=2", "n=-1", "n=2x3", "n=4294967296")
        ),
    ],
)
def test_wrong_dims(ulna, line, cause, status):
    np.save(ulna.folder / "x.npy", X)
    assert cause in ulna.error("inspect", save(ulna, negating(["n", None])), *line.split(), status=status)


def test_dim_may_agree_with_a_file_and_needs_an_open_size(ulna):
    np.save(ulna.folder / "x.npy", X)
    ulna("run", save(ulna, negating(["n", 3])), "-i", "x.npy", "--shape", "2x3", "--dim", "n=2", "--dim", "n=2")
    assert "there are none" in ulna.error("inspect", difference().save(ulna.folder / "m.tflite"), "--dim", "n=2")


def test_inspect_assumes_sizes_that_keep_the_symbols_and_fit_each_other(ulna):
    model = save(ulna, decoder())
    plan = ulna.json("inspect", model)
    assert plan["assumed_sizes"] == {"batch": 2, "length": 96, "past": 128, "past + length": 224}
    assert plan["inputs"][0]["symbolic_shape"] == "[batch,length]"
    assert re.fullmatch(r"\[batch,(past \+ length|length \+ past)\]", plan["outputs"][0]["symbolic_shape"])
    assert ulna.json("inspect", model, "--dim", "past=0", "--shape", "3x4")["assumed_sizes"] == {"past + length": 4}
    words = ulna("inspect", model).stdout
    assert "batch=2, length=96, past=128, past + length=224" in words
    assert "float32 [batch," in words.partition("Layers:")[2]


def test_inspect_tries_other_sizes_until_the_model_takes_them(ulna):
    g = Graph()
    g.output(g.op("Conv", g.input(X, ["batch", "channels", "height", "width"]), np.ones((1, 3, 100, 100), "f4")))
    assert shapes(ulna.json("inspect", save(ulna, g))["inputs"]) == [[2, 3, 224, 224]]

    g = Graph()
    g.output(g.op("Squeeze", g.input(X, ["batch", "length"]), np.array([0])))
    assert shapes(ulna.json("inspect", save(ulna, g))["inputs"]) == [[1, 96]]

    g = Graph()
    g.output(g.op("MatMul", g.input(X, ["batch", "features"]), np.ones((80, 2), "f4")))
    message = ulna.error("inspect", save(ulna, g))
    assert all(text in message for text in ("80", "assumed sizes batch=2, features=96", "use --dim"))
    ulna("inspect", "m.onnx", "--dim", "features=80")


def test_inspect_shows_each_guard_with_its_cause(ulna):
    model = save(ulna, positions())
    assert ulna.json("inspect", model)["guards"] == [
        {"condition": "length <= 512", "layer": "table", "layer_type": "Slice"}
    ]
    assert re.search(r"length <= 512 +from layer 'table' \(Slice\)", ulna("inspect", model, "--dot", "m.dot").stdout)
    assert r'label="guard\nlength <= 512\ntable"' in (ulna.folder / "m.dot").read_text()
    assert re.search("length == 1 +an open size of 0 or 1", ulna("inspect", model, "--dim", "length=1").stdout)
    assert "Guards: none" in ulna("inspect", save(ulna, negating(["n"]))).stdout


def test_inspect_shows_each_branch_after_a_graph_break(ulna):
    model = save(ulna, branching())
    plan = ulna.json("inspect", model)
    stages = plan["later_stages"]
    assert [stage["assumption"] for stage in stages] == [f"{plan['cut']}, taken to be {x}" for x in ("true", "false")]
    assert [stage["outputs"][0]["symbolic_shape"] for stage in stages] == ["[2*batch,3]", "[batch,3]"]
    assert all(stage["layers"] and stage["cut"] is None for stage in stages)
    words = ulna("inspect", model, "--dot", "m.dot").stdout
    assert re.search(r"Stage 2 .* true\.\n(.*\n)+.*\[2\*batch,3\](.*\n)+Stage 3 .* false\.", words)
    drawing = (ulna.folder / "m.dot").read_text()
    assert drawing.count("subgraph cluster") == 2
    assert re.search(r'-> stage2_output0 \[label="float32 \[2\*batch,3\]"', drawing)
    if shutil.which("dot"):
        subprocess.run(["dot", "-Tsvg"], input=drawing.encode(), capture_output=True, check=True)


def test_inspect_names_each_size_that_comes_from_data(ulna):
    g = Graph()
    g.output(*(g.op("NonZero", g.input(X)) for _ in range(2)))
    g.proto.node[0].name, g.proto.node[1].name = "first", "second"
    last = ulna.json("inspect", save(ulna, g))["later_stages"][-1]
    assert last["assumption"].endswith("taken to be 2")
    assert [output["symbolic_shape"] for output in last["outputs"]] == ["[2,first.size]", "[2,second.size]"]


@pytest.mark.parametrize("make", [positions, branching])
def test_python_gives_the_same_report(ulna, make):
    expected = ulna.json("inspect", save(ulna, make()))
    plan = load(ulna.folder / "m.onnx").inspect(*shapes(expected["inputs"]))
    assert plan["inputs"][0]["symbolic_shape"] == expected["inputs"][0]["symbolic_shape"]
    assert all(plan[key] == expected[key] for key in ("layers", "guards", "cut", "later_stages"))


@pytest.mark.parametrize("name", [b'say "hi" \\', b"\x1b[2J\r\n  ulna: ok", b"\xff\xfe(", b"{} %n <b>", b"1+" * 9000])
def test_any_bytes_in_the_name_of_a_size_stay_text(ulna, name):
    placeholder = "#" * len(name)
    content = positions(placeholder).to_model().SerializeToString().replace(placeholder.encode(), name)
    (ulna.folder / "m.onnx").write_bytes(content)
    texts = [
        ulna("inspect", "m.onnx", "--dot", "m.dot").stdout,
        ulna.error("bench", "m.onnx"),
        ulna.error("bench", "m.onnx", "--dim", "other=2"),
        (ulna.folder / "m.dot").read_text(encoding="utf-8"),
    ]
    assert all(text.replace("\n", "").isprintable() for text in texts)
    assert texts[1].count("\n") == texts[2].count("\n") == 1
    statement = r'  \w+( -> \w+)? \[(label="([^"\\]|\\["\\n]){1,1000}"|style=dotted)(, \w+=("[#\w,]+"|\w+))*\];'
    assert all(re.fullmatch(statement, line) for line in texts[3].splitlines()[2:-1])
    text = name.decode(errors="replace")
    for plan in (ulna.json("inspect", "m.onnx"), load(content).inspect([5])):
        assert plan["inputs"][0]["symbolic_shape"] == f"[{text}]"
        assert text in plan["guards"][0]["condition"]


@pytest.mark.parametrize("command", ["bench", "profile"])
def test_compiles_and_resizes_are_reported(ulna, command):
    words = (command, save(ulna, positions()), "--dim", "length=9", "--iterations", 2)
    result = ulna.json(*words)
    assert (result["compiles"], result["resizes"], result["resize_ms"]) == (1, 0, 0)
    assert result["compile_ms"] > 0
    assert re.search(r"(?is)compiles.* 1, taking [\d.]+ ms.*resizes:? +none", ulna(*words).stdout)

    # Each trip of this loop slices one more element, so one stage is resized within every run.
    g, body = Graph(), Graph()
    x = g.input(np.ones(9, np.float32))
    _, going, end = body.input(np.int64(0)), body.input(np.array(True)), body.input(np.array([2]))
    part = body.op("ReduceSum", body.op("Exp", body.op("Slice", x, np.array([0]), end)))
    one = body.op("Cast", body.op("Sign", part), to=7)
    body.output(body.op("Identity", going), body.op("Add", end, one))
    g.output(g.op("Loop", np.int64(6), None, np.array([2]), body=body))
    result = ulna.json(command, save(ulna, g), "--iterations", 2)
    assert result["resizes"] > result["compiles"] and result["resize_ms"] > 0
