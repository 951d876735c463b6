"""The com.microsoft operators that ONNX Runtime's optimiser, its quantizer and onnxruntime-genai write.

Each case is drawn from a seed, with a batch `b` and lengths `n` and `m` that are left open. One engine runs it at
several sizes. Where ONNX Runtime has no CPU kernel, it is given the standard operators that the node stands for.
"""

import numpy as np
import pytest
import ulna
from onnx import TensorProto
from onnx_builder import Graph, assert_same, run_onnxruntime

SIZES = [dict(zip("bnm", row, strict=True)) for row in [(2, 3, 3), (3, 5, 4), (2, 4, 7)]]
SMALL_SIZES = [{"b": 1, "n": 1, "m": 1}, {"b": 2, "n": 1, "m": 5}]
HEADS, DEPTH, WIDTH, CAPACITY = 2, 8, 16, 16


class Case(Graph):
    """An axis of an input is a number, or a formula of the sizes."""

    def __init__(self, seed):
        super().__init__(21)
        self.rng, self.feeds = np.random.default_rng(seed), []
        self.plans, self.atol = 1, 2e-5

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, operand):
        """`operand` is a function, so that an input that is left out is not declared."""
        return operand() if self.pick(True, False) else None

    def fed(self, make, *shape):
        self.feeds.append(lambda sizes: np.asarray(make([eval(str(size), {}, sizes) for size in shape], sizes)))
        return self.input(self.feeds[-1](SIZES[0]), shape)

    def floats(self, *shape, low=-1.0, high=1.0):
        return self.fed(lambda shape, _: self.rng.uniform(low, high, shape).astype(np.float32), *shape)

    def integers(self, low, high, *shape, dtype=np.int32):
        return self.fed(lambda shape, _: self.rng.integers(low, high, shape).astype(dtype), *shape)

    def padding(self, *shape):
        """Flags that keep each sample's first key."""
        return self.fed(lambda shape, _: np.int32((self.rng.random(shape) < 0.7) | (np.arange(shape[-1]) == 0)), *shape)

    def weights(self, *shape, low=-1.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def stored(self, dtype, *shape):
        return self.rng.integers(0, 256, shape).astype(dtype)

    def fused(self, name, *inputs, outputs=1, **attributes):
        made = self.op(f"com.microsoft.{name}", *inputs, outputs=outputs, **attributes)
        self.output(*([made] if outputs == 1 else made))
        if name.endswith("MultiHeadAttention") and outputs == 4:
            # ONNX Runtime cannot infer the type of the scores.
            self.proto.output[3].type.tensor_type.elem_type = TensorProto.FLOAT


def quantized_attention(g):
    dtype, columns = g.pick(np.int8, np.uint8), g.pick((), (3 * WIDTH,))
    past = g.maybe(lambda: g.floats(2, "b", HEADS, "m", DEPTH))
    keys = "n+m" if past else "n"
    mask = g.pick(lambda: None, lambda: g.padding("b", keys), lambda: g.integers(1, 2, "b"))()
    # Weights of 7 bits, since ONNX Runtime's sums of products saturate on CPUs without VNNI.
    inputs = [g.integers(0, 256, "b", "n", 24, dtype=np.uint8), g.stored(dtype, 24, 3 * WIDTH) // 2]
    inputs += [g.weights(3 * WIDTH), g.floats(low=0.002, high=0.004), g.weights(*columns, low=0.002, high=0.004), mask]
    inputs += [g.maybe(lambda: g.integers(0, 256, dtype=np.uint8)), g.maybe(lambda: g.stored(dtype, *columns) // 2)]
    options = {"unidirectional": g.pick(0, 1), "scale": g.pick(None, 0.2)}
    g.fused("QAttention", *inputs, past, outputs=2 if past else 1, num_heads=HEADS, **options)
    g.atol = 1e-4


def quantized_embedding(g):
    dtype, segments = g.pick(np.int8, np.uint8), g.maybe(lambda: g.integers(0, 2, "b", "n"))
    shapes = [(30, WIDTH), (9, WIDTH), (2, WIDTH) if segments else None, (WIDTH,), (WIDTH,)]
    tables = [shape and g.stored(dtype, *shape) for shape in shapes]
    scales = [shape and g.weights(low=0.005, high=0.01) for shape in shapes]
    zero_points = [shape and g.stored(dtype) for shape in shapes]
    mask = g.maybe(lambda: g.padding("b", "n"))
    inputs = [g.integers(0, 30, "b", "n"), segments, *tables, mask, *scales, *zero_points]
    g.fused("QEmbedLayerNormalization", *inputs, outputs=2, epsilon=g.pick(None, 0.1))


def skip_statistics(g):
    name = g.pick("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    inputs = [g.floats("b", "n", WIDTH), g.floats(g.pick("b", 1), "n", WIDTH), g.weights(WIDTH)]
    g.fused(name, *inputs, g.maybe(lambda: g.weights(WIDTH)), outputs=4, epsilon=g.pick(None, 0.1))


def cache_inputs(g):
    """Two shared caches, of which `m` rows are in use, and perhaps the origins of two beams."""
    g.plans = 2
    caches = [g.floats("2*b", HEADS, CAPACITY, DEPTH) for _ in range(2)]
    used = g.fed(lambda _, sizes: np.int32([sizes["m"]]), 1)
    return caches, used, g.maybe(lambda: g.integers(0, 2, "b", 2, CAPACITY))


def shared_cache(g):
    caches, used, origins = cache_inputs(g)
    count = 1 if origins else "n"
    inputs = [*(g.floats("2*b", count, WIDTH) for _ in range(3)), g.maybe(lambda: g.weights(3 * WIDTH))]
    inputs += [g.maybe(lambda: g.padding("2*b", f"m+{count}")), None, *caches, used, origins]
    g.fused("MultiHeadAttention", *inputs, outputs=3, num_heads=HEADS, unidirectional=g.pick(0, 1))


def scores(g):
    """Of cross-attention, from which Whisper's timestamps come."""
    inputs = [g.floats("b", "n", WIDTH), *(g.floats("b", "m", WIDTH) for _ in range(2)), None]
    inputs += [g.maybe(lambda: g.padding("b", "m")), g.maybe(lambda: g.floats(1, HEADS, "n", "m"))]
    g.fused("MultiHeadAttention", *inputs, outputs=4, num_heads=HEADS, mask_filter_value=-5.0)


def masked_self_attention(g):
    caches, used, origins = cache_inputs(g)
    inputs = [*(g.floats("2*b", 1, WIDTH) for _ in range(3)), g.maybe(lambda: g.padding("2*b", "m+1"))]
    inputs += [g.maybe(lambda: g.floats(1, HEADS, 1, "m+1")), *caches, used]
    inputs += [origins and np.int32([2]), origins, g.maybe(lambda: g.weights(3 * WIDTH))]
    options = {"past_present_share_buffer": 1, "scale": g.pick(None, 0.2)}
    g.fused("DecoderMaskedMultiHeadAttention", *inputs, outputs=3, num_heads=HEADS, **options)


def masked_cross_attention(g):
    inputs = [g.floats("b", 1, WIDTH), *(g.floats("b", HEADS, "m", DEPTH) for _ in range(2))]
    inputs += [g.maybe(lambda: g.padding("b", "m")), *[None] * 6, g.maybe(lambda: g.weights(3 * WIDTH))]
    g.fused("DecoderMaskedMultiHeadAttention", *inputs, outputs=4, num_heads=HEADS, output_qk=1, mask_filter_value=-5.0)
    # Only the scores and the result are defined.
    g.proto.node[0].output[1:3] = ["", ""]
    del g.proto.output[1:3]


def multimodal_rotary(g):
    sections = g.pick([2, 1, 1], [4, 0, 0], [1, 1, 1], [0, 3, 1])
    x = g.floats(*g.pick(("b", "n", WIDTH), ("b", HEADS, "n", DEPTH)))
    inputs = [x, g.integers(0, 9, 3, "b", "n", dtype=np.int64), *g.weights(2, 9, sum(sections))]
    options = {"mrope_layout": g.pick(0, 1), "interleaved": g.pick(0, 1), "scale": g.pick(None, 0.5)}
    options |= {"num_heads": HEADS, "rotary_embedding_dim": 2 * sum(sections), "is_packed_batching": g.pick(0, 1)}
    g.fused("MRotaryEmbedding", *inputs, mrope_section=sections, **options)


def gated_add(g):
    g.fused("GatedAdd", g.floats("b", "n", WIDTH), g.floats("b", "n", WIDTH), g.floats("b", "n", 1))


def gated_norm(g):
    inputs = [g.floats("b", "n", WIDTH), g.weights(g.pick(DEPTH, WIDTH)), g.floats("b", "n", WIDTH)]
    g.fused("GatedRMSNorm", *inputs, activation=g.pick(None, "swish", "sigmoid"), epsilon=g.pick(None, 0.1))


def linear_gate(g):
    rate = g.maybe(lambda: g.floats("b", "n", 3))
    g.fused("LinearAttentionGate", g.floats("b", "n", 3), *g.weights(2, 3), rate, outputs=2 if rate else 1)


def linear_attention(g):
    rule = g.pick("linear", "gated", "delta", "gated_delta")
    queries, keys, values = g.pick((2, 2, 2), (4, 2, 2), (2, 2, 4), (2, 1, 2))
    inputs = [g.floats("b", "n", queries * 4), g.floats("b", "n", keys * 4), g.floats("b", "n", values * 6)]
    inputs += [g.maybe(lambda: g.floats("b", values, 4, 6))]
    inputs += [g.floats("b", "n", values * g.pick(1, 4), high=0) if "gated" in rule else None]
    inputs += [g.floats("b", "n", g.pick(1, values), low=0) if "delta" in rule else None]
    options = {"q_num_heads": queries, "kv_num_heads": values, "scale": g.pick(None, 0.3)}
    g.fused("LinearAttention", *inputs, outputs=2, update_rule=rule, **options)
    g.plans = None


def causal_convolution(g):
    last, dilation = g.pick(0, 1), g.pick(1, 2)
    shape = lambda length: ("b", length, 2, 3) if last else ("b", 6, length)  # noqa: E731
    inputs = [g.floats(*shape("n")), g.weights(6, 1, 3), g.maybe(lambda: g.weights(6))]
    inputs += [g.maybe(lambda: g.floats(*shape(2 * dilation)))]
    options = {"activation": g.pick(None, "silu"), "channels_last": last, "dilation": dilation}
    g.fused("CausalConvWithState", *inputs, outputs=2, ndim=1, state_window=0, **options)


def codebook(g):
    rows, columns, block = g.pick((6, 32, 16), (5, 7, 16), (3, 40, 64))
    count = rows * columns
    inputs = [g.floats("b", "n", columns), g.stored(np.uint8, (count + 1) // 2)]
    options = {"N": rows, "K": columns, "block_size": block, "quant_type": g.pick(0, 1)}
    g.fused("MatMulBnb4", *inputs, g.weights(-(-count // block), low=0), **options)


def draw_mixture(g):
    """Gives the first two inputs, the attributes, and the shapes of the two layers' weights."""
    activation = g.pick("relu", "gelu", "silu", "identity", "swiglu", "swiglu")
    options = {"activation_type": activation, "k": g.pick(1, 2, 4), "normalize_routing_weights": g.pick(0, 1)}
    if activation == "swiglu":
        options |= {"swiglu_fusion": 1} | g.pick({}, {"activation_alpha": 1.7, "activation_beta": 1.0})
        options["swiglu_limit"] = g.pick(None, 0.5)
    # Few distinct scores, so that some are equal.
    router = g.fed(lambda shape, _: np.float32(g.rng.integers(0, 6, shape)) / 2, "b*n", 4)
    inputs = [g.floats(*g.pick(("b", "n", 64), ("b*n", 64))), router]
    return inputs, options, [(4, 96 * (2 if activation == "swiglu" else 1), 64), (4, 64, 96)]


def mixture(g):
    inputs, options, shapes = draw_mixture(g)
    for shape in shapes:
        inputs += [g.weights(*shape) / 4, g.maybe(lambda shape=shape: g.weights(*shape[:2]))]
    g.fused("MoE", *inputs, **options)


def quantized_mixture(g):
    inputs, options, shapes = draw_mixture(g)
    # ONNX Runtime quantizes the data for blocks of 8 bits, whatever the model allows.
    (bits, block), has_zero_points = g.pick((4, None), (8, None), (4, 32), (2, 32)), g.pick(False, True)
    zero_points = []
    for experts, rows, columns in shapes:
        blocks = (experts, rows, columns // block) if block else (experts, rows)
        inputs += [
            g.stored(np.uint8, experts, rows, columns * bits // 8),
            g.weights(*blocks, low=0.1) / 2 ** (bits + 1),
        ]
        inputs += [g.maybe(lambda experts=experts, rows=rows: g.weights(experts, rows))]
        zero_points += [g.stored(np.uint8, *blocks[:-1], -(-blocks[-1] * bits // 8)) if has_zero_points else None]
    inputs += [None, None, None, *zero_points, None, g.maybe(lambda: g.floats("b*n", 4, low=0.1))]
    g.fused("QMoE", *inputs, expert_weight_bits=bits, block_size=block, **options)
    g.atol = 1e-4


# These give the result of the standard operators as well, which becomes the output for ONNX Runtime.


def group_norm(g):
    last, activation, groups, skips = g.pick(0, 1), g.pick(0, 1), g.pick(1, 3, 6), g.pick(False, True)
    shape = ("b", "n", 4, 6) if last else ("b", 6, "n", 4)
    first = lambda x: g.op("Transpose", x, perm=[0, 3, 1, 2]) if last else x  # noqa: E731
    back = lambda x: g.op("Transpose", x, perm=[0, 2, 3, 1]) if last else x  # noqa: E731
    x, (gain, shift, bias) = g.floats(*shape), g.weights(3, 6)
    options = {"groups": groups, "activation": activation, "channels_last": last, "epsilon": 0.01}
    total = first(x)
    if skips:
        skip_shape = g.pick(shape, ("b", 6))
        skip, bias = g.floats(*skip_shape), g.pick(bias, None)
        g.fused("SkipGroupNorm", x, gain, shift, skip, bias, outputs=2, **options)
        total = g.op("Add", total, first(skip) if skip_shape == shape else g.op("Unsqueeze", skip, np.array([2, 3])))
        total = total if bias is None else g.op("Add", total, bias[:, None, None])
    else:
        g.fused("GroupNorm", x, gain, shift, **options)
    y = g.op("GroupNormalization", total, gain, shift, num_groups=groups, epsilon=0.01)
    return [back(g.op("Mul", y, g.op("Sigmoid", y)) if activation else y), *([back(total)] if skips else [])]


def bias_add(g):
    x, bias, skip = g.floats("b", "n", WIDTH), g.weights(WIDTH), g.floats("b", "n", WIDTH)
    g.fused("BiasAdd", x, bias, skip)
    return [g.op("Sum", x, bias, skip)]


def split_gelu(g):
    x, bias = g.floats("b", "n", WIDTH), g.weights(WIDTH)
    g.fused("BiasSplitGelu", x, bias)
    left, right = g.op("Split", g.op("Add", x, bias), outputs=2, axis=2, num_outputs=2)
    return [g.op("Mul", left, g.op("Gelu", right))]


def channels_last_convolution(g):
    groups = g.pick(1, 2)
    x, weights, bias = g.floats("b", "n+4", 7, 4), g.weights(6, 3, 2, 4 // groups), g.maybe(lambda: g.weights(6))
    options = {"group": groups, "pads": g.pick(None, [1, 0, 2, 1]), "strides": g.pick(None, [1, 2])}
    g.fused("NhwcConv", x, weights, bias, **options)
    y = g.op("Conv", g.op("Transpose", x, perm=[0, 3, 1, 2]), weights.transpose(0, 3, 1, 2), bias, **options)
    return [g.op("Transpose", y, perm=[0, 2, 3, 1])]


def packed_heads(g):
    parts = g.pick(2, 3)
    packed = g.floats("b", "n", HEADS, parts, DEPTH)
    queries = [g.floats("b", "m", WIDTH)] if parts == 2 else []
    g.fused("MultiHeadAttention", *queries, packed, num_heads=HEADS)
    split = g.op("Split", packed, outputs=parts, axis=3, num_outputs=parts)
    split = [g.op("Reshape", part, np.array([0, 0, WIDTH])) for part in split]
    return [g.op("com.microsoft.MultiHeadAttention", *queries, *split, num_heads=HEADS)]


CASES = [quantized_attention, quantized_embedding, skip_statistics, shared_cache, scores, masked_self_attention]
CASES += [masked_cross_attention, multimodal_rotary, gated_add, gated_norm, linear_gate, linear_attention]
CASES += [causal_convolution, codebook, mixture, quantized_mixture]
CASES += [group_norm, bias_add, split_gelu, channels_last_convolution, packed_heads]


def build(case, seed):
    """Gives the case, and the models for Ulna and for ONNX Runtime."""
    g = Case(seed)
    standard = case(g)
    own = g.to_model()
    if standard:
        g.proto.node.remove(next(node for node in g.proto.node if node.domain))
        del g.proto.output[:]
        g.output(*standard)
    return g, own, g.to_model()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_it_agrees_with_onnx_runtime_at_any_size(case):
    for seed in range(12):
        g, own, peer = build(case, seed)
        engine = ulna.load(own.SerializeToString(), threads=1)
        for sizes in SIZES + SMALL_SIZES:
            inputs = [feed(sizes) for feed in g.feeds]
            assert_same(engine.run(*inputs), run_onnxruntime(peer, inputs), rtol=1e-5, atol=g.atol)
            if sizes is SIZES[-1] and g.plans:
                assert engine.compile_stats.compiles == g.plans


def test_linear_attention_compiles_nothing_for_a_new_length():
    g, own, _ = build(linear_attention, 0)
    engine, compiles = ulna.load(own.SerializeToString(), threads=1), []
    for length in (5, 6, 1, 7, 12, 1, 30):
        engine.run(*(feed({"b": 1, "n": length}) for feed in g.feeds))
        compiles.append(engine.compile_stats.compiles)
    assert len(set(compiles[2:])) == 1


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_damaged_node_gives_an_error_or_a_result(case):
    """Each input loses a row, an axis or its type in turn, and each integer attribute gets odd values."""
    g, own, _ = build(case, 1)
    node = next(node for node in own.graph.node if node.domain)
    inputs, errors = [feed(SIZES[1]) for feed in g.feeds], []

    def attempt(model, inputs):
        try:
            ulna.load(model.SerializeToString(), threads=1).run(*inputs)
        except ulna.Error as error:
            errors.append(str(error))

    for spec in own.graph.input:
        spec.type.tensor_type.ClearField("shape")
    for k, x in enumerate(inputs):
        shorter = [np.delete(x, 0, axis) for axis in range(x.ndim)]
        for damaged in [*shorter, x[None], x.reshape(-1), x.reshape(-1)[0], x.reshape(-1)[:0]]:
            attempt(own, [*inputs[:k], np.asarray(damaged), *inputs[k + 1 :]])
    for k, name in enumerate(node.input):
        node.input[k] = ""
        attempt(own, inputs)
        node.input[k] = name
    for attribute in node.attribute:
        if attribute.type == attribute.INT:
            given = attribute.i
            for attribute.i in (0, -1, 7, 2**31, 2**63 - 1, -(2**63), given):
                attempt(own, inputs)
    assert len(errors) > 3
    assert [message for message in errors if node.op_type not in message] == []
