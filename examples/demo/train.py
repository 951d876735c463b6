#!/usr/bin/env python3
"""Trains the demo's classifier on Fashion-MNIST, and writes fashion.tflite and pictures/."""

import argparse
import gzip
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from ai_edge_litert.interpreter import Interpreter
from export import export
from network import Parameters, initial_parameters, logits

HERE = Path(__file__).parent
SEED = 0
EPOCHS = 6
BATCH = 100
PICTURED = ("Trouser", "Pullover", "Dress", "Sandal", "Bag", "Ankle boot")


def load(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Images as float32 [N,28,28,1] in 0..1, and their classes."""

    def idx(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, -1, header)

    return idx("images-idx3", 16).reshape(-1, 28, 28, 1).astype(np.float32) / 255, idx("labels-idx1", 8).astype(int)


def train(images: np.ndarray, classes: np.ndarray) -> Parameters:
    random = np.random.default_rng(SEED)
    parameters = initial_parameters(random)
    steps = len(images) // BATCH
    optimizer = optax.adamw(optax.cosine_onecycle_schedule(EPOCHS * steps, 5e-3), weight_decay=0.05)

    def loss(p: Parameters, x: Any, y: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(logits(p, x), y).mean()

    def step(p: Parameters, state: Any, x: Any, y: Any) -> tuple[Parameters, Any, Any]:
        value, gradients = jax.value_and_grad(loss)(p, x, y)
        updates, state = optimizer.update(gradients, state, p)
        return optax.apply_updates(p, updates), state, value

    state, compiled_step = optimizer.init(parameters), jax.jit(step)
    for epoch in range(EPOCHS):
        total = 0.0
        for batch in random.permutation(len(images)).reshape(steps, BATCH):
            parameters, state, value = compiled_step(parameters, state, images[batch], classes[batch])
            total += float(value)
        print(f"epoch {epoch + 1} of {EPOCHS}: loss {total / steps:.4f}", flush=True)
    return parameters


def run_litert(model: Path, images: np.ndarray) -> np.ndarray:
    interpreter = Interpreter(str(model))
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    interpreter.resize_tensor_input(source, images.shape, strict=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(source, images)
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(result))


def write_pictures(images: np.ndarray, classes: np.ndarray, folder: Path) -> None:
    """The first picture of each class in PICTURED, whatever the model makes of it."""
    labels = (HERE / "labels.txt").read_text().splitlines()
    folder.mkdir(exist_ok=True)
    for label in PICTURED:
        np.save(folder / f"{label.lower().replace(' ', '_')}.npy", images[classes == labels.index(label)][:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="the IDX files")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} is missing: install Debian's dataset-fashion-mnist, or give --data")

    parameters = train(*load(args.data, "train"))
    model = HERE / "fashion.tflite"
    model.write_bytes(export(parameters))

    images, classes = load(args.data, "t10k")
    write_pictures(images, classes, HERE / "pictures")
    probabilities = np.concatenate([run_litert(model, part) for part in np.split(images, 10)])
    # Float32 sums in another order move a probability by about 1e-6; a wrongly exported layer moves it far more.
    np.testing.assert_allclose(probabilities[:BATCH], jax.nn.softmax(logits(parameters, images[:BATCH])), atol=1e-4)
    print(f"LiteRT gets {np.sum(probabilities.argmax(axis=1) == classes)} of {len(classes)} test pictures right")


if __name__ == "__main__":
    main()
