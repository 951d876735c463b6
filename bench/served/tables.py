"""Comparisons as Markdown and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict

from report import ratio, table
from results import LOAD, MEMORY, ULNA

from .comparison import Comparison
from .engines import ONNX_RUNTIME
from .rounds import EXTRA, EXTRA_SHARE, NEW_SHAPES


def new_shape_cell(result: Comparison, phase: str) -> str:
    extra, share, count = (result.new_shape(phase, figure) for figure in (EXTRA, EXTRA_SHARE, NEW_SHAPES))
    return "-" if extra is None else f"{extra:+.2f} ({share:+.1%}) of {count:.0f}"


def times_table(results: Sequence[Comparison], engines: Sequence[str]) -> str:
    rows = [["workload", *engines, "speed", "new shape"]]
    for result in results:
        for phase in result.phases():
            name = result.workload + (f", {phase}" if len(result.phases()) > 1 else "")
            times = [ratio(result.time(engine, phase)) for engine in engines]
            rows.append([name, *times, ratio(result.speed(phase)), new_shape_cell(result, phase)])
    return table(rows)


def agreement_cell(result: Comparison) -> str:
    if not (result.measurements[ULNA].rounds and result.measurements[ONNX_RUNTIME].rounds):
        return "-"
    same, count = result.same_tokens
    return f"{result.measurements[ULNA].error:.1e}" + (f"; the first {same} of {count} tokens agree" if count else "")


def costs_table(results: Sequence[Comparison], engines: Sequence[str]) -> str:
    columns = [(engine, *cost) for cost in [("start", LOAD, 1), ("MiB", MEMORY, 2**20)] for engine in engines]
    rows = [["workload", *(f"{engine}, {title}" for engine, title, _, _ in columns), "Ulna's error"]]
    for result in results:
        costs = [(result.measurements[engine], figure, unit) for engine, _, figure, unit in columns]
        cells = [f"{m.best(figure) / unit:.0f}" if m.rounds else "-" for m, figure, unit in costs]
        rows.append([result.workload, *cells, agreement_cell(result)])
    return table(rows)


def to_markdown(cpu: str, versions: dict[str, str], rounds: int, results: Sequence[Comparison]) -> str:
    parts = [
        f"{cpu}. {', '.join(f'{engine} {version}' for engine, version in versions.items())}.",
        f"Times are in ms, on one thread: the mean CPU time of a call, in the best of {rounds} interleaved rounds.\n"
        "*Speed* is ONNX Runtime's time over Ulna's: above 1, Ulna is faster.\n"
        "*New shape* is how much longer Ulna takes for new input shapes than for their repeat: the median of so many.",
        "### Served workloads",
        times_table(results, list(versions)),
        "### From the files to the first answer in ms, and peak resident memory",
        costs_table(results, list(versions)),
    ]
    return "\n\n".join(parts)


def to_json(cpu: str, versions: dict[str, str], rounds: int, results: Sequence[Comparison]) -> str:
    records = [{**asdict(r), "speed": {phase: r.speed(phase) for phase in r.phases()}} for r in results]
    for record in records:
        for measurement in record["measurements"].values():
            is_checked = measurement["rounds"] and record["measurements"][ONNX_RUNTIME]["rounds"]
            if not is_checked or math.isinf(measurement["error"]):
                measurement["error"] = None
    return json.dumps({"cpu": cpu, "versions": versions, "rounds": rounds, "results": records}, indent=1) + "\n"
