"""The float16 form of each operator that has no cases of its own for it, made from a case of its float32 form."""

import numpy as np
from cases_detection import clear_unwritten
from flatbuffers import flexbuffers
from operator_cases import CASES, Case, Drawing, Tolerance
from oracle import run_litert
from tflite_builder import schema


def to_half(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.clip(values, -60000, 60000), np.float16) if values.dtype == np.float32 else values


def in_float16(c: Case) -> Tolerance:
    """LiteRT lacks many of these forms, and rounds each step of others. So its float32 kernel judges, on the same
    float16 numbers."""
    c.form = c.dtype = "float32"
    tolerance = CASES[c.operator, "float32"].draw(c)
    floats = [tensor for tensor in c.graph.table.tensors if tensor.type == schema.TensorType.FLOAT32]
    buffers = [c.model.table.buffers[tensor.buffer] for tensor in floats if tensor.buffer]
    halves = [to_half(buffer.data.view(np.float32)) for buffer in buffers]
    c.inputs = [to_half(values) for values in c.inputs]

    for buffer, values in zip(buffers, halves, strict=True):
        buffer.data = values.astype(np.float32).view(np.uint8)
    widened = [values.astype(np.float32) if values.dtype == np.float16 else values for values in c.inputs]
    results = run_litert(c.model.to_bytes(), widened, reference=c.reference)
    if c.operator == "TFLite_Detection_PostProcess":
        clear_unwritten(results, flexbuffers.Loads(bytes(c.graph.table.operators[-1].customOptions)))
    with np.errstate(over="ignore"):
        c.expected = [values.astype(np.float16) if values.dtype == np.float32 else values for values in results]

    for buffer, values in zip(buffers, halves, strict=True):
        buffer.data = values.view(np.uint8)
    for tensor in floats:
        tensor.type = schema.TensorType.FLOAT16
    # One rounding of the result. A state is rounded too as it passes between operators: by 2^-9 if it is below 8.
    state = 2**-9 if c.operator.endswith(("LSTM", "RNN", "SVDF")) else 0
    return Tolerance(tolerance.relative + 2**-10, tolerance.absolute + 2**-24 + state, tolerance.steps)


def register_halves() -> None:
    for name, form in list(CASES):
        if form == "float32":
            CASES.setdefault((name, "float16"), Drawing(in_float16, False, 3))
