"""Outputs that the engine carries to its inputs. The oracle is the same model with its state fed back by hand."""

import pickle

import numpy as np
import pytest
import ulna
from control_models import sign
from onnx_builder import Graph, assert_same, run_onnxruntime
from oracle import run_litert
from tflite_builder import Model, quantization
from tool import Tool

CACHE = {"present.*": "past.*"}
HEADS, DEPTH = 2, 8
rng = np.random.default_rng(0)


def floats(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def name_output(g, value, name):
    for node in g.proto.node:
        for names in (node.input, node.output):
            names[:] = [name if x == value else x for x in names]
    g.output(name)
    return name


def decoder(batch="batch", past="past", checked=False):
    """One block of attention, spelled as exporters do. With `checked`, its last layer fails for a bad `index`."""
    g = Graph()
    x = g.input(floats(1, HEADS, 1, DEPTH), [batch, HEADS, past and "new", DEPTH], "x")
    index = g.input(np.int64(0), name="index") if checked else None
    caches = []
    for name in ("key", "value"):
        old = g.input(floats(1, HEADS, 0, DEPTH), [batch, HEADS, past, DEPTH], f"past.0.{name}")
        caches.append(g.op("Concat", old, g.op("MatMul", x, floats(DEPTH, DEPTH) / 3), axis=2))
    weights = g.op("Softmax", g.op("MatMul", x, g.op("Transpose", caches[0], perm=[0, 1, 3, 2])))
    y = g.op("MatMul", weights, caches[1])
    name_output(g, g.op("Gather", y, index, axis=1) if checked else y, "y")
    name_output(g, caches[0], "present.0.key")
    name_output(g, caches[1], "present.0.value")
    return g.to_model()


def group_query_decoder(rows="past", depth=DEPTH, **attributes):
    g = Graph()
    x = g.input(floats(1, 1, 4 * HEADS * DEPTH), ["batch", "new", 4 * HEADS * DEPTH], "x")
    mask = g.input(np.ones((1, 1), np.int64), ["batch", "total"], "mask")
    index = g.input(np.int64(0), name="index")
    pasts = [g.input(floats(1, HEADS, 0, DEPTH), ["batch", HEADS, rows, depth], f"past.{k}") for k in range(2)]
    last = g.op("Cast", g.op("Sub", g.op("ReduceSum", mask, np.array([1]), keepdims=0), np.int64(1)), to=6)
    total = g.op("Cast", g.op("Gather", g.op("Shape", mask), np.int64(1)), to=6)
    inputs = (x, None, None, *pasts, last, total)
    attributes |= {"num_heads": 4, "kv_num_heads": HEADS}
    y, *presents = g.op("com.microsoft.GroupQueryAttention", *inputs, outputs=3, **attributes)
    name_output(g, g.op("Gather", y, index, axis=2), "y")
    for k, present in enumerate(presents):
        name_output(g, present, f"present.{k}")
    return g.to_model()


def load(model, **options):
    return ulna.load(model.SerializeToString(), **{"carry": CACHE, "threads": 1} | options)


def expect_steps(engine, model, steps, state):
    """Each step is a list of the inputs that are not carried."""
    for inputs in steps:
        y, *state = run_onnxruntime(model, [*inputs, *state])
        assert_same(engine.run(*inputs), [y], rtol=1e-4, atol=1e-5)
    return state


def empty_caches(batch):
    return [floats(batch, HEADS, 0, DEPTH)] * 2


@pytest.mark.parametrize("backends", ["CpuAcc", "CpuRef"])
@pytest.mark.parametrize(("batch", "past"), [("batch", "past"), (None, None), ("batch", "new")])
def test_a_cache_starts_empty_and_grows(backends, batch, past):
    model = decoder(batch, past)
    engine = load(model, backends=backends)
    assert ([x.name for x in engine.inputs], [x.name for x in engine.outputs]) == (["x"], ["y"])
    for samples, counts in [(1, [3, 1, 1, 2, 1]), (3, [1, 1, 1, 600, 1, 700, 1]), (1, [1, 1, 1])]:
        expect_steps(engine, model, [[floats(samples, HEADS, n, DEPTH)] for n in counts], empty_caches(samples))
        engine.reset_state()


@pytest.mark.parametrize("backends", ["CpuAcc", "CpuRef"])
@pytest.mark.parametrize(("rows", "depth"), [("past", DEPTH), ("past", "depth"), (32, DEPTH)])
def test_group_query_attention_with_a_growing_or_a_shared_cache(backends, rows, depth):
    model = group_query_decoder(rows, depth)
    engine = load(model, backends=backends)
    counts = [5, 1, 1, 1, 1, 1]
    steps = [
        [floats(2, n, 4 * HEADS * DEPTH), np.ones((2, total), np.int64), np.array(3)]
        for n, total in zip(counts, np.cumsum(counts), strict=True)
    ]
    expect_steps(engine, model, steps, [np.zeros((2, HEADS, 32 if rows == 32 else 0, DEPTH), np.float32)] * 2)


@pytest.mark.parametrize("depth", [DEPTH, "depth"])
def test_a_sliding_cache_gets_the_rows_of_its_window(depth):
    engine = load(group_query_decoder(depth=depth, local_window_size=4, sliding_window_cache=1))
    counts = [6, 1, 1, 1, 1, 1, 1]
    steps = [
        [floats(1, n, 4 * HEADS * DEPTH), np.ones((1, total), np.int64), np.array(3)]
        for n, total in zip(counts, np.cumsum(counts), strict=True)
    ]
    expect_steps(engine, group_query_decoder(local_window_size=4), steps, empty_caches(1))


def moved_bytes(report):
    """What the layers that only move data write, and what the plan lists as copied."""
    kinds = ("Concat", "MemCopy", "Transpose", "Reshape", "Slice")
    moves = [layer for layer in report["layers"] if layer["type"] in kinds and layer["kernel"] != "view"]
    written = sum(4 * int(np.prod(output["shape"])) for layer in moves for output in layer["outputs"])
    return written + sum(copy["bytes"] for copy in report["copies"])


def test_a_token_copies_no_cache_and_compiles_nothing():
    token = floats(1, HEADS, 1, DEPTH)
    engine = load(decoder())
    engine.run(floats(1, HEADS, 50, DEPTH))
    engine.run(token)
    compiles = engine.compile_stats.compiles
    for _ in range(1200):
        engine.run(token)
    assert engine.compile_stats.compiles == compiles
    assert moved_bytes(engine.inspect(token)) <= 8 * token.nbytes
    by_hand = load(decoder(), carry=None).inspect(token, *[(1, HEADS, 1251, DEPTH)] * 2)
    assert moved_bytes(by_hand) > 1251 * token.nbytes


def test_group_query_attention_copies_no_cache():
    engine = load(group_query_decoder())
    engine.run(floats(1, 500, 4 * HEADS * DEPTH), np.ones((1, 500), np.int64), 0)
    assert moved_bytes(engine.inspect((1, 1, 4 * HEADS * DEPTH), (1, 501), ())) < 2048


@pytest.mark.parametrize("rows", ["past", 32])
def test_a_run_that_fails_after_its_writes_leaves_the_cache(rows):
    model = group_query_decoder(rows)
    engine = load(model)
    state = [np.zeros((1, HEADS, 32 if rows == 32 else 0, DEPTH), np.float32)] * 2
    for count, total in [(4, 4), (1, 5), (1, 6)]:
        # A mask with zeros makes the failing run overwrite a row that an earlier token has written.
        short = np.ones((1, total), np.int64) * (np.arange(total) < max(count, 2))
        with pytest.raises(ulna.RunError, match="out of range"):
            engine.run(floats(1, count, 4 * HEADS * DEPTH), short, 1000)
        step = [floats(1, count, 4 * HEADS * DEPTH), np.ones((1, total), np.int64), np.array(1)]
        state = expect_steps(engine, model, [step], state)


def recurrent(batch):
    """As Silero VAD: its state has a batch, and a branch comes first."""
    g = Graph()
    x, rate = g.input(floats(1, 4), [batch, 4], "input"), g.input(np.int64(0), name="sr")
    state = g.input(floats(2, 1, 4), [2, batch, 4], "state")
    branches = [Graph(), Graph()]
    for branch, function in zip(branches, ("Tanh", "Sin"), strict=True):
        branch.output(branch.op(function, branch.op("Add", state, x)))
    after = g.op("If", g.op("Equal", rate, np.int64(16000)), then_branch=branches[0], else_branch=branches[1])
    name_output(g, g.op("ReduceSum", after, np.array([0, 2]), keepdims=0), "output")
    name_output(g, after, "stateN")
    return g.to_model()


@pytest.mark.parametrize("batch", ["batch", None])
def test_a_streaming_state_starts_as_zeros_with_the_batch_of_the_inputs(batch):
    model = recurrent(batch)
    engine = load(model, carry={"stateN": "state"})
    for samples in (1, 3):
        steps = [[floats(samples, 4), np.array(rate)] for rate in (16000, 8000, 16000)]
        expect_steps(engine, model, steps, [np.zeros((2, samples, 4), np.float32)])
        engine.reset_state()


def test_a_merged_decoders_placeholder_keeps_the_state():
    g = Graph()
    x, later = g.input(floats(1, 3, 2), ["batch", "frames", 2], "x"), g.input(np.array(False), name="later")
    past = g.input(floats(1, 0, 2), ["batch", "kept", 2], "past.encoder")
    first, rest = Graph(), Graph()
    first.output(first.op("Neg", x), first.op("Abs", x))
    rest.output(rest.op("Add", past, x), rest.op("Constant", value=floats(0, 1, 2)))
    y, present = g.op("If", later, then_branch=rest, else_branch=first, outputs=2)
    name_output(g, y, "y")
    name_output(g, present, "present.encoder")
    engine, frames = load(g.to_model()), floats(1, 3, 2)
    assert_same(engine.run(frames, False), [-frames])
    for _ in range(3):
        assert_same(engine.run(frames, True), [abs(frames) + frames])


def test_states_may_swap_and_be_outputs_too():
    g = Graph()
    x, a, b = (g.input(floats(2), name=name) for name in "xab")
    name_output(g, g.op("Add", b, x), "next_a")
    name_output(g, g.op("Identity", a), "next_b")
    g.output(a)
    engine = load(g.to_model(), carry={"next_*": "*"})
    assert [engine.run([n, 0])[0][0] for n in (1, 10, 100, 0, 0)] == [0, 1, 10, 101, 10]


def test_clones_and_pickles_start_afresh():
    model = decoder()
    engine = load(model)
    engine.run(floats(1, HEADS, 3, DEPTH))
    for other in (engine.clone(), pickle.loads(pickle.dumps(engine))):
        expect_steps(other, model, [[floats(1, HEADS, 2, DEPTH)] for _ in range(2)], empty_caches(1))


def test_a_profile_times_the_next_token_and_leaves_the_state():
    model = decoder()
    engine = load(model)
    state = expect_steps(engine, model, [[floats(1, HEADS, 3, DEPTH)]], empty_caches(1))
    layers = engine.profile(floats(1, HEADS, 2, DEPTH), iterations=3)["layers"]
    [attention] = [layer for layer in layers if layer["type"] == "Attention"]
    assert attention["inputs"][1]["shape"][1] == 5
    expect_steps(engine, model, [[floats(1, HEADS, 1, DEPTH)]], state)


def test_clones_go_on_separately_from_a_copied_state():
    model = decoder()
    engine = load(model)
    other, unused = engine.clone(), engine.clone()
    state = empty_caches(1)
    for count in (3, 1, 1):
        state = expect_steps(engine, model, [[floats(1, HEADS, count, DEPTH)]], state)
        other.copy_state_from(engine)
        other.copy_state_from(other)
        expect_steps(other, model, [[floats(1, HEADS, 1, DEPTH)] for _ in range(2)], state)
    engine.copy_state_from(unused)
    expect_steps(engine, model, [[floats(2, HEADS, 1, DEPTH)]], empty_caches(2))
    with pytest.raises(ulna.InvalidArgumentError, match="another Model"):
        engine.copy_state_from(load(model))


def test_spare_rows_give_way_to_the_memory_limit():
    g = Graph()
    x, past = (
        g.input(floats(2, 1, 1024), [2, "new", 1024], "x"),
        g.input(floats(2, 0, 1024), [2, "past", 1024], "past.0"),
    )
    present = g.op("Concat", past, x, axis=1)
    name_output(g, g.op("ReduceMax", present, np.array([1]), keepdims=0), "y")
    name_output(g, present, "present.0")
    prompt = floats(2, 512, 1024)
    engine = load(g.to_model(), limits=ulna.Limits(max_memory_bytes=int(2.6 * prompt.nbytes)))
    engine.run(prompt)
    for k in range(3):
        assert_same(engine.run(np.full((2, 1, 1024), 10 + k, np.float32)), [np.full((2, 1024), 10 + k, np.float32)])


def fixed_cache(dtype="float32", scale=None):
    """Two signatures that update one cache, as litert-torch writes them."""
    model = Model()
    for graph, key, count in [(model.main, "prefill", 4), (model.subgraph(), "decode", 1)]:
        rows = graph.input([1, count, 2, 4], dtype, quantization=scale, name=f"{key}_rows")
        start = graph.input([4], "int32", name=f"{key}_start")
        cache = graph.input([1, 64, 2, 4], dtype, quantization=scale, name=f"{key}_cache")
        updated, negated = (graph.tensor([1, 64, 2, 4], dtype, quantization=scale) for _ in range(2))
        graph.op("DYNAMIC_UPDATE_SLICE", [cache, rows, start], out=updated, version=2)
        graph.output(graph.op("ADD", [updated, updated], out=negated, version=2), updated)
        sign(graph, key, ["rows", "start", "kv_cache_0"], ["twice", "kv_cache_0"])
    return model


@pytest.mark.parametrize(("dtype", "zero"), [("float32", 0), ("int8", -5)])
def test_signatures_share_a_fixed_cache_that_is_updated_in_place(dtype, zero):
    engine = ulna.load(fixed_cache(dtype, quantization(0.5, zero) if zero else None).to_bytes(), carry={"kv_*": "kv_*"})
    cache = np.full((1, 64, 2, 4), zero, dtype)
    for key, count, at in [("prefill", 4, 0), ("decode", 1, 4), ("decode", 1, 2), ("prefill", 4, 9)]:
        cache[:, at : at + count] = rows = rng.integers(-20, 20, (1, count, 2, 4)).astype(dtype)
        results = engine.signatures[key].run_named({"rows": rows, "start": [0, at, 0, 0]})
        assert list(results) == ["twice"]
        assert_same([results["twice"]], [2 * cache - zero])
    assert moved_bytes(engine.signatures["decode"].inspect()) < cache.size
    assert moved_bytes(ulna.load(fixed_cache().to_bytes()).inspect()) >= cache.size


def test_a_fixed_cache_agrees_with_litert():
    model = fixed_cache().to_bytes()
    engine, cache = ulna.load(model, carry={"kv_cache_0": "kv_cache_0"}), np.zeros((1, 64, 2, 4), np.float32)
    for at in (0, 3, 70, -2):
        inputs = [floats(1, 4, 2, 4), np.array([0, at, 0, 0], np.int32)]
        twice, cache = run_litert(model, [*inputs, cache])
        assert_same(engine.run(*inputs), [twice])


@pytest.mark.parametrize(
    ("carry", "message"),
    [
        ({"presents.*": "past.*"}, r"no output has such a name; it has 'y', 'present.0.key', 'present.0.value'"),
        ({"present.*": "old.*"}, r"'present.0.key' to 'old.0.key': there is no such input; it has 'x', 'past.0.key'"),
        ({"present.*": "past.0.key"}, "the same number of stars"),
        ({"present.0.key": "past.0.key", "present.0.value": "past.0.key"}, "'present.0.key' is carried there too"),
    ],
)
def test_names_that_do_not_fit_are_refused(carry, message):
    with pytest.raises(ulna.InvalidArgumentError, match=message):
        load(decoder(), carry=carry)


@pytest.mark.parametrize("carry", ["present.*", ["present.*", "past.*"], {"present.*": 1}])
def test_carry_is_a_mapping_of_names(carry):
    with pytest.raises(TypeError, match="carry maps the names"):
        load(decoder(), carry=carry)


def test_an_output_that_does_not_fit_its_input_is_refused():
    engine = load(recurrent("batch"), carry={"output": "state"})
    with pytest.raises(ulna.InvalidArgumentError, match=r"cannot be carried to input 'state', which is float32 \[2,"):
        engine.run(floats(1, 4), 16000)


def test_a_bad_first_input_is_blamed_and_leaves_the_sizes_open():
    model = decoder(checked=True)
    engine = load(model)
    with pytest.raises(ulna.RunError, match="index 9 is out of range"):
        engine.run(floats(3, HEADS, 2, DEPTH), 9)
    expect_steps(engine, model, [[floats(1, HEADS, 2, DEPTH), np.array(1)] for _ in range(2)], empty_caches(1))


def test_the_tool_carries_from_file_to_file(tmp_path):
    model, tool = decoder(), Tool(tmp_path)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "steps").mkdir()
    state, expected = empty_caches(1), []
    for k, count in [(0, 3), (2, 1), (10, 1)]:
        np.save(tmp_path / "steps" / f"{k}.npy", x := floats(1, HEADS, count, DEPTH))
        y, *state = run_onnxruntime(model, [x, *state])
        expected.append(y)
    carry = ("--carry", "present.*=past.*")
    tool("run", "model.onnx", *carry, "-i", "steps", "-o", "out")
    assert_same([np.load(tmp_path / f"out/{k}.npy/output_0.npy") for k in (0, 2, 10)], expected, rtol=1e-4, atol=1e-5)
    for command in ("bench", "profile"):
        assert tool.json(command, "model.onnx", *carry, "-i", "steps/0.npy", "--iterations", 3)["iterations"] == 3
    tool("verify", "model.onnx", *carry, "-i", "steps/0.npy")
    assert "OUTPUT=INPUT" in tool.error("inspect", "model.onnx", "--carry", "present.*", status=2)

    (tmp_path / "steps" / "2.npy").write_bytes(b"broken")
    assert "stopped at run 2 of 3" in tool("run", "model.onnx", *carry, "-i", "steps", status=1).stderr
