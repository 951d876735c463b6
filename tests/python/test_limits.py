"""Models that ask for too much, and sizes, indices and divisors that come from a tensor's data."""

import resource

import flatbuffers
import long_models
import numpy as np
import pytest
from control_models import COUNT, add, branch, f32, i32, loop, repeat
from onnx_builder import Graph
from small_models import convolution, identity
from tflite_builder import Model, quantization, schema, table

X = f32([1, 2, 3])
ROW = ("float32", (3,))
each_backend = pytest.mark.parametrize("backends", ["CpuAcc,CpuRef", "CpuRef"])


def counting_loop() -> Model:
    model = Model()
    model.main.output(repeat(model.main, i32(300), model.main.input((3,)), ROW, lambda g, _, x: add(g, x, X)))
    return model


def nested_branches() -> Model:
    def nest(depth):
        return lambda g, x: [branch(g, np.array(True), x, ROW, nest(depth - 1), nest(0)) if depth else add(g, x, X)]

    model = Model()
    model.main.output(*nest(70)(model.main, model.main.input((3,))))
    return model


def onnx_chain() -> Graph:
    g = Graph()
    g.output(long_models.repeat(g.input(X), 5, lambda x: g.op("Neg", x)))
    return g


def filled(size: int = 1000) -> Graph:
    g = Graph()
    g.output(g.op("Add", g.input(f32(1)), g.op("ConstantOfShape", np.array([size]), value=f32([2]))))
    return g


@pytest.mark.parametrize(
    ("make", "flag", "needed"),
    [
        (convolution, "--max-rank", 4),
        (convolution, "--max-layers", 3),
        (onnx_chain, "--max-layers", 5),
        (nested_branches, "--max-nesting", 70),
        (counting_loop, "--max-loop-trips", 300),
        (filled, "--max-constant", 4000),
    ],
)
def test_a_limit_is_exact_and_tells_how_to_raise_it(ulna, make, flag, needed):
    words = ("bench", make().save(ulna.folder / "model"), "--iterations", 2, flag)
    ulna(*words, needed)
    message = ulna.error(*words, needed - 1)
    assert f"the limit is {needed - 1}: raise" in message and flag in message


def test_unrolling_does_not_count_as_layers(ulna):
    ulna("bench", counting_loop().save(ulna.folder / "m.tflite"), "--iterations", 1, "--max-layers", 10)


def test_an_endless_loop_ends(ulna):
    model = Model()
    g = model.main
    g.output(*loop(g, [g.input((), "int32")], [COUNT], lambda c, _: [c.constant(np.array(True))], lambda _, k: [k]))
    assert "--max-loop-trips" in ulna.error("bench", model.save(ulna.folder / "m.tflite"))


def test_an_endless_loop_whose_shapes_change_ends_sooner(ulna):
    body = Graph()
    _, go_on, x = body.input(np.array(0)), body.input(np.array(True)), body.input(X, [None])
    body.output(body.op("Identity", go_on), body.op("Pad", x, np.array([0, 1])))
    g = Graph()
    g.output(g.op("Loop", None, np.array(True), g.input(X), body=body))
    message = ulna.error("bench", g.save(ulna.folder / "m.onnx"), "--max-loop-trips", 100_000)
    assert "its shapes have changed 4097 times" in message


def test_an_endless_loop_that_compiles_for_each_trip_ends_sooner(ulna):
    """A slice's step must be a constant of the plan, unlike its sizes."""
    body = Graph()
    trip, go_on, x = body.input(np.array(0)), body.input(np.array(True)), body.input(X, [None])
    first, step = np.array([0]), body.op("Add", trip, np.array([1]))
    body.output(body.op("Identity", go_on), body.op("Slice", x, first, first + 1, first, step))
    g = Graph()
    g.output(g.op("Loop", None, np.array(True), g.input(X), body=body))
    message = ulna.error("bench", g.save(ulna.folder / "m.onnx"), "--max-loop-trips", 100_000)
    assert "its shapes have changed 4097 times" in message


def test_memory_is_refused_before_it_is_allocated(ulna):
    g = Graph()
    column = g.input(np.ones((2**20, 1), "f4"))
    g.output(g.op("ReduceMax", g.op("Add", column, g.op("Transpose", column))))
    assert "--max-memory" in ulna.error("bench", g.save(ulna.folder / "m.onnx"))
    words = ("bench", g.save(ulna.folder / "m.onnx"), "--iterations", 1, "--shape", "1024x1", "--max-memory")
    assert "the limit is 1048576" in ulna.error(*words, "1MiB")
    ulna(*words, "8MiB")


