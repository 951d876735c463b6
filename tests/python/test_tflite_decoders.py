"""The composites and the cache update that litert-torch writes into decoders, in small models against LiteRT."""

import collections
import itertools

import numpy as np
import pytest
import ulna
from control_models import add, f32, i32, mul, routine
from flatbuffers import flexbuffers
from oracle import run_litert
from tflite_builder import Model, table

HEADS, DEPTH, CAPACITY = 4, 8, 12
rng = np.random.default_rng(0)


def floats(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def composite(graph, name, attributes, inputs, shapes, shape, body):
    """`shapes` are those of the inputs, and `shape` is the result's."""
    index = routine(graph.model, [("float32", each) for each in shapes], lambda g, *given: [body(g, *given)])
    options = table("StableHLOCompositeOptions", name=name, decompositionSubgraphIndex=index)
    options.compositeAttributes = np.frombuffer(flexbuffers.Dumps(attributes), np.uint8)
    return graph.op("STABLEHLO_COMPOSITE", inputs, options, graph.tensor(shape))


def check(model, inputs):
    """Gives the engine, and how many layers of each kind it runs."""
    engine = ulna.load(model.to_bytes(), threads=1)
    for got, expected in zip(engine.run(*inputs), run_litert(model.to_bytes(), inputs), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)
    return engine, collections.Counter(layer["type"] for layer in engine.profile(*inputs)["layers"])


@pytest.mark.parametrize("inner_gain", [None, floats(DEPTH)], ids=["plain", "with a gain that is no input"])
def test_rms_norm_is_one_layer(inner_gain):
    """Gemma's decomposition has a second gain, which neither the name nor the attributes tell of."""

    def body(g, x, gain):
        mean = g.op("MEAN", [mul(g, x, x), i32([2])], table("ReducerOptions", keepDims=True))
        y = mul(g, x, g.op("RSQRT", [add(g, mean, f32(0.01))]))
        return mul(g, y if inner_gain is None else mul(g, y, inner_gain), gain)

    model, shape = Model(), (2, 3, DEPTH)
    inputs = [model.main.input(shape), floats(DEPTH)]
    model.main.output(composite(model.main, "odml.rms_norm", {"epsilon": 0.01}, inputs, [shape, [DEPTH]], shape, body))
    assert check(model, [floats(*shape)])[1] == {"Normalization": 1} | ({} if inner_gain is None else {"Binary": 1})


def attention(graph, inputs, count, key_heads, cap, has_mask):
    """Without a mask among its inputs, it is causal."""
    queries, keys = (1, count, HEADS, DEPTH), (1, CAPACITY, key_heads, DEPTH)

    def reshape(g, x, *shape):
        return g.op("RESHAPE", [x, i32(shape)])

    def heads_first(g, x):
        return g.op("TRANSPOSE", [x, i32([0, 2, 1, 3])])

    def repeat(g, x):
        x = reshape(g, heads_first(g, x), 1, key_heads, 1, CAPACITY, DEPTH)
        x = g.op("BROADCAST_TO", [x, i32([1, key_heads, HEADS // key_heads, CAPACITY, DEPTH])], version=2)
        return reshape(g, x, HEADS, CAPACITY, DEPTH)

    def body(g, q, k, v, mask=None):
        q = reshape(g, heads_first(g, mul(g, q, f32(0.3))), HEADS, count, DEPTH)
        k = g.op("TRANSPOSE", [repeat(g, k), i32([0, 2, 1])])
        scores = g.op("BATCH_MATMUL", [q, k], table("BatchMatMulOptions"))
        if cap:
            scores = mul(g, g.op("TANH", [mul(g, scores, f32(1 / cap))]), f32(cap))
        weights = g.op("SOFTMAX", [add(g, scores, mask or causal_mask(0, count))], table("SoftmaxOptions", beta=1.0))
        operands = [reshape(g, weights, HEADS, count, CAPACITY), repeat(g, v)]
        return heads_first(
            g, reshape(g, g.op("BATCH_MATMUL", operands, table("BatchMatMulOptions")), 1, HEADS, count, -1)
        )

    shapes = [queries, keys, keys, *([(1, 1, count, CAPACITY)] if has_mask else [])]
    attributes = {"scale": 0.3} | ({"logit_cap": cap} if cap else {})
    return composite(graph, "odml.scaled_dot_product_attention", attributes, inputs, shapes, queries, body)


def causal_mask(first, count):
    hidden = np.arange(CAPACITY) > first + np.arange(count)[:, None]
    return f32(np.where(hidden, np.finfo(np.float32).min, 0))[None, None]


@pytest.mark.parametrize(
    ("count", "key_heads", "cap", "has_mask"), list(itertools.product([1, 5], [1, 2, 4], [None, 1.5], [False, True]))
)
def test_attention_is_one_layer(count, key_heads, cap, has_mask):
    inputs = [floats(1, count, HEADS, DEPTH), *floats(2, 1, CAPACITY, key_heads, DEPTH)]
    inputs += [causal_mask(3, count)] if has_mask else []
    model = Model()
    given = [model.main.input(x.shape) for x in inputs]
    model.main.output(attention(model.main, given, count, key_heads, cap, has_mask))
    assert check(model, inputs)[1] == {"DecoderAttention" if cap else "Attention": 1}


@pytest.mark.parametrize("name", ["odml.rms_norm", "odml.scaled_dot_product_attention", "odml.other"])
def test_a_composite_means_its_decomposition_whatever_its_name(name):
    model, shape = Model(), (2, DEPTH)
    inputs = [model.main.input(shape), floats(DEPTH)]
    model.main.output(composite(model.main, name, {"epsilon": 0.01}, inputs, [shape, [DEPTH]], shape, add))
    x = floats(*shape)
    np.testing.assert_array_equal(ulna.load(model.to_bytes()).run(x)[0], x + inputs[1])


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_a_cache_update_is_one_scatter_at_any_position(count, axis):
    """The axis of the tokens depends on the cache's layout."""
    cache, rows = (np.insert([1, 2, DEPTH], axis, length) for length in (CAPACITY, count))
    model, zero = Model(), i32(0)
    g = model.main
    past, fresh, position = g.input(cache), g.input(rows), g.input((), "int32")
    parts = [position if k == axis else zero for k in range(4)]
    starts = g.op("PACK", parts, table("PackOptions", valuesCount=4), g.tensor([4], "int32"))
    g.output(g.op("DYNAMIC_UPDATE_SLICE", [past, fresh, starts], out=g.tensor(cache)))

    engine, kinds = check(model, [floats(*cache), floats(*rows), i32(2)])
    assert kinds["Scatter"] == 1
    for first in (-2, 0, 1, 7, CAPACITY - 1, 100):
        inputs = [floats(*cache), floats(*rows), i32(first)]
        np.testing.assert_array_equal(engine.run(*inputs)[0], run_litert(model.to_bytes(), inputs)[0])
    assert engine.compile_stats.compiles == 1
    # No other layer touches the cache.
    layers = engine.profile(*inputs)["layers"]
    assert [layer["type"] for layer in layers if list(layer["outputs"][0]["shape"]) == list(cache)] == ["Scatter"]
