#!/usr/bin/env python3
"""Times ulna.FrameConverter against OpenCV, on one thread: a 1280 x 720 frame becomes a 224 x 224 input."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import ulna
from machine import cpu_name
from onnx import TensorProto, helper
from report import table

WIDTH, HEIGHT, SIDE = 1280, 720, 224
SIZE = (SIDE, SIDE)
FRAMES, ROUNDS = 32, 21
# Each format's shape, and the call that OpenCV needs before it can resize.
FORMATS = {
    "bgr": ((HEIGHT, WIDTH, 3), None),
    "nv12": ((HEIGHT * 3 // 2, WIDTH), cv2.COLOR_YUV2BGR_NV12),
    "yuyv": ((HEIGHT, WIDTH, 2), cv2.COLOR_YUV2BGR_YUYV),
}

Array = np.ndarray[Any, np.dtype[Any]]
Way = Callable[[Array], Array]


def make_converter(layout: str) -> ulna.FrameConverter:
    shape = [{"N": 1, "C": 3}.get(axis, SIDE) for axis in layout]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    return ulna.FrameConverter(ulna.load(model.SerializeToString(), threads=1), mean=127.5, std=127.5)


def list_opencv_ways(code: int | None, layout: str) -> list[Way]:
    """Each resizes first and swaps the colours afterwards, which is the quicker order."""

    def to_bgr(frame: Array) -> Array:
        return frame if code is None else cv2.cvtColor(frame, code)

    def by_blob(frame: Array) -> Array:
        blob = cv2.dnn.blobFromImage(to_bgr(frame), 1 / 127.5, SIZE, (127.5,) * 3, swapRB=True)
        return blob if layout == "NCHW" else np.ascontiguousarray(blob.transpose(0, 2, 3, 1))

    def by_steps(frame: Array) -> Array:
        small = cv2.cvtColor(cv2.resize(to_bgr(frame), SIZE), cv2.COLOR_BGR2RGB)
        values = (small.transpose(2, 0, 1) if layout == "NCHW" else small).astype(np.float32, order="C")
        values *= np.float32(1 / 127.5)
        values -= np.float32(1)
        return values[None]

    return [by_blob, by_steps]


def time_ways(ways: list[Way], frames: list[Array]) -> list[float]:
    """Each way's median in milliseconds. They take turns, so that a change in the machine's speed hits all alike."""
    rounds: list[list[float]] = [[] for _ in ways]
    for _ in range(ROUNDS):
        for way, times in zip(ways, rounds, strict=True):
            start = time.perf_counter()
            for frame in frames:
                way(frame)
            times.append((time.perf_counter() - start) / len(frames) * 1e3)
    return [statistics.median(times) for times in rounds]


def compare(name: str, layout: str) -> list[str]:
    shape, code = FORMATS[name]
    random = np.random.default_rng(0)
    frames = [random.integers(0, 256, shape, np.uint8) for _ in range(FRAMES)]
    convert = make_converter(layout)
    ways: list[Way] = [lambda frame: convert(frame, name)[0], *list_opencv_ways(code, layout)]
    worst = max(np.abs(way(frames[0]) - ways[0](frames[0])).max() for way in ways) * 127.5
    row = [name.upper(), layout]
    # A camera's frame comes from memory, and a decoder's may still be in the cache.
    for chosen in (frames, frames[:1] * FRAMES):
        ours, *theirs = time_ways(ways, chosen)
        row += [f"{ours:.3f}", f"{min(theirs):.3f}", f"{min(theirs) / ours:.2f}"]
    return [*row, f"{worst:.2f}"]


def main() -> None:
    cv2.setNumThreads(1)
    print(f"{cpu_name()}, OpenCV {cv2.__version__}\n")
    heading = ["frame", "input", "Ulna, ms", "OpenCV, ms", "speed", "cached: Ulna", "OpenCV", "speed", "worst, levels"]
    print(table([heading, *(compare(name, layout) for name in FORMATS for layout in ("NHWC", "NCHW"))]))


if __name__ == "__main__":
    main()
