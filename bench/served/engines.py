"""Each engine behind one interface. An engine is imported only when a model is opened on it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import peers
from results import ULNA

ONNX_RUNTIME, OPENVINO = "ONNX Runtime", "OpenVINO"
Feed = dict[str, np.ndarray]


class Session(NamedTuple):
    inputs: dict[str, Any]  # the declared shapes, in the model's order
    outputs: list[str]
    run: Callable[[Feed, Sequence[str]], list[np.ndarray]]  # It returns the named outputs.
    reset: Callable[[], None] = lambda: None  # It empties a cache that the session keeps itself.


def open_ulna(path: Path, threads: int = 1, carry: Mapping[str, str] | None = None) -> Session:
    import ulna

    engine = ulna.load(path, threads=threads, carry=carry)

    def run(feed: Feed, wanted: Sequence[str]) -> list[np.ndarray]:
        outputs = engine.run_named(feed, wanted)
        return [outputs[name] for name in wanted]

    inputs = {spec.name: spec.shape for spec in engine.inputs}
    return Session(inputs, [spec.name for spec in engine.outputs], run, engine.reset_state)


def open_onnxruntime(path: Path, threads: int = 1) -> Session:
    session = peers.open_onnxruntime(str(path), threads)
    inputs = {port.name: port.shape for port in session.get_inputs()}
    return Session(inputs, [port.name for port in session.get_outputs()], lambda feed, names: session.run(names, feed))


def open_openvino(path: Path) -> Session:
    import openvino

    model = openvino.Core().compile_model(str(path), "CPU", peers.openvino_options(threads=1))
    request = model.create_infer_request()

    def run(feed: Feed, wanted: Sequence[str]) -> list[np.ndarray]:
        outputs = request.infer(feed, share_inputs=True)
        return [outputs[name] for name in wanted]

    inputs = {port.any_name: [size.get_min_length() for size in port.partial_shape] for port in model.inputs}
    return Session(inputs, [port.any_name for port in model.outputs], run)


class Engine(NamedTuple):
    module: str
    open: Callable[[Path], Session]


ENGINES = {
    ONNX_RUNTIME: Engine("onnxruntime", open_onnxruntime),
    OPENVINO: Engine("openvino", open_openvino),
    ULNA: Engine("ulna", open_ulna),
}
