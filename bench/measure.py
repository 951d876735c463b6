"""Checks and times every engine on one model."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from machine import saturates_bytes
from models import Model
from peers import PEERS
from processes import Refused, Runner
from results import ULNA, Measurement, Result, relative_error


def outputs_of(runner: Runner) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        runner.write_outputs(Path(folder))
        return runner.file.read_outputs(Path(folder))


def measure(model: Model, ulna: Path, cpu_sets: Sequence[Sequence[int]], rounds: int, seconds: float) -> Result:
    """Each round visits every engine, format and thread count, so a slow spell of the machine favours none."""
    peers = {name: peer for name, peer in PEERS.items() if model.quantized or not peer.quantized_only}
    saturating = {name for name, peer in peers.items() if model.quantized and peer.may_saturate and saturates_bytes()}
    entries = [(name, file) for name, peer in peers.items() for file in model.files if file.format in peer.formats]
    entries += [(ULNA, file) for file in model.files]
    result = Result(model.name, model.quantized, reference=entries[0][0], measurements=[])
    expected: list[np.ndarray] = []
    accepted: list[tuple[Measurement, Runner]] = []

    for cpus in cpu_sets:
        for engine, file in entries:
            measurement, runner = (
                Measurement(engine, file.format, len(cpus), engine in saturating),
                Runner(engine, file, cpus, ulna),
            )
            result.measurements.append(measurement)
            try:
                outputs = outputs_of(runner)
            except Refused as refusal:
                if engine == result.reference:
                    raise ValueError(f"{file.path}: {engine} gives no outputs to check: {refusal}") from refusal
                measurement.refusal = str(refusal)
                if cpus is cpu_sets[0]:
                    print(f"  {engine} refuses the {file.format} file: {refusal}", file=sys.stderr)
                continue
            expected = expected or outputs
            measurement.error = relative_error(outputs, expected)
            accepted.append((measurement, runner))

    for _ in range(rounds):
        for measurement, runner in accepted:
            measurement.rounds.append(runner.time(seconds))
    return result
