"""Each script here runs under ONNX Runtime and under ulna.onnxruntime, and must see the same."""

import importlib
import json
import os
import pickle
import queue
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import ulna.onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx_builder import Graph
from oracle import assert_alike
from tool import DEMO

X, K = np.array([[1, 2], [3, 4], [5, 6]], "f4"), np.array([[7]])
FEED = {"x": X, "k": K}
CPU = "CPUExecutionProvider"


def declare(name, shape, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, shape)


def make_model(nodes, inputs, outputs, initializers=(), opset=18, ir_version=10):
    graph = helper.make_graph(nodes, "graph", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(x.domain, 1) for x in nodes if x.domain)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


def two_outputs(**versions):
    """y = (x + w) * c, where a feed may override w, and z = -k, whose type and shape the file leaves out."""
    nodes = [
        helper.make_node("Add", ["x", "w"], ["sum"]),
        helper.make_node("Mul", ["sum", "c"], ["y"]),
        helper.make_node("Neg", ["k"], ["z"]),
    ]
    inputs = [declare("x", ["n", 2]), declare("w", [2]), declare("k", [None, -1], TensorProto.INT64)]
    inputs[2].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    constants = [numpy_helper.from_array(np.array([1, 2], "f4"), name) for name in "wc"]
    return make_model(nodes, inputs, [declare("y", ["m", None]), onnx.ValueInfoProto(name="z")], constants, **versions)


def one_node(operator, *inputs, opset=18, **attributes):
    node = helper.make_node(operator, [x.name for x in inputs], ["y"], **attributes)
    return make_model([node], inputs, [onnx.ValueInfoProto(name="y")], opset=opset).SerializeToString()


MODEL = two_outputs().SerializeToString()


def agree(script):
    """A script is a generator of what it sees."""
    assert_alike(list(script(ulna.onnxruntime)), list(script(onnxruntime)))


def outcome(action, *arguments, **keywords):
    """The kind of error, with the status code that starts its message."""
    try:
        action(*arguments, **keywords)
    except Exception as error:
        return type(error).__name__, str(error).split(" : ")[:3] if str(error).startswith("[ONNX") else None
    return "fine"


def describe(session):
    groups = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(x.name, x.type, x.shape, str(x)) for x in group] for group in groups]


def make_options(ort, **settings):
    options = ort.SessionOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    return options


def test_the_usual_script(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(MODEL)

    def script(ort):
        for source in (MODEL, path, str(path)):
            session = ort.InferenceSession(source, providers=[CPU])
            yield describe(session), session.get_providers(), session.get_provider_options(), session._model_path
            yield [session.run(names, FEED) for names in (None, [], ["z"], ["z", "y"], ("y", "z", "y"))]
            yield session.run(output_names=None, input_feed={"k": K, "x": X[::-1]}, run_options=ort.RunOptions())

    agree(script)


def test_metadata():
    model = two_outputs()
    bare = model.SerializeToString()
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.example", "About", 7
    model.graph.doc_string = "About the graph"
    helper.set_model_props(model, {"names": "{0: 'cat'}", "stride": "32"})

    def script(ort):
        for source in (bare, model.SerializeToString()):
            meta = ort.InferenceSession(source).get_modelmeta()
            yield meta.producer_name, meta.graph_name, meta.domain, meta.description, meta.graph_description
            yield meta.version, sorted(meta.custom_metadata_map.items())

    agree(script)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_each_type(dtype):
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def script(ort):
        session = ort.InferenceSession(one_node("Identity", declare("x", ["n", 2], number)))
        yield describe(session), session.run(None, {"x": X.astype(dtype)}), session.run(None, {"x": [[1, 0]]})
        for element_type in (number, np.dtype(dtype).type):
            value = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], element_type)
            yield value.data_type(), value.element_type(), value.shape(), value.tensor_size_in_bytes()

    agree(script)


