"""The ways in which an ONNX file can hold a model, and files that are wrong."""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_builder import Graph, assert_same

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def sum_with_weights() -> Graph:
    g = Graph()
    g.output(g.op("Add", g.op("Neg", g.input(X, name="x")), X * 3))
    return g


def refusal(ulna, g: Graph) -> str:
    return ulna.error("bench", g.save(ulna.folder / "model.onnx"))


def test_typed_fields(ulna):
    g = Graph()
    expected = [np.array([0, 1, -100 if code.islower() else 200]).astype(code) for code in "?bhiqBHIQefdF"]
    for k, values in enumerate(expected):
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        g.proto.initializer.append(helper.make_tensor(f"t{k}", kind, [3], values))
        g.output(f"t{k}")
    assert not any(tensor.raw_data for tensor in g.proto.initializer)
    assert_same(g.run(ulna), expected)


@pytest.mark.parametrize("raw", [False, True])
def test_narrow_types_are_widened(ulna, raw):
    g = Graph(25)
    lists = {"int4": [-8, 7, -1], "uint4": [15, 0, 9], "int2": [-2, 1, 0, -1, 1], "uint2": [3, 2], "bfloat16": [-3, 96]}
    for name, numbers in lists.items():
        values = np.array(numbers, getattr(ml_dtypes, name))
        typed = helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape, values)
        g.proto.initializer.append(numpy_helper.from_array(values, name) if raw else typed)
        g.output(g.op("Cast", name, to=TensorProto.FLOAT))
    assert [values.tolist() for values in g.run(ulna)] == list(lists.values())


def sparse(indices: list, name: str = "") -> onnx.SparseTensorProto:
    values = numpy_helper.from_array(np.array([5, 7], np.float32), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])


def test_every_form_of_constant(ulna):
    g = Graph()
    forms = {"value": X, "value_int": 0, "value_ints": [1, -2], "value_float": 0.5, "value_floats": [1.0, 2.0]}
    g.output(*(g.op("Constant", **{name: value}) for name, value in forms.items()))
    g.proto.sparse_initializer.append(sparse([[0, 1], [1, 2]], "s"))
    g.output(g.op("Constant", sparse_value=sparse([1, 5])), "s")
    dense = np.array([[0, 5, 0], [0, 0, 7]], np.float32)
    assert_same(g.run(ulna), [X, np.array(0), np.array([1, -2]), np.float32(0.5), np.float32([1, 2]), dense, dense])


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 0]], [1, 2, 3]])
def test_sparse_indices_that_do_not_fit(ulna, indices):
    g = Graph()
    g.output(g.op("Constant", sparse_value=sparse(indices)))
    assert "sparse tensor" in refusal(ulna, g)


def test_oddities_of_exporters(ulna):
    """Nodes in reverse, an initializer among the inputs, a dead node, an idle domain, and outputs that repeat."""
    g = sum_with_weights()
    g.op("nowhere.Unknown", "x")
    g.output("x", g.proto.output[0].name)
    g.proto.input.insert(0, helper.make_tensor_value_info(g.proto.initializer[0].name, TensorProto.FLOAT, [2, 3]))
    g.proto.node.reverse()
    g.opsets = {"ai.onnx": 21, "idle": 3}
    assert_same(g.run(ulna), [X * 2, X, X * 2])


def test_graphs_that_cannot_be(ulna):
    g = sum_with_weights()
    g.proto.node[0].input[0] = g.proto.output[0].name
    assert "depends on its own output" in refusal(ulna, g)
    g.proto.node[0].input[0] = "ghost"
    assert "'ghost' is read, but nothing makes it" in refusal(ulna, g)
    g.proto.node[0].output[0] = "x"
    assert "two tensors are named 'x'" in refusal(ulna, g)
    g = sum_with_weights()
    g.proto.initializer[0].dims[0] = 200
    assert "takes 2400 bytes, but the file has 24" in refusal(ulna, g)


def test_file_cut_at_any_length(ulna):
    whole = sum_with_weights().to_model().SerializeToString()
    for length in [*range(1, 12), *range(12, len(whole), 7), *range(len(whole) - 8, len(whole))]:
        (ulna.folder / "m.onnx").write_bytes(whole[:length])
        assert re.search("m.onnx: .*truncated", ulna.error("inspect", "m.onnx")), length


def test_one_message_names_every_unsupported_operator(ulna):
    g, branch = Graph(), Graph()
    x = g.op("acme.Twiddle", g.op("acme.Twiddle", g.input(X)))
    branch.output(branch.op("Frobnicate", x))
    y = g.op("If", np.array(True), then_branch=branch, else_branch=branch)
    g.output(g.op("Cast", y, to=TensorProto.FLOAT8E5M2), g.op("Shape", np.array(["text"], object)))
    g.output(g.op("SequenceConstruct", x))
    names = ["acme.Twiddle", "Frobnicate", "Cast to float8_e5m2", "Shape on string", "sequence inputs and outputs"]
    assert [refusal(ulna, g).count(f"\n  {name}") for name in names] == [1] * 5


def with_external_data(folder, location: str, offset: int | str = 3):
    """The weights are at a misaligned place in `folder`/model/data.bin, and again outside that folder."""
    (folder / "model").mkdir()
    for place in ("model/data.bin", "secret.bin"):
        (folder / place).write_bytes(b"abc" + (X * 3).tobytes())
    g = sum_with_weights()
    tensor = g.proto.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": offset, "length": 24}.items():
        tensor.external_data.add(key=key, value=str(value))
    return g.save(folder / "model" / "m.onnx")


