"""ONNX's own node tests. Each must give the right answer, or be refused for a gap that the docs list, which is a skip.

    pytest tests/python/test_onnx_nodes.py -k 'conv and not expanded' -rs

runs some of them, and prints the reason for each refusal. The first run saves the cases in the folder that the
variable ULNA_TEST_CACHE names, or else in the temporary one. `make test` keeps them in its build folder.
"""

import os
import re
import subprocess
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from onnx_node_cases import NodeCase, load_node_cases
from onnx_table import is_documented
from tool import PROGRAM

CASES = load_node_cases()
# A copy: pytest changes the real one for each test, and a program that another thread starts just then fails to start.
ENVIRONMENT = dict(os.environ)

# Cases whose expected outputs are at fault. ONNX Runtime fails them too.
FAULTY = {
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "it counts ceil_mode's overhang",
    "dft_inverse": "it expects NumPy's rounding error, of 2e-7, where the result is 0",
    "dft_inverse_opset19": "as dft_inverse",
} | {
    f"logsoftmax_small_log_probability_{kind}_axis_{axis}_{form}": "its graph's log(1 + x) loses what it expects"
    for kind in ("float32", "float64")
    for axis in (-1, 0, 1)
    for form in ("expanded", "expanded_ver18")
}


def try_case(case: NodeCase) -> str:
    """Gives the refusal, or nothing if the case passes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [PROGRAM, "run", "model.onnx", "--threads", "1", "-o", folder]
        for k in range(case.inputs if case.is_plain else 0):
            command += ["-i", f"input_{k}.npy"]
        done = subprocess.run(command, cwd=case.path(""), env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
        if done.returncode == 1 and re.search("not support|unsupported", done.stderr):
            return " ".join(done.stderr.removeprefix("ulna: error: model.onnx: ").split())
        assert done.returncode == 0, done.stderr
        assert case.is_plain
        case.verify(
            [np.load(f"{folder}/output_{k}.npy") for k in range(case.outputs)],
            [np.load(case.path(f"expected_{k}.npy")) for k in range(case.outputs)],
        )
    return ""


@pytest.fixture(scope="module")
def outcomes(request):
    """Of the selected cases, which run side by side."""
    selected = [item.callspec.params["case"] for item in request.session.items if item.originalname == "test_node"]
    with ThreadPoolExecutor(2) as pool:
        futures: dict[NodeCase, Future[str]] = {case: pool.submit(try_case, case) for case in selected}
        yield futures
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(outcomes, case, request):
    if case.name in FAULTY and not case.peer_passes:
        request.applymarker(pytest.mark.xfail(reason=FAULTY[case.name], raises=AssertionError))
    if refusal := outcomes[case].result():
        assert is_documented(refusal), refusal
        pytest.skip(f"{case.name}{'' if case.peer_passes else ' (as in ONNX Runtime)'}: {refusal}")


def test_share_of_what_onnx_runtime_passes(outcomes):
    """So that a refusal for a listed gap cannot spread unnoticed."""
    if len(outcomes) < len(CASES):
        pytest.skip("it needs all the cases")
    passes = [not future.exception() and not future.result() for case, future in outcomes.items() if case.peer_passes]
    assert sum(passes) >= 0.97 * len(passes)
