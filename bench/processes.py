"""Each engine as a pinned process of its own, with one thread for each CPU that it is given.

Every round starts a new process. A peer that stayed loaded would save its loading time, but it would keep one
placement in memory, good or bad, while Ulna drew a new one each round and was scored by its best.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from machine import run_pinned
from models import ModelFile
from results import ULNA

PEER_SCRIPT = Path(__file__).with_name("peers.py")


class Refused(Exception):
    """The engine does not run this file; the text is its reason."""


@dataclass
class Runner:
    engine: str
    file: ModelFile
    cpus: Sequence[int]
    ulna: Path

    def write_outputs(self, folder: Path) -> None:
        """Runs the model once, and leaves output_K.npy in the folder."""
        try:
            self._call("run", "-o", folder)
        except subprocess.CalledProcessError as error:
            if self.engine == ULNA and error.returncode != 1:  # A crash or wrong usage is no refusal.
                raise
            lines = error.stderr.strip().splitlines() or [f"exit status {error.returncode}"]
            raise Refused(" ".join(lines) if self.engine == ULNA else lines[-1]) from error

    def time(self, seconds: float) -> dict[str, Any]:
        """One round: median_ms, and whatever else the engine reports."""
        return dict(json.loads(self._call("bench", "--seconds", seconds, "--json")))

    def _call(self, verb: str, *options: object) -> str:
        program: list[object] = [self.ulna] if self.engine == ULNA else [sys.executable, PEER_SCRIPT, self.engine]
        inputs = [word for path in self.file.inputs for word in ("-i", path)]
        return run_pinned([*program, verb, self.file.path, *inputs, "--threads", len(self.cpus), *options], self.cpus)
