"""The TFLite delegate in LiteRT's interpreter, against the same interpreter without it."""

import gc
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Delegate, Interpreter, OpResolverType, load_delegate
from control_models import accumulator, add, branch, concat, f32, i32, mul, repeat, ring_buffer, sign
from operator_cases import CASES, VALID, Case, load_cases
from oracle import relative_error, run_litert
from sparse import sparse_constant
from test_operators import classifier, compare
from test_tflite_blocks import Weights
from tflite_builder import Model, Subgraph, Tensor, schema, table
from tool import PROGRAM

load_cases()

LEAVES = "Warning: Ulna's delegate leaves to the interpreter "


def delegate(**options: object) -> Delegate:
    """Write an underscore for each hyphen in an option's name."""
    given = {name.replace("_", "-"): value for name, value in ({"number_of_threads": 1} | options).items()}
    return load_delegate(str(PROGRAM.parent / "libarmnnDelegate.so"), given)


def strict(**options: object) -> Delegate:
    """A model loads with this one only if every node is delegated."""
    return delegate(disable_tflite_runtime_fallback=True, **options)


def interpret(model: Model, *delegates: Delegate) -> Interpreter:
    """The reference resolver brings no XNNPACK delegate, so every partition is Ulna's."""
    return Interpreter(
        model_content=model.to_bytes(),
        experimental_delegates=list(delegates),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )


def count_partitions(interpreter: Interpreter) -> int:
    return sum(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details())


def invoke(interpreter: Interpreter, *inputs: np.ndarray) -> list[np.ndarray]:
    """It resizes only the inputs that need it, since a new allocation resets the variable tensors."""
    slots = list(zip(interpreter.get_input_details(), inputs, strict=True))
    for details, values in slots:
        if tuple(details["shape"]) != values.shape:
            interpreter.resize_tensor_input(details["index"], i32(values.shape))
    interpreter.allocate_tensors()
    for details, values in slots:
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    return [np.asarray(interpreter.get_tensor(details["index"])) for details in interpreter.get_output_details()]


def whole(*shape: int, seed: int = 0) -> np.ndarray:
    """Floats whose sums and products are exact."""
    return f32(np.random.default_rng(seed).integers(-3, 4, shape))


