#!/usr/bin/env python3
"""Classifies a folder of pictures with Ray Data, on a Ray that it starts on this machine. Writes CSV to stdout."""

import argparse
import contextlib
import csv
import os
import site
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Ray reads these as it is imported: report no usage, and listen on the loopback address alone.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

import numpy as np
import ray
import ulna


class Classifier:
    """Ray makes one in each worker, from a pickle of the driver's engine, which holds the model."""

    def __init__(self, engine: ulna.Engine, channels_first: bool, mean: float, std: float) -> None:
        self.engine, self.channels_first, self.mean, self.std = engine, channels_first, mean, std

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        # One picture to a run, since many models fix their batch size at 1.
        scores = np.stack([self.score(pixels) for pixels in batch["image"]])
        return {"path": batch["path"], "class": scores.argmax(axis=1), "score": scores.max(axis=1)}

    def score(self, pixels: Any) -> Any:
        spec = self.engine.inputs[0]
        pixels = np.atleast_3d(pixels)
        pixels = (pixels.transpose(2, 0, 1) if self.channels_first else pixels)[np.newaxis]
        outputs = self.engine.run(pixels if spec.dtype == np.uint8 else spec.quantize((pixels - self.mean) / self.std))
        return self.engine.outputs[0].dequantize(outputs[0]).ravel()


def find_picture_format(spec: ulna.TensorSpec) -> tuple[tuple[int, int], str, bool]:
    """The height and width, Pillow's mode, and whether the channels come first."""
    modes = {1: "L", 3: "RGB"}
    match spec.shape:
        case (_, int(height), int(width), int(channels)) if channels in modes:
            return (height, width), modes[channels], False
        case (_, int(channels), int(height), int(width)) if channels in modes:
            return (height, width), modes[channels], True
    sys.exit(f"input '{spec.name}' has the shape {spec.shape}, which is not that of a picture of a fixed size")


@contextlib.contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """A Ray that talks to no other machine, and whose messages stay out of stdout."""
    with tempfile.TemporaryDirectory() as home:
        # Even with its reports off, Ray asks the clouds' metadata servers where it is, unless it finds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=home, PYTHONUSERBASE=site.getuserbase())
        with contextlib.redirect_stdout(sys.stderr), ray.init("local", num_cpus=cpus, include_dashboard=False):
            yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=Path, help="one to a line")
    parser.add_argument("--mean", type=float, default=0, help="taken off each pixel, unless the input is uint8")
    parser.add_argument("--std", type=float, default=255, help="then divides it")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()

    # The workers are the parallelism, so each has one thread.
    engine = ulna.load(args.model, threads=1)
    size, mode, channels_first = find_picture_format(engine.inputs[0])
    labels = dict(enumerate(args.labels.read_text("utf-8-sig").splitlines())) if args.labels else {}

    # One more CPU than workers, for the tasks that read.
    with local_ray(cpus=args.workers + 1):
        pictures = ray.data.read_images(str(args.folder.absolute()), size=size, mode=mode, include_paths=True)
        rows = pictures.map_batches(
            Classifier,
            fn_constructor_args=(engine, channels_first, args.mean, args.std),
            compute=ray.data.ActorPoolStrategy(size=args.workers),
            batch_size=32,
        ).take_all()

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["path", "class", "label", "score"])
    for row in sorted(rows, key=lambda row: row["path"]):
        writer.writerow([row["path"], row["class"], labels.get(row["class"], ""), f"{row['score']:.4f}"])


if __name__ == "__main__":
    main()
