"""Times Ulna against LiteRT, ONNX Runtime and OpenVINO, checks its outputs, and prints Markdown tables."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import write_networks
from chart import to_svg
from machine import cpu_name, ranked_cpus
from measure import measure
from models import open_model
from peers import PEERS
from report import Setup, to_json, to_markdown

BUILD = Path(__file__).resolve().parent.parent / "build"
NETWORK_FOLDER = BUILD / "bench" / "networks"
MIN_ROUNDS = 5


class Source(NamedTuple):
    name: str
    path: Path
    onnx_twin: Path | None = None


def counts(text: str) -> list[int]:
    return sorted({int(word) for word in text.split(",")})


def parse_arguments(cpu_count: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--threads", type=counts, default=[1, 2][:cpu_count], metavar="N,N", help="thread counts (default: 1,2)")
    add("--only", action="append", default=[], metavar="PATTERN", help="a glob on the models' names; repeatable")
    add("--precision", action="append", choices=write_networks.PRECISIONS, help="repeatable (default: fp32)")
    add("--model", action="append", default=[], type=Path, metavar="FILE", help="a further model; repeatable")
    add("--rounds", type=int, default=MIN_ROUNDS, metavar="N", help="%(default)s, the default, or more")
    add("--seconds", type=float, default=0.3, metavar="S", help="an engine's time per round (default: %(default)s)")
    add("--ulna", type=Path, default=BUILD / "ulna", metavar="PATH", help="the tool to time (default: build/ulna)")
    add("--json", type=Path, metavar="FILE", help="also write every round and figure here")
    add("--chart", type=Path, metavar="FILE", help="also draw the speeds here, as SVG")
    args = parser.parse_args()

    if args.threads[0] < 1 or args.threads[-1] > cpu_count:
        parser.error(f"--threads must be from 1 to {cpu_count}, the number of CPUs available")
    if args.rounds < MIN_ROUNDS:
        parser.error(f"--rounds must be {MIN_ROUNDS} or more; for a quick look, lower --seconds")
    if not 0 < args.seconds < float("inf"):
        parser.error("--seconds must be positive")
    if not (args.ulna.is_file() and os.access(args.ulna, os.X_OK)):
        parser.error(f"{args.ulna} is not a program: run 'make', or give --ulna")
    for path in args.model:
        if not path.is_file():
            parser.error(f"--model {path} is not a file")
    for path in (args.json, args.chart):
        if path and not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    return args


def gather(args: argparse.Namespace) -> list[Source]:
    """The chosen models, with any network that is absent written first."""
    sources = []
    for stem in write_networks.select(args.only, args.precision or ["fp32"]):
        tflite, onnx = NETWORK_FOLDER / f"{stem}.tflite", NETWORK_FOLDER / f"{stem}.onnx"
        if not (tflite.exists() and onnx.exists()):
            write_networks.write(stem, NETWORK_FOLDER)
        sources.append(Source(stem, tflite, onnx))
    for path in args.model:
        name = path.absolute().parent.name if path.stem == "model" else path.stem
        if not args.only or any(fnmatch(name, pattern) for pattern in args.only):
            sources.append(Source(name, path))
    if not sources:
        raise ValueError(f"--only matches no --model, and none of {', '.join(write_networks.ALL)}")
    return sources


def main() -> int:
    cpus = ranked_cpus()
    args = parse_arguments(len(cpus))
    sources = gather(args)
    results = []
    for number, source in enumerate(sources, 1):
        print(f"timing {source.name} ({number} of {len(sources)})", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            model = open_model(*source, Path(scratch))
            cpu_sets = [cpus[:threads] for threads in args.threads]
            results.append(measure(model, args.ulna.absolute(), cpu_sets, args.rounds, args.seconds))

    versions = {name: version(peer.package) for name, peer in PEERS.items() if not peer.quantized_only}
    setup = Setup(cpu_name(), versions, args.threads, args.rounds, args.seconds)
    print(to_markdown(setup, results), flush=True)
    if args.json:
        args.json.write_text(to_json(setup, results))
    if args.chart:
        args.chart.write_text(to_svg(results, args.threads, setup.cpu))
    failures = [failure for result in results for failure in result.failures()]
    for failure in failures:
        print(f"bench/run: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"bench/run: {shlex.join(error.cmd)} ended with status {error.returncode}\n{error.stderr}")
    except (OSError, ValueError) as error:
        sys.exit(f"bench/run: {error}")