def test_the_tool_makes_no_input_that_cannot_fit(ulna):
    path = identity([2**20, 2**20]).save(ulna.folder / "m.tflite")
    assert "--max-memory" in ulna.error("bench", path)
    assert ulna.json("inspect", path)["outputs"][0]["shape"] == [2**20, 2**20]


@pytest.mark.parametrize(
    ("operator", "operands", "attributes"),
    [
        ("Resize", [None, None, np.array([1, 1, 2**31 - 1])], {"nearest_mode": "ceil"}),
        ("Resize", [None, None, np.array([1, 1, 2**27])], {"mode": "cubic"}),
        ("Resize", [None, None, np.array([1, 2, 2**20])], {"mode": "nearest"}),
        ("DFT", [np.array(2**30), np.array(1)], {"inverse": 1, "onesided": 1}),
    ],
)
def test_a_table_for_a_huge_size_is_not_made(ulna, operator, operands, attributes):
    g = Graph()
    g.output(g.op(operator, g.input(np.ones((1, 2, 2), "f4")), *operands, **attributes))
    assert "--max-constant" in ulna.error("bench", g.save(ulna.folder / "m.onnx"), "--max-constant", "1MiB")


def test_the_tables_of_a_fourier_transform_must_fit(ulna):
    g = Graph()
    g.output(g.op("DFT", g.input(np.ones((1, 100_003, 1), "f4")), None, np.array(1)))
    path = g.save(ulna.folder / "m.onnx")
    # Its tensors take about 1 MiB, and the tables for this prime length take 20.
    assert "--max-memory" in ulna.error("bench", path, "--max-memory", "16MiB")
    ulna("bench", path, "--max-memory", "32MiB", "--iterations", 1)


def test_tensors_that_share_one_long_name_cannot_fill_the_memory(ulna):
    builder = flatbuffers.Builder()

    def make(kind, **fields):
        getattr(schema, f"{kind}Start")(builder)
        for field, value in fields.items():
            getattr(schema, f"{kind}Add{field}")(builder, value)
        return builder.EndObject()

    def copies(offset, count):
        builder.StartVector(4, count, 4)
        for _ in range(count):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    graph = make("SubGraph", Tensors=copies(make("Tensor", Name=builder.CreateString("n" * 2**20)), 1000))
    builder.Finish(make("Model", Version=3, Subgraphs=copies(graph, 1000)), b"TFL3")
    (ulna.folder / "m.tflite").write_bytes(builder.Output())
    assert "--max-layers" in ulna.error("inspect", "m.tflite")


@pytest.mark.parametrize("kind", [long_models.Onnx, long_models.TfLite])
@pytest.mark.parametrize("form", ["chain of transposes", "fan into a concat", "lazy constant"])
def test_a_long_model_loads_on_a_small_stack(ulna, kind, form):
    """Any recursion over the layers would take more than 32 bytes for each."""
    layers = 4096
    model = long_models.write(kind, form, layers, ulna.folder)
    stack = (32 * layers,) * 2
    ulna("bench", model, "--iterations", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, stack))


def failure(ulna, g: Graph, backends: str) -> str:
    for k, values in enumerate(g.values):
        np.save(ulna.folder / f"{k}.npy", values)
    inputs = [f"-i{k}.npy" for k in range(len(g.values))]
    return ulna.error("run", g.save(ulna.folder / "m.onnx"), *inputs, "--backends", backends)


@each_backend
@pytest.mark.parametrize(
    ("operator", "operands", "cause"),
    [
        ("Gather", [X, [-4]], "index -4 is out of range"),
        ("GatherElements", [X, [3]], "index 3 is out of range"),
        ("GatherND", [X, [[2**32]]], "out of range"),
        ("ScatterElements", [X, [3], X[:1]], "index 3 is out of range"),
        ("ScatterND", [X, [[-(2**63)]], X[:1]], "out of range"),
        ("Slice", [X, [0], [1], [0], [0]], "step"),
        ("Slice", [X, [0], [1], [1]], "axis"),
        ("Pad", [X, [-2, -2]], "cannot be padded"),
        ("Pad", [X, [2**63 - 1, 2**63 - 1]], "cannot be padded"),
        ("Tile", [X, [2**62]], "size must be from 0"),
        ("Expand", [X, [2**31, 2**31, 3]], "too large"),
    ],
)
def test_a_bad_index_or_size_in_an_input_is_an_error(ulna, operator, operands, cause, backends):
    g = Graph()
    g.output(g.op(operator, *[g.input(np.array(values)) for values in operands]))
    assert cause in failure(ulna, g, backends)


