"""The C API, against TensorFlow Lite's own library. A script that runs under both must see the same."""

import ctypes as c
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import c_api
import numpy as np
import pytest
import small_models
from c_api import CANCELLED, ERROR, OK, OURS, REAL, UNRESOLVED_OPS, Handle, Messages, Session, describe, sizes, view
from control_models import accumulator, add, f32, i32, mul, recurrent, repeat, ring_buffer, sign
from onnx_builder import Graph, run_onnxruntime
from oracle import assert_alike
from tflite_builder import Model, quantization, table
from tool import DEMO

MODEL = DEMO / "fashion.tflite"
IMAGES = np.random.default_rng(0).random((3, 28, 28, 1), np.float32)


def agree(script):
    """A script is a generator of what it sees. Returns that."""
    seen = list(script(OURS))
    assert_alike(seen, list(script(REAL)))
    return seen


def outcome(it, result):
    """What a call returned, and whether it told the reporter anything. The wording is each library's own."""
    return result, bool(it.messages.take())


def doubler(dims_signature=None) -> Model:
    model = Model()
    x = model.main.input([1, 2], name="x", shapeSignature=dims_signature)
    model.main.output(model.main.op("ADD", [x, x], table("AddOptions"), model.main.tensor([1, 2], name="y")))
    sign(model.main, "double", ["in"], ["out"])
    return model


def where() -> Model:
    model = Model()
    model.main.output(model.main.op("WHERE", [model.main.input([4], "bool")], out=model.main.tensor([1, 1], "int64")))
    return model


def looping(size=2) -> Model:
    """Adds 1 to its second input, as many times as its first says."""
    model = Model()
    trips, x = model.main.input([], "int32"), model.main.input([size])
    model.main.output(repeat(model.main, trips, x, ("float32", (size,)), lambda g, _, value: add(g, value, f32([1]))))
    return model


def custom(name="Frobnicate") -> Model:
    model = Model()
    model.main.output(model.main.op(name, [model.main.input([2])], out=model.main.tensor([2]), custom=True))
    return model


@pytest.mark.parametrize("source", [MODEL, MODEL.read_bytes()], ids=["file", "bytes"])
@pytest.mark.parametrize("threads", [-1, 0, 2])
def test_the_usual_program_and_a_resize(source, threads):
    def script(library):
        with Session(library, source, SetNumThreads=[threads]) as it:
            yield it.describe()
            for batch in 1, 3, 2:
                yield it.ResizeInputTensor(0, *sizes(batch, 28, 28, 1)), describe(it.GetInputTensor(0))
                yield it.AllocateTensors(), it.describe(), it.run(IMAGES[:batch])
            yield it.messages

    agree(script)


@pytest.mark.parametrize("dtype", c_api.DTYPES.values())
def test_each_type_through_the_functions_on_tensors(dtype):
    model = Model()
    x = model.main.input([2, 3], np.dtype(dtype), name="x")
    model.main.output(model.main.op("RESHAPE", [x, i32([6])], out=model.main.tensor([6], np.dtype(dtype), name="y")))
    values = np.arange(6).astype(dtype)

    def script(library):
        with Session(library, model) as it:
            it.AllocateTensors()
            it.run(values)
            for address in it.inputs() + it.outputs():
                tensor, copy = Handle(library, "Tensor", address), np.zeros_like(values)
                yield library.TypeGetName(tensor.Type()), tensor.Name(), tensor.ByteSize()
                yield [tensor.Dim(axis) for axis in range(tensor.NumDims())], tensor.Data() == view(address).ctypes.data
            yield tensor.CopyToBuffer(copy.ctypes.data, copy.nbytes), copy.tobytes()

    assert agree(script)[-1] == (OK, values.tobytes())


def test_every_tensor_by_its_index():
    model = small_models.identity([2, 3], "int8", quantization=quantization(0.1, 5))
    weights = model.main.constant(np.ones((2, 3), "int8"), quantization=quantization([1, 2, 3], axis=1))

    def script(library):
        with Session(library, model) as it:
            it.AllocateTensors()
            yield [describe(it.GetTensor(k)) for k in range(4)], view(it.GetTensor(weights.index)).copy()
            yield outcome(it, it.GetTensor(4)), outcome(it, it.GetTensor(-1))
            yield [
                c.c_int.from_address(address).value for address in (it.InputTensorIndices(), it.OutputTensorIndices())
            ]
            indices = it.GetInputTensorIndex(0), it.GetOutputTensorIndex(0)
            yield indices, [it.GetTensor(k) for k in indices] == it.inputs() + it.outputs()
            params = library.TensorQuantizationParams(it.GetInputTensor(0))
            yield params.scale, params.zero_point

    agree(script)


