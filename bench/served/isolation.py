"""Each round in a pinned process of its own."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from machine import run_pinned

ROUND_SCRIPT = Path(__file__).parent.with_name("serve_round.py")
Result = TypeVar("Result")


class RoundFailed(Exception):
    """The text is the engine's reason."""


def run_program(command: Sequence[object], cpus: Sequence[int], timeout: float) -> str:
    """Returns what it prints."""
    try:
        return run_pinned(command, cpus, timeout)
    except subprocess.CalledProcessError as error:
        lines = error.stderr.strip().splitlines() or [f"exit status {error.returncode}"]
        raise RoundFailed(lines[-1]) from error
    except subprocess.TimeoutExpired as error:
        raise RoundFailed(f"a round took more than {timeout:g} s: raise --timeout") from error


def run_in_process(task: Callable[[], Result], cpus: Sequence[int], timeout: float) -> Result:
    """The task and its result are pickled."""
    with tempfile.TemporaryDirectory() as scratch:
        given, made = Path(scratch, "task"), Path(scratch, "result")
        given.write_bytes(pickle.dumps(task))
        run_program([sys.executable, ROUND_SCRIPT, given, made], cpus, timeout)
        result: Result = pickle.loads(made.read_bytes())
    return result