@pytest.mark.parametrize("location", ["data.bin", "./data.bin", "inner/link.bin"])
def test_external_data(ulna, tmp_path, location):
    model = with_external_data(tmp_path, location)
    (tmp_path / "model/inner").mkdir()
    (tmp_path / "model/inner/link.bin").symlink_to("../data.bin")
    assert_same(ulna.run(model.relative_to(tmp_path), [X]), [X * 2])


def test_model_and_data_as_links_into_a_cache(ulna, tmp_path):
    with_external_data(tmp_path, "weights")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/net.onnx").symlink_to("../model/m.onnx")
    (tmp_path / "snapshot/weights").symlink_to("../model/data.bin")
    assert_same(ulna.run(tmp_path / "snapshot/net.onnx", [X]), [X * 2])


@pytest.mark.parametrize(
    ("location", "offset", "cause"),
    [
        ("../secret.bin", 3, "within the model's folder"),
        ("{}/secret.bin", 3, "within the model's folder"),
        ("link.bin", 3, "a link leads out"),
        ("up/secret.bin", 3, "a link leads out"),
        ("missing.bin", 3, "'missing.bin': cannot open it: No such file"),
        ("data.bin\0", 3, "external data file"),
        ("data.bin", 4, "truncated"),
        ("data.bin", 2**64 - 1, "truncated"),
        ("data.bin", "-1", "no count of bytes"),
    ],
)
def test_external_data_that_is_refused(ulna, tmp_path, location, offset, cause):
    model = with_external_data(tmp_path, location.format(tmp_path), offset)
    (tmp_path / "model/link.bin").symlink_to("../secret.bin")
    (tmp_path / "model/up").symlink_to("..")
    assert cause in ulna.error("inspect", model)


def test_external_data_that_was_never_fetched(ulna, tmp_path):
    model = with_external_data(tmp_path, "data.bin", offset=1000)
    (tmp_path / "model/data.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "'data.bin': this is a Git LFS pointer" in ulna.error("inspect", model)


def function(name: str, inputs: list[str], nodes: list, **more) -> onnx.FunctionProto:
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, ["y"], nodes, opsets, **more)


def refer(node: onnx.NodeProto, name: str, to: str) -> onnx.NodeProto:
    node.attribute.add(name=name, ref_attr_name=to, type=onnx.AttributeProto.FLOAT)
    return node


def test_functions(ulna):
    """An attribute is passed on through two calls, or takes a function's default, or else the operator's."""
    g = Graph()
    leak = refer(helper.make_node("LeakyRelu", ["x"], ["t"]), "alpha", "slope")
    inner = [leak, helper.make_node("Clip", ["t", "", "top"], ["y"])]
    outer = [refer(helper.make_node("Inner", ["x"], ["y"], domain="local"), "slope", "gain")]
    g.functions = [
        function("Outer", ["x"], outer, attribute_protos=[helper.make_attribute("gain", 0.5)]),
        function("Inner", ["x", "top"], inner, attributes=["slope"]),
    ]
    x = g.input(X - 3)
    g.output(g.op("local.Outer", x, gain=0.25), g.op("local.Outer", x), g.op("local.Inner", x, np.float32(1)))
    leaky = [np.where(X < 3, (X - 3) * np.float32(slope), X - 3) for slope in (0.25, 0.5, 0.01)]
    assert_same(g.run(ulna), [*leaky[:2], np.minimum(leaky[2], 1)])


def test_functions_without_end(ulna):
    g = Graph()
    g.output(g.op("local.F0", g.input(X)))
    g.functions = [function("F0", ["x"], [helper.make_node("F0", ["x"], ["y"], domain="local")])]
    assert "--max-nesting" in refusal(ulna, g)

    # Each calls the next twice.
    def call_twice(name):
        return [helper.make_node(name, [a], [b], domain="local") for a, b in ("xt", "ty")]

    g.functions = [function(f"F{k}", ["x"], call_twice(f"F{k + 1}")) for k in range(28)]
    g.functions.append(function("F28", ["x"], [helper.make_node("Identity", ["x"], ["y"])]))
    assert "the limit is 10000" in ulna.error("bench", g.save(ulna.folder / "model.onnx"), "--max-layers", 10_000)


def with_open_sizes() -> Graph:
    g = Graph()
    a, b = g.input(X, ["batch", "length"], "a"), g.input(X, ["batch", "length"], "b")
    g.output(g.op("Reshape", g.op("Add", a, b), g.op("Shape", g.input(X.T, [None, -1], "c"))))
    return g


@pytest.mark.parametrize("command", ["bench", "profile", "verify"])
def test_open_sizes_are_named_with_the_remedy(ulna, command):
    message = ulna.error(command, with_open_sizes().save(ulna.folder / "m.onnx"))
    assert "input 'a' is float32 [batch,length], and nothing gives 'batch', 'length'" in message
    assert re.search(r"input 'c' is float32 \[\?,\?\].* --shape c=1x1", message)


def test_sizes_of_one_name_are_given_once(ulna):
    words = ("inspect", with_open_sizes().save(ulna.folder / "m.onnx"), "--shape", "b=4x3", "--shape", "c=2x6")
    plan = ulna.json(*words)
    assert [spec["shape"] for spec in plan["inputs"] + plan["outputs"]] == [[4, 3], [4, 3], [2, 6], [2, 6]]
    assert plan["inputs"][0]["dimension_names"] == ["batch", "length"]
    assert "float32 [4,3], declared as float32 [batch,length]" in ulna(*words).stdout


def test_input_that_declares_no_shape(ulna):
    g = sum_with_weights()
    g.proto.input[0].type.tensor_type.ClearField("shape")
    assert "nothing gives its shape" in refusal(ulna, g)
    g.values = [np.stack([X, X])]
    g.check(ulna)
