"""The ONNX part of docs/operators.md is made from the reader's tables."""

import os
import subprocess
import textwrap

import onnx.defs
from onnx_table import END, PAGE, START
from tool import PROGRAM


def paragraph(title: str, names) -> str:
    return textwrap.fill(f"**{title}:** {', '.join(sorted(names))}.", 120) + "\n"


def test_the_page_of_operators_is_current():
    lines = subprocess.check_output([PROGRAM.parent / "tests" / "ulna_operators", "onnx"], text=True).splitlines()
    gaps = dict(line.split(",", 1) for line in lines)
    assert len(gaps) == len(lines)
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    parts = [
        paragraph(f"{len(standard & gaps.keys())} of the {len(standard)} standard operators", standard & gaps.keys()),
        paragraph("Beyond the standard", gaps.keys() - standard),
        paragraph("Not supported", standard - gaps.keys()),
        "| operator | forms that it refuses |\n|---|---|",
        *(f"| {name} | {gap} |" for name, gap in sorted(gaps.items()) if gap),
    ]
    before, _, rest = PAGE.read_text().partition(START)
    current = before + START + "\n" + "\n".join(parts) + "\n\n" + END + rest.partition(END)[2]
    if os.environ.get("ULNA_UPDATE_DOCS"):
        PAGE.write_text(current)
    assert PAGE.read_text() == current
