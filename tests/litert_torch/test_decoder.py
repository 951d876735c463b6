"""Decoders from litert-torch against LiteRT. Its environment is a large download, so only `make test-litert-torch` runs
these. That exports the models into the folder that the variable ULNA_DECODERS names."""

import collections
import os
from pathlib import Path

import numpy as np
import pytest
import ulna
from ai_edge_litert.interpreter import Interpreter
from export_decoder import CAPACITY, FILES, PROMPT, VOCABULARY
from oracle import relative_error

FOLDER = Path(os.environ["ULNA_DECODERS"])
PREFILL = f"prefill_{PROMPT}"
# Float32 sums in another order. With quantized weights, LiteRT also rounds each product's data to 8 bits, which is an
# error of about 1% in each of nine products in a row. Ulna keeps the data in float32.
TOLERANCES = {"none": 1e-5, "dynamic_int8": 0.05, "dynamic_int4_block32": 0.05}


def make_feed(signature, tokens, first):
    """The caches are zeros."""
    feed = {spec.signature_name: np.zeros(spec.shape, spec.dtype) for spec in signature.inputs}
    feed |= {"tokens": np.int32([tokens]), "input_pos": first + np.arange(len(tokens), dtype=np.int32)}
    if "mask" in feed:
        feed["mask"][..., np.arange(CAPACITY) > feed["input_pos"][:, None]] = -np.inf
    return feed


@pytest.mark.parametrize("name", FILES)
def test_a_prompt_and_the_tokens_that_fill_the_cache(name):
    """Each runtime feeds its own caches back."""
    path = FOLDER / f"{name}.tflite"
    engine, peer = ulna.load(path, threads=1), Interpreter(model_path=str(path))
    tokens = np.random.default_rng(0).integers(0, VOCABULARY, CAPACITY)
    got, expected = {}, {}
    for key, first, end in [(PREFILL, 0, PROMPT), *(("decode", k, k + 1) for k in range(PROMPT, CAPACITY))]:
        signature = engine.signatures[key]
        feed = make_feed(signature, tokens[first:end], first)
        outputs = signature.run(**{each: got.get(each, values) for each, values in feed.items()})
        got = dict(zip([spec.signature_name for spec in signature.outputs], outputs, strict=True))
        expected = peer.get_signature_runner(key)(**{each: expected.get(each, values) for each, values in feed.items()})
        assert got.keys() == expected.keys()
        assert max(relative_error(got[each], expected[each]) for each in got) < TOLERANCES[FILES[name]]
    # One plan for each signature: no position is a graph break.
    assert engine.compile_stats.compiles == 2


@pytest.mark.parametrize("name", FILES)
def test_its_layers_are_the_fused_primitives(name):
    signature = ulna.load(FOLDER / f"{name}.tflite", threads=1).signatures["decode"]
    kinds = collections.Counter(layer["type"] for layer in signature.profile(**make_feed(signature, [1], 3))["layers"])
    assert (kinds["Normalization"], kinds["Scatter"], kinds["Attention"] + kinds["DecoderAttention"]) == (5, 4, 2)


@pytest.mark.parametrize("name", FILES)
def test_a_prompts_attention_is_fused_too(name):
    """Only the first block's is needed, since the signature gives the caches and no logits."""
    signature = ulna.load(FOLDER / f"{name}.tflite", threads=1).signatures[PREFILL]
    layers = signature.profile(**make_feed(signature, range(PROMPT), 0))["layers"]
    kinds = collections.Counter(layer["type"] for layer in layers)
    assert (kinds["Softmax"], kinds["Attention"] + kinds["DecoderAttention"]) == (0, 1)
