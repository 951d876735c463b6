"""What is timed: a model in one or more formats, with the same input values laid out for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter

TFLITE, ONNX = "TFLite", "ONNX"
QUANTIZED_ONNX_OPERATORS = ("Quantize", "Dequantize", "QLinear", "Integer", "NBits")


@dataclass
class ModelFile:
    format: str
    path: Path
    inputs: list[Path]
    output_quantization: list[tuple[float, int]] = field(default_factory=list)
    transposed: bool = False  # NCHW, where the model's other format is NHWC

    def read_outputs(self, folder: Path) -> list[np.ndarray]:
        """The folder's output_K.npy as real values, in a layout that all of the model's formats share."""
        outputs = [np.load(path).astype(np.float64) for path in numbered(folder, "output")]
        for k, quantization in enumerate(self.output_quantization[: len(outputs)]):
            outputs[k] = dequantize(outputs[k], quantization)
        return [np.moveaxis(x, 1, -1) if self.transposed and x.ndim == 4 else x for x in outputs]


@dataclass
class Model:
    name: str
    quantized: bool
    files: list[ModelFile]  # TFLite first, where there is one


def numbered(folder: Path, prefix: str) -> list[Path]:
    paths: list[Path] = []
    while (path := folder / f"{prefix}_{len(paths)}.npy").exists():
        paths.append(path)
    return paths


def dequantize(values: np.ndarray, quantization: tuple[float, int]) -> np.ndarray:
    scale, zero = quantization
    return (values.astype(np.float64) - zero) * scale if scale else values


def seeded_input(index: int, shape: Sequence[int], dtype: Any, quantized: bool = False) -> np.ndarray:
    """Floats in -1..1, quantized values over their whole range, and 0 or 1 for the rest, which may be indices."""
    random = np.random.default_rng(index)
    if np.issubdtype(dtype, np.floating):
        return np.asarray(random.uniform(-1, 1, shape), dtype)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if quantized else (0, 1)
    return np.asarray(random.integers(low, high + 1, shape), dtype)


def save_inputs(inputs: Sequence[np.ndarray], folder: Path) -> list[Path]:
    folder.mkdir()
    for k, values in enumerate(inputs):
        np.save(folder / f"input_{k}.npy", values.copy(order="C"))
    return numbered(folder, "input")


def open_tflite(name: str, path: Path, scratch: Path) -> Model:
    interpreter = Interpreter(str(path))
    inputs = numbered(path.parent, "input")
    if not inputs:
        details = enumerate(interpreter.get_input_details())
        seeded = [seeded_input(k, d["shape"], d["dtype"], d["quantization"][0] != 0) for k, d in details]
        inputs = save_inputs(seeded, scratch / TFLITE)
    quantized = any(len(d["quantization_parameters"]["scales"]) for d in interpreter.get_tensor_details())
    output_quantization = [d["quantization"] for d in interpreter.get_output_details()]
    return Model(name, quantized, [ModelFile(TFLITE, path, inputs, output_quantization)])


def open_onnx(name: str, path: Path, scratch: Path) -> Model:
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    except Exception as error:
        raise ValueError(f"{path} is neither TFLite nor ONNX: {error}") from error
    inputs = numbered(path.parent, "input")
    if not inputs:
        weights = {tensor.name for tensor in graph.initializer}
        types = [value.type.tensor_type for value in graph.input if value.name not in weights]
        seeded = [
            seeded_input(
                k, [max(d.dim_value, 1) for d in t.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(t.elem_type)
            )
            for k, t in enumerate(types)
        ]
        inputs = save_inputs(seeded, scratch / ONNX)
    quantized = any(word in node.op_type for node in graph.node for word in QUANTIZED_ONNX_OPERATORS)
    return Model(name, quantized, [ModelFile(ONNX, path, inputs)])


def open_model(name: str, path: Path, onnx_twin: Path | None, scratch: Path) -> Model:
    """Takes input_K.npy from beside the file, or else writes seeded inputs, with free sizes at 1, under scratch.

    A twin is the TFLite file's network with one float32 NCHW input.
    """
    with path.open("rb") as file:
        is_tflite = file.read(8)[4:] == b"TFL3"
    model = (open_tflite if is_tflite else open_onnx)(name, path, scratch)
    if onnx_twin:
        quantization = Interpreter(str(path)).get_input_details()[0]["quantization"]
        image = dequantize(np.load(model.files[0].inputs[0]), quantization).astype(np.float32)
        inputs = save_inputs([np.moveaxis(image, -1, 1)], scratch / ONNX)
        model.files.append(ModelFile(ONNX, onnx_twin, inputs, transposed=True))
    return model
