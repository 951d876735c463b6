"""What a TFLite file may hold beyond its operators' usual forms: each runs as in LiteRT, or is refused by name."""

import struct

import numpy as np
import pytest
import ulna as package
from ai_edge_litert import interpreter as litert
from control_models import COUNT, add, branch, f32, i32, less, mul, repeat, routine
from operator_cases import CASES, VALID, Case, load_cases
from oracle import run_litert
from tflite_builder import Model, quantization, schema, table
from ulna import litert as ours

load_cases()

ROW = ("float32", (3,))


def check(ulna, model: Model, inputs, *options, reference: bool = True, rtol: float = 0) -> None:
    path = model.save(ulna.folder / "m.tflite")
    outputs = ulna.run(path, inputs, *options)
    for got, expected in zip(outputs, run_litert(path.read_bytes(), inputs, reference=reference), strict=True):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(got, expected, rtol)


def unsupported(model: Model) -> str:
    with pytest.raises(package.UnsupportedError) as refusal:
        package.load(model.to_bytes())
    return str(refusal.value)


def composite(graph, inputs, body, outputs: int = 1, kinds=None):
    index = routine(graph.model, kinds or [ROW] * len(inputs), body)
    options = table("StableHLOCompositeOptions", name="test.any", decompositionSubgraphIndex=index)
    options.compositeAttributes = np.array([0, 0, 1, 0, 0, 36, 1], np.uint8)
    results = [graph.tensor([3]) for _ in range(outputs)]
    graph.operator("STABLEHLO_COMPOSITE", inputs, results, options)
    return results


def nested_composites() -> Model:
    def inner(g, a, b):
        return [mul(g, a, b), add(g, a, b)]

    def outer(g, a, b):
        product, total = composite(g, [a, b], inner, 2)
        return [total, mul(g, product, f32(3))]

    model = Model()
    g = model.main
    g.output(*composite(g, [g.input([3], name="a"), g.input([3], name="b")], outer, 2))
    return model


def test_composites_nest_and_have_several_inputs_and_outputs(ulna):
    check(ulna, nested_composites(), [f32([1, -2, 3]), f32([4, 5, 7])])
    assert ulna.json("inspect", ulna.folder / "m.tflite")["copies"] == []


def test_a_composite_follows_its_inputs_to_other_sizes(ulna):
    a, b = f32([9, 0, -1, 6, 8]), f32([1, 2, 3, 4, 5])
    check(ulna, nested_composites(), [a, b], "--shape", "a=5", "--shape", "b=5")


def test_composites_within_and_around_control_flow(ulna):
    def step(g, _, x):
        return composite(g, [x, f32([1, 2, 3])], lambda h, a, b: [add(h, a, b)])[0]

    def decomposition(g, trips, x):
        x = repeat(g, trips, x, ROW, step)
        twice, same = (lambda h, y: [mul(h, y, f32(2))]), (lambda h, y: [add(h, y, f32(0))])
        return [branch(g, less(g, trips, i32(3)), x, ROW, twice, same)]

    model = Model()
    g = model.main
    g.output(*composite(g, [g.input((), "int32"), g.input([3])], decomposition, kinds=[COUNT, ROW]))
    for trips in 2, 4:
        check(ulna, model, [i32(trips), f32([5, -1, 0])])


def test_what_a_decomposition_lacks_is_listed():
    model = Model()
    g = model.main
    g.output(*composite(g, [g.input([3])], lambda h, x: [h.op("STABLEHLO_CBRT", [x], out=h.tensor(name="root"))]))
    message = unsupported(model)
    assert ("STABLEHLO_CBRT" in message, "root" in message, "COMPOSITE" in message) == (True, True, False)


@pytest.mark.parametrize(("index", "words"), [(9, "there is no subgraph 9"), (0, "nest")])
def test_a_composite_with_no_decomposition_or_an_endless_one(ulna, index, words):
    model = nested_composites()
    model.main.table.operators[0].builtinOptions2.decompositionSubgraphIndex = index
    assert words in ulna.error("bench", model.save(ulna.folder / "m.tflite"))


def litert_knows(name: str, version: int) -> bool:
    model = Model()
    model.code(name, version, False)
    model.main.output(model.main.input([1]))
    try:
        litert.Interpreter(model_content=model.to_bytes())
    except ValueError:
        return False
    return True


def test_each_operator_is_known_up_to_the_version_that_litert_has():
    builtins = {name for name, _ in CASES if hasattr(schema.BuiltinOperator, name)}
    for name in sorted(builtins | {"IF", "WHILE", "STABLEHLO_COMPOSITE"}):
        newest = 2 if litert_knows(name, 2) else 1
        while litert_knows(name, newest + 1):
            newest += 1
        model = Model()
        g = model.main
        for version in 0, newest, newest + 1:
            g.output(g.op(name, [g.input([1])], version=version))
        message = unsupported(model)
        assert [f"{name} version {k} " in message for k in (0, newest, newest + 1)] == [True, False, True], message


