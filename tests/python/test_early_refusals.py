"""A model whose shapes alone put it past a limit is refused before it takes the memory."""

import subprocess
import sys

import numpy as np
import pytest
from onnx_builder import Graph
from tool import PROGRAM

ONE = np.ones(1, np.float32)
SIDE = 11_000  # A square of floats takes 484 MB.

# A child's peak starts at its parent's, so the tool is started from a small process.
PEAK_OF_CHILD = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def refuse(ulna, g: Graph, *options: str) -> str:
    command = [sys.executable, "-S", "-c", PEAK_OF_CHILD, PROGRAM, "bench", g.save(ulna.folder / "m.onnx"), *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert int(done.stdout) < 200 * 1024, "KiB at the peak"
    return done.stderr


def square(g: Graph, side: int = SIDE) -> str:
    return g.op("ConstantOfShape", np.array([side, side]), value=ONE)


CONSTANTS = {
    "ConstantOfShape": square,
    "Range": lambda g: g.op("Range", np.float32(0), np.float32(SIDE**2), np.float32(1)),
    "Tile": lambda g: g.op("Tile", g.op("Sin", square(g, SIDE // 2)), np.array([2, 2])),
    "Expand": lambda g: g.op("Expand", np.arange(SIDE, dtype=np.float32), np.array([SIDE, SIDE])),
    "OneHot": lambda g: g.op("OneHot", np.arange(SIDE), np.array(SIDE), np.float32([0, 1])),
    "EyeLike": lambda g: g.op("EyeLike", square(g)),
    "Trilu": lambda g: g.op("Trilu", square(g)),
    "Cast": lambda g: g.op("Cast", g.op("ConstantOfShape", np.array([SIDE, SIDE]), value=np.int8([1])), to=1),
    "Pad": lambda g: g.op("Pad", g.op("Sin", square(g, SIDE - 2)), np.array([1, 1, 1, 1])),
}


@pytest.mark.parametrize("limit", [("--max-memory", "700MiB"), ("--max-constant", "300MiB")])
@pytest.mark.parametrize("is_summed_first", [False, True])
@pytest.mark.parametrize("source", CONSTANTS)
def test_a_folded_constant(ulna, source, is_summed_first, limit):
    g = Graph()
    constant = g.op("Cos", CONSTANTS[source](g))
    g.output(g.op("ReduceSum", g.op("Add", g.input(ONE), g.op("ReduceSum", constant) if is_summed_first else constant)))
    assert limit[0] in refuse(ulna, g, *limit)


@pytest.mark.parametrize("reader", ["MatMul", "Mul", "Div", "Pow", "Max", "Greater"])
def test_a_constant_that_rewrites_look_at(ulna, reader):
    g = Graph()
    x = g.op(reader, g.input(np.ones((1, SIDE), np.float32)), g.op("Cos", square(g)))
    g.output(g.op("ReduceMax", x if reader == "Greater" else g.op("Add", g.op("Mul", x, np.float32(3)), ONE)))
    assert "--max-memory" in refuse(ulna, g, "--max-memory", "700MiB")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_resize(ulna, mode):
    g = Graph()
    sizes = np.array([1, 1, 50_000_000, 1000])
    g.output(g.op("Resize", g.input(np.ones((1, 1, 4, 4), np.float32)), None, None, sizes, mode=mode))
    assert "(Resize): it needs 200000000000 bytes" in refuse(ulna, g, "--max-memory", "4GiB")
