"""The examples, run as their users run them."""

import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def find_example(name: str) -> Path:
    return EXAMPLES / name / f"{name}.py"


def run_example(name: str, *arguments, stdin: str = "", status: int = 0) -> subprocess.CompletedProcess:
    command = [sys.executable, find_example(name), *map(str, arguments)]
    env = {**os.environ, "PYTHONUTF8": "1"}
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
