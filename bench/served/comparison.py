"""Checks and times every engine on one workload, each round in a pinned process of its own."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any

from results import ULNA, Measurement, relative_error

from .engines import ONNX_RUNTIME
from .isolation import RoundFailed, run_in_process
from .rounds import MEAN, Job, run_round
from .timing import Answer


@dataclass
class Comparison:
    workload: str
    measurements: dict[str, Measurement]  # by engine; one that has failed has a refusal
    repeats: list[dict[str, Any]] = field(default_factory=list)  # Ulna's rounds of new shapes, by phase
    same_tokens: tuple[int, int] = (0, 0)  # how many of the last request's are ONNX Runtime's, out of how many

    def phases(self) -> list[str]:
        return list({phase: 0 for m in self.measurements.values() for r in m.rounds for phase in r["phases"]})

    def time(self, engine: str, phase: str) -> float | None:
        phases = [r["phases"] for r in self.measurements[engine].rounds]
        return min((figures[phase][MEAN] for figures in phases if phase in figures), default=None)

    def speed(self, phase: str) -> float | None:
        peer, ulna = self.time(ONNX_RUNTIME, phase), self.time(ULNA, phase)
        return peer / ulna if peer and ulna else None

    def new_shape(self, phase: str, figure: str) -> float | None:
        """Of the median round, since noise can move a difference either way."""
        values = [phases[phase][figure] for phases in self.repeats if phase in phases]
        return statistics.median(values) if values else None


def count_same_tokens(answer: Answer, expected: Answer) -> tuple[int, int]:
    same = takewhile(lambda pair: pair[0] == pair[1], zip(answer.tokens, expected.tokens, strict=False))
    return len(list(same)), len(expected.tokens)


def compare(job: Job, engines: Sequence[str], rounds: int, cpu: int, timeout: float) -> Comparison:
    """Each round visits every engine, so a slow spell of the machine favours none."""
    result = Comparison(job.workload, {engine: Measurement(engine, "ONNX", threads=1) for engine in engines})
    jobs = [job._replace(engine=engine) for engine in engines] + [job._replace(engine=ULNA, repeats=True)]
    answers: dict[str, list[Answer]] = {}
    for each in jobs * rounds:
        measurement = result.measurements[each.engine]
        if measurement.refusal is not None:
            continue
        try:
            figures, answers[each.engine] = run_in_process(partial(run_round, each), [cpu], timeout)
        except RoundFailed as failure:
            measurement.refusal = str(failure)
            continue
        if each.repeats:
            result.repeats.append(figures["phases"])
        else:
            measurement.rounds.append(figures)

    if expected := answers.get(ONNX_RUNTIME):
        for engine, own in answers.items():
            result.measurements[engine].error = relative_error([x.values for x in own], [x.values for x in expected])
        if ULNA in answers:
            result.same_tokens = count_same_tokens(answers[ULNA][-1], expected[-1])
    return result
