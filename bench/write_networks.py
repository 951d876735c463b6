#!/usr/bin/env python3
"""Writes the benchmark networks, each as TFLite and ONNX. Needs numpy, onnx and ai-edge-litert."""

import argparse
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from networks.architectures import NETWORKS
from networks.awkward import AWKWARD
from networks.to_onnx import to_onnx
from networks.to_tflite import to_tflite

PRECISIONS = ("fp32", "int8")
ALL = NETWORKS | AWKWARD
WRITERS = {".tflite": to_tflite, ".onnx": to_onnx}


def select(patterns: Sequence[str], precisions: Sequence[str]) -> list[str]:
    """The file stems, such as unet_fp32, whose own or whose network's name matches a pattern; the six, given none."""
    return [
        f"{name}_{precision}"
        for precision in precisions
        for name in (ALL if patterns else NETWORKS)
        if not patterns or any(fnmatch(name, p) or fnmatch(f"{name}_{precision}", p) for p in patterns)
    ]


def write(stem: str, folder: Path) -> None:
    """Writes one network in every format. A file appears whole or not at all, so its presence can be trusted."""
    name, precision = stem.rsplit("_", 1)
    graph = ALL[name]()
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, writer in WRITERS.items():
        partial = folder / f"{stem}{suffix}.partial"
        partial.write_bytes(writer(graph, precision == "int8"))
        partial.replace(folder / f"{stem}{suffix}")
    macs = sum(n.attrs["weights"].size * n.value.size // n.channels for n in graph.nodes if "weights" in n.attrs)
    print(f"wrote {stem}: {macs / 1e6:.0f} million multiply-adds", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", default=[], metavar="PATTERN", help="a glob on names; repeatable")
    parser.add_argument("--precision", action="append", choices=PRECISIONS, help="repeatable (default: both)")
    args = parser.parse_args()
    stems = select(args.only, args.precision or PRECISIONS)
    if not stems:
        parser.error(f"--only matches none of {', '.join(ALL)}")
    for stem in stems:
        write(stem, args.folder)


if __name__ == "__main__":
    main()