def test_buffers_stay_where_they_are_until_a_resize():
    def script(library):
        with Session(library, doubler()) as it:
            it.AllocateTensors()
            structs = it.inputs() + it.outputs()
            x, y = map(view, structs)
            for k in range(3):
                x[...] = k
                yield it.Invoke(), y.copy()
                it.resize((1, 2))
            it.resize((500, 2))
            yield structs == it.inputs() + it.outputs(), [view(tensor).ctypes.data % 64 for tensor in structs]

    agree(script)


def test_an_output_that_is_an_input_or_is_listed_twice():
    model = Model()
    x = model.main.input([2])
    y = mul(model.main, x, f32([2, 3]))
    model.main.output(y, x, y)

    def script(library):
        with Session(library, model) as it:
            it.AllocateTensors()
            yield it.run(f32([1, 2])), it.run(f32([3, 4])), it.outputs()[1:] == [*it.inputs(), it.outputs()[0]]

    agree(script)


def test_an_empty_input():
    def script(library):
        with Session(library, doubler()) as it:
            it.resize((0, 2))
            yield it.run(np.ones((0, 2), "f4"))

    agree(script)


def test_outputs_whose_shapes_depend_on_data():
    def script(library):
        with Session(library, where()) as it:
            it.AllocateTensors()
            for flags in [1, 0, 1, 1], [1, 1, 0, 1], [0, 1, 0, 0], [1, 1, 1, 1], [0, 1, 1, 0]:
                yield it.run(np.array(flags, bool)), it.describe()
            yield it.run(np.zeros(4, bool))

    agree(script)


@pytest.mark.parametrize("size", [2, 300])
def test_the_output_of_a_loop_has_its_memory_before_the_first_run(size):
    def script(library):
        with Session(library, looping()) as it:
            it.resize((), (size,))
            result = view(it.GetOutputTensor(0))
            for trips in 3, 0, 5:
                it.run(i32(trips), np.ones(size, "f4"))
                yield result.copy()

    agree(script)


@pytest.mark.parametrize("model, shape", [(recurrent(), (1, 2)), (ring_buffer(quantized=False), (1, 4))])
def test_what_resets_state_and_what_does_not(model, shape):
    def script(library):
        with Session(library, model) as it:

            def resize_and_back():
                it.ResizeInputTensor(0, *sizes(2, shape[1]))
                it.resize(shape)

            for action in it.AllocateTensors, it.AllocateTensors, it.ResetVariableTensors, resize_and_back:
                yield action(), [it.run(np.full(shape, k, "f4")) for k in (1, 2)]
            variables = [describe(it.GetVariableTensor(k)) for k in range(it.GetVariableTensorCount())]
            yield [variable | {"has_data": None} for variable in variables]

    agree(script)


def test_signature_runners_share_the_variables():
    def script(library):
        with Session(library, accumulator()) as it, it.runner(b"add") as adder, it.runner(b"scale") as scaler:
            yield [it.GetSignatureKey(k) for k in range(-1, it.GetSignatureCount() + 1)], it.GetSignatureRunner(b"no")
            for runner in adder, scaler:
                yield [runner.GetInputName(k) for k in range(-1, runner.GetInputCount() + 1)]
                yield [runner.GetOutputName(k) for k in range(-1, runner.GetOutputCount() + 1)]
                yield (
                    runner.Invoke(),
                    runner.AllocateTensors(),
                    runner.GetInputTensor(b"y"),
                    runner.GetOutputTensor(b"x"),
                )
            yield adder.GetInputTensor(b"x") == it.GetInputTensor(0), describe(scaler.GetInputTensor(b"offset"))
            view(scaler.GetInputTensor(b"gain"))[...] = 2
            view(scaler.GetInputTensor(b"offset"))[...] = [0, 1]
            for k in 1, 5:
                view(adder.GetInputTensor(b"x"))[...] = k
                yield adder.Invoke(), view(adder.GetOutputTensor(b"total")).copy()
            yield scaler.Invoke(), view(scaler.GetOutputTensor(b"y")).copy()

    agree(script)


