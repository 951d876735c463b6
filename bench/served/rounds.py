"""One round: what an engine's process is given, what it does, and what it reports."""

import gc
import importlib
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from peers import resident_bytes
from results import LOAD, MEMORY, ULNA

from .catalog import WORKLOADS
from .engines import ENGINES
from .timing import Answer, Model, RepeatingModel

# The figures of each phase.
MEAN, EXTRA, EXTRA_SHARE, NEW_SHAPES = "mean_ms", "new_shape_ms", "new_shape_share", "new_shapes"


class Job(NamedTuple):
    workload: str
    paths: list[Path]
    requests: Sequence[Any]
    engine: str = ULNA
    repeats: bool = False  # Whether to time new shapes against their repeats.


class Round(NamedTuple):
    figures: dict[str, Any]  # LOAD, MEMORY and, under "phases", those of each phase
    answers: list[Answer]


def summarise_pairs(times: Sequence[float]) -> dict[str, float]:
    pairs = list(zip(times[::2], times[1::2], strict=True))
    return {
        EXTRA: statistics.median(first - repeat for first, repeat in pairs),
        EXTRA_SHARE: statistics.median(first / repeat - 1 for first, repeat in pairs),
        NEW_SHAPES: len(pairs),
    }


def run_round(job: Job) -> Round:
    engine, serve = ENGINES[job.engine], WORKLOADS[job.workload].serve
    importlib.import_module(engine.module)  # Python and the engine's libraries are its idle process.
    gc.disable()
    idle, start = resident_bytes("VmRSS"), time.process_time()
    models = [(RepeatingModel if job.repeats else Model)(engine.open(path)) for path in job.paths]
    answers = [serve(job.requests[0], *models)]
    load_ms = 1e3 * (time.process_time() - start)
    for model in models:
        model.times.clear()
    answers += [serve(request, *models) for request in job.requests[1:]]
    phases = {
        phase: summarise_pairs(times) if job.repeats else {MEAN: statistics.mean(times)}
        for model in models
        for phase, times in model.times.items()
    }
    return Round({LOAD: load_ms, MEMORY: resident_bytes("VmHWM") - idle, "phases": phases}, answers)
