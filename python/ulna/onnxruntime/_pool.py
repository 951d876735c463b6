"""Lets several threads run one session at the same time."""

from __future__ import annotations

import os

from .. import _core
from .._errors import CancelledError, Error
from .._tensors import Array
from ._errors import make_error, translate_run_error
from ._options import RunOptions
from .capi.onnxruntime_pybind11_state import Fail


class EnginePool:
    """An engine runs one call at a time, so a call that finds all engines busy gets a clone, with the same weights.

    Clones are made only while their threads have CPUs to run on. After that, calls share the engines and take turns.
    The pool holds no lock, which a forked child could inherit while it is taken. Its lists change by atomic steps.
    """

    def __init__(self, engine: _core.Engine) -> None:
        self.first = engine
        self._engines, self._idle = [engine], [engine]
        self._most = len(os.sched_getaffinity(0)) // engine.threads()
        self._turn = 0

    def run(
        self,
        arrays: tuple[Array, ...],
        outputs: list[int] | None,
        buffers: tuple[Array | None, ...],
        options: RunOptions | None,
    ) -> list[Array]:
        """`outputs` are distinct indices, or None for all. With indices, `buffers` may have an array for each."""
        try:
            engine, is_mine = self._idle.pop(), True
        except IndexError:
            engine, is_mine = self._find_another()
        if options is not None:
            options._running.append(engine)
        try:
            while options is None or not options.terminate:
                try:
                    return (
                        engine.run(0, arrays) if outputs is None else engine.run_selected(0, arrays, outputs, buffers)
                    )
                except CancelledError:
                    # Terminating a call cancels all that share its engine, so the others start again.
                    continue
            raise make_error(Fail, "the run was stopped, because the terminate flag of its RunOptions is set")
        except Error as error:
            raise translate_run_error(error) from None
        finally:
            if options is not None:
                options._running.remove(engine)
            if is_mine:
                self._idle.append(engine)

    def _find_another(self) -> tuple[_core.Engine, bool]:
        """An engine, and whether it is new, in which case the caller makes it idle afterwards."""
        if len(self._engines) < self._most:
            clone = self.first.clone()
            if len(self._engines) < self._most:  # Other threads may have cloned meanwhile.
                self._engines.append(clone)
                return clone, True
        self._turn += 1
        return self._engines[self._turn % len(self._engines)], False