def test_output_shapes_are_inferred():
    def script(ort):
        for model in [
            one_node("Transpose", declare("x", ["rows", 64, None])),
            one_node("Concat", declare("a", ["n", 2]), declare("b", ["n", 3]), axis=1),
            one_node("Concat", declare("a", ["n", 2]), declare("b", ["n", 2]), axis=0),
            one_node("Shape", declare("x", ["n", 2])),
            one_node("ReduceSum", declare("x", [3, 2]), keepdims=0),
            one_node("Neg", declare("x", None)),
        ]:
            yield describe(ort.InferenceSession(model))

    agree(script)


def test_what_a_feed_may_hold():
    def script(ort):
        session = ort.InferenceSession(MODEL)
        for changes in [
            {"x": [[1, 2.5]], "k": [[1.5]]},
            {"x": [X[0].astype("f8")]},
            {"x": ort.OrtValue.ortvalue_from_numpy(X)},
            {"x": X[:0]},
            {"unknown": None, "w": None},
            {"w": X[2]},
            {},
        ]:
            yield session.run(None, FEED | changes)
        scalar = ort.InferenceSession(one_node("Neg", declare("x", [])))
        yield [scalar.run(None, {"x": x}) for x in (np.array(2, "f4"), X, [3], np.array(4, "f4"))]

    agree(script)


def test_initializers_are_not_overridable_before_ir_version_4():
    def script(ort):
        model = two_outputs(ir_version=3, opset=8)
        model.graph.input.append(declare("c", [2]))
        session = ort.InferenceSession(model.SerializeToString())
        yield describe(session), outcome(session.run, None, FEED | {"w": X[0]})

    agree(script)


def test_options_replace_initializers():
    def script(ort):
        options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(X[1])
        options.add_initializer("c", value)
        options.add_initializer("absent", value)
        session = ort.InferenceSession(MODEL, options)
        yield session.run(None, FEED), session.run(None, FEED | {"w": X[2]})
        yield outcome(options.add_initializer, "c", value)

    agree(script)


