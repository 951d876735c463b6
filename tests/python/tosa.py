"""The TOSA reference model that `make test` installs beside the tool, and the words that make TosaRef use it."""

import pytest
from tool import PROGRAM

# The programs themselves. Their launchers in bin/ would start Python each time.
TOOLS = next(PROGRAM.parent.glob("tosa-venv/lib/*/site-packages/tosa_tools/bin"), None)

needs_reference_model = pytest.mark.skipif(TOOLS is None, reason="tosa-tools is not installed: run 'make test'")


def on_tosa(backends="TosaRef", executable=None):
    executable = executable or TOOLS / "tosa_reference_model"
    return "--backends", backends, "--threads", 1, "--backend-option", f"TosaRef.executable={executable}"
