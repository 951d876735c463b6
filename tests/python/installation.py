"""Ulna, installed from the tool's build folder into a prefix that lasts as long as the process."""

import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tool import PROGRAM

COMPILER = os.environ.get("CXX", "c++")


def call(*words: object) -> str:
    """The output of a command that must succeed."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@cache
def prefix() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="ulna-")).resolve()
    atexit.register(shutil.rmtree, folder)
    call("cmake", "--install", PROGRAM.parent, "--prefix", folder)
    return folder
