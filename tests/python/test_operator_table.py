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
    """Control flow has tests of its own. NumPy and LiteRT's interpreter have no bfloat16 to feed a model with."""
    declared = {(name, form) for (name, kind), forms in operators.items() if kind != "control" for form in forms}
    assert sorted({pair for pair in declared if pair[1] != "bfloat16"} ^ set(CASES)) == []


def summarise(forms: list[str]) -> str:
    for name, members in GROUPS.items():
        if set(members) <= set(forms):
            forms = list(dict.fromkeys(name if form in members else form for form in forms))
    return ", ".join(forms) or "none"


def runs_on_cpuacc(ulna, name: str, form: str) -> bool:
    """By the backends' own answers, on the first few of the operator's test models."""
    # The types that only move are all alike to a backend, so the one without cases goes as its sibling does.
    form = form if (name, form) in CASES else "float16"
    for seed in range(3):
        case = Case(name, seed, form)
        CASES[name, form].draw(case)
        plan = ulna.json("inspect", case.model.save(ulna.folder / "model.tflite"))
        if any(layer["backend"] == "CpuRef" for layer in plan["layers"]):
            return False
    return True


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
