#!/usr/bin/env python3
"""What a call from Python adds to a run: the time of engine.run() on a tiny model, less that of `ulna bench`.

`ulna bench` writes into buffers of its own, so making the outputs counts as Python's cost. A second table has the whole
time of InferenceSession.run(), in ulna.onnxruntime and in ONNX Runtime. It needs onnx and onnxruntime.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx
import onnxruntime
import ulna
import ulna.onnxruntime
from onnx import helper

CALLS, REPEATS = 2000, 25


def write_model(path: Path, tensors: int) -> None:
    """Negates each of so many inputs."""
    inputs, outputs = (
        [helper.make_tensor_value_info(f"{side}{k}", onnx.TensorProto.FLOAT, [1, 16]) for k in range(tensors)]
        for side in "xy"
    )
    nodes = [helper.make_node("Neg", [f"x{k}"], [f"y{k}"]) for k in range(tensors)]
    graph = helper.make_graph(nodes, "tiny", inputs, outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10), path)


def time_tool(path: Path) -> float:
    command = [sys.executable, "-m", "ulna", "bench", str(path), "--threads", "1", "--seconds", "0.3", "--json"]
    return float(json.loads(subprocess.check_output(command))["median_ms"]) * 1e3


def time_python(path: Path, statement: str) -> float:
    engine = ulna.load(path, threads=1)
    named = {spec.name: np.ones((1, 16), np.float32) for spec in engine.inputs}
    names = {"engine": engine, "named": named, "arrays": tuple(named.values())}
    return time_statement(statement, names)


def time_session(path: Path, interface: ModuleType) -> float:
    options = interface.SessionOptions()
    options.intra_op_num_threads = 1
    session = interface.InferenceSession(path, options)
    feed = {spec.name: np.ones((1, 16), np.float32) for spec in session.get_inputs()}
    return time_statement("session.run(None, feed)", {"session": session, "feed": feed})


def time_statement(statement: str, names: dict[str, Any]) -> float:
    return statistics.median(timeit.repeat(statement, number=CALLS, repeat=REPEATS, globals=names)) / CALLS * 1e6


def main() -> None:
    print("inputs and outputs | C++, us | added by position | added by name")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tiny.onnx")
        for tensors in (1, 4):
            write_model(path, tensors)
            native = time_tool(path)
            added = [time_python(path, call) - native for call in ("engine.run(*arrays)", "engine.run(**named)")]
            print(f"{tensors:10} of each | {native:7.2f} | {added[0]:17.2f} | {added[1]:13.2f}")
        print("\ninputs and outputs | ulna.onnxruntime, us | ONNX Runtime, us")
        for tensors in (1, 4):
            write_model(path, tensors)
            ours, theirs = (time_session(path, interface) for interface in (ulna.onnxruntime, onnxruntime))
            print(f"{tensors:10} of each | {ours:20.2f} | {theirs:16.2f}")


if __name__ == "__main__":
    main()
