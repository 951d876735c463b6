"""How many bytes a token must read, and how fast the machine can read them. Both come from Ulna's profiler."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from served.isolation import run_program
from served.text import empty_past

BEYOND_ANY_CACHE = 256 << 20


class Traffic(NamedTuple):
    first_token: float  # in bytes, with an empty cache: nearly all of it is weights
    cache_per_token: int

    def at(self, context: float) -> float:
        return self.first_token + context * self.cache_per_token


def count_traffic(path: Path) -> Traffic:
    import ulna

    engine = ulna.load(path, threads=1)
    shapes = {spec.name: spec.shape for spec in engine.inputs}
    past = empty_past(shapes)
    token = {name: np.full((1, 1), name == "attention_mask", np.int64) for name in shapes if name not in past}
    layers = engine.profile(**past, **token, iterations=1)["layers"]
    cache = sum(x.shape[1] * x.shape[3] * x.itemsize for x in past.values())
    return Traffic(sum(layer["bytes"] for layer in layers), cache)


def measure_bandwidth(cpus: Sequence[int], timeout: float) -> float:
    """In bytes a second. `ulna profile` measures it to find the limit of a layer whose tensors fit in no cache."""
    import onnx

    floats = BEYOND_ANY_CACHE // 4
    text = f'<ir_version: 8, opset_import: ["": 17]> g (float[{floats}] x) => (float[{floats}] y) {{ y = Abs(x) }}'
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(onnx.parser.parse_model(text), model := Path(scratch, "large.onnx"))
        command = [sys.executable, "-m", "ulna", "profile", model, "--threads", len(cpus), "--iterations", 1, "--json"]
        # One measurement lasts only some tens of milliseconds, so other work can spoil all of it.
        layers = [json.loads(run_program(command, cpus, timeout))["layers"][0] for _ in range(3)]
    return max(float(1e3 * layer["bytes"] / layer["limit_ms"]) for layer in layers)