@each_backend
def test_a_bad_row_of_an_embedding_is_an_error(ulna, backends):
    model = Model()
    g = model.main
    g.output(g.op("EMBEDDING_LOOKUP", [g.input([1], "int32"), np.ones((4, 2), "f4")]))
    np.save(ulna.folder / "row.npy", i32([4]))
    path = model.save(ulna.folder / "m.tflite")
    assert "index 4 is out of range" in ulna.error("run", path, "-i", "row.npy", "--backends", backends)


@each_backend
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(("operator", "attributes"), [("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})])
def test_integer_division_never_traps(ulna, operator, attributes, dtype, backends):
    least = np.full(20, np.iinfo(dtype).min, dtype)
    g = Graph()
    g.output(g.op(operator, g.input(least), g.input(np.full(20, -1, dtype)), **attributes))
    np.testing.assert_array_equal(g.run(ulna, "--backends", backends)[0], least if operator == "Div" else 0)
    g.values[1][-1] = 0
    assert "divided by zero" in failure(ulna, g, backends)


@pytest.mark.parametrize("operator", ["FULLY_CONNECTED", "CONV_2D"])
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", 128), ("int8", -200), ("uint8", 300)])
def test_a_product_saturates_if_its_type_cannot_hold_its_zero_point(ulna, operator, dtype, zero_point):
    model = Model()
    g = model.main
    is_conv = operator == "CONV_2D"
    x = g.input([1, 2, 3, 4], dtype, quantization=quantization(1))
    weights = np.ones((5, 1, 1, 4) if is_conv else (5, 4), "uint8" if dtype == "uint8" else "int8")
    options = table("Conv2DOptions", strideH=1, strideW=1) if is_conv else table("FullyConnectedOptions")
    result = g.tensor(dtype=dtype, quantization=quantization(1, zero_point))
    g.output(g.op(operator, [x, g.constant(weights, quantization=quantization(1)), None], options, result))
    (got,) = ulna.run(model.save(ulna.folder / "m.tflite"), [np.ones((1, 2, 3, 4), dtype)])
    np.testing.assert_array_equal(got.ravel(), [np.iinfo(dtype).max if zero_point > 0 else np.iinfo(dtype).min] * 30)


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_a_huge_window_over_no_channels_takes_no_time(ulna, dtype):
    image = np.ones((1, 2**15, 2**31 - 1, 0), dtype)
    model = Model()
    g = model.main
    scales = {"quantization": quantization(1)} if dtype == "uint8" else {}
    operands = [g.input(image.shape, dtype, **scales), g.input(image.shape, dtype, **scales), None]
    options = table("Conv2DOptions", padding=1, strideH=1, strideW=1)
    g.output(g.op("CONV_2D", operands, options, g.tensor(dtype=dtype, **scales)))
    (got,) = ulna.run(model.save(ulna.folder / "m.tflite"), [image, image])
    np.testing.assert_array_equal(got, np.zeros((1, 1, 1, 1)))


def test_a_transposed_convolution_of_an_empty_image_with_huge_sides_gives_zeros(ulna):
    """Offsets into it must not overflow, which only UBSan sees."""
    image = np.ones((1, 0, 4, 2**25, 24), "f4")
    model = Model()
    g = model.main
    options = table("Conv3DOptions", padding=1, strideD=2, strideH=2, strideW=3, dilationDFactor=2**31 - 1)
    operands = [i32([1, 2, 3, 4, 7]), np.ones((3, 1, 1, 7, 24), "f4"), g.input(image.shape)]
    g.output(g.op("CONV_3D_TRANSPOSE", operands, options))
    (got,) = ulna.run(model.save(ulna.folder / "m.tflite"), [image])
    np.testing.assert_array_equal(got, np.zeros((1, 2, 3, 4, 7)))
