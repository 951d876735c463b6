"""ONNX's own node tests, as files that `ulna run` takes. Making them is slow, so they are kept between runs."""

import fcntl
import json
import os
import tempfile
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx_builder import assert_same, run_onnxruntime

FOLDER = (
    Path(os.environ.get("ULNA_TEST_CACHE", tempfile.gettempdir()))
    / f"onnx-cases-{onnx.__version__}-{onnxruntime.__version__}"
)
PLAIN_TYPES = {np.dtype(code) for code in [*"?bhiqBHIQefd", ml_dtypes.bfloat16]}


@dataclass(frozen=True)
class NodeCase:
    name: str
    inputs: int
    outputs: int
    rtol: float
    atol: float
    is_plain: bool  # All its inputs and outputs are tensors of plain numbers. Only then are they saved.
    peer_passes: bool = False

    def path(self, name: str) -> Path:
        return FOLDER / self.name / name

    def verify(self, got: list[np.ndarray], expected: list[np.ndarray]) -> None:
        """With the tolerances of ONNX's own runner, which allows bfloat16 two steps."""
        for a, b in zip(got, expected, strict=True):
            if self.name.startswith("bernoulli"):  # It expects one draw of NumPy's random numbers.
                assert (a.dtype, a.shape) == (b.dtype, b.shape) and np.isin(a, [0, 1]).all()
            elif a.dtype.kind == b.dtype.kind == "V":
                a, b = (x.view(ml_dtypes.bfloat16).astype(np.float32) for x in (a, b))
                assert_same([a], [b], max(self.rtol, 2**-6), self.atol)
            else:
                assert_same([a], [b], self.rtol, self.atol)


def to_array(value: Any, declared: onnx.ValueInfoProto) -> np.ndarray | None:
    if not declared.type.HasField("tensor_type"):
        return None
    array = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    is_as_declared = array.dtype == onnx.helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
    return array if array.dtype in PLAIN_TYPES and is_as_declared else None


def save_case(test: Any, folder: Path) -> NodeCase:
    folder.mkdir()
    onnx.save(test.model, folder / "model.onnx")
    given, wanted = test.data_sets[0]
    inputs = [to_array(*pair) for pair in zip(given, test.model.graph.input, strict=False)]
    outputs = [to_array(*pair) for pair in zip(wanted, test.model.graph.output, strict=False)]
    is_plain = all(array is not None for array in inputs + outputs)
    case = NodeCase(folder.name, len(inputs), len(outputs), test.rtol, test.atol, is_plain)
    if not is_plain:
        return case
    for side, arrays in (("input", inputs), ("expected", outputs)):
        for k, array in enumerate(arrays):
            np.save(folder / f"{side}_{k}.npy", array)
    try:
        case.verify(run_onnxruntime(test.model, inputs), outputs)
    except Exception:
        return case
    return NodeCase(**asdict(case) | {"peer_passes": True})


def save_cases() -> None:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(), tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        warnings.simplefilter("ignore")
        draft = Path(scratch) / "cases"
        draft.mkdir()
        tests = {test.name.removeprefix("test_"): test for test in collect_testcases()}
        cases = [asdict(save_case(test, draft / name)) for name, test in sorted(tests.items())]
        (draft / "index.json").write_text(json.dumps(cases))
        draft.rename(FOLDER)


def load_node_cases() -> list[NodeCase]:
    # Each of pytest's workers collects every test.
    with open(f"{FOLDER}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not FOLDER.exists():
            save_cases()
    return [NodeCase(**fields) for fields in json.loads((FOLDER / "index.json").read_text())]
