"""Times Ulna against ONNX Runtime on real workloads, whose sizes vary as in use, and prints Markdown tables."""

import argparse
import fnmatch
import importlib
import sys
from pathlib import Path

from machine import cpu_name, ranked_cpus
from served.catalog import DEFAULT, WORKLOADS
from served.comparison import compare
from served.engines import ENGINES, OPENVINO
from served.files import CACHE, fetch
from served.rounds import Job
from served.tables import to_json, to_markdown

PROGRAM = "bench/run served"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--only", action="append", default=[], metavar="PATTERN", help="a glob on the workloads' names; repeatable")
    add("--list", action="store_true", help="list all the workloads with their files")
    add("--cache", type=Path, default=CACHE, metavar="FOLDER", help="for the models (default: build/bench/models)")
    add("--rounds", type=int, default=3, metavar="N", help="(default: %(default)s)")
    add("--openvino", action="store_true", help="also time OpenVINO")
    add("--timeout", type=float, default=600, metavar="S", help="for one engine in one round (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every round and figure here")
    args = parser.parse_args()

    for pattern in args.only:
        if not fnmatch.filter(WORKLOADS, pattern):
            parser.error(f"--only {pattern} matches none of {', '.join(WORKLOADS)}")
    if args.rounds < 1 or not args.timeout > 0:
        parser.error("--rounds and --timeout must be positive")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent}")
    return args


def main() -> int:
    args = parse_arguments()
    if args.list:
        print("\n".join(f"{name:24}{' '.join(workload.files)}" for name, workload in WORKLOADS.items()))
        return 0
    engines = [engine for engine in ENGINES if engine != OPENVINO or args.openvino]
    versions = {engine: importlib.import_module(ENGINES[engine].module).__version__ for engine in engines}
    names = list({name: 0 for pattern in args.only or DEFAULT for name in fnmatch.filter(WORKLOADS, pattern)})

    results, failures = [], []
    for number, name in enumerate(names, 1):
        print(f"serving {name} ({number} of {len(names)})", file=sys.stderr)
        workload = WORKLOADS[name]
        try:
            job = Job(name, [fetch(args.cache, file) for file in workload.files], workload.requests(args.cache))
        except Exception as error:  # Hugging Face's client raises many kinds.
            print(f"  skipped: {error}", file=sys.stderr)
            failures += [f"{name} was skipped"] if args.only else []
            continue
        results.append(compare(job, engines, args.rounds, ranked_cpus()[0], args.timeout))
        failures += [f"{name}: {m.engine}: {m.refusal}" for m in results[-1].measurements.values() if m.refusal]

    print(to_markdown(cpu_name(), versions, args.rounds, results), flush=True)
    if args.json:
        args.json.write_text(to_json(cpu_name(), versions, args.rounds, results))
    for failure in failures:
        print(f"{PROGRAM}: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ModuleNotFoundError as error:
        sys.exit(f"{PROGRAM}: {error}: use 'make bench-served', which builds Ulna's package and installs the peers")
    except OSError as error:
        sys.exit(f"{PROGRAM}: {error}")
