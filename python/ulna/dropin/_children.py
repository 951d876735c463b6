"""Carries the drop-in into the processes that multiprocessing starts. A forked child has it already."""

from __future__ import annotations

import multiprocessing.util
import os
from collections.abc import Sequence
from typing import Any

# The child gets its parent's sys.path only later, so it is told where the package is.
_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_PROLOGUE = f"import sys; sys.path.append({_FOLDER!a}); import ulna.dropin; sys.path.pop(); "
_WORKERS = ("multiprocessing.spawn", "multiprocessing.forkserver")


def extend_to_children() -> None:
    """The methods spawn and forkserver run `python -c CODE`. The import goes in front of that code, since a fork server
    may import the main script before it reads anything from its parent."""
    start = multiprocessing.util.spawnv_passfds

    def start_with_dropin(path: Any, args: Sequence[Any], passfds: Sequence[int]) -> int:
        words = list(args)
        if "-c" in words[:-1]:
            code = words.index("-c") + 1
            if any(module in os.fsdecode(words[code]) for module in _WORKERS):
                words[code] = _PROLOGUE + os.fsdecode(words[code])
        return start(path, words, passfds)

    multiprocessing.util.spawnv_passfds = start_with_dropin