@pytest.mark.parametrize("dims_signature", [None, [-1, 2]])
def test_a_signature_runner_resizes_only_open_sizes(dims_signature):
    def script(library):
        with Session(library, doubler(dims_signature)) as it, it.runner(b"double") as runner:
            for name, shape in (b"in", (1, 3)), (b"in", (2,)), (b"x", (1, 2)), (b"in", (1, 2)), (b"in", (4, 2)):
                yield outcome(it, runner.ResizeInputTensor(name, *sizes(*shape)))
            yield runner.AllocateTensors(), it.describe()

    agree(script)


def test_a_model_that_does_not_load(tmp_path, capfd):
    (tmp_path / "text").write_text("not a model " * 9)

    def script(library):
        messages = Messages()
        for name in "absent", "text":
            yield library.ModelCreateFromFileWithErrorReporter(bytes(tmp_path / name), messages.callback, None)
            yield bool(messages.take())
        for content in b"", b"not a model " * 9, MODEL.read_bytes()[:300]:
            yield library.ModelCreateWithErrorReporter(content, len(content), messages.callback, None)
            yield bool(messages.take())
        yield capfd.readouterr().err
        yield library.ModelCreateFromFile(bytes(tmp_path / "absent")), "absent" in capfd.readouterr().err

    agree(script)


def test_calls_in_the_wrong_order_or_with_wrong_sizes():
    def script(library):
        yield library.InterpreterCreate(None, None)
        for settings in {"SetNumThreads": [-2]}, {"AddDelegate": [None]}:
            with Session(library, MODEL, **settings) as it:
                yield outcome(it, bool(it.pointer))
        with Session(library, MODEL) as it:
            yield outcome(it, it.Invoke()), outcome(it, it.AllocateTensors())
            image, memory = Handle(library, "Tensor", it.GetInputTensor(0)), IMAGES.copy()
            for size in 0, image.ByteSize() - 1, image.ByteSize() + 1:
                yield image.CopyFromBuffer(memory.ctypes.data, size), image.CopyToBuffer(memory.ctypes.data, size)
            it.messages.clear()
            yield it.ResizeInputTensor(0, *sizes(2, 28, 28, 1)), outcome(it, it.Invoke())
            yield it.ResizeInputTensor(0, *sizes(1, 28, 28)), outcome(it, it.AllocateTensors())
            yield outcome(it, it.Invoke()), outcome(it, it.ResizeInputTensor(0, *sizes(-1, 28, 28, 1)))
            it.resize((1, 28, 28, 1))
            yield it.run(IMAGES[:1])

    agree(script)


def test_a_custom_operator_fails_the_allocation_and_is_named():
    def script(library):
        with Session(library, custom()) as it:
            yield it.describe(), it.AllocateTensors(), "Frobnicate" in it.messages.take(), it.Invoke() != OK

    assert agree(script)[0][1:3] == (UNRESOLVED_OPS, True)


def test_an_unknown_version_of_an_operator_gives_no_interpreter():
    model = Model()
    model.main.output(model.main.op("ABS", [model.main.input([2])], version=99))

    def script(library):
        it = Session(library, model)
        yield it.pointer, "ABS" in it.messages.take()

    assert agree(script) == [(None, True)]


def test_a_run_that_fails_leaves_the_interpreter_usable():
    model = Model()
    index = model.main.input([1], "int32")
    model.main.output(model.main.op("GATHER", [f32([5, 6]), index], table("GatherOptions")))

    def script(library):
        with Session(library, model) as it:
            it.AllocateTensors()
            for k in 1, 7, 0:
                view(it.GetInputTensor(0))[...] = k
                yield outcome(it, it.Invoke())
            yield view(it.GetOutputTensor(0)).copy()

    assert agree(script)[1] == (ERROR, True)


@pytest.mark.parametrize("through_runner", [False, True])
def test_cancelling(through_runner):
    model, size = looping(1 << 18), 1 << 18
    sign(model.main, "loop", ["trips", "x"], ["y"])

    def script(library):
        with Session(library, model) as it, it.runner(b"loop") as runner:
            yield it.Cancel(), runner.Cancel()
        with Session(library, model, EnableCancellation=[True]) as it, it.runner(b"loop") as runner:
            handle = runner if through_runner else it
            it.AllocateTensors()
            view(it.GetInputTensor(0))[...] = 1_000_000
            with ThreadPoolExecutor(1) as pool:
                done = threading.Event()
                run = pool.submit(handle.Invoke)
                run.add_done_callback(lambda _: done.set())
                while not done.wait(0.01):
                    assert handle.Cancel() == OK
            yield outcome(it, run.result())
            yield handle.Cancel(), it.run(i32(2), np.zeros(size, "f4"))

    assert agree(script)[:2] == [(ERROR, ERROR), (CANCELLED, True)]


