"""One round of each engine: a prompt and the tokens after it, at a short context and at a long one."""

import gc
import json
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import peers
from results import ULNA
from served.engines import Feed, Session, open_onnxruntime, open_ulna
from served.isolation import run_program
from served.text import FIRST_TOKEN, HEAD_DEPTH, NEXT_TOKEN, Prompt, generate
from served.timing import Model

LLAMA_CPP = "llama.cpp"
SHORT, LONG = 64, 1000  # the prompts' tokens
STEPS = 24  # the timed tokens after each prompt
# The short context is cheap, so each round takes its best of several.
REPEATS = {SHORT: 2, LONG: 1}


class Round(NamedTuple):
    rates: dict[tuple[str, int], float]  # tokens a second, by the phase and the prompt's length
    logits: Sequence[np.ndarray] = ()  # after each prompt


def open_with_shared_cache(path: Path, threads: int) -> Session:
    """ONNX Runtime as onnxruntime-genai drives it: each past and its present are one buffer, so nothing is copied."""
    from onnxruntime import OrtValue

    session = peers.open_onnxruntime(str(path), threads)
    binding, inputs = session.io_binding(), {}
    for port in session.get_inputs():
        if port.name.startswith("past"):
            cache = OrtValue.ortvalue_from_numpy(np.zeros((1, port.shape[1], LONG + STEPS, HEAD_DEPTH), np.float32))
            binding.bind_ortvalue_input(port.name, cache)
            binding.bind_ortvalue_output(port.name.replace("past_key_values", "present"), cache)
        else:
            inputs[port.name] = port.shape

    def run(feed: Feed, wanted: Sequence[str]) -> list[np.ndarray]:
        for name, values in feed.items():
            binding.bind_cpu_input(name, values)
        binding.bind_output("logits")  # It is bound last, and anew for each call, since its shape changes.
        session.run_with_iobinding(binding)
        return [binding.get_outputs()[-1].numpy()]

    return Session(inputs, ["logits"], run)


def open_decoder(engine: str, path: Path, threads: int) -> Session:
    if engine == ULNA:
        return open_ulna(path, threads, carry={"present.*": "past_key_values.*"})
    # Only GroupQueryAttention, which onnxruntime-genai exports, can extend a cache in place in ONNX Runtime.
    is_genai = path.with_name("genai_config.json").exists()
    return (open_with_shared_cache if is_genai else open_onnxruntime)(path, threads)


def time_onnx(engine: str, path: Path, threads: int, tokens: list[int]) -> Round:
    gc.disable()
    model = Model(open_decoder(engine, path, threads), clock=time.perf_counter)
    generate(Prompt(tokens[:SHORT], 3), model)  # The first calls compile, and pack the weights.
    rates: dict[tuple[str, int], float] = {}
    logits = {}
    for length, repeats in REPEATS.items():
        for _ in range(repeats):
            model.times.clear()
            logits[length] = generate(Prompt(tokens[:length], 1 + STEPS), model).values
            for phase, count in [(FIRST_TOKEN, length), (NEXT_TOKEN, 1)]:
                rate = 1e3 * count / statistics.mean(model.times[phase])
                rates[phase, length] = max(rate, rates.get((phase, length), 0))
    return Round(rates, list(logits.values()))


def time_llama_cpp(program: Path, gguf: Path, cpus: Sequence[int], timeout: float) -> Round:
    rates = {}
    for length, repeats in REPEATS.items():
        common = [program, "--model", gguf, "--threads", len(cpus), "--repetitions", repeats, "--output", "json"]
        # As on the other engines, the long prompt is run only once.
        prompt = ["--n-prompt", length, "--n-gen", 0, *(["--no-warmup"] if length == LONG else [])]
        tokens = ["--n-prompt", 0, "--n-gen", STEPS, "--n-depth", length]
        for phase, options in [(FIRST_TOKEN, prompt), (NEXT_TOKEN, tokens)]:
            (test,) = json.loads(run_program([*common, *options], cpus, timeout))
            rates[phase, length] = max(test["samples_ts"])
    return Round(rates)
