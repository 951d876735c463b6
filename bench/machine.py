"""The CPU's name, the choice of CPUs, and processes that are pinned to them. Linux only."""

import os
import platform
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def cpu_name() -> str:
    """From lscpu, which also names Arm cores. A virtual x86 CPU often tells its generation only by number."""
    listing = subprocess.run(["lscpu"], env={**os.environ, "LC_ALL": "C"}, capture_output=True, text=True).stdout

    def field(name: str) -> str:
        return " + ".join(re.findall(rf"^\s*{name}:\s*(.+)$", listing, re.MULTILINE))

    name = field("Model name") or platform.machine()
    return f"{name} (family {field('CPU family')}, model {field('Model')})" if field("CPU family") else name


def ranked_cpus() -> list[int]:
    """The CPUs allowed to this process, best first: whole cores before their siblings, and big before little."""

    def read(cpu: int, name: str, default: str) -> str:
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/{name}")
        return path.read_text() if path.exists() else default

    seen: Counter[str] = Counter()
    ranks = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        core = read(cpu, "topology/thread_siblings_list", str(cpu))
        seen[core] += 1
        speed = int(read(cpu, "cpu_capacity", "0")), int(read(cpu, "cpufreq/cpuinfo_max_freq", "0"))
        ranks[cpu] = (-seen[core], speed, cpu)  # CPU 0 comes last among equals: it tends to take the interrupts.
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def run_pinned(command: Sequence[object], cpus: Sequence[int], timeout: float | None = None) -> str:
    """Returns what the command prints, and raises CalledProcessError if it fails."""
    words = ["taskset", "--cpu-list", ",".join(map(str, cpus)), *map(str, command)]
    env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # NumPy would start a spinning pool beside the engine's.
    return subprocess.run(words, env=env, capture_output=True, text=True, check=True, timeout=timeout).stdout


def saturates_bytes() -> bool:
    """Whether the quickest way to multiply bytes here overflows 16 bits, as on x86 without VNNI."""
    return platform.machine() == "x86_64" and "vnni" not in Path("/proc/cpuinfo").read_text()
