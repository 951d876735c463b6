"""Results as Markdown and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from peers import PEERS
from results import LOAD, MEMORY, TIME, ULNA, Result, geometric_mean


@dataclass
class Setup:
    cpu: str
    versions: dict[str, str]
    threads: list[int]
    rounds: int
    seconds: float


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Columns are padded so that the table also reads in a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def mean_cell(values: Sequence[float | None]) -> str:
    known = sum(value is not None for value in values)
    if not known:
        return "-"
    return f"**{ratio(geometric_mean(values))}**" + (f" ({known} of {len(values)})" if known < len(values) else "")


def peers_of(results: Sequence[Result]) -> list[str]:
    return [name for name in PEERS if any(m.engine == name for result in results for m in result.measurements)]


def times_table(results: Sequence[Result], threads: int) -> str:
    columns = [(name, format) for name in peers_of(results) for format in PEERS[name].formats]
    titles = [f"{name}, {format}" if len(PEERS[name].formats) > 1 else name for name, format in columns]
    rows = [["model", *titles, "Ulna", "Ulna's formats", "speed", "Ulna's error"]]

    def ms(value: float | None) -> str:
        return "-" if value is None else f"{value:.{2 if value >= 1 else 4}f}"

    for result in results:
        ulna, peers = result.timed(threads, ULNA), result.timed(threads, *PEERS)
        times = {
            (m.engine, m.format): ms(m.best(TIME))
            + (f" ({m.error:.0%}{'*' * m.saturates})" if result.quantized else "")
            for m in peers
        }
        cells = [times.get(column, "-") for column in columns]
        cells += [ms(result.figure(ULNA, threads)), ", ".join(m.format for m in ulna) or "none"]
        error = f"{max(m.error for m in ulna):.1e}" if ulna else "-"
        rows.append([result.model, *cells, ratio(result.advantage(threads)), error])
    rows.append(["geometric mean", *[""] * (len(columns) + 2), mean_cell([r.advantage(threads) for r in results]), ""])
    return table(rows)


def scaling_table(results: Sequence[Result], threads: int) -> str:
    engines = [*peers_of(results), ULNA]
    rows = [[r.model, *(ratio(r.scaling(engine, threads)) for engine in engines)] for r in results]
    means = [mean_cell([r.scaling(engine, threads) for r in results]) for engine in engines]
    return table([["model", *engines], *rows, ["geometric mean", *means]])


def cost_table(results: Sequence[Result], threads: int, figure: str, unit: float) -> str:
    engines = [*peers_of(results), ULNA]
    rows = [["model", *engines, "best peer over Ulna"]]
    for result in results:
        values = [result.figure(engine, threads, figure) for engine in engines]
        cells = ["-" if value is None else f"{value / unit:.1f}" for value in values]
        rows.append([result.model, *cells, ratio(result.advantage(threads, figure))])
    rows.append(["geometric mean", *[""] * len(engines), mean_cell([r.advantage(threads, figure) for r in results])])
    return table(rows)


def scaled_counts(setup: Setup) -> list[int]:
    return [threads for threads in setup.threads if threads > 1 and 1 in setup.threads]


def to_markdown(setup: Setup, results: Sequence[Result]) -> str:
    levels = {r["isa"] for result in results for m in result.measurements if m.engine == ULNA for r in m.rounds}
    engines = [f"{name} {version}" for name, version in setup.versions.items()]
    engines += [f"Ulna at {level}" for level in sorted(levels)]
    references = " or, without a TFLite file, ".join(sorted({result.reference for result in results}))
    parts = [
        f"{setup.cpu}. {', '.join(engines)}.",
        f"Times are in ms: the median of the best of {setup.rounds} interleaved rounds of {setup.seconds:g} s.\n"
        "*Speed* is the fastest peer's time over Ulna's, in the slower of Ulna's formats: above 1, Ulna is faster.\n"
        f"Errors are the largest relative L2 distance from {references}.",
    ]
    if any(result.quantized for result in results):
        parts += [
            "A peer's error follows its time. One with a star may saturate on this CPU, and is left out of the speed."
        ]
    for threads in setup.threads:
        parts += [f"### {threads} thread{'s' * (threads > 1)}", times_table(results, threads)]
    for threads in scaled_counts(setup):
        parts += [f"### Speed-up from 1 thread to {threads}", scaling_table(results, threads)]
    parts += ["### From the file to the first result, in ms", cost_table(results, setup.threads[0], LOAD, 1)]
    parts += ["### Peak resident memory, in MiB", cost_table(results, setup.threads[0], MEMORY, 2**20)]
    return "\n\n".join(parts)


def to_json(setup: Setup, results: Sequence[Result]) -> str:
    records = [asdict(result) for result in results]
    for measurement in (m for record in records for m in record["measurements"]):
        if measurement["refusal"] is not None or math.isinf(measurement["error"]):
            measurement["error"] = None
    speed = {threads: geometric_mean(r.advantage(threads) for r in results) for threads in setup.threads}
    scaling = {
        threads: {engine: geometric_mean(r.scaling(engine, threads) for r in results) for engine in [*PEERS, ULNA]}
        for threads in scaled_counts(setup)
    }
    return json.dumps({**asdict(setup), "speed": speed, "scaling": scaling, "results": records}, indent=1) + "\n"
