import os
import sys

import pytest
from tool import PROGRAM, Tool

# The Python package is laid out beside the tool. Scripts that the tests start must find it too.
sys.path.insert(0, str(PROGRAM.parent / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))

# CpuAcc plans for the machine's caches. They are pinned, so that no test depends on the machine.
os.environ.setdefault("ULNA_CACHE_KIB", "32,512,4096")


@pytest.fixture
def ulna(tmp_path):
    if not PROGRAM.is_file():
        pytest.exit(f"{PROGRAM} is not a program: run 'make', or name it in the variable ULNA", returncode=1)
    return Tool(tmp_path)
