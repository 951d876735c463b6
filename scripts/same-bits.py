#!/usr/bin/env python3
"""Checks that builds of the tool give the same bytes on integer models: same-bits.py MODEL ... --tool COMMAND ...

A model's inputs are the files input_*.npy beside it. A command may have several words, as one under an emulator does.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def outputs_of(tool: str, model: Path) -> dict[str, bytes]:
    inputs = [word for path in sorted(model.parent.glob("input_*.npy")) for word in ("-i", str(path))]
    with tempfile.TemporaryDirectory() as folder:
        command = [*shlex.split(tool), "run", str(model), *inputs, "-o", folder, "--backends", "CpuAcc"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--tool", action="append", required=True, help="the first one's outputs are the standard")
    arguments = parser.parse_args()
    standard, *others = arguments.tool
    failed = False
    for model in arguments.models:
        expected = outputs_of(standard, model)
        differing = [tool for tool in others if not expected or outputs_of(tool, model) != expected]
        print(f"FAIL {model}: {'; '.join(differing)}" if differing else f"same {model}", flush=True)
        failed |= bool(differing)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