def test_the_callers_own_memory():
    def script(library):
        pool = np.zeros(256, "f4")
        start = -pool.ctypes.data % 64 // 4
        x, y = pool[start:][:4], pool[start + 16 :][:4]

        def place(index, array, flags=0):
            allocation = c_api.Allocation(array.ctypes.data, array.nbytes)
            return outcome(it, it.SetCustomAllocationForTensor(index, c.byref(allocation), flags))

        with Session(library, doubler()) as it:
            yield place(0, x[1:]), place(0, x[1:], flags=1), place(0, x), place(1, y)
            it.resize((2, 2))
            x[...] = [1, 2, 3, 4]
            yield it.Invoke(), y.copy(), it.describe()
            yield it.ResizeInputTensor(0, *sizes(3, 2)), outcome(it, it.AllocateTensors())

    agree(script)


def test_the_xnnpack_delegate():
    def script(library):
        options = library.XNNPackDelegateOptionsDefault()
        yield bytes(options)[:17], options.path
        options.num_threads, options.cache = 2, library.XNNPackDelegateWeightsCacheCreateWithSize(1 << 20)
        with Handle(library, "XNNPackDelegate", library.XNNPackDelegateCreate(c.byref(options))) as delegate:
            yield delegate.GetFlags(), c_api.XnnpackOptions.from_address(delegate.GetOptions()).num_threads
            with Session(library, MODEL, AddDelegate=[delegate.pointer]) as it:
                yield it.AllocateTensors(), library.XNNPackDelegateWeightsCacheFinalizeHard(options.cache)
                yield it.run(IMAGES[:1]), it.messages
        library.XNNPackDelegateWeightsCacheDelete(options.cache)
        with Handle(library, "XNNPackDelegate", library.XNNPackDelegateCreate(None)) as delegate:
            with Session(library, MODEL) as it:
                yield it.ModifyGraphWithDelegate(delegate.pointer), it.AllocateTensors(), it.run(IMAGES[:1])
                yield outcome(it, it.ModifyGraphWithDelegate(None))
            yield delegate.GetThreadPool()

    agree(script)


def test_the_functions_that_need_no_model():
    def script(library):
        yield library.Version().partition(b"+")[0], library.SchemaVersion(), bytes(library.DelegateCreate())
        yield [library.TypeGetName(k) for k in range(21)]
        yield library.IntArrayGetSizeInBytes(3), library.FloatArrayGetSizeInBytes(3), library.IntArrayCopy(None)
        a, floats = library.IntArrayCreate(2), library.FloatArrayCreate(1)
        c.memmove(a + 4, sizes(7, 8)[0], 8)
        c.c_float.from_address(floats + 4).value = 0.5
        b, more = library.IntArrayCopy(a), library.FloatArrayCopy(floats)
        yield c_api.read_array(b), c_api.read_array(more, c.c_float)
        yield [library.IntArrayEqual(*pair) for pair in ((a, b), (a, None), (None, None))]
        yield [library.IntArrayEqualsArray(a, len(x), sizes(*x)[0]) for x in ([7, 8], [7, 9], [7], [])]
        yield (
            library.IntArrayFree(a),
            library.IntArrayFree(b),
            library.FloatArrayFree(floats),
            library.FloatArrayFree(more),
        )

    agree(script)


# The real library crashes on what follows, or lacks it, or leaves it open.


@pytest.mark.parametrize("name", c_api.PROTOTYPES)
def test_null_arguments_fail_and_do_not_crash(name, capfd):
    result, parameters = c_api.PROTOTYPES[name]
    got = getattr(OURS, name.removeprefix("TfLite"))(*(kind() for kind in parameters))
    takes_an_object = name.startswith(("TfLiteModel", "TfLiteInterpreter", "TfLiteSignature", "TfLiteTensor"))
    if takes_an_object and parameters and result is not None:
        assert capfd.readouterr().err.startswith("ERROR: ")
        expected = {c_api.P: None, c.c_char_p: None, c.c_size_t: 0}.get(result, ERROR)
        if name.endswith(("Count", "TensorType")):
            expected = 0
        elif name.endswith(("Index", "Dim", "Dims")):
            expected = -1
        assert got.scale == 0 if result is c_api.Params else got == expected


