#!/usr/bin/env python3
"""Checks that a model of 20,000 layers takes at most 15 times as long as one of 2,000, from its file to a first result.

It needs the Python packages of the tests.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python"))
import long_models

SIZES = (2_000, 20_000)
MAX_RATIO = 15


def time_load(tool: str, model: Path) -> float:
    command = [tool, "bench", str(model), "--iterations", "1", "--threads", "1", "--json"]
    return float(json.loads(subprocess.check_output(command))["load_ms"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="build/ulna")
    parser.add_argument("--repeats", type=int, default=5, help="their median counts")
    arguments = parser.parse_args()
    worst = 0.0
    print(f"| model | format | {SIZES[0]:,} layers | {SIZES[1]:,} layers | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for form in long_models.FORMS:
            for kind in (long_models.TfLite, long_models.Onnx):
                models = [long_models.write(kind, form, size, Path(folder)) for size in SIZES]
                # The sizes take turns, so that a slow spell of the machine falls on both.
                rounds = [[time_load(arguments.tool, model) for model in models] for _ in range(arguments.repeats)]
                short, long = map(statistics.median, zip(*rounds, strict=True))
                worst = max(worst, long / short)
                print(f"| {form} | {kind.suffix} | {short:.0f} ms | {long:.0f} ms | {long / short:.1f} |", flush=True)
    return int(worst > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
