"""Writes the fuzzers' first inputs: seeds.py OUTPUT [FOLDER...]

They are the tests' TFLite and Arm NN cases, ONNX's node tests, some arrays, and the small models that tests have left
in the folders. It needs tests/python in PYTHONPATH.
"""

import hashlib
import io
import itertools
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import armnn_cases
import numpy as np
import onnx
from armnn_layers import serialize
from onnx_node_cases import load_node_cases
from operator_cases import CASES, Case, load_cases
from small_models import identity
from tflite_metadata import AXIS_LABELS, CENTER, describe, pack, tensor_metadata

# In a larger file most mutations would only change a weight.
MOST_BYTES = 8192


def tflite_cases() -> Iterator[bytes]:
    load_cases()
    for (operator, form), drawing in sorted(CASES.items()):
        for seed in range(4 if form == "float32" else 1):
            case = Case(operator, seed, form)
            drawing.draw(case)
            yield case.model.to_bytes()
    image = tensor_metadata("image", image=True, mean=[1, 2, 3], std=[4])
    boxes = tensor_metadata(box=(CENTER, [1, 0, 3, 2], True), threshold=0.5, files=[("labels", AXIS_LABELS, "en")])
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        labels = "".join(f"{k}: class {k * k}\n" for k in range(40))
        yield pack(describe(identity([1, 2, 2, 3]), [image], [boxes]), {"labels": labels}, method)


def armnn_files() -> Iterator[bytes]:
    for case in armnn_cases.CASES:
        for dtype in case.types[::2]:
            yield serialize(case, dtype)


def onnx_cases() -> Iterator[bytes]:
    """Small inputs after the first are mostly axes and sizes. As constants they are valid, and can be mutated."""
    for case in load_node_cases():
        model = onnx.load(case.path("model.onnx"))
        for k in reversed(range(1, case.inputs if case.is_plain else 0)):
            values = np.load(case.path(f"input_{k}.npy"))
            if values.nbytes <= 512 and values.dtype.kind != "V":
                model.graph.initializer.append(onnx.numpy_helper.from_array(values, model.graph.input.pop(k).name))
        yield model.SerializeToString()


def arrays() -> Iterator[bytes]:
    layouts = itertools.cycle(itertools.product("<>", "CF", [(1, 0), (2, 0), (3, 0)]))
    for code, shape in itertools.product([*"?bhiqBHIQefdF", "V2"], [(), (0, 2), (5,), (2, 1, 3), (3, 9, 2, 2)]):
        byte_order, axis_order, version = next(layouts)
        dtype = np.dtype(code).newbyteorder(byte_order)
        file = io.BytesIO()
        np.lib.format.write_array(file, np.zeros(shape, dtype, axis_order), version)
        yield file.getvalue()


def left_in(folders: list[Path], kind: str) -> Iterator[bytes]:
    for folder in folders:
        for path in folder.rglob(f"*.{kind}"):
            if path.is_file() and path.stat().st_size <= MOST_BYTES:
                yield path.read_bytes()


def main() -> None:
    output, *folders = map(Path, sys.argv[1:])
    kinds = {"tflite": tflite_cases(), "armnn": armnn_files(), "onnx": onnx_cases(), "npy": arrays()}
    for kind, made in kinds.items():
        (output / kind).mkdir(parents=True, exist_ok=True)
        # The tests' own arrays are many and alike.
        for content in itertools.chain(made, left_in(folders, kind) if kind != "npy" else []):
            if len(content) <= MOST_BYTES:
                (output / kind / hashlib.sha1(content).hexdigest()).write_bytes(content)


if __name__ == "__main__":
    main()