def test_bad_arguments_are_explained():
    with Session(OURS, doubler()) as it, it.runner(b"double") as runner:
        x, buffer = Handle(OURS, "Tensor", it.GetInputTensor(0)), bytes(8)
        for call, expected, message in [
            (lambda: it.GetInputTensor(1), None, "there is no input 1: the count is 1"),
            (lambda: it.GetOutputTensorIndex(-1), -1, "there is no output -1"),
            (lambda: it.GetVariableTensor(0), None, "there is no variable tensor 0"),
            (lambda: it.ResizeInputTensor(3, *sizes(1)), ERROR, "there is no input 3"),
            (lambda: it.ResizeInputTensor(0, None, 2), ERROR, "the list of sizes is null"),
            (lambda: it.ResizeInputTensor(0, None, -1), ERROR, "cannot have -1 axes"),
            (lambda: it.ResizeInputTensor(0, *sizes(*[1] * 9)), ERROR, "the limit is 8"),
            (lambda: it.ResizeInputTensor(0, *sizes(*[2**31 - 1] * 3)), ERROR, "elements"),
            (lambda: it.GetSignatureRunner(None), None, "the name is null"),
            (lambda: it.GetSignatureRunner(b"100%s"), None, "there is no signature '100%s': the model has 'double'"),
            (lambda: runner.GetInputTensor(None), None, "the name is null"),
            (lambda: x.Dim(2), -1, "there is no axis 2"),
            (lambda: x.CopyFromBuffer(buffer, 8), ERROR, "'x' has no data"),
            (lambda: x.CopyFromBuffer(buffer, 4), ERROR, "'x' has 8 bytes, but the buffer has 4"),
            (lambda: x.CopyToBuffer(None, 8), ERROR, "the buffer is null"),
            (lambda: it.ResizeInputTensor(0, *sizes(2**30, 2**20)) or it.AllocateTensors(), ERROR, "memory"),
            (lambda: it.ResizeInputTensor(0, *sizes(2)) or it.AllocateTensors(), ERROR, "expects float32 [1,2]"),
        ]:
            assert call() == expected
            assert message in it.messages.take()
        it.resize((1, 2))
        assert_alike(it.run(f32([1, 2])), [f32([[2, 4]])])


def test_constants_cannot_be_written_and_intermediates_have_no_data():
    with Session(OURS, small_models.convolution()) as it:
        it.AllocateTensors()
        tensors = {describe(it.GetTensor(k))["name"]: Handle(OURS, "Tensor", it.GetTensor(k)) for k in range(6)}
        for name, message in (b"t2", "is a constant"), (b"relu", "has no data"):
            size = tensors[name].ByteSize()
            assert tensors[name].CopyFromBuffer(bytes(size), size) == ERROR
            assert message in it.messages.take()


def test_the_programs_kernels_and_delegates_are_never_dropped_in_silence():
    kernel, delegate = c.create_string_buffer(128), OURS.DelegateCreate()
    refused = Session(OURS, doubler(), AddBuiltinOp=[0, kernel, 1, 1])
    assert refused.pointer is None and "cannot replace builtin operator 0" in refused.messages.take()
    with Session(OURS, custom(), AddCustomOp=[b"Frobnicate", kernel, 1, 1]) as it:
        assert it.AllocateTensors() == UNRESOLVED_OPS and "Frobnicate (custom)" in it.messages.take()
    for settings, word in (
        ({"AddCustomOp": [b"Unused", kernel, 1, 1]}, "Unused"),
        ({"AddDelegate": [c.byref(delegate)]}, "delegate"),
    ):
        with Session(OURS, doubler(), **settings) as it:
            assert "will not call" in it.messages[0] and word in it.messages[0]
            it.AllocateTensors()
            assert_alike(it.run(f32([1, 2])), [f32([[2, 4]])])


def test_the_number_of_threads_follows_the_options_and_the_delegate():
    model = Model()
    inputs = [model.main.input([256, 512]), np.ones((512, 512), "f4"), None]
    model.main.output(model.main.op("FULLY_CONNECTED", inputs, table("FullyConnectedOptions"), version=6))
    options = c_api.XnnpackOptions(num_threads=4)
    with Handle(OURS, "XNNPackDelegate", OURS.XNNPackDelegateCreate(c.byref(options))) as delegate:
        for settings, threads in ({}, 1), ({"SetNumThreads": [3]}, 3), ({"AddDelegate": [delegate.pointer]}, 4):
            before = set(os.listdir("/proc/self/task"))
            with Session(OURS, model, **settings) as it:
                it.AllocateTensors()
                it.run(np.ones((256, 512), "f4"))
                assert len(set(os.listdir("/proc/self/task")) - before) == threads - 1


