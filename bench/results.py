"""Measurements, and the figures that the method derives from them."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

ULNA = "Ulna"
TIME, LOAD, MEMORY = "median_ms", "load_ms", "peak_rss_bytes"
# Reordered float32 sums and Winograd transforms cost some 1e-6; a wrong weight or border costs far more than this.
FLOAT32_TOLERANCE = 1e-4


@dataclass
class Measurement:
    """One engine on one format of a model, at one thread count."""

    engine: str
    format: str
    threads: int
    saturates: bool = False  # Then it is shown, but is no rival.
    refusal: str | None = None
    error: float = 0.0
    rounds: list[dict[str, Any]] = field(default_factory=list)

    def best(self, figure: str) -> float:
        """Of the best round: noise from other work only ever adds."""
        return float(min(r[figure] for r in self.rounds))


@dataclass
class Result:
    model: str
    quantized: bool
    reference: str  # the peer that errors are measured from
    measurements: list[Measurement]

    def timed(self, threads: int, *engines: str) -> list[Measurement]:
        return [m for m in self.measurements if m.threads == threads and m.engine in engines and m.rounds]

    def figure(self, engine: str, threads: int, figure: str = TIME) -> float | None:
        """In Ulna's worse format, but in a peer's better one."""
        values = [m.best(figure) for m in self.timed(threads, engine)]
        return (max if engine == ULNA else min)(values) if values else None

    def advantage(self, threads: int, figure: str = TIME) -> float | None:
        """The best peer's figure over Ulna's."""
        ulna = self.figure(ULNA, threads, figure)
        peers = {m.engine for m in self.measurements if not m.saturates} - {ULNA}
        return min(m.best(figure) for m in self.timed(threads, *peers)) / ulna if ulna else None

    def scaling(self, engine: str, threads: int) -> float | None:
        one, many = self.figure(engine, 1), self.figure(engine, threads)
        return one / many if one and many else None

    def failures(self) -> list[str]:
        """Quantized models have no bound here: their engines differ by whole rounding steps."""
        if self.quantized:
            return []
        accepted = [m for m in self.measurements if m.engine == ULNA and m.refusal is None]
        if not accepted:
            return [f"{self.model}: Ulna ran it in no format"]
        return [
            f"{self.model} ({m.format}, --threads {m.threads}): Ulna's outputs are {m.error:.1e} from "
            f"{self.reference}'s, and the limit is {FLOAT32_TOLERANCE:.0e}"
            for m in accepted
            if m.error > FLOAT32_TOLERANCE
        ]


def relative_error(outputs: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The worst output's relative L2 distance; infinite for a wrong shape, a missing output or a NaN."""
    if [x.shape for x in outputs] != [x.shape for x in expected]:
        return math.inf
    errors = [float(np.linalg.norm(x - y) / (np.linalg.norm(y) or 1)) for x, y in zip(outputs, expected, strict=True)]
    return math.inf if any(map(math.isnan, errors)) else max(errors)


def geometric_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.geometric_mean(known) if known else None
