"""What docs/operators.md says that Ulna lacks of ONNX."""

import functools
import re

from tool import ROOT

PAGE = ROOT / "docs" / "operators.md"
START = "<!-- Generated, as far as the next comment: ULNA_UPDATE_DOCS=1 make test -->\n"
END = "<!-- End of the generated part -->\n"
# The types and domains that the page's first paragraphs rule out.
RULED_OUT = r"\b(string|float[468]_\w+|u?int[24]|complex128|sequence|optional|map|ai\.onnx\.(ml|preview))\b"


@functools.cache
def list_operators_with_gaps() -> list[str]:
    missing, _, table = PAGE.read_text().partition(END)[0].partition("**Not supported:**")[2].partition("|---|---|")
    return re.findall(r"\w+", missing.partition(".")[0]) + re.findall(r"^\| (\S+) \|", table, re.MULTILINE)


def is_documented(refusal: str) -> bool:
    return re.search(RULED_OUT, refusal) is not None or any(
        word in list_operators_with_gaps() for word in re.findall(r"[\w.]+", refusal)
    )
