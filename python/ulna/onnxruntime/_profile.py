"""The file that `enable_profiling` asks for. It times whole runs: ulna.Engine.profile() times the layers."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Profiler:
    """Collects events in Chrome's trace format, under the names that ONNX Runtime gives them."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns // 10**6 % 1000:03}.json"
        self._events: list[dict[str, Any]] = []

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        before = time.time_ns()
        yield
        times = {"ts": (before - self.start_ns) // 1000, "dur": (time.time_ns() - before) // 1000}
        place = {"pid": os.getpid(), "tid": threading.get_native_id()}
        self._events.append({"cat": "Session", "ph": "X", "name": name, "args": {}, **place, **times})

    def save(self) -> str:
        with open(self._path, "w", encoding="utf-8") as file:
            json.dump(self._events, file)
        return self._path
