"""Models that time their own calls: each call once, or each call with new shapes against its repeat."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .engines import Feed, Session


class Answer(NamedTuple):
    """What serving one request gives, for comparing the engines."""

    values: np.ndarray
    tokens: Sequence[int] = ()


class Model:
    """Records the time of each call in ms, by default its CPU time, under the name of a phase such as "next token"."""

    def __init__(self, session: Session, clock: Callable[[], float] = time.process_time) -> None:
        self.inputs, self.outputs, self._run, self.reset = session
        self._clock = clock
        self.times: dict[str, list[float]] = defaultdict(list)

    def call(self, phase: str, feed: Feed, wanted: Sequence[str]) -> Feed:
        """The feed may have more than the model's inputs."""
        outputs = self._measure(phase, {name: feed[name] for name in self.inputs}, wanted)
        return dict(zip(wanted, outputs, strict=True))

    def first_output(self, phase: str, feed: Feed) -> np.ndarray:
        return self.call(phase, feed, self.outputs[:1])[self.outputs[0]]

    def _measure(self, phase: str, feed: Feed, wanted: Sequence[str]) -> list[np.ndarray]:
        start = self._clock()
        outputs = self._run(feed, wanted)
        self.times[phase].append(1e3 * (self._clock() - start))
        return outputs


class RepeatingModel(Model):
    """Times only the calls whose input shapes are new, and makes each twice. So `times` holds pairs: first, repeat.

    The repeat would otherwise have two advantages that owe nothing to its shapes. It follows a run of the model and
    not the caller's own work, and its inputs have just been read. We give the first call both.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._seen: set[tuple[tuple[int, ...], ...]] = set()
        self._previous: Feed | None = None

    def _measure(self, phase: str, feed: Feed, wanted: Sequence[str]) -> list[np.ndarray]:
        previous, self._previous = self._previous, feed
        shapes = tuple(values.shape for values in feed.values())
        is_new = shapes not in self._seen
        self._seen.add(shapes)
        if previous is None or not is_new:
            return self._run(feed, wanted)
        self._run(previous, wanted)
        self._read_and_measure(phase, feed, wanted)  # Its outputs are dropped, so both calls find the same memory free.
        return self._read_and_measure(phase, feed, wanted)

    def _read_and_measure(self, phase: str, feed: Feed, wanted: Sequence[str]) -> list[np.ndarray]:
        for values in feed.values():
            values.max(initial=0)
        return super()._measure(phase, feed, wanted)
