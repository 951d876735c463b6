"""Real exports against ONNX Runtime. They are large downloads, so only `make test-hub` runs these."""

import subprocess

import numpy as np
import pytest
from calls import Call, call_ulna
from hub_models import export_classifier, fetch_minilm
from onnx_builder import run_onnxruntime
from oracle import relative_error
from tool import PROGRAM, Tool

# Float32 sums that are taken in another order, through some dozens of layers.
TOLERANCE = 1e-4


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
@pytest.mark.parametrize("name", ["resnet18", "vit"])
def test_image_classifier(tmp_path, name, exporter):
    model = export_classifier(name, exporter)
    images = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
    (got,), (expected,) = Tool(tmp_path).run(model, [images]), run_onnxruntime(model, [images])
    assert relative_error(got, expected) < TOLERANCE


def test_minilm_at_many_shapes_on_one_engine():
    rng = np.random.default_rng(0)
    calls = []
    for shape in [(batch, length) for batch in (1, 8) for length in (7, 64, 256)]:
        mask = np.arange(shape[1]) < rng.integers(shape[1] // 2, shape[1] + 1, (shape[0], 1))
        calls.append(Call([rng.integers(0, 30000, shape), mask.astype(np.int64), rng.integers(0, 2, shape)]))
    expected = [run_onnxruntime(fetch_minilm(), call.inputs) for call in calls]
    for got, wanted in zip(call_ulna(fetch_minilm(), calls, expected), expected, strict=True):
        assert relative_error(got[0], wanted[0]) < TOLERANCE


def try_lengths(lengths) -> np.ndarray:
    """For each length, the times of its first and second runs, and the resident bytes."""
    command = [PROGRAM.parent / "tests" / "ulna_lengths", fetch_minilm(), *map(str, lengths)]
    return np.loadtxt(subprocess.check_output(command, text=True).splitlines())


def test_memory_stays_bounded_over_500_lengths():
    """The longest come first, so that the arena has its full size, and the cache is full after 50."""
    resident = try_lengths(range(500, 0, -1))[:, 2]
    assert resident.max() < resident[:50].max() * 1.1
