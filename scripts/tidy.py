"""Runs clang-tidy on every C++ source, but for those that passed before with the same content: tidy.py BUILD

It checks the units that the build compiles, which are whole folders unless ULNA_UNITY is off: most of its time goes to
the standard library's headers, however small the source. A pass is remembered under a hash of the source, all that it
includes, its flags and the checks, with the checkout's own path left out, so that a fresh clone elsewhere finds it too.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "ulna", "tidy")
GCC_ONLY = {"-fira-region=one", "-fno-schedule-insns", "-fpch-preprocess"}
GCC_ONLY |= {"-Wno-subobject-linkage", "-Wno-maybe-uninitialized"}
# For sources that projects of their own build, such as the example plug-in, and for the fuzzers.
PLAIN_FLAGS = ["-std=c++20", f"-I{ROOT / 'include'}", f"-I{ROOT / 'include/ulna_tflite'}", f"-I{ROOT / 'cli'}"]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest_of(path: str) -> bytes:
    return hashlib.sha256(Path(ROOT, path).read_bytes().replace(bytes(ROOT), b"")).digest()


def sources_in(unit: str) -> list[str]:
    return re.findall(r'^#include "(/.+\.cpp)"', Path(unit).read_text(), re.MULTILINE) or [unit]


def list_jobs(build: Path) -> list[tuple[str, list[str]]]:
    """Each unit with its flags. The kernels' source comes once for each level."""
    jobs = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "cmake_pch" in entry["file"]:
            continue
        words = shlex.split(re.sub(r" -Winvalid-pch -include \S+", "", entry["command"]))
        jobs.append((entry["file"], [word for word in words[1 : words.index("-o")] if word not in GCC_ONLY]))
    built = {source for unit, _ in jobs for source in sources_in(unit)}
    tracked = (str(ROOT / name) for name in output_of("git", "ls-files", "*.cpp").splitlines())
    # A kernel that this build lacks is for another architecture.
    return jobs + [(source, PLAIN_FLAGS) for source in tracked if source not in built and "/kernels/isa/" not in source]


def check(version: str, source: str, flags: list[str]) -> str:
    """Returns the findings."""
    key = hashlib.sha256(" ".join([version, source, *flags]).replace(str(ROOT), "").encode())
    for path in [".clang-tidy", *shlex.split(output_of("g++", *flags, "-M", source).replace("\\\n", ""))[1:]]:
        key.update(digest_of(path))
    passed = CACHE / key.hexdigest()
    if passed.exists():
        return ""
    command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", source, "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return done.stdout or done.stderr
    passed.touch()
    return ""


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = output_of(TIDY, "--version").splitlines()[0]
    jobs = list_jobs(Path(sys.argv[1]))
    failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(lambda job: check(version, *job), jobs):
            print(findings, end="", flush=True)
            failed += bool(findings)
    print(f"clang-tidy: findings in {failed} of {len(jobs)} units")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