def assert_same(got: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
    for one, other in zip(got, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def assert_agrees(model: Model, given: Delegate, *runs: Sequence[np.ndarray]) -> Interpreter:
    """Each run has the inputs of one call. Returns the interpreter that has the delegate."""
    delegated, plain = interpret(model, given), interpret(model)
    for inputs in runs:
        assert_same(invoke(delegated, *inputs), invoke(plain, *inputs))
    return delegated


def dense(graph: Subgraph, x: Tensor, weights: Tensor | np.ndarray, out: Tensor | None = None) -> Tensor:
    return graph.op("FULLY_CONNECTED", [x, weights, None], table("FullyConnectedOptions"), out, version=6)


def left_identity(graph: Subgraph, x: Tensor, shape: Sequence[int]) -> Tensor:
    """A node that the delegate leaves, with no node in its subgraphs."""
    return branch(graph, np.array(True), x, ("float32", shape), lambda _, y: [y], lambda _, y: [y])


def warnings(capfd) -> list[str]:
    return [line.removeprefix(LEAVES) for line in capfd.readouterr().err.splitlines() if line.startswith(LEAVES)]


# Operators


@pytest.mark.parametrize(("operator", "form"), sorted(CASES))
def test_operator_is_delegated_and_agrees_with_litert(operator, form):
    drawing = CASES[operator, form]
    # Each option reaches the delegate in a C struct, and one draw would leave half of the flags at their defaults.
    for seed in range(8 if form == "float32" else 1):
        case = Case(operator, seed, form)
        tolerance = drawing.draw(case)
        if operator == "TRANSPOSE_CONV":
            case.model.table.operatorCodes[-1].version = 4  # As a converter writes for one with an activation.
        results = case.expected or run_litert(case.model.to_bytes(), case.inputs, reference=case.reference)
        outputs = invoke(interpret(case.model, strict()), *case.inputs)
        tensors = [case.graph.table.tensors[index] for index in case.graph.table.outputs]
        for got, expected, tensor in zip(outputs, results, tensors, strict=True):
            # The suite has bfloat16 as raw bytes, which is how a .npy file keeps it.
            got = got.view(expected.dtype) if got.dtype.name == "bfloat16" else got
            compare(got, expected, tensor.quantization is not None, tolerance, f"seed {seed}")


def test_sparse_weights():
    model = Model()
    g = model.main
    weights = sparse_constant(g, whole(4, 8) * (whole(4, 8, seed=1) > 1), [0, 1, 2], {1: 4}, [False, True, False])
    g.output(dense(g, g.input([2, 8]), g.op("DENSIFY", [weights], out=g.tensor([4, 8]))))
    assert_agrees(model, strict(), [whole(2, 8)])


# Partitions


def test_a_chain_is_one_partition_though_the_file_lacks_its_inner_shapes(capfd):
    assert count_partitions(interpret(classifier(), delegate())) == 1
    assert warnings(capfd) == []


def test_a_node_that_is_left_splits_the_chain_and_is_reported(capfd):
    model = Model()
    g = model.main
    first = mul(g, add(g, g.input([2, 3]), f32(1)), f32(2))
    g.output(add(g, mul(g, left_identity(g, first, [2, 3]), f32(3)), first))
    assert count_partitions(assert_agrees(model, delegate(), [whole(2, 3)], [whole(5, 3)])) == 2
    assert warnings(capfd) == ["node 2: IF (the interpreter keeps the subgraphs and the variables)"]


def test_nodes_beside_one_that_is_left_stay_in_one_partition():
    model = Model()
    g = model.main
    x = g.input([4])
    before = add(g, x, f32(1))
    g.output(left_identity(g, x, [4]), mul(g, before, f32(2)))
    assert count_partitions(assert_agrees(model, delegate(), [whole(4)])) == 1


def test_nodes_with_one_reason_share_a_line(capfd):
    model = Model()
    g = model.main
    x = g.input([4])
    for _ in range(7):
        x = g.op("Mystery", [x], out=g.tensor([4]), custom=True)
    g.output(add(g, x, x))
    interpreter = interpret(model, delegate())
    assert count_partitions(interpreter) == 1
    assert warnings(capfd) == ["nodes 0, 1, 2, 3, 4 and 2 more: Mystery (custom)"]
    with pytest.raises(RuntimeError, match="unresolved custom op: Mystery"):
        invoke(interpreter, whole(4))


def test_strings_are_left(capfd):
    model = Model()
    g = model.main
    words, index = g.input([3], "string"), add(g, g.input([2], "int32"), i32(1), "int32")
    g.output(g.op("GATHER", [words, index], table("GatherOptions"), g.tensor([2], "string")))
    assert count_partitions(assert_agrees(model, delegate(), [np.array([b"a", b"bc", b"d"]), i32([1, 0])])) == 1
    assert warnings(capfd) == ["node 1: GATHER on string tensors"]


def test_weights_in_blocks_are_left(capfd):
    model = Model()
    g = model.main
    g.output(dense(g, g.input([3, 64]), Weights((8, 64), (1, 32)).add_to(g, blockSize=32), g.tensor([3, 8])))
    assert count_partitions(interpret(model, delegate())) == 0
    assert warnings(capfd) == ["node 0: an operator on tensors that are quantized in blocks"]


def test_an_option_that_is_newer_than_its_operator_is_left(capfd):
    model = Model()
    g = model.main
    options = table("TransposeConvOptions", strideH=1, strideW=1, fusedActivationFunction=1)
    g.output(g.op("TRANSPOSE_CONV", [i32([1, 3, 3, 2]), whole(2, 2, 2, 1), g.input([1, 3, 3, 1])], options))
    assert_agrees(model, delegate(), [whole(1, 3, 3, 1)])
    assert warnings(capfd) == ["node 0: builtin operator 67 has version 1, but an option that came with version 4"]


def test_placeholders_for_open_sizes_leave_no_node():
    """A converter writes 1 for each size that it does not know. None of these layers could run on that."""
    model = Model()
    g = model.main
    rows = g.input([1, 1], shapeSignature=[-1, -1])
    image = g.input([1, 1, 1, 2], shapeSignature=[1, -1, -1, 2])
    conv = table("Conv2DOptions", padding=VALID, strideH=1, strideW=1)
    g.output(dense(g, rows, whole(3, 5)), concat(g, [rows, whole(2, 5)]))
    g.output(g.op("CONV_2D", [image, whole(4, 3, 3, 2), whole(4)], conv))
    assert_agrees(model, strict(), [whole(2, 5), whole(1, 6, 4, 2)])


def test_an_open_size_does_not_excuse_a_node_that_no_size_suits(capfd):
    model = Model()
    g = model.main
    g.output(add(g, g.input([1, 3], shapeSignature=[-1, 3]), whole(2, 4), "float32"))
    assert count_partitions(interpret(model, delegate())) == 0
    (line,) = warnings(capfd)
    assert line.startswith("node 0: layer 't1' (ADD): ")
    assert "[1,3]" in line


@pytest.mark.parametrize("reader", ["none", "caller", "left node"])
def test_float16_weights_serve_each_partition_and_any_other_reader(reader):
    model = Model()
    g = model.main
    weights = g.op("DEQUANTIZE", [whole(4, 4).astype(np.float16)], out=g.tensor([4, 4]), version=3)
    g.output(dense(g, left_identity(g, dense(g, g.input([2, 4]), weights), [2, 4]), weights))
    if reader != "none":
        g.output(weights if reader == "caller" else left_identity(g, weights, [4, 4]))
    assert count_partitions(assert_agrees(model, delegate(), [whole(2, 4)], [whole(3, 4)])) == 2


def test_a_partition_that_has_only_the_weights_of_a_later_one():
    model = Model()
    g = model.main
    weights = g.op("DEQUANTIZE", [whole(4, 4).astype(np.float16)], out=g.tensor([4, 4]), version=3)
    g.output(dense(g, left_identity(g, g.input([2, 4]), [2, 4]), weights))
    assert_agrees(model, delegate(), [whole(2, 4)], [whole(3, 4)])


def test_outputs_that_repeat_or_are_inputs_and_a_result_that_nothing_reads():
    model = Model()
    g = model.main
    x = g.input([4])
    y = add(g, x, x)
    mul(g, y, y)
    g.output(y, x, y, g.op("RESHAPE", [x, i32([2, 2])]))
    assert_agrees(model, strict(), [whole(4)], [whole(4, seed=1)])


# Shapes


def test_resized_inputs():
    model = classifier()
    interpreter = interpret(model, strict())
    for sizes in [(1, 16, 16), (3, 16, 16), (1, 37, 22), (2, 1, 1), (1, 16, 16)]:
        image = np.random.default_rng(0).uniform(-4, 4, (*sizes, 3)).astype(np.float32)
        for got, expected in zip(invoke(interpreter, image), run_litert(model.to_bytes(), [image]), strict=True):
            # Five layers of short sums, each good to a few times 1e-7.
            assert relative_error(got, expected) < 1e-5


def test_fixed_sizes_and_ranks_may_change_too():
    model = Model()
    g = model.main
    g.output(mul(g, add(g, g.input([2, 3]), whole(3)), f32(2)))
    shapes = [(2, 3), (7, 3), (3,), (2, 2, 2, 3), (0, 3), (2, 3)]
    assert_agrees(model, strict(), *([whole(*shape)] for shape in shapes))


@pytest.mark.parametrize("split", [False, True])
def test_shapes_that_depend_on_values(split):
    model = Model()
    g = model.main
    positive = g.op("GREATER", [g.input([6]), f32(0)], out=g.tensor([6], "bool"))
    places = g.op("CAST", [g.op("WHERE", [positive], out=g.tensor([1, 1], "int64"))])
    g.output(add(g, left_identity(g, places, [1, 1]) if split else places, f32(1)), positive)
    runs = [f32([1, 0, 1, 0, 0, 1]), np.ones(6, "f4"), np.zeros(6, "f4"), whole(40), whole(3, 5), whole(6)]
    assert count_partitions(assert_agrees(model, delegate(), *([x] for x in runs))) == 1 + split


def test_a_shape_that_is_an_input():
    model = Model()
    g = model.main
    shaped = g.op("RESHAPE", [g.input([12]), g.input([2], "int32")], out=g.tensor([1, 1], shapeSignature=[-1, -1]))
    g.output(dense(g, shaped, whole(3, 4)), shaped)
    runs = [(12, [3, 4]), (12, [6, 2]), (24, [-1, 4]), (24, [2, 3, 4]), (12, [3, 4])]
    assert_agrees(model, strict(), *([whole(size), i32(shape)] for size, shape in runs))


def test_an_output_that_is_empty_in_some_runs():
    model = Model()
    g = model.main
    g.output(add(g, g.op("FILL", [g.input([1], "int32"), f32(2)], out=g.tensor([1])), f32(1)))
    assert_agrees(model, strict(), *([i32([size])] for size in (0, 0, 3, 0, 0, 5)))


def test_the_body_of_a_loop_whose_value_grows(capfd):
    model = Model()
    g = model.main
    x, trips = g.input([2]), g.input([], "int32")
    g.output(repeat(g, trips, x, ("float32", (2,)), lambda body, _, y: concat(body, [y, add(body, y, f32(1))])))
    assert_agrees(model, delegate(), *([whole(2), i32(count)] for count in (3, 0, 5, 1)))
    assert warnings(capfd) == ["node 0: WHILE (the interpreter keeps the subgraphs and the variables)"]


# State


def recurrent(split: bool = False) -> Model:
    """Two RNN nodes with one variable tensor."""
    model = Model()
    g = model.main
    tensors = [whole(3, 3), np.eye(3, dtype="f4"), whole(3), g.tensor([2, 3], isVariable=True)]
    options = table("RNNOptions", fusedActivationFunction=schema.ActivationFunctionType.RELU6)
    first = g.op("RNN", [g.input([2, 3]), *tensors], options)
    g.output(first, g.op("RNN", [left_identity(g, first, [2, 3]) if split else first, *tensors], options))
    return model


@pytest.mark.parametrize("split", [False, True])
def test_a_variable_tensor_lasts_until_it_is_reset(split):
    delegated, plain = interpret(recurrent(split), delegate()), interpret(recurrent(split))
    assert count_partitions(delegated) == 1 + split
    x = whole(2, 3)
    first, second = invoke(plain, x), invoke(plain, x)
    assert not np.array_equal(first, second)
    for _ in range(2):
        assert_same(invoke(delegated, x), first)
        assert_same(invoke(delegated, x), second)
        delegated.reset_all_variables()


def test_a_subgraph_that_the_interpreter_cannot_partition_is_left(capfd):
    model = Model()
    g = model.main
    variable = g.tensor([3], isVariable=True)
    total = add(g, g.input([3]), variable)
    g.op("MUL", [total, f32(2)], table("MulOptions"), variable)
    g.output(total)
    assert_agrees(model, delegate(), *[[whole(3)]] * 3)
    assert warnings(capfd) == ["nodes 0, 1: the interpreter cannot partition their subgraph"]


@pytest.mark.parametrize("form", ["float32", "qint8"])
@pytest.mark.parametrize("operator", ["UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"])
def test_recurrent_state_is_carried_and_reset(operator, form):
    case = Case(operator, 1, form)
    tolerance = CASES[operator, form].draw(case)
    delegated, plain = interpret(case.model, strict()), interpret(case.model)
    runs = [invoke(delegated, *case.inputs) for _ in range(2)]
    for outputs in runs:
        for got, expected in zip(outputs, invoke(plain, *case.inputs), strict=True):
            compare(got, expected, case.quantized, tolerance, operator)
    assert not np.array_equal(*runs)
    delegated.reset_all_variables()
    assert_same(invoke(delegated, *case.inputs), runs[0])


@pytest.mark.parametrize("quantized", [False, True])
def test_resource_variables_stay_with_the_interpreter(quantized):
    frames = [whole(1, 4, seed=seed).astype("int8" if quantized else "float32") for seed in range(7)]
    assert count_partitions(assert_agrees(ring_buffer(quantized), delegate(), *([x] for x in frames))) == 1


# Several subgraphs and interpreters


def test_each_signature_is_delegated():
    model = Model()
    first, second = model.main, model.subgraph()
    first.output(add(first, first.input([2]), f32(1)))
    sign(first, "next", ["x"], ["y"])
    second.output(dense(second, second.input([1, 3]), whole(2, 3)))
    sign(second, "project", ["x"], ["y"])
    delegated, plain = interpret(model, strict()), interpret(model)
    for key, x in [("next", whole(2)), ("project", whole(1, 3)), ("project", whole(4, 3)), ("next", whole(5))]:
        assert_same(*([each.get_signature_runner(key)(x=x)["y"]] for each in (delegated, plain)))
    second.op("Mystery", [second.input([1])], custom=True)
    with pytest.raises(RuntimeError, match="cannot run node 1: Mystery"):
        interpret(model, strict())


def test_signatures_share_a_resource_variable():
    delegated, plain = interpret(accumulator(), delegate()), interpret(accumulator())
    for key, inputs in [("add", {"x": f32([3, 4])}), ("scale", {"gain": f32([2]), "offset": f32([1, 0])})] * 2:
        assert_same(*(list(each.get_signature_runner(key)(**inputs).values()) for each in (delegated, plain)))


def test_interpreters_share_a_delegate_but_not_their_state():
    shared, x = strict(), whole(2, 3)
    one, other, plain = interpret(recurrent(), shared), interpret(recurrent(), shared), interpret(recurrent())
    first, second = invoke(plain, x), invoke(plain, x)
    assert_same(invoke(one, x), first)
    assert_same(invoke(other, x), first)
    assert_same(invoke(one, x), second)
    del one
    gc.collect()
    assert_same(invoke(other, x), second)


def test_threads_share_a_delegate():
    model = Model()
    g = model.main
    weights = whole(32, 32)
    g.output(dense(g, g.input([1, 32]), weights))
    shared = strict(number_of_threads=2)

    def work(seed: int) -> None:
        interpreter = interpret(model, shared)
        for rows in range(1, 20):
            x = whole(rows, 32, seed=seed)
            assert_same(invoke(interpreter, x), [x @ weights.T])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(6)))


