"""The reader's table of operators against the test cases, and against docs/operators.md, which is made from it."""

import os
import subprocess
from collections import defaultdict

import pytest
from operator_cases import CASES, INTEGERS, QUANTIZED, Case, load_cases
from tool import PROGRAM, ROOT

load_cases()

PAGE = ROOT / "docs" / "operators.md"
MARK = "<!-- Generated from here on: ULNA_UPDATE_DOCS=1 make test -->\n"
GROUPS = {
    "any": ("float32", "float16", "bfloat16", "float64", "complex64", "bool", *INTEGERS, *QUANTIZED),
    "integers": INTEGERS,
    "quantized": QUANTIZED,
}


@pytest.fixture(scope="module")
def operators() -> dict[tuple[str, str], list[str]]:
    """The forms of each operator and its kind, under the names that the cases use."""
    table = defaultdict(list)
    for line in subprocess.check_output([PROGRAM.parent / "tests" / "ulna_operators"], text=True).splitlines():
        name, kind, form = line.split(",")
        table[name, kind].append(form.replace("quantized ", "q").removesuffix("-range"))
    return dict(sorted(table.items()))


def test_every_form_of_every_operator_has_cases(operators):
    """Control flow has tests of its own."""
    declared = {(name, form) for (name, kind), forms in operators.items() if kind != "control" for form in forms}
    assert sorted(declared ^ set(CASES)) == []


def summarise(forms: list[str]) -> str:
    for name, members in GROUPS.items():
        if set(members) <= set(forms):
            forms = list(dict.fromkeys(name if form in members else form for form in forms))
    return ", ".join(forms) or "none"


def runs_on_cpuacc(ulna, name: str, form: str) -> bool:
    """The cases that are marked so run on CpuAcc alone. For the rest, the backends answer for themselves."""
    if CASES[name, form].accelerated:
        return True
    computes = False
    for seed in range(10):
        case = Case(name, seed, form)
        CASES[name, form].draw(case)
        layers = ulna.json("inspect", case.model.save(ulna.folder / "model.tflite"))["layers"]
        if any(layer["backend"] == "CpuRef" for layer in layers):
            return False
        # A result that CpuRef has folded to a constant reaches the caller through a reshape.
        computes |= any(layer["type"] != "Reshape" for layer in layers)
    return computes


def test_the_page_of_operators_is_current(ulna, operators):
    kinds = [kind for _, kind in operators]
    lines = [
        f"\n{len(kinds) - kinds.count('custom')} builtin operators and {kinds.count('custom')} custom ones.\n",
        "| operator | forms, all on `CpuRef` | on `CpuAcc` too |",
        "|---|---|---|",
    ]
    for (name, kind), forms in operators.items():
        fast = "" if kind == "control" else summarise([form for form in forms if runs_on_cpuacc(ulna, name, form)])
        lines.append(
            f"| {name}{' (custom)' * (kind == 'custom')} | {summarise(forms)} | {fast or 'run by the engine'} |"
        )
    current = PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"
    if os.environ.get("ULNA_UPDATE_DOCS"):
        PAGE.write_text(current)
    assert PAGE.read_text() == current
