"""The Ray Data example, on the demo's pictures. `make test-ray` runs this, in an environment that has Ray."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
DEMO = EXAMPLES / "demo"


def test_each_picture_gets_its_label(tmp_path):
    expected = {}
    for file in (DEMO / "pictures").glob("*.npy"):
        picture = Image.fromarray(np.rint(np.load(file).reshape(28, 28) * 255).astype(np.uint8))
        for copy in range(12):
            picture.save(path := tmp_path / f"{file.stem}-{copy}.png")
            expected[str(path)] = file.stem.replace("_", " ")
    command = [sys.executable, EXAMPLES / "ray_batch" / "classify.py", DEMO / "fashion.tflite", tmp_path]
    output = subprocess.check_output([*command, "--labels", DEMO / "labels.txt"], text=True, timeout=600)
    assert {row["path"]: row["label"].lower() for row in csv.DictReader(output.splitlines())} == expected