def test_a_second_delegate_leaves_the_partitions_of_the_first(capfd):
    interpreter = interpret(recurrent(), delegate(), delegate())
    assert count_partitions(interpreter) == 1
    assert warnings(capfd) == ["node 2: the node of another delegate"]
    assert_same(invoke(interpreter, whole(2, 3)), invoke(interpret(recurrent()), whole(2, 3)))


def test_the_default_resolver_and_the_interpreters_own_threads():
    model = recurrent(split=True)
    given = [delegate(number_of_threads=0)]
    interpreter = Interpreter(model_content=model.to_bytes(), experimental_delegates=given, num_threads=2)
    assert count_partitions(interpreter) == 2
    assert_same(invoke(interpreter, whole(2, 3)), invoke(interpret(model), whole(2, 3)))


# Options and failures


@pytest.mark.parametrize(
    "options",
    [
        {"backends": "CpuRef"},
        {"backends": "NoSuchAcc,CpuAcc"},
        {"number_of_threads": 2, "enable_fast_math": "true"},
        {"memory_import": 1, "infer_output_shape": "false", "allow_expanded_dims": 1, "reduce_fp32_to_bf16": 1},
        {"gpu_tuning_level": 1, "gpu_kernel_profiling_enabled": 0, "save_cached_network": 0},
        {"debug_data": 1},
        {"reduce_fp32_to_fp16": 1},
    ],
    ids=" ".join,
)
def test_options_of_arm_nn(options):
    assert_agrees(recurrent(), strict(**options), [whole(2, 3)], [whole(2, 3, seed=1)])


