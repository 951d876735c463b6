"""What ONNX does not define is refused by name as the model loads, and ONNX Runtime refuses it too."""

import os

import numpy as np
import onnx
import onnx_schemas
import pytest
import ulna
from onnx import helper
from onnx_builder import Graph, run_onnxruntime

X = np.float32([[[1, 2, 3]]])


def single(name, opset=17, inputs=(), **attributes):
    g = Graph(opset)
    g.output(g.op(name, g.input(X), *inputs, **attributes))
    return g.to_model()


def refusal(model):
    with pytest.raises(Exception, match=r"ONNXRuntimeError|AssertionError"):
        run_onnxruntime(model, [X])
    with pytest.raises((ulna.UnsupportedError, ulna.ParseError)) as error:
        ulna.load(model.SerializeToString())
    return str(error.value)


def test_the_table_is_that_of_onnx_and_onnx_runtime():
    table = onnx_schemas.write_table(onnx_schemas.list_operators())
    if os.environ.get("ULNA_UPDATE_DOCS"):
        onnx_schemas.TABLE.write_text(table)
    assert onnx_schemas.TABLE.read_text() == table


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (single("Softmax", 99), "Softmax at the unknown opset 99"),
        (single("Identity", onnx.defs.onnx_opset_version() + 1), "Identity at the unknown opset"),
        (single("Gelu", 19), "Gelu at opset 19 (it exists from opset 20 on)"),
        (single("Upsample", 13, [np.float32([1, 1, 2])]), "Upsample at opset 13 (it was removed in opset 10)"),
        (single("Softmax", temperature=2.0), "Softmax with the unknown attribute 'temperature'"),
        (single("ReduceSum", 13, axes=[1]), "'axes', which it does not have at opset 13"),
        (single("Shape", 13, start=1), "'start', which it does not have at opset 13"),
        (single("Softmax", axis=1.0), "'axis' must be of type int, but is of type float"),
        (single("Softmax", axis=[1]), "'axis' must be of type int, but is of type ints"),
        (single("com.microsoft.QuickGelu", beta=1.0), "com.microsoft.QuickGelu with the unknown attribute 'beta'"),
        (single("Gelu", 20, approximate="sigmoid"), "'approximate' has the unknown value 'sigmoid'"),
        (single("MaxPool", kernel_shape=[1], auto_pad="SAME"), "'auto_pad' has the unknown value 'SAME'"),
        (single("Resize", 18, [None, np.float32([1, 1, 2])], nearest_mode="up"), "unknown value 'up'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_node_that_its_opset_does_not_define_is_refused(model, words):
    assert words in refusal(model)


def test_an_unknown_ir_version_is_refused():
    model = single("Neg")
    model.ir_version = onnx.IR_VERSION + 1
    assert f"IR version {model.ir_version}" in refusal(model)


def test_only_the_domains_in_use_must_be_known():
    model = single("Neg")
    model.opset_import.extend([helper.make_opsetid("com.microsoft", 9), helper.make_opsetid("org.other", 99)])
    np.testing.assert_array_equal(ulna.load(model.SerializeToString()).run(X)[0], -X)
    model.graph.node[0].domain, model.graph.node[0].op_type = "com.microsoft", "Gelu"
    with pytest.raises(ulna.UnsupportedError, match="Gelu at the unknown opset 9"):
        ulna.load(model.SerializeToString())


def test_a_branch_that_is_not_taken_is_checked():
    g, good, bad = Graph(), Graph(), Graph()
    x = g.input(X)
    good.output(good.op("Neg", x))
    bad.output(bad.op("Neg", x, sign=1))
    g.output(g.op("If", np.array(True), then_branch=good, else_branch=bad))
    assert "Neg with the unknown attribute 'sign'" in refusal(g.to_model())


@pytest.mark.parametrize(
    ("name", "value", "words"), [("gain", 1.0, "unknown attribute 'gain'"), ("alpha", 1, "type int")]
)
def test_what_a_function_passes_on_is_checked(name, value, words):
    node = helper.make_node("Elu", ["a"], ["b"])
    node.attribute.add(name=name, ref_attr_name="given", type=onnx.AttributeProto.FLOAT)
    model = single("own.Wrapped", given=value)
    opsets = [helper.make_opsetid("", 17)]
    model.functions.append(helper.make_function("own", "Wrapped", ["a"], ["b"], [node], opsets, ["given"]))
    assert words in refusal(model)


def test_microsofts_operators_need_no_import_and_a_tools_notes_are_passed_over():
    model = single("com.microsoft.QuickGelu", **{"__note": "kept"})
    del model.opset_import[1]
    [result] = ulna.load(model.SerializeToString()).run(X)
    np.testing.assert_allclose(result, run_onnxruntime(model, [X])[0], rtol=1e-6)
