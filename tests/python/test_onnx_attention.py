"""Which keys each query sees in the attention operators, held to ONNX Runtime over lengths, pasts and masks."""

import itertools

import numpy as np
import pytest
import ulna
from onnx_builder import Graph, assert_same, run_onnxruntime

BATCH, HEADS, DEPTH = 2, 2, 4
WIDTH = HEADS * DEPTH
LENGTHS = [(1, 1), (1, 4), (3, 3), (2, 5), (5, 2)]  # Of the queries, and of the new keys.
PADDINGS = ["none", "lengths", "ends and starts", "keys", "keys, first hidden", "keys, all hidden", "queries", "one"]
rng = np.random.default_rng(0)


def floats(g, *shape):
    return g.input(rng.standard_normal(shape).astype(np.float32))


def add_padding(g, kind, queries, keys):
    flags = np.ones((BATCH, keys), np.int32)
    masks = {
        "none": None,
        "lengths": [keys, max(keys - 1, 1)],
        "ends and starts": [keys, keys, 0, keys // 2],
        "keys": flags * (np.arange(keys) < [[keys], [max(keys - 1, 1)]]),
        "keys, first hidden": flags * (np.arange(keys) >= [[0], [keys // 2]]),
        "keys, all hidden": flags * [[1], [0]],
        "queries": rng.integers(0, 2, (BATCH, queries, keys)),
        "one": [[1], [0]],
    }
    return None if masks[kind] is None else g.input(np.array(masks[kind], np.int32))


def multi_head(lengths, past, causal, padding, form):
    (queries, keys), g = lengths, Graph(17)
    shape = (BATCH, HEADS, keys, DEPTH) if form == "split" else (BATCH, keys, WIDTH)
    inputs = [floats(g, BATCH, queries, WIDTH), floats(g, *shape), floats(g, *shape)]
    inputs += [floats(g, 3 * WIDTH), add_padding(g, padding, queries, past + keys)]
    inputs += [floats(g, 1, HEADS, queries, past + keys) if form == "biased" else None]
    inputs += [floats(g, BATCH, HEADS, past, DEPTH) for _ in range(2 if past else 0)]
    more = {"scale": 0.3, "mask_filter_value": -3.0} if form == "soft" else {}
    name, outputs = "com.microsoft.MultiHeadAttention", 3 if past else 1
    made = g.op(name, *inputs, outputs=outputs, num_heads=HEADS, unidirectional=causal, **more)
    g.output(*(made if past else [made]))
    return g


def projecting(length, past, causal, padding, form):
    g = Graph(17)
    inputs = [floats(g, BATCH, length, WIDTH), rng.random((WIDTH, 3 * WIDTH), np.float32) - 0.5, floats(g, 3 * WIDTH)]
    inputs += [add_padding(g, padding, length, past + length)]
    inputs += [floats(g, 2, BATCH, HEADS, past, DEPTH) if past else None]
    inputs += [floats(g, 1, HEADS, length, past + length) if form == "biased" else None]
    more = {"scale": 0.3, "mask_filter_value": -3.0} if form == "soft" else {}
    g.output(*g.op("com.microsoft.Attention", *inputs, outputs=2, num_heads=HEADS, unidirectional=causal, **more))
    return g


def standard(lengths, past, causal, mask, form):
    (queries, keys), g = lengths, Graph(24)
    inputs = [floats(g, BATCH, HEADS, queries, DEPTH), *(floats(g, BATCH, 1, keys, DEPTH) for _ in range(2))]
    values = rng.standard_normal((queries, past + keys)).astype(np.float32)
    inputs += [None if mask == "none" else g.input(values > -0.5 if mask == "bool" else values)]
    inputs += [floats(g, BATCH, 1, past, DEPTH) if past else None for _ in range(2)]
    inputs += [g.input(np.array([keys, max(keys - 1, 1)])) if form == "lengths" else None]
    g.output(*g.op("Attention", *inputs, outputs=3, is_causal=causal, softcap=1.5 if form == "capped" else None))
    return g


def rotary(length, first_only, interleaved, turned, scale, form="plain"):
    g = Graph(17)
    positions = np.array([3]) if first_only else rng.integers(0, 9, (BATCH, length))
    pairs = (DEPTH if form == "wide tables" else turned or DEPTH) // 2
    x = floats(g, BATCH, HEADS, length, DEPTH) if form == "split" else floats(g, BATCH, length, WIDTH)
    inputs = [x, g.input(positions), *rng.random((2, 9, pairs), "f")]
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": turned, "scale": scale, "num_heads": HEADS}
    g.output(g.op("com.microsoft.RotaryEmbedding", *inputs, is_packed_batching=int(form == "packed"), **attributes))
    return g


@pytest.mark.parametrize(
    ("make", "choices"),
    [
        (multi_head, [LENGTHS, [0, 3], [0, 1], PADDINGS, ["plain", "biased", "soft", "split"]]),
        (projecting, [[1, 4], [0, 3], [0, 1], PADDINGS, ["plain", "biased", "soft"]]),
        (standard, [LENGTHS, [0, 3], [0, 1], ["none", "bool", "float"], ["plain", "capped", "lengths"]]),
        (rotary, [[1, 3], [False, True], [0, 1], [0, 2], [None, 0.5], ["plain", "split", "wide tables", "packed"]]),
    ],
)
def test_every_form_that_onnx_runtime_runs_agrees_with_it(make, choices):
    # Here ONNX Runtime drops the causal mask, against the standard, which ONNX's node tests hold Ulna to.
    cases = [case for case in itertools.product(*choices) if (make, *case[:3]) != (standard, (1, 4), 3, 1)]
    compared, wrong = 0, []
    for case in cases:
        g = make(*case)
        try:
            expected = run_onnxruntime(g.to_model(), g.values)
        except Exception as error:
            assert "ONNXRuntimeError" in str(error)
            continue
        got = ulna.load(g.to_model().SerializeToString(), threads=1).run(*g.values)
        # A score beside the mask's -10000 is rounded to a multiple of 2**-10, in an order that neither specifies.
        hides_all = any(word in case for word in ("keys, all hidden", "queries", "one", "keys, first hidden"))
        atol = 5e-3 if hides_all or "ends and starts" in case else 1e-5
        compared += 1
        if not all(a.shape == b.shape and np.allclose(a, b, atol=atol) for a, b in zip(got, expected, strict=True)):
            wrong.append(case)
    assert wrong == []
    assert compared > len(cases) / 2


def windowed(queries, past, left, right, causal, form):
    """Gives the node, and the same attention with its window as a mask."""
    keys, g, masked = 6, Graph(25), Graph(24)
    shapes = [(BATCH, HEADS, queries, DEPTH), *[(BATCH, 1, keys, DEPTH)] * 2, *[(BATCH, 1, past, DEPTH)] * 2]
    values = [rng.standard_normal(shape).astype(np.float32) for shape in shapes]
    lengths = np.array([keys, 2] if form == "lengths" else [past + keys] * BATCH)
    first = lengths - queries if form == "lengths" else np.full(BATCH, past)
    ahead = np.arange(past + keys) - (first[:, None, None, None] + np.arange(queries)[:, None])
    seen = (ahead >= -left if left >= 0 else True) & (ahead <= (0 if causal else right if right >= 0 else 99))
    seen &= np.arange(past + keys) < lengths[:, None, None, None]
    softcap = 1.5 if form == "capped" else None

    def inputs(graph, mask):
        return [*map(graph.input, values[:3]), mask, *(graph.input(x) if past else None for x in values[3:])]

    window = {"left_window_size": left, "right_window_size": right, "is_causal": causal}
    more = [g.input(lengths)] if form == "lengths" else []
    g.output(*g.op("Attention", *inputs(g, None), *more, outputs=3, softcap=softcap, **window))
    masked.output(*masked.op("Attention", *inputs(masked, seen), outputs=3, softcap=softcap))
    return g, masked


@pytest.mark.parametrize(("past", "form"), [(0, "plain"), (3, "plain"), (3, "capped"), (0, "lengths")])
def test_a_window_is_the_mask_that_it_stands_for(past, form):
    for queries, left, right, causal in itertools.product([1, 4], [-1, 0, 2, 2**40], [-1, 0, 1, 2**40], [0, 1]):
        g, masked = windowed(queries, past, left, right, causal, form)
        got = ulna.load(g.to_model().SerializeToString(), threads=1).run(*g.values)
        assert_same(got, run_onnxruntime(masked.to_model(), masked.values), atol=1e-5)


@pytest.mark.parametrize(
    ("g", "layers"),
    [
        (standard((3, 3), 3, 1, "none", "capped"), {"DecoderAttention"}),
        (multi_head((3, 3), 3, 1, "none", "plain"), {"DecoderAttention"}),
        (rotary(3, False, 1, 2, None), {"Rotary"}),
    ],
)
def test_no_mask_and_no_rotation_is_decomposed(g, layers):
    profile = ulna.load(g.to_model().SerializeToString(), threads=1).profile(*g.values)
    kinds = {layer["type"] for layer in profile["layers"]}
    assert kinds & {"DecoderAttention", "Rotary", "Attention", "Compare", "Softmax", "Unary"} == layers