def test_too_many_threads_are_ignored_as_in_arm_nn():
    assert_agrees(recurrent(), strict(number_of_threads=10**6), [whole(2, 3)])


def test_a_severity_moves_the_messages_to_the_log():
    """In a process of its own, since the log's settings are the process's."""
    script = "from test_delegate import *; interpret(recurrent(split=True), delegate(logging_severity='info'))"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, text=True, check=True
    )
    assert LEAVES + "node 1: IF" in done.stdout
    assert "Info: Ulna's delegate takes 2 nodes" in done.stdout
    assert LEAVES not in done.stderr


def test_the_drawing_has_each_partition(tmp_path):
    path = tmp_path / "graph.dot"
    invoke(interpret(recurrent(split=True), delegate(serialize_to_dot=path)), whole(2, 3))
    assert path.read_text().count("digraph") == 2
    with pytest.raises(RuntimeError, match=r"cannot write the drawing .*missing"):
        invoke(interpret(recurrent(), delegate(serialize_to_dot=tmp_path / "missing" / "graph.dot")), whole(2, 3))


def test_the_profile_is_printed_when_the_interpreter_goes(capfd):
    interpreter = interpret(recurrent(), strict(enable_internal_profiling=1, internal_profiling_detail=1))
    invoke(interpreter, whole(2, 3))
    assert capfd.readouterr().out == ""
    del interpreter
    gc.collect()
    assert "inference_measurements" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread": 2}, "option 'thread': there is no such option; there are .*number-of-threads"),
        ({"number_of_threads": "two"}, "option 'number-of-threads': 'two' is not a whole number"),
        ({"number_of_threads": -1}, "option 'number-of-threads': '-1' is not a whole number"),
        ({"enable_fast_math": "maybe"}, "option 'enable-fast-math': .*maybe"),
        ({"logging_severity": "loud"}, "option 'logging-severity': .*loud"),
        ({"backends": "NoSuchAcc"}, r"none of the preferred backends \[NoSuchAcc\] is available; there are .*CpuAcc"),
        ({"backends": ""}, "backend"),
    ],
    ids=str,
)
def test_a_bad_option_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        delegate(**options)


