import pytest
from tool import PROGRAM, Tool


@pytest.fixture
def ulna(tmp_path):
    if not PROGRAM.is_file():
        pytest.exit(f"{PROGRAM} is not a program: run 'make', or name it in the variable ULNA", returncode=1)
    return Tool(tmp_path)
