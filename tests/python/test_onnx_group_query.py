"""com.microsoft.GroupQueryAttention against ONNX Runtime, over whole conversations on one engine."""

import dataclasses
from typing import Any

import numpy as np
import pytest
import ulna
from onnx_builder import Graph, assert_same, run_onnxruntime

NAME = "com.microsoft.GroupQueryAttention"
DEPTH, POSITIONS, CAPACITY = 32, 64, 40
# Each input's place in the node.
SLOTS = ["q", "k", "v", "past_k", "past_v", "seqlens", "total", "cos", "sin", "positions", "bias", "sinks"]
SLOTS += ["k_scale", "v_scale", "q_gain", "k_gain", "counts"]


@dataclasses.dataclass
class Block:
    """One node, with its lengths left open."""

    heads: int = 4
    key_heads: int = 2
    packed: bool = False
    cache: str = "growing"  # Or "shared", "sliding" or "none".
    turned: int = 0
    dtype: type = np.float32
    bits: int = 0
    extras: tuple[str, ...] = ()
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self):
        self.rng = np.random.default_rng(0)
        angles = self.rng.uniform(-3, 3, (POSITIONS, self.turned // 2))
        self.constants = {"cos": np.cos(angles), "sin": np.sin(angles)} if self.turned else {}
        if "sinks" in self.extras:
            self.constants["sinks"] = self.floats(self.heads)
        self.constants = {name: values.astype(self.dtype) for name, values in self.constants.items()}
        if self.bits:
            shape = (1, self.key_heads, 1, DEPTH) if self.attributes["k_quant_type"] == "PER_CHANNEL" else (1,)
            for name in ("k_scale", "v_scale"):
                self.constants[name] = self.rng.uniform(2, 4, shape).astype(np.float32) / 2 ** (self.bits - 1)

    def floats(self, *shape):
        return self.rng.standard_normal(shape).astype(self.dtype)

    def empty_cache(self, batch):
        rows = {"shared": CAPACITY, "sliding": self.attributes.get("local_window_size", 0) + 2}.get(self.cache, 0)
        dtype = {0: self.dtype, 4: np.uint8, 8: np.int8}[self.bits]
        return np.zeros((batch, self.key_heads, rows, DEPTH // 2 if self.bits == 4 else DEPTH), dtype)

    def feed(self, pasts, count, lengths, total):
        batch, widths = len(lengths), [heads * DEPTH for heads in (self.heads, self.key_heads, self.key_heads)]
        widths = [sum(widths)] if self.packed else widths
        feed = {name: self.floats(batch, count, width) for name, width in zip("qkv", widths, strict=False)}
        if self.cache != "none":
            feed |= {"past_k": pasts[0], "past_v": pasts[1]}
        feed |= {"seqlens": np.int32(lengths) - 1, "total": np.zeros((total, 0), np.float32)}
        if "positions" in self.extras:
            feed["positions"] = self.rng.integers(0, POSITIONS // 2, (batch, count))
        if "bias" in self.extras:
            feed["bias"] = self.floats(1, self.heads, count, total)
        return feed

    def graph(self, feed):
        """The total is the length of an input, as in an exported model, unless it is a number."""
        g, names = Graph(21), dict(self.constants)
        for name, values in feed.items():
            axes = {"past_k": [2], "past_v": [2], "total": [0], "bias": [2, 3]}.get(name, [1])
            shape = [f"{name}{axis}" if axis in axes else size for axis, size in enumerate(values.shape)]
            names[name] = g.input(values, shape)
        if feed["total"].ndim == 2:
            names["total"] = g.op("Cast", g.op("Gather", g.op("Shape", names["total"]), np.int64(0)), to=6)
        attributes = {"num_heads": self.heads, "kv_num_heads": self.key_heads, "do_rotary": int(self.turned > 0)}
        attributes |= {"sliding_window_cache": 1} if self.cache == "sliding" else {}
        attributes |= {"kv_cache_bit_width": self.bits} if self.bits else {}
        inputs = [names.get(slot) for slot in SLOTS]
        while inputs[-1] is None:
            inputs.pop()
        g.output(*g.op(NAME, *inputs, outputs=3 + ("qk_output" in self.attributes), **attributes | self.attributes))
        return g

    def count_resident(self, length, rows):
        if self.cache != "sliding" or length <= rows:
            return length
        step = rows - self.attributes["local_window_size"] + 1
        return length + (rows - length) // step * step

    def compare(self, got, expected, lengths, counts):
        """Rows of padding, and the rows of a cache past a sample's length, are not defined."""
        assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in expected]
        # ONNX Runtime rounds to float16 after each step of the rotation.
        atol = 2e-2 if self.dtype == np.float16 else 2e-5
        for b, (length, count) in enumerate(zip(lengths, counts, strict=True)):
            rows = self.count_resident(length, got[1].shape[2])
            parts = [np.s_[b, :count], np.s_[b, :, :rows], np.s_[b, :, :rows], np.s_[b, :, :count]]
            pick = lambda outputs, parts=parts: [x[part] for x, part in zip(outputs, parts, strict=False)]  # noqa: E731
            assert_same(pick(got), pick(expected), atol=atol)

    def converse(self, prompts, counts):
        """A first prompt of each sample's own length, and then `counts` tokens at a time. Gives the engine."""
        pasts, engine = [self.empty_cache(len(prompts))] * 2, None
        lengths, total = np.zeros(len(prompts), int), 0
        for added in [np.array(prompts), *(np.full(len(prompts), count) for count in counts)]:
            lengths, total = lengths + added, total + added.max()
            feed = self.feed(pasts, added.max(), lengths, total)
            g = self.graph(feed)
            engine = engine or load(g)
            got = engine.run(*g.values)
            self.compare(got, run_onnxruntime(g.to_model(), g.values), lengths, added)
            pasts = got[1:3]
        return engine


def load(g):
    return ulna.load(g.to_model().SerializeToString(), threads=1)


def draw(seed):
    rng = np.random.default_rng(seed)
    pick = lambda *choices: choices[rng.integers(len(choices))]  # noqa: E731
    cache = pick("growing", "growing", "shared", "sliding", "none")
    attributes = {"scale": pick(None, 0.0, 0.3), "softcap": pick(None, 0.0, 1.5), "smooth_softmax": pick(None, 0, 1)}
    attributes["rotary_interleaved"] = pick(0, 1)
    if cache == "sliding" or pick(True, False):
        attributes["local_window_size"] = pick(1, 2, 5)
    elif pick(True, False, False):
        attributes["causal"] = 0
    if cache != "sliding" and pick(True, False, False):
        attributes["qk_output"] = pick(1, 2)
    heads, key_heads = pick((1, 1), (4, 2), (3, 1), (2, 2))
    extras = tuple(name for name in ("positions", "bias", "sinks") if pick(True, False, False))
    dtype = pick(np.float32, np.float32, np.float16)
    block = Block(heads, key_heads, pick(True, False), cache, pick(0, 16, 32), dtype, 0, extras, attributes)
    # ONNX Runtime takes a later prompt only for one sample, and a sliding cache only after prompts of one length.
    prompts, counts = pick(([5], [1, 3, 1, 7, 1]), ([1], [1, 2]), ([6, 2, 4], [1, 1, 1]))
    return block, [max(prompts)] * len(prompts) if cache == "sliding" else prompts, [] if cache == "none" else counts


@pytest.mark.parametrize("seed", range(120))
def test_conversations_agree_with_onnx_runtime(seed):
    block, prompts, counts = draw(seed)
    block.converse(prompts, counts)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("mode", ["PER_TENSOR", "PER_CHANNEL"])
@pytest.mark.parametrize("cache", ["growing", "shared"])
def test_a_quantized_cache(bits, mode, cache):
    Block(cache=cache, bits=bits, attributes={"k_quant_type": mode, "v_quant_type": mode}).converse([4], [1, 3, 1])


@pytest.mark.parametrize("window", [0, -2, 2**31 - 1])
def test_odd_windows(window):
    Block(attributes={"local_window_size": window}).converse([4], [1])


@pytest.mark.parametrize("cache", ["growing", "shared", "sliding"])
def test_a_new_token_compiles_nothing(cache):
    block = Block(packed=True, cache=cache, turned=DEPTH, attributes={"local_window_size": 6})
    # One plan serves the prompt, and one all the tokens.
    assert block.converse([7, 7], [1] * 25).compile_stats.compiles == 2


def test_a_total_that_is_an_input_compiles_nothing():
    block, engine, compiles = Block(cache="shared", turned=DEPTH), None, []
    pasts = [block.floats(1, 2, CAPACITY, DEPTH)] * 2
    for total in range(3, 12):
        g = block.graph(block.feed(pasts, 1, [total], total) | {"total": np.array(total, np.int32)})
        engine = engine or load(g)
        block.compare(engine.run(*g.values), run_onnxruntime(g.to_model(), g.values), [total], [1])
        compiles.append(engine.compile_stats.compiles)
    assert len(set(compiles)) == 1


@pytest.mark.parametrize("cache", ["shared", "sliding"])
def test_chunks_that_are_padded_to_one_length(cache):
    block = Block(cache=cache, turned=DEPTH, attributes={"local_window_size": 5})
    pasts, lengths = [block.empty_cache(3)] * 2, np.zeros(3, int)
    for counts in [[4, 2, 1], [4, 0, 3], [1, 4, 4], [3, 3, 0]]:
        lengths += counts
        g = block.graph(block.feed(pasts, 4, lengths, CAPACITY) | {"counts": np.int32(counts)})
        got = load(g).run(*g.values)
        block.compare(got, run_onnxruntime(g.to_model(), g.values), lengths, counts)
        pasts = got[1:]


@pytest.mark.parametrize(("count", "lengths", "rows"), [(1, [6, 4], 6), (3, [6], 6), (6, [6, 2], 6), (2, [6], 9)])
def test_a_block_that_reads_the_cache_of_another(count, lengths, rows):
    block = Block(turned=DEPTH)
    feed = block.feed([block.floats(len(lengths), 2, rows, DEPTH) for _ in range(2)], count, lengths, 6)
    g = block.graph(feed | {name: feed[name][:, :0] for name in "kv"})
    block.compare(load(g).run(*g.values), run_onnxruntime(g.to_model(), g.values), lengths, np.minimum(lengths, count))


def test_norms_of_the_queries_and_keys():
    """ONNX Runtime has them only on GPUs, so it is given the operators that they stand for."""
    block = Block(turned=DEPTH)
    feed, gains = block.feed([block.empty_cache(2)] * 2, 3, [3, 3], 3), [block.floats(DEPTH) for _ in range(2)]
    normalized = dict(feed)
    for name, gain, epsilon in zip("qk", gains, [0.1, 0.5], strict=True):
        g = Graph(23)
        g.output(g.op("RMSNormalization", g.input(feed[name].reshape(-1, DEPTH)), gain, epsilon=epsilon))
        normalized[name] = run_onnxruntime(g.to_model(), g.values)[0].reshape(feed[name].shape)
    plain = block.graph(normalized)
    block.constants |= {"q_gain": gains[0], "k_gain": gains[1]}
    block.attributes |= {"qk_norm_epsilon": 0.1, "k_norm_epsilon": 0.5}
    g = block.graph(feed)
    block.compare(load(g).run(*g.values), run_onnxruntime(plain.to_model(), plain.values), [3, 3], [3, 3])


@pytest.mark.parametrize("cache", ["growing", "shared", "sliding"])
@pytest.mark.parametrize(("past", "count"), [(0, 3), (4, 1), (4, 2)])
@pytest.mark.parametrize("last", [-1, CAPACITY, 2**31 - 1, -(2**31)])
def test_a_seqlens_k_out_of_range_is_an_error(cache, past, count, last):
    block = Block(cache=cache, attributes={"local_window_size": 3})
    pasts = [block.floats(2, 2, past, DEPTH) if cache == "growing" else block.empty_cache(2)] * 2
    feed = block.feed(pasts, count, [past + count] * 2, past + count)
    engine = load(block.graph(feed))
    with pytest.raises(ulna.Error, match=r"(?s)GroupQueryAttention.*out of range"):
        engine.run(*(feed | {"seqlens": np.int32([past + count - 1, last])}).values())
    assert np.isfinite(engine.run(*feed.values())[0]).all()


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("attributes", "changes", "words"),
    [
        ({"num_heads": 3}, {}, "3 heads cannot share 2 heads of keys"),
        ({"kv_num_heads": 0}, {}, "cannot share 0 heads"),
        ({"num_heads": 6}, {}, "cannot be split into 6 heads"),
        ({"num_heads": 2**62}, {}, "4611686018427387904"),
        ({"causal": 0, "local_window_size": 2}, {}, "unless it is causal"),
        ({"sliding_window_cache": 1, "local_window_size": 5}, {}, "4 rows cannot hold a local window of 5"),
        ({"qk_output": 3}, {}, "qk_output must be 1 or 2"),
        ({"k_quant_type": "PER_ROW"}, {}, "unknown value 'PER_ROW'"),
        ({"k_quant_type": "PER_TENSOR"}, {}, "kv_cache_bit_width must be 4 or 8"),
        ({"do_rotary": 1}, {}, "input 7 is missing"),
        ({"do_rotary": 1}, {"cos": zeros(9, 17), "sin": zeros(9, 17)}, "cannot turn heads of 32"),
        ({"do_rotary": 1}, {"cos": zeros(5, 16), "sin": zeros(5, 16)}, "index 5 is out of range"),
        ({}, {"v": None}, "both keys and values"),
        ({}, {"past_v": None}, "both past keys and past values"),
        ({}, {"k": zeros(1, 3, 64)}, "do not suit queries"),
        ({}, {"past_v": zeros(1, 2, 4, 16)}, "expects a past"),
        ({}, {"past_k": zeros(1, 2, 4, 32, dtype=np.int8)}, "expects a past"),
        ({}, {"total": zeros(7, 0)}, "total_sequence_length is 7, but must be the 4 past and 2 new"),
        ({}, {"total": zeros(1, 0)}, "total_sequence_length is 1, but there are 2 new tokens"),
        ({}, {"seqlens": np.int32([5, 5])}, r"seqlens_k must be int32 \[1\]"),
        ({}, {"bias": zeros(1, 1, 2, 5)}, "attention_bias must be"),
        ({}, {"sinks": zeros(3)}, "expects sinks"),
        ({}, {"counts": np.int32([3])}, "index 3 is out of range"),
    ],
)
def test_a_malformed_node_is_a_clear_error(attributes, changes, words):
    block = Block(attributes=attributes)
    feed = block.feed([zeros(1, 2, 4, DEPTH)] * 2, 2, [6], 6) | changes
    g = block.graph({name: values for name, values in feed.items() if values is not None})
    with pytest.raises(ulna.Error, match=words):
        load(g).run(*g.values)