@pytest.mark.parametrize(
    ("operator", "field", "value", "words"),
    [
        ("FULLY_CONNECTED", "quantSpec", np.ones(4, np.uint8), "with a quant_spec"),
        ("FULLY_CONNECTED", "weightsFormat", 1, "with shuffled weights"),
        ("CONV_2D", "padding", 2, "with padding 2"),
        ("TRANSPOSE_CONV", "padding", 2, "with padding 2"),
        ("MAX_POOL_2D", "padding", 3, "with padding 3"),
        ("MIRROR_PAD", "mode", 2, "with mode 2"),
        ("LSTM", "kernelType", 2, "with kernel_type 2"),
    ],
)
def test_an_unknown_option_is_listed(operator, field, value, words):
    c = Case(operator, 0)
    CASES[operator, "float32"].draw(c)
    setattr(c.graph.table.operators[-1].builtinOptions, field, value)
    assert f"{operator} {words}" in unsupported(c.model)


def with_options_after_it(c: Case, shift: int = 0) -> bytes:
    operator = c.graph.table.operators[-1]
    options, operator.customOptions = bytes(operator.customOptions), None
    operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = 1, len(options)
    operator.largeCustomOptionsOffset = len(c.model.to_bytes()) + shift
    return c.model.to_bytes() + options


@pytest.mark.parametrize("operator", ["TFLite_Detection_PostProcess", "Convolution2DTransposeBias"])
def test_custom_options_after_the_flatbuffer(operator):
    c = Case(operator, 0)
    CASES[operator, "float32"].draw(c)
    content = with_options_after_it(c)
    results = run_litert(content, c.inputs, reference=c.reference)
    if c.expected:
        # LiteRT leaves some places unwritten, so it only confirms that it has read the same options.
        assert results[3] == c.expected[3]
        results = c.expected
    for got, expected in zip(package.load(content).run(*c.inputs), results, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)  # Short float32 sums.


@pytest.mark.parametrize("shift", [1, 2**40, 2**64 - 2**20])
def test_custom_options_past_the_end_of_the_file(shift):
    c = Case("Convolution2DTransposeBias", 0)
    c.finish([c.input([1, 2, 2, 1])], custom=True, customOptions=np.frombuffer(struct.pack("<3i", 1, 1, 1), np.uint8))
    with pytest.raises(package.ParseError, match="truncated: the options of layer"):
        package.load(with_options_after_it(c, shift))


def doubly_named(listed_twice: bool) -> Model:
    model = Model()
    g = model.main
    x, gain = g.input([3], name="x:0"), g.input([3], name="gain:0")
    y = mul(g, x, gain)
    g.output(*[y] * (1 + listed_twice))
    signature = table("SignatureDef", signatureKey="scale")
    signature.inputs, signature.outputs = (
        [table("TensorMap", name=name, tensorIndex=tensor.index) for name, tensor in side.items()]
        for side in ({"x": x, "image": x, "gain": gain}, {"y": y, "scores": y})
    )
    model.table.signatureDefs = [signature]
    return model


@pytest.mark.parametrize("listed_twice", [False, True])
def test_two_signature_names_for_one_tensor(ulna, listed_twice):
    path = doubly_named(listed_twice).save(ulna.folder / "m.tflite")
    x, gain = f32([1, 2, 3]), f32([4, 5, 7])
    got, expected = (module.Interpreter(str(path)) for module in (ours, litert))
    assert got.get_signature_list() == expected.get_signature_list()
    results = expected.get_signature_runner()(x=x, image=x, gain=gain)
    np.testing.assert_equal(got.get_signature_runner()(x=x, image=x, gain=gain), results)

    np.save(ulna.folder / "x.npy", x)
    np.save(ulna.folder / "gain.npy", gain)
    engine = package.load(path)
    for name in "x", "image":
        (output, *_) = ulna.run(path, [], "-i", "gain=gain.npy", "-i", f"{name}=x.npy")
        np.testing.assert_equal(output, results["y"])
        np.testing.assert_equal(engine.signatures["scale"].run(gain=gain, **{name: x})[0], results["y"])
    np.testing.assert_equal(engine.run(x=x, image=x, gain=gain)[0], results["y"])
    with pytest.raises(package.InvalidArgumentError, match="'image' is given twice, with different values"):
        engine.run(x=x, image=gain, gain=gain)
    with pytest.raises(package.InvalidArgumentError, match="'gain:0' is missing"):
        engine.run(x=x, image=x)

    assert [name for spec in engine.outputs for name in (spec.signature_name, *spec.signature_aliases)] == [
        "y",
        "scores",
    ]
    assert ulna.json("inspect", path)["inputs"][0]["signature_aliases"] == ["image"]
    assert "x:0 (or x, image)" in ulna("inspect", path).stdout


@pytest.mark.parametrize(
    ("operator", "form"),
    [
        *(
            (name, form)
            for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D")
            for form in ("float32", "quint8", "qint8", "qint16")
        ),
        ("L2_POOL_2D", "float32"),
    ],
)
@pytest.mark.parametrize("window", [(3, 2), (2, 7), (5, 9)], ids=str)
def test_an_unpadded_pool_window_larger_than_its_image(ulna, operator, form, window):
    c = Case(operator, 0, form)
    options = table("Pool2DOptions", padding=VALID, strideH=2, strideW=2)
    options.filterHeight, options.filterWidth = window
    q = quantization(0.05) if c.quantized else None
    c.finish([c.input([2, 2, 6, 3], 0.5, 4, q=q)], options)
    c.graph.table.tensors[-1].shape = [2, 1, 1, 3]
    for backend in "CpuAcc,CpuRef", "CpuRef":
        check(ulna, c.model, c.inputs, "--backends", backend, reference=False, rtol=1e-6)  # Sums of 12 positive terms.
