"""Times every primitive over ordinary shapes and types, beside ONNX Runtime and LiteRT, and lists the losses."""

import argparse
import fnmatch
import json
import os
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import ulna
from machine import cpu_name, ranked_cpus
from models import ONNX
from peers import Inference, load_litert, load_onnxruntime, median_ms
from report import table
from results import geometric_mean
from sweeping import onnx_cases, tflite_cases
from sweeping.case import Case

PROGRAM = "bench/run sweep"
# A quicker case mostly times the calls from Python.
LEAST_MS = 0.05
MOST_FLOAT_ERROR = 1e-3


@dataclass
class Result:
    format: str
    name: str
    peer_ms: float
    ulna_ms: float
    agrees: bool
    kernels: list[str]

    @property
    def speed(self) -> float:
        return self.peer_ms / self.ulna_ms


def agree(got: np.ndarray, expected: np.ndarray) -> bool:
    """Enough to show that both engines did the same work. Quantized results may round apart, and ties may part."""
    if got.shape != expected.shape:
        return False
    if expected.dtype.kind in "fc":
        wide = expected.astype(np.complex128)
        return bool(np.linalg.norm(got - wide) <= MOST_FLOAT_ERROR * np.linalg.norm(wide))
    steps = 2 if expected.dtype.itemsize <= 2 and expected.dtype.kind != "b" else 0
    return bool(np.mean(np.abs(got.astype(np.int64) - expected) > steps) <= 0.1)


def measure(case: Case, threads: int, rounds: int, seconds: float) -> Result:
    model, inputs = case.build()
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(model)
        peer = (load_onnxruntime if case.format == ONNX else load_litert)(file.name, inputs, threads)
        engine = ulna.load(file.name, threads=threads)
        own: Inference = lambda: engine.run(*inputs)  # noqa: E731
        agrees = all(agree(np.asarray(a), b) for a, b in zip(own(), peer(), strict=True))
    times = [[median_ms(infer, seconds) for infer in (peer, own)] for _ in range(rounds)]
    layers = sorted(engine.profile(*inputs, iterations=3)["layers"], key=lambda layer: -layer["median_ms"])
    kernels = list(dict.fromkeys(layer["kernel"] for layer in layers))
    peer_ms, ulna_ms = map(min, zip(*times, strict=True))
    return Result(case.format, case.name, peer_ms, ulna_ms, agrees, kernels[:3])


def to_markdown(results: list[Result], below: float) -> str:
    counted = [result for result in results if result.ulna_ms > LEAST_MS]
    rows = [["format", "case", "peer, ms", "Ulna, ms", "speed", "Ulna's slowest kernels"]]
    for r in sorted((result for result in counted if result.speed < below), key=lambda result: result.speed):
        rows.append([r.format, r.name, f"{r.peer_ms:.3f}", f"{r.ulna_ms:.3f}", f"{r.speed:.2f}", ", ".join(r.kernels)])
    slower = [sum(result.speed < bound for result in counted) for bound in (1, 0.8)]
    return (
        f"{table(rows)}\n\nOn {cpu_name()}, {len(results)} cases have a mean speed of "
        f"{geometric_mean([result.speed for result in results]):.2f}. Ulna takes over {1000 * LEAST_MS:.0f} "
        f"microseconds on {len(counted)}, of which {slower[0]} are below 1 and {slower[1]} below 0.8."
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--only", action="append", default=[], metavar="PATTERN", help="a glob on the cases' names; repeatable")
    add("--list", action="store_true", help="list the cases")
    add("--below", type=float, default=1, metavar="SPEED", help="show the cases that are slower (default: 1)")
    add("--threads", type=int, default=1, metavar="N", help="(default: %(default)s)")
    add("--rounds", type=int, default=3, metavar="N", help="(default: %(default)s)")
    add("--seconds", type=float, default=0.02, metavar="S", help="an engine's time per round (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every case's figures here")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0 or not 1 <= args.threads <= len(ranked_cpus()):
        parser.error(f"--rounds and --seconds must be positive, and --threads from 1 to {len(ranked_cpus())}")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent}")
    return args


def main() -> int:
    args = parse_arguments()
    cases = [
        case
        for case in (*onnx_cases.cases(), *tflite_cases.cases())
        if not args.only or any(fnmatch.fnmatchcase(case.name, pattern) for pattern in args.only)
    ]
    if not cases:
        sys.exit(f"{PROGRAM}: --only matches none of the cases that --list shows")
    if args.list:
        print("\n".join(f"{case.format:8}{case.name}" for case in cases))
        return 0
    os.sched_setaffinity(0, ranked_cpus()[: args.threads])
    results, failures = [], []
    for case in cases:
        try:
            results.append(measure(case, args.threads, args.rounds, args.seconds))
            failures += [] if results[-1].agrees else [f"{case.name}: the engines' results differ"]
        except Exception as error:  # Each engine raises kinds of its own.
            failures.append(f"{case.name}: {error}")
    if results:
        print(to_markdown(results, args.below), flush=True)
    if args.json:
        args.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    for failure in failures:
        print(f"{PROGRAM}: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
