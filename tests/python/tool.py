"""The `ulna` program, as a user calls it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("ULNA", ROOT / "build" / "ulna")).absolute()
DEMO = ROOT / "examples" / "demo"


class Tool:
    """Runs in a scratch folder, so that tests can name their files briefly."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __call__(self, *words: object, status: int = 0, **more: Any) -> subprocess.CompletedProcess[str]:
        """Also holds both streams to be UTF-8."""
        command = [str(PROGRAM), *map(str, words)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", timeout=120, **more)
        assert done.returncode == status, done.stderr
        return done

    def error(self, *words: object, status: int = 1) -> str:
        """The message of a call that must fail, with nothing on standard output."""
        done = self(*words, status=status)
        assert done.stdout == ""
        assert done.stderr.count("ulna: error: ") == 1
        return done.stderr

    def json(self, *words: object) -> Any:
        return json.loads(self(*words, "--json").stdout)

    def run(self, model: Path, inputs: Sequence[np.ndarray], *options: object) -> list[np.ndarray]:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            scratch = Path(name)
            for k, values in enumerate(inputs):
                np.save(scratch / f"input_{k}.npy", values)
                options += ("-i", scratch / f"input_{k}.npy")
            self("run", model, "-o", scratch, *options)
            return [np.load(scratch / f"output_{k}.npy") for k in range(len(list(scratch.glob("output_*"))))]