def test_without_fallback_a_node_that_is_left_is_an_error():
    with pytest.raises(RuntimeError, match="may leave no node to the interpreter, but cannot run node 1: IF"):
        interpret(recurrent(split=True), strict())


def test_a_bad_index_fails_that_run_alone():
    model = Model()
    g = model.main
    rows = whole(4, 2)
    g.output(g.op("GATHER", [rows, g.input([2], "int32")], table("GatherOptions"), g.tensor(name="lookup")))
    interpreter = interpret(model, strict())
    with pytest.raises(RuntimeError, match=r"Ulna's delegate: .*'lookup'.*index 9"):
        invoke(interpreter, i32([0, 9]))
    assert_same(invoke(interpreter, i32([3, 1])), [rows[[3, 1]]])


def test_a_bad_size_fails_that_allocation_alone():
    model = Model()
    g = model.main
    weights = whole(2, 4)
    g.output(dense(g, g.input([1, 4]), weights))
    interpreter = interpret(model, strict())
    for good, bad in [(whole(2, 4), whole(1, 5)), (whole(3, 4), whole(7))]:
        with pytest.raises(RuntimeError, match=r"Ulna's delegate: .*expects rows of 4 elements"):
            invoke(interpreter, bad)
        assert_same(invoke(interpreter, good), [good @ weights.T])