def test_free_dimension_overrides():
    def script(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", 3)
        options.add_free_dimension_override_by_denotation("data_batch", 1)
        session = ort.InferenceSession(MODEL, options)
        yield describe(session), session.run(None, FEED)
        yield [outcome(session.run, None, FEED | wrong) for wrong in ({"x": X[:2]}, {"k": np.array([[1], [2]])})]

    agree(script)


def test_errors_of_a_run():
    def script(ort):
        session = ort.InferenceSession(MODEL)
        yield [outcome(session.run, names, FEED) for names in ("y", ["other"], ["x"], [1])]
        yield outcome(session.run, ["y"], {"x": X}), outcome(session.run, None, {"x": X, "other": K})
        yield outcome(session.run, None, FEED, 3), outcome(pickle.dumps, session)
        wrong = [X.astype("f8"), X.astype(object), X[0], X.T, None, 1.5, np.float32(1), "text", [], [[1, 2], [3]]]
        yield [outcome(session.run, None, FEED | {"x": x}) for x in [*wrong, ((1, 2),), [["a", "b"]]]]
        yield [outcome(session.run, None, FEED | {name: X}) for name in ("w", "c", "other")]
        yield session.run(None, FEED)
        for operator, element_type in [("Add", 1), ("Reshape", 7), ("Gather", 7)]:
            model = one_node(operator, declare("a", ["n"]), declare("b", ["m"], element_type))
            yield outcome(ort.InferenceSession(model).run, None, {"a": [1, 2], "b": [3, 3, 3]})

    agree(script)


def test_errors_of_loading(tmp_path):
    x = declare("x", [2])
    dangling = make_model([helper.make_node("Neg", ["nothing"], ["y"])], [x], [declare("y", [2])])

    def script(ort):
        for source in [
            *(tmp_path / "absent.onnx", tmp_path, DEMO / "fashion.tflite"),
            *(b"", b"not a model", MODEL[:-30], bytearray(MODEL), 3),
            one_node("Unknown", x),
            one_node("Unknown", x, domain="org.example"),
            one_node("Neg", x, unknown=1),
            one_node("Gelu", x, opset=18),
            one_node("Neg", x, opset=99),
            one_node("Add", x, declare("other", [3])),
            one_node("Add", x, declare("other", [2], TensorProto.INT64)),
            two_outputs(ir_version=99).SerializeToString(),
            dangling.SerializeToString(),
        ]:
            yield outcome(ort.InferenceSession, source)
        options = ort.SessionOptions()
        options.set_load_cancellation_flag(True)
        yield outcome(ort.InferenceSession, MODEL, options), outcome(ort.InferenceSession, MODEL, 3)

    agree(script)


def test_the_kinds_of_error_and_the_enumerations():
    def script(ort):
        kinds = vars(importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state"))
        errors = [kind for kind in kinds.values() if isinstance(kind, type) and issubclass(kind, Exception)]
        yield sorted((kind.__name__, kind.__bases__) for kind in errors)
        for name in ulna.onnxruntime.__all__:
            yield {key: int(value) for key, value in getattr(getattr(ort, name), "__members__", {}).items()}

    agree(script)


def test_settings():
    def script(ort):
        for options in (ort.SessionOptions(), ort.RunOptions()):
            values = {name: getattr(options, name) for name in dir(options) if not name.startswith("_")}
            yield {name: getattr(x, "name", x) for name, x in values.items() if not callable(x)}
            yield outcome(setattr, options, "misspelt", 1), outcome(setattr, options, "log_severity_level", "1")
        for name, value in [("intra_op_num_threads", 2.0), ("intra_op_num_threads", None), ("execution_mode", 1)]:
            yield outcome(make_options, ort, **{name: value})
        options = make_options(
            ort,
            graph_optimization_level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
            execution_mode=ort.ExecutionMode.ORT_PARALLEL,
            intra_op_num_threads=-1,
            enable_cpu_mem_arena=0,
        )
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(MODEL, sess_options=options)
        yield session.run(None, FEED), session.get_session_options().enable_cpu_mem_arena
        yield options.get_session_config_entry("session.intra_op.allow_spinning")
        yield outcome(options.get_session_config_entry, "other"), outcome(options.add_session_config_entry, "key", 1)
        yield outcome(options.register_custom_ops_library, "libabsent.so"), outcome(ort.set_default_logger_severity, 9)

    agree(script)


def test_what_ulna_lacks_is_refused_by_name():
    ort, kinds = ulna.onnxruntime, ulna.onnxruntime.capi.onnxruntime_pybind11_state
    with pytest.raises(kinds.Fail, match=r"custom-operator library 'libortextensions\.so'"):
        ort.SessionOptions().register_custom_ops_library("libortextensions.so")
    with pytest.raises(kinds.NotImplemented, match="string inputs"):
        ort.InferenceSession(one_node("Identity", declare("x", [1], TensorProto.STRING)))
    with pytest.raises(kinds.Fail, match="ORT format"):
        ort.InferenceSession(MODEL, make_options(ort, optimized_model_filepath="model.ort"))
    with pytest.warns(RuntimeWarning, match="set_seed"):
        ort.set_seed(1)


def test_the_number_of_threads_is_honoured():
    options = make_options(ulna.onnxruntime, intra_op_num_threads=3)
    assert ulna.onnxruntime.InferenceSession(MODEL, options)._runner.engine.threads() == 3


def test_absent_providers_fall_back():
    def script(ort):
        yield ort.get_device(), ort.get_available_providers()[-1], ort.get_all_providers()
        for providers in (["CUDAExecutionProvider", CPU], [("CUDAExecutionProvider", {"device_id": 0})], ["Unknown"]):
            with pytest.warns(UserWarning, match="Specified provider"):
                session = ort.InferenceSession(MODEL, providers=providers)
            yield session.get_providers(), session.run(None, FEED)
        for wrong in ({"providers": [3]}, {"providers": [CPU], "provider_options": [{}, {}]}):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield outcome(ort.InferenceSession, MODEL, **wrong)
            yield outcome(ort.InferenceSession, MODEL, enable_fallback=0, **wrong)
            yield outcome(session.set_providers, **wrong)

    agree(script)


def test_files_that_options_ask_for(tmp_path):
    def script(ort):
        prefix = str(tmp_path / ort.__name__)
        settings = {
            "enable_profiling": True,
            "profile_file_prefix": prefix,
            "optimized_model_filepath": f"{prefix}.onnx",
        }
        session = ort.InferenceSession(MODEL, make_options(ort, **settings))
        yield session.run(None, FEED), session.run(None, FEED), ort.InferenceSession(f"{prefix}.onnx").run(None, FEED)
        path = session.end_profiling()
        with open(path) as file:
            yield path.startswith(prefix), sum(event["name"] == "model_run" for event in json.load(file))
        yield ort.InferenceSession(MODEL).end_profiling()

    agree(script)


def test_bytes_with_a_folder_of_external_data(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(two_outputs(), path, save_as_external_data=True, location="weights", size_threshold=0)

    def script(ort):
        options = ort.SessionOptions()
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(tmp_path))
        for session in (ort.InferenceSession(path.read_bytes(), options), ort.InferenceSession(path)):
            yield session.run(None, FEED), session.run(None, FEED | {"w": X[2]})

    agree(script)


def test_a_saved_model_must_find_its_external_data(tmp_path):
    ort, path = ulna.onnxruntime, tmp_path / "model.onnx"
    onnx.save(two_outputs(), path, save_as_external_data=True, location="weights", size_threshold=0)
    beside, elsewhere = tmp_path / "copy.onnx", tmp_path / "other" / "copy.onnx"
    elsewhere.parent.mkdir()
    session = ort.InferenceSession(path, make_options(ort, optimized_model_filepath=str(beside)))
    assert_alike(ort.InferenceSession(beside).run(None, FEED), session.run(None, FEED))
    assert outcome(ort.InferenceSession, path, make_options(ort, optimized_model_filepath=str(elsewhere)))[0] == "Fail"
    assert not elsewhere.exists()


def test_ort_values():
    def script(ort):
        array = X.copy()
        value = ort.OrtValue.ortvalue_from_numpy(array, "cpu", 0)
        yield value.data_ptr() == array.ctypes.data, np.shares_memory(value.numpy(), array), value.device_name()
        yield value.is_tensor(), value.has_value(), value.is_sparse_tensor(), value.is_tensor_sequence()
        value.update_inplace(X * 2)
        yield array, np.asarray(value), ort.OrtValue.from_dlpack(array).data_ptr() == array.ctypes.data
        yield (
            ort.OrtValue.ortvalue_from_numpy(X.T).numpy().copy(),
            ort.OrtValue.ortvalue_from_numpy(np.array(1)).shape(),
        )
        yield ort.OrtValue.ortvalue_from_numpy_with_onnx_type(K.astype("u2"), TensorProto.BFLOAT16).data_type()
        yield [outcome(ort.OrtValue.ortvalue_from_numpy, *x) for x in ([X, "cuda"], [[1.0]], [np.array(["a"])])]
        yield outcome(value.update_inplace, X[0])
        feed = {"x": value, "k": ort.OrtValue.ortvalue_from_numpy(K)}
        yield [output.numpy().copy() for output in ort.InferenceSession(MODEL).run_with_ort_values(None, feed)]

    agree(script)


def test_io_binding():
    def script(ort):
        session = ort.InferenceSession(MODEL)
        binding, x, y = session.io_binding(), X.copy(), np.zeros_like(X)
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_cpu_input("k", K)
        binding.bind_output("z")
        binding.bind_output("y", "cpu", 0, TensorProto.FLOAT, y.shape, y.ctypes.data)
        for _ in range(2):
            binding.synchronize_inputs()
            session.run_with_iobinding(binding)
            yield y.copy(), binding.copy_outputs_to_cpu(), binding.get_outputs()[1].data_ptr() == y.ctypes.data
            x += 1
        # An output that is its own input, as a decoder's shared cache is.
        state = ort.OrtValue.ortvalue_from_numpy(x)
        binding.clear_binding_outputs()
        binding.bind_ortvalue_input("x", state)
        binding.bind_ortvalue_output("y", state)
        for _ in range(2):
            session.run_with_iobinding(binding)
            yield x.copy(), len(binding.get_outputs())

    agree(script)


def test_errors_of_io_binding():
    def script(ort):
        session = ort.InferenceSession(MODEL)
        wrap = ort.OrtValue.ortvalue_from_numpy

        def run(*steps):
            binding = ort.IOBinding(session)
            for method, *arguments in [("bind_cpu_input", "x", X), ("bind_cpu_input", "k", K), *steps]:
                getattr(binding, method)(*arguments)
            session.run_with_iobinding(binding)

        yield outcome(run), outcome(run, ("bind_output", "other"))
        for step in [
            ("bind_cpu_input", "other", X),
            ("bind_cpu_input", "x", X.astype("f8")),
            ("bind_cpu_input", "x", [[1, 2]]),
            ("clear_binding_inputs",),
            ("bind_ortvalue_output", "y", wrap(X[:2].copy())),
            ("bind_ortvalue_output", "y", wrap(X.astype("f8"))),
            ("bind_output", "y", "cpu", 0, None, None, X.ctypes.data),
        ]:
            yield outcome(run, ("bind_output", "y"), step)

    agree(script)


def test_run_async():
    def script(ort):
        session, calls = ort.InferenceSession(MODEL, make_options(ort, intra_op_num_threads=2)), queue.Queue()

        def callback(outputs, data, error):
            calls.put(([output.copy() for output in outputs], data, error[:19]))

        for names in (None, ["other"]):
            session.run_async(names, FEED, callback, "data")
            yield calls.get(timeout=30)
        yield outcome(session.run_async, None, {}, callback, None)

    agree(script)


@pytest.mark.parametrize("threads", [0, 1])
def test_threads_share_a_session(threads):
    def script(ort):
        session = ort.InferenceSession(MODEL, make_options(ort, intra_op_num_threads=threads))
        with ThreadPoolExecutor(6) as pool:
            yield list(pool.map(lambda k: session.run(None, {"x": np.tile(X, (k % 5, 1)) + k, "k": K}), range(300)))

    agree(script)


def counter():
    """Counts up to its input, one iteration at a time."""
    g, body = Graph(), Graph()
    _, flag, count = body.input(np.array(0)), body.input(np.array(True)), body.input(np.array(0))
    body.output(body.op("Identity", flag), body.op("Add", count, np.array(1)))
    g.output(g.op("Loop", g.input(np.array(0), name="trips"), np.array(True), np.array(0), body=body))
    return g.to_model().SerializeToString()


@pytest.mark.parametrize("threads", [len(os.sched_getaffinity(0)), 1])
def test_terminate_stops_only_the_runs_that_have_those_options(threads):
    def script(ort):
        session, options = (
            ort.InferenceSession(counter(), make_options(ort, intra_op_num_threads=threads)),
            ort.RunOptions(),
        )
        with ThreadPoolExecutor(2) as pool:
            endless = pool.submit(outcome, session.run, None, {"trips": np.array(2**40)}, options)
            time.sleep(0.05)
            other = pool.submit(session.run, None, {"trips": np.array(5000)})
            time.sleep(0.01)
            yield endless.done()
            options.terminate = True
            yield endless.result(), other.result()
        yield outcome(session.run, None, {"trips": np.array(1)}, options)
        options.terminate = False
        yield session.run(None, {"trips": np.array(3)}, options)

    agree(script)
