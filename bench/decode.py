"""Measures SmolLM2's tokens a second on Ulna, ONNX Runtime and llama.cpp, and prints Markdown tables."""

import argparse
import fnmatch
import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from decoding.bandwidth import count_traffic, measure_bandwidth
from decoding.rounds import LLAMA_CPP, LONG, Round, time_llama_cpp, time_onnx
from decoding.tables import Case, Results, to_markdown
from machine import cpu_name, ranked_cpus
from results import ULNA
from served.catalog import WORKLOADS
from served.engines import ENGINES, ONNX_RUNTIME
from served.files import CACHE, fetch
from served.isolation import RoundFailed, run_in_process
from served.text import manual_tokens

PROGRAM = "bench/run decode"
MODELS = fnmatch.filter(WORKLOADS, "smollm2*")
DEFAULT = [name for name in MODELS if name != "smollm2-genai"]  # Float32 is slow, and one such model is enough.


def parse_arguments() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        return sorted({int(word) for word in text.split(",")})

    parser = argparse.ArgumentParser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--only", action="append", default=[], metavar="PATTERN", help="a glob on the models' names; repeatable")
    add("--cache", type=Path, default=CACHE, metavar="FOLDER", help="for the models (default: build/bench/models)")
    add("--threads", type=counts, default=[1, 2], metavar="N,N", help="(default: 1,2)")
    add("--rounds", type=int, default=2, metavar="N", help="(default: %(default)s)")
    add("--llama-bench", type=Path, metavar="PROGRAM", help="llama.cpp's benchmark, built for this machine")
    add("--gguf", type=Path, action="append", default=[], metavar="FILE", help="a model for it; repeatable")
    add("--timeout", type=float, default=600, metavar="S", help="for one engine in one round (default: %(default)s)")
    args = parser.parse_args()

    for pattern in args.only:
        if not fnmatch.filter(MODELS, pattern):
            parser.error(f"--only {pattern} matches none of {', '.join(MODELS)}")
    if args.rounds < 1 or not args.timeout > 0:
        parser.error("--rounds and --timeout must be positive")
    if not 1 <= args.threads[0] <= args.threads[-1] <= len(ranked_cpus()):
        parser.error(f"--threads must be from 1 to {len(ranked_cpus())}, the CPUs that this process may use")
    if bool(args.llama_bench) != bool(args.gguf):
        parser.error("--llama-bench and --gguf need each other")
    for path in filter(None, [args.llama_bench, *args.gguf]):
        if not path.is_file():
            parser.error(f"there is no file {path}")
    return args


def list_cases(args: argparse.Namespace, paths: dict[str, Path]) -> dict[Case, Callable[[], Round]]:
    """Each function runs one round, in a pinned process."""
    tokens = manual_tokens(args.cache, LONG)
    cases: dict[Case, Callable[[], Round]] = {}
    for threads in args.threads:
        cpus = ranked_cpus()[:threads]
        for name, path in paths.items():
            for engine in (ONNX_RUNTIME, ULNA):
                task = partial(time_onnx, engine, path, threads, tokens)
                cases[Case(name, engine, threads)] = partial(run_in_process, task, cpus, args.timeout)
        for gguf in args.gguf:
            run = partial(time_llama_cpp, args.llama_bench.absolute(), gguf, cpus, args.timeout)
            cases[Case(gguf.name, LLAMA_CPP, threads)] = run
    return cases


def main() -> int:
    args = parse_arguments()
    versions = [f"{name} {importlib.import_module(ENGINES[name].module).__version__}" for name in (ONNX_RUNTIME, ULNA)]
    names = [name for pattern in args.only or DEFAULT for name in fnmatch.filter(MODELS, pattern)]
    paths = {name: fetch(args.cache, WORKLOADS[name].files[0]) for name in names}
    cases = list_cases(args, paths)

    results, failures = Results(), {}
    # Each round visits every case, so a slow spell of the machine favours none.
    for number in range(1, args.rounds + 1):
        for threads in args.threads:
            bandwidth = measure_bandwidth(ranked_cpus()[:threads], args.timeout)
            results.bandwidth[threads] = max(bandwidth, results.bandwidth.get(threads, 0))
        for case, run_round in cases.items():
            if case in failures:
                continue
            print(f"round {number} of {args.rounds}: {case}", file=sys.stderr)
            try:
                figures = run_round()
            except RoundFailed as failure:
                failures[case] = failure
            else:
                results.rounds.setdefault(case, []).append(figures)
    for name, path in paths.items():
        if any(Case(name, ULNA, threads) in results.rounds for threads in args.threads):
            results.traffic[name] = run_in_process(partial(count_traffic, path), ranked_cpus(), args.timeout)

    print(to_markdown(f"{cpu_name()}. {', '.join(versions)}.", args.rounds, args.threads, results), flush=True)
    for case, reason in failures.items():
        print(f"{PROGRAM}: {case}: {reason}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ModuleNotFoundError as error:
        sys.exit(f"{PROGRAM}: {error}: use 'make bench-decode', which builds Ulna's package and installs the peers")
    except (OSError, RoundFailed) as error:
        sys.exit(f"{PROGRAM}: {error}")
