"""Gives a peer the command line of `ulna run` and `ulna bench`, whose timed calls include inputs and outputs.

Each peer is imported only in its own process, so that it meets no other's threads or allocator.
"""

import argparse
import importlib
import json
import os
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Inference = Callable[[], Sequence[Any]]
MIN_CALLS = 3


def load_litert(model: str, inputs: list[np.ndarray], threads: int) -> Inference:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model, num_threads=threads)  # XNNPACK is on by default.
    feeds = [(d["index"], x) for d, x in zip(interpreter.get_input_details(), inputs, strict=True)]
    results = [d["index"] for d in interpreter.get_output_details()]
    for index, values in feeds:
        interpreter.resize_tensor_input(index, values.shape)
    interpreter.allocate_tensors()

    def infer() -> list[Any]:
        for index, values in feeds:
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return infer


def open_onnxruntime(model: str, threads: int, exact: bool = False) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    if exact:
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load_onnxruntime(model: str, inputs: list[np.ndarray], threads: int, exact: bool = False) -> Inference:
    session = open_onnxruntime(model, threads, exact)
    feeds = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
    results = [port.name for port in session.get_outputs()]
    return lambda: list(session.run(results, feeds))


def openvino_options(threads: int) -> dict[str, object]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # The default is a 16-bit type where the CPU has one.
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # Or it would use fewer threads than asked for on sibling CPUs.
    }


def load_openvino(model: str, inputs: list[np.ndarray], threads: int) -> Inference:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    if network.is_dynamic():  # Static shapes get its faster kernels.
        network.reshape({k: openvino.PartialShape(list(x.shape)) for k, x in enumerate(inputs)})
    request = core.compile_model(network, "CPU", openvino_options(threads)).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


class Peer(NamedTuple):
    package: str
    module: str
    formats: tuple[str, ...]
    load: Callable[[str, list[np.ndarray], int], Inference]
    may_saturate: bool = False  # Its 8-bit products, on x86 without VNNI.
    quantized_only: bool = False


# The first peer that reads a model's first format gives the expected outputs.
PEERS = {
    "LiteRT": Peer("ai-edge-litert", "ai_edge_litert.interpreter", ("TFLite",), load_litert),
    "ONNX Runtime, exact": Peer(
        "onnxruntime", "onnxruntime", ("ONNX",), partial(load_onnxruntime, exact=True), quantized_only=True
    ),
    "ONNX Runtime": Peer("onnxruntime", "onnxruntime", ("ONNX",), load_onnxruntime, may_saturate=True),
    "OpenVINO": Peer("openvino", "openvino", ("TFLite", "ONNX"), load_openvino, may_saturate=True),
}


def resident_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status[field].split()[0])


def median_ms(infer: Inference, seconds: float) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < MIN_CALLS:
        infer()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("verb", choices=("run", "bench"))
    parser.add_argument("model")
    parser.add_argument("-i", dest="inputs", action="append", default=[])
    parser.add_argument("-o", dest="folder", type=Path, default=Path())
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--json", action="store_true", help="the only form")
    args = parser.parse_args()

    with os.fdopen(os.dup(1), "w") as report:
        os.dup2(2, 1)  # Whatever a peer prints must stay out of the JSON.
        peer, inputs = PEERS[args.peer], [np.load(path) for path in args.inputs]
        importlib.import_module(peer.module)  # Python and the peer's libraries are its idle process.
        idle, start = resident_bytes("VmRSS"), time.perf_counter()
        infer = peer.load(args.model, inputs, args.threads)
        outputs = infer()  # The first call allocates, packs weights and starts threads.
        load_ms = 1e3 * (time.perf_counter() - start)
        if args.verb == "bench":
            figures = {"load_ms": load_ms, "median_ms": median_ms(infer, args.seconds)}
            json.dump({**figures, "peak_rss_bytes": resident_bytes("VmHWM") - idle}, report)
        else:
            for k, values in enumerate(outputs):
                np.save(args.folder / f"output_{k}.npy", values)


if __name__ == "__main__":
    main()
