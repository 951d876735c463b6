"""Adds TFLITE_METADATA and packed files to a model. A table is a dictionary from field numbers to values."""

import io
import zipfile

import flatbuffers
import numpy as np
from tflite_builder import Model, table

AXIS_LABELS, VALUE_LABELS, VOCABULARY = 2, 3, 5
CORNERS, UPPER_LEFT, CENTER = 1, 2, 3


def _write(builder, value) -> int:
    if isinstance(value, str | bytes):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_write(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {slot: _write(builder, x) for slot, x in value.items() if not isinstance(x, int | float)}
    builder.StartObject(max(value, default=0) + 1)
    for slot, x in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            (builder.PrependUint8Slot if isinstance(x, int) else builder.PrependFloat32Slot)(slot, x, 0)
    return builder.EndObject()


def tensor_metadata(name="", *, mean=None, std=None, threshold=None, files=(), image=False, box=None) -> dict:
    """Each file is its name, type and locale. A box is its kind, its order and whether it is in pixels."""
    units = [{0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}] if mean is not None else []
    units += [{0: 3, 1: {0: threshold}}] if threshold is not None else []
    content = {0: 3, 1: {0: np.uint32(box[1]), 1: box[0], 2: int(box[2])}} if box else {0: 2 if image else 1, 1: {}}
    return {0: name, 3: content, 4: units, 6: [{0: file, 2: kind, 3: locale} for file, kind, locale in files]}


def pack(content: bytes, files: dict, method=zipfile.ZIP_STORED) -> bytes:
    whole = io.BytesIO(content)
    with zipfile.ZipFile(whole, "a", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return whole.getvalue()


def describe(model: Model, inputs=(), outputs=(), files=None, description="") -> bytes:
    builder = flatbuffers.Builder(0)
    graph = {1: "the graph", 2: list(inputs), 3: list(outputs)}
    builder.Finish(_write(builder, {0: "a name", 1: description, 2: "v7", 3: [graph], 4: "us", 5: "MIT"}), b"M001")
    entry = table("Metadata", name="TFLITE_METADATA", buffer=model.buffer(bytes(builder.Output())))
    model.table.metadata = [*(model.table.metadata or []), entry]
    return pack(model.to_bytes(), files) if files else model.to_bytes()