@pytest.mark.parametrize(("flags", "precision"), [(3, "float32"), (7, "float16")])
def test_the_xnnpack_delegate_chooses_the_precision(ulna, flags, precision):
    model, weights = Model(), np.random.default_rng(0).random((512, 512), "f4")
    inputs = [model.main.input([1, 512]), weights, None]
    model.main.output(model.main.op("FULLY_CONNECTED", inputs, table("FullyConnectedOptions"), version=6))
    [expected] = ulna.run(model.save(ulna.folder / "model.tflite"), [weights[:1]], "--precision", precision)
    delegate = Handle(OURS, "XNNPackDelegate", OURS.XNNPackDelegateCreate(c.byref(c_api.XnnpackOptions(flags=flags))))
    with delegate, Session(OURS, model, AddDelegate=[delegate.pointer]) as it:
        it.AllocateTensors()
        np.testing.assert_array_equal(it.run(weights[:1])[0], expected)


def test_a_later_delegate_keeps_the_state_and_the_buffers():
    options = c_api.XnnpackOptions(num_threads=2)
    delegate = Handle(OURS, "XNNPackDelegate", OURS.XNNPackDelegateCreate(c.byref(options)))
    with delegate, Session(OURS, accumulator()) as it:
        it.AllocateTensors()
        total = view(it.GetOutputTensor(0))
        it.run(f32([1, 1]))
        assert it.ModifyGraphWithDelegate(delegate.pointer) == OK
        it.run(f32([1, 1]))
        assert total.tolist() == [3, 4]


def test_the_bytes_the_interpreter_and_a_runner_may_go_in_any_order():
    content = c.create_string_buffer(b"?" + doubler().to_bytes())
    model = OURS.ModelCreate(c.addressof(content) + 1, len(content) - 2)
    c.memset(content, 0, len(content))
    with Handle(OURS, "Interpreter", OURS.InterpreterCreate(model, None)) as it:
        runner = Handle(OURS, "SignatureRunner", it.GetSignatureRunner(b"double"))
    OURS.ModelDelete(model)
    with runner:
        runner.AllocateTensors()
        view(runner.GetInputTensor(b"in"))[...] = 3
        assert runner.Invoke() == OK and view(runner.GetOutputTensor(b"out")).tolist() == [[6, 6]]


def test_interpreters_of_one_model_run_at_once_with_their_own_state():
    content = accumulator().to_bytes()

    def count_up(step):
        with Handle(OURS, "Interpreter", OURS.InterpreterCreate(model.pointer, None)) as it:
            it.AllocateTensors()
            view(it.GetInputTensor(0))[...] = step
            assert {it.Invoke() for _ in range(100)} == {OK}
            return view(it.GetOutputTensor(0)).tolist()

    with Handle(OURS, "Model", OURS.ModelCreate(content, len(content))) as model, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_up, range(4))) == [[1 + 100 * step, 2 + 100 * step] for step in range(4)]


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("operator", ["Neg", "NonZero"])
def test_an_onnx_model(tmp_path, from_file, operator):
    g = Graph()
    x, bias = g.input(np.ones((1, 3), "f4"), ["batch", 3], name="x"), g.input(f32([0, 1, 2]), name="bias")
    g.output(result := g.op(operator, g.op("Add", x, bias)))
    source = g.save(tmp_path / "model.onnx") if from_file else g.to_model().SerializeToString()
    with Session(OURS, source) as it, it.runner(it.GetSignatureKey(0)) as runner:
        assert (it.GetSignatureCount(), it.GetSignatureKey(0)) == (1, b"serving_default")
        declared = [(tensor["name"], tensor["dims"], tensor["dims_signature"]) for tensor in it.describe()[:2]]
        assert declared == [(b"x", [1, 3], [-1, 3]), (b"bias", [3], [3])]
        assert [runner.GetInputTensor(b"bias"), runner.GetOutputTensor(result.encode())] == [
            it.GetTensor(1),
            it.GetTensor(2),
        ]
        assert runner.ResizeInputTensor(b"x", *sizes(2, 4)) == ERROR
        for batch in 1, 4, 2:
            assert (runner.ResizeInputTensor(b"x", *sizes(batch, 3)), runner.AllocateTensors()) == (OK, OK)
            for offset in 0, 0, 3:
                inputs = [f32(np.arange(batch * 3).reshape(batch, 3) - offset), f32([0, 1, 2])]
                assert_alike(it.run(*inputs), run_onnxruntime(g.to_model(), inputs))
