#!/usr/bin/env python3
"""Models the inner loops of the NEON product kernels, for want of Arm hardware: model-arm.py [--show] [KERNEL ...]

It cross-compiles each kernel, fails if any tile's inner loop touches the stack, and has llvm-mca give the widest loop's
share of the CPU's multiply peak. The model has every load hit the first cache, and leaves out all but that loop.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNEL_FOLDER = ROOT / "src/backends/cpu/kernels"
# As in cmake/KernelLevels.cmake, for a release build.
FLAGS = (
    "-std=c++20 -O2 -DNDEBUG -fPIC -ffp-contract=off -fira-region=one -fno-schedule-insns -Wno-psabi "
    "-DULNA_LEVEL=neon -DULNA_LANES=4 -DHWY_COMPILE_ONLY_STATIC -DHWY_DISABLE_PCLMUL_AES -idirafter/usr/include"
)
COMPILE = ["aarch64-linux-gnu-g++", *FLAGS.split(), f"-I{ROOT / 'src'}"]
# Each of their vector pipes starts one of these multiplies in a cycle.
PIPES = {"neoverse-n1": 2, "neoverse-v1": 4}
ITERATIONS = 200


@dataclass(frozen=True)
class Kernel:
    multiply: str  # The instruction.
    source: str
    flags: str
    tiles: str  # A pattern for the functions' mangled names.
    cpus: tuple[str, ...]
    least_share: float = 0.85


DOT, I8MM = "-march=armv8.2-a+dotprod", "-march=armv8.2-a+i8mm"
FP16 = "-march=armv8.2-a+fp16 -UULNA_LANES -DULNA_LANES=8"
BLOCKS = r"DynamicBlockTilesI\w+MultiplyI"
KERNELS = {
    "fmla": Kernel("fmla", "f32/Level.cpp", "-march=armv8-a", r"\dGemmI", tuple(PIPES)),
    "fmla-fp16": Kernel("fmla", "f16/Level.cpp", FP16, r"\dGemmI", tuple(PIPES)),
    "sdot": Kernel("sdot", "isa/NeonDot.cpp", DOT, r"\dMultiplyI", tuple(PIPES)),
    "smmla": Kernel("smmla", "isa/NeonI8mm.cpp", I8MM, r"\dMultiplyI", ("neoverse-v1",)),
    # Their longest loop also unpacks 4-bit weights, in the same pipes.
    "sdot-blocks": Kernel("sdot", "int/BlockGemm.cpp", f"{DOT} -DULNA_HAS_DOT_PRODUCT", BLOCKS, tuple(PIPES), 0.75),
    "smmla-blocks": Kernel("smmla", "int/BlockGemm.cpp", I8MM, BLOCKS, ("neoverse-v1",), 0.55),
}


@dataclass(frozen=True)
class Loop:
    tile: str
    lines: list[str]
    multiplies: int
    sums: int  # The registers that they add to.

    def spills(self) -> list[str]:
        return [line for line in self.lines if re.search(r"\[(sp|x29)\b", line)]


def output_of(*command: str, given: str | None = None) -> str:
    return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_to_assembly(kernel: Kernel) -> str:
    launcher = ["ccache"] if shutil.which("ccache") else []
    with tempfile.TemporaryDirectory() as folder:
        assembly = Path(folder, "kernel.s")
        source = KERNEL_FOLDER / kernel.source
        output_of(*launcher, *COMPILE, *kernel.flags.split(), "-S", str(source), "-o", str(assembly))
        return assembly.read_text()


def innermost_loops(function: str) -> Iterator[list[str]]:
    """Each stretch from a label to a branch back to it, with no other branch between. It may be entered midway."""
    starts: dict[str, int] = {}
    lines: list[str] = []
    for line in map(str.strip, function.splitlines()):
        if re.fullmatch(r"\.L\d+:", line):
            starts[line[:-1]] = len(lines)
        elif line and not line.startswith((".", "//", "#")):
            lines.append(line)
            if target := re.search(r"\s(\.L\d+)$", line):
                if target[1] in starts:
                    yield lines[starts[target[1]] :]
                starts, lines = {}, []


def find_loops(assembly: str, kernel: Kernel) -> Iterator[Loop]:
    for name, function in re.findall(r"^(_Z\S+):\n(.*?)\.cfi_endproc", assembly, re.MULTILINE | re.DOTALL):
        if re.search(kernel.tiles, name):
            tile = "<" + ", ".join(re.findall(r"Ll(\d+)E", name)) + ">"
            for lines in innermost_loops(function):
                if sums := [line.split()[1] for line in lines if line.split()[0] == kernel.multiply]:
                    yield Loop(tile, lines, len(sums), len(set(sums)))


def share_of_peak(loop: Loop, cpu: str) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "-all-views=false"]
    report = output_of(*command, "-summary-view", given="\n".join(loop.lines))
    cycles = int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])
    return loop.multiplies * ITERATIONS / (cycles * PIPES[cpu])


def model(name: str, show: bool) -> Iterator[str]:
    """Prints the figures, and yields the faults."""
    kernel = KERNELS[name]
    loops = list(find_loops(compile_to_assembly(kernel), kernel))
    if not loops:
        yield f"{kernel.source} has no loop of {kernel.multiply}"
        return
    for loop in loops:
        if spills := loop.spills():
            yield f"{name} tile {loop.tile} spills: {'; '.join(spills)}"
    widest = max(loops, key=lambda loop: (loop.sums, loop.multiplies, len(loop.lines)))
    if show:
        print("\n".join(widest.lines))
    for cpu in kernel.cpus:
        share = share_of_peak(widest, cpu)
        print(f"{name:13}{widest.tile:8}{widest.multiplies:3} of {len(widest.lines):3} instructions  {cpu} {share:.0%}")
        if share < kernel.least_share:
            yield f"{name} reaches {share:.0%} of the peak on {cpu}, and must reach {kernel.least_share:.0%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"any of {', '.join(KERNELS)}; by default all")
    parser.add_argument("--show", action="store_true", help="print the loops that are modelled")
    arguments = parser.parse_args()
    if unknown := set(arguments.kernels) - set(KERNELS):
        parser.error(f"no such kernel: {', '.join(sorted(unknown))}")
    faults = [fault for name in arguments.kernels or KERNELS for fault in model(name, arguments.show)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
