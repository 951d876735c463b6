#!/usr/bin/env python3
"""Runs the tool on seeded damaged copies of models, and fails unless each gives a result or a clear error.

A model's inputs are the files input_*.npy beside it. Small ones, which may be indices or sizes, are damaged too.
Without them, and for one copy in four, the tool makes its own. Copies that fail are kept. It needs the Python packages
of the tests.
"""

import argparse
import functools
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

MEMORY_CAP = 4 << 30
SECONDS_CAP = 20
# A constant of this size or less is likely to be a shape, an axis or a padding, and not a weight.
SMALL_BYTES = 128
EDGES = [0, 1, 2, 3, -1, -2, 7, 9, 127, 128, 255, 4096, 65536, 2**24, 2**30, 2**31 - 1, -(2**31)]
WIDE_EDGES = [2**31, 2**32, 2**32 + 1, 2**62, 2**63 - 1, -(2**63)]
REAL_EDGES = [0.0, -1.0, 1e-38, 1e9, 3e38, float("inf"), float("nan")]


def other_integer(rng: random.Random, old: int, bits: int) -> int:
    near = [old + 1, old - 1, old * 2, old // 2, -old]
    new = rng.choice(near if rng.random() < 0.4 else EDGES + WIDE_EDGES * (bits == 64))
    half = 1 << bits - 1
    return (new + half) % (2 * half) - half


def change_element(rng: random.Random, values: np.ndarray) -> None:
    at = rng.randrange(values.size)
    if values.dtype.kind == "f":
        values[at] = rng.choice(REAL_EDGES)
    else:
        signed = values.view(f"i{values.itemsize}")
        signed[at] = other_integer(rng, int(signed[at]), 8 * values.itemsize)


class TfLiteDamager:
    """Changes numbers where they lie, so that the file is still a valid flatbuffer more often than not."""

    def __init__(self, content: bytes) -> None:
        self.original = content
        self.content = bytearray(content)
        model = schema.Model.GetRootAs(self.content)
        self.places: dict[str, list[np.ndarray]] = {}
        for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
            self.note("terminals", graph.InputsAsNumpy(), graph.OutputsAsNumpy())
            for tensor in map(graph.Tensors, range(graph.TensorsLength())):
                self.note("shapes", tensor.ShapeAsNumpy())
                self.note("tensors", *self.fields(tensor._tab))
                if scales := tensor.Quantization():
                    self.note("scales", scales.ScaleAsNumpy(), scales.ZeroPointAsNumpy())
                buffer = model.Buffers(tensor.Buffer())
                if 0 < buffer.DataLength() <= SMALL_BYTES and buffer.DataLength() % 4 == 0:
                    self.note("constants", buffer.DataAsNumpy().view(np.int32))
            for op in map(graph.Operators, range(graph.OperatorsLength())):
                self.note("edges", op.InputsAsNumpy(), op.OutputsAsNumpy())
                self.note("operators", *self.fields(op._tab), op.CustomOptionsAsNumpy())
                if options := op.BuiltinOptions():
                    self.note("options", *self.fields(options))
        for code in map(model.OperatorCodes, range(model.OperatorCodesLength())):
            self.note("codes", *self.fields(code._tab))

    def note(self, kind: str, *arrays: Any) -> None:
        for values in arrays:
            if isinstance(values, np.ndarray) and values.size:
                self.places.setdefault(kind, []).append(values)

    def fields(self, table: Any) -> Iterator[np.ndarray]:
        """A table does not tell its fields' types, so each is taken as a byte and, if it is aligned, as a word."""
        for offset in filter(None, map(table.Offset, range(4, 40, 2))):
            at = table.Pos + offset
            yield np.frombuffer(self.content, np.int8, 1, at)
            if at % 4 == 0 and at + 4 <= len(self.content):
                yield np.frombuffer(self.content, np.int32, 1, at)

    def damage(self, rng: random.Random, changes: int) -> bytes:
        self.content[:] = self.original
        for _ in range(changes):
            change_element(rng, rng.choice(self.places[rng.choice(list(self.places))]))
        return bytes(self.content)


class OnnxDamager:
    """Changes the parsed model, and writes a valid protocol buffer."""

    def __init__(self, content: bytes) -> None:
        self.original = content

    def graphs(self, graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
        yield graph
        for inner in (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
            yield from self.graphs(inner)

    def change(self, rng: random.Random, model: onnx.ModelProto) -> None:
        """Throws IndexError if the model has nothing of the kind that it draws."""
        graphs = list(self.graphs(model.graph))
        nodes = [node for graph in graphs for node in graph.node]
        attributes = [attribute for node in nodes for attribute in node.attribute]
        tensors = [tensor for graph in graphs for tensor in graph.initializer]
        tensors += [attribute.t for attribute in attributes if attribute.HasField("t")]
        node = rng.choice(nodes)
        match rng.choice(["attribute", "constant"] * 3 + ["dims", "type", "input", "edge", "drop", "op", "opset"]):
            case "attribute":
                attribute = rng.choice(attributes)
                attribute.i, attribute.f = other_integer(rng, attribute.i, 64), rng.choice(REAL_EDGES)
                if attribute.ints:
                    self.change_item(rng, attribute.ints)
            case "constant":
                kinds = (onnx.TensorProto.INT64, onnx.TensorProto.INT32, onnx.TensorProto.FLOAT)
                tensor = rng.choice([t for t in tensors if t.data_type in kinds and 0 < np.prod(t.dims) <= 16])
                values = onnx.numpy_helper.to_array(tensor).copy()
                change_element(rng, values.reshape(-1))
                tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
            case "dims":
                tensor = rng.choice([t for t in tensors if len(t.dims) > 1])
                tensor.dims[:] = rng.sample(list(tensor.dims), len(tensor.dims))
            case "type":
                rng.choice(model.graph.input).type.tensor_type.elem_type = rng.randrange(18)
            case "input":
                size = rng.choice(rng.choice(model.graph.input).type.tensor_type.shape.dim)
                size.dim_value = other_integer(rng, size.dim_value, 64)
            case "edge":
                node.input[rng.choice(range(len(node.input)))] = rng.choice([*rng.choice(nodes).input, ""])
            case "drop":
                del rng.choice([items for items in (node.input, node.output, node.attribute) if items])[-1]
            case "op":
                node.op_type = rng.choice(nodes).op_type
            case "opset":
                rng.choice(model.opset_import).version = rng.randrange(26)

    @staticmethod
    def change_item(rng: random.Random, items: Any) -> None:
        at = rng.randrange(len(items))
        if rng.random() < 0.1:
            del items[at]
        else:
            items[at] = other_integer(rng, items[at], 64)

    def damage(self, rng: random.Random, changes: int) -> bytes:
        model = onnx.load_from_string(self.original)
        while changes > 0:
            try:
                self.change(rng, model)
                changes -= 1
            except IndexError:
                continue
        return bytes(model.SerializeToString())


def damage_bytes(rng: random.Random, original: bytes) -> bytes:
    """Cuts the file, or overwrites bytes near its ends, which is where writers put most of the structure."""
    if rng.random() < 0.25:
        return original[: rng.randrange(len(original))]
    content = bytearray(original)
    for _ in range(rng.choice([1, 4, 16])):
        depth = int(len(content) * rng.random() ** 4)
        content[rng.choice([depth, -1 - depth])] = rng.randrange(256)
    return bytes(content)


@functools.cache
def get_damager(model: Path) -> TfLiteDamager | OnnxDamager:
    return (OnnxDamager if model.suffix == ".onnx" else TfLiteDamager)(model.read_bytes())


def write_copy(rng: random.Random, model: Path, folder: Path) -> list[str]:
    """Gives the tool's arguments, for a run from that folder."""
    damager = get_damager(model)
    inputs = {file.name: np.load(file) for file in sorted(model.parent.glob("input_*.npy"))}
    small = [x for x in inputs.values() if 0 < x.nbytes <= SMALL_BYTES and x.itemsize >= 4 and x.dtype.kind in "fi"]
    if small and rng.random() < 0.3:
        change_element(rng, rng.choice(small).reshape(-1))
        content = damager.original
    elif rng.random() < 0.2:
        content = damage_bytes(rng, damager.original)
    else:
        content = damager.damage(rng, rng.choice([1, 1, 2, 3]))
    copy = folder / f"damaged{model.suffix}"
    copy.write_bytes(content)
    if not inputs or rng.random() < 0.25:
        return ["bench", copy.name, "--iterations", "1"]
    for name, values in inputs.items():
        np.save(folder / name, values)
    return ["run", copy.name, *(word for name in inputs for word in ("-i", name))]


def judge(command: list[str], folder: Path) -> tuple[str, str]:
    """Gives the outcome and the tool's message."""
    capped = ["prlimit", f"--as={MEMORY_CAP}", "--core=0", *command]
    try:
        done = subprocess.run(capped, cwd=folder, capture_output=True, timeout=SECONDS_CAP)
    except subprocess.TimeoutExpired:
        return "hang", ""
    message = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0:
        return "crash", signal.Signals(-done.returncode).name
    if done.returncode == 0:
        return "result", ""
    # An exception of the standard library's gives its own words, which do not name the file.
    is_clear = done.returncode == 1 and "ulna: error: " in message and "damaged." in message
    return "error" if is_clear else "unclear", message


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--tool", type=Path, default=Path("build/ulna"))
    parser.add_argument("--options", default="", help="more words for the tool")
    parser.add_argument("--copies", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first copy; each has the next")
    parser.add_argument("--keep", type=Path, default=Path("build/damaged"), help="the folder for copies that fail")
    arguments = parser.parse_args()

    # Small models are drawn more often, since a large one has more weights but hardly more kinds of structure.
    weights = [path.stat().st_size ** -0.25 for path in arguments.models]
    outcomes: Counter[str] = Counter()
    slowest = 0.0
    for seed in range(arguments.seed, arguments.seed + arguments.copies):
        rng = random.Random(seed)
        [model] = rng.choices(arguments.models, weights)
        with tempfile.TemporaryDirectory() as folder:
            words = write_copy(rng, model, Path(folder)) + shlex.split(arguments.options)
            start = time.monotonic()
            outcome, message = judge([str(arguments.tool.absolute()), *words], Path(folder))
            slowest = max(slowest, time.monotonic() - start)
            outcomes[outcome] += 1
            if outcome not in ("result", "error"):
                kept = shutil.copytree(folder, arguments.keep / str(seed), dirs_exist_ok=True)
                print(f"{outcome} in {kept}, from {model}: {shlex.join(words)}: {message[:200]}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()), f"(slowest: {slowest:.1f} s)")
    return int(bool(outcomes.keys() - {"result", "error"}))


if __name__ == "__main__":
    sys.exit(main())
