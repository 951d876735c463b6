""".armnn files in the tool: those of older versions of the format, those that Ulna has written, and bad ones."""

import itertools
from pathlib import Path

import flatbuffers
import numpy as np
import pytest

INPUT, OUTPUT, DEPTHWISE = 9, 11, 7  # Members of the union of layers.
STORED = Path(__file__).parent / "stored" / "layers.npz"


def write(builder, value):
    """A list is a table's fields in order: None is absent, an int has 32 bits, bytes are one byte, and a tuple is the
    struct of a connection. A vector of tables is a dict's values."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value.ravel())
    if isinstance(value, dict):
        tables = [write(builder, table) for table in value.values()]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()
    children = {k: write(builder, f) for k, f in enumerate(value) if isinstance(f, str | np.ndarray | dict | list)}
    builder.StartObject(len(value))
    for k, field in enumerate(value):
        if k in children:
            builder.PrependUOffsetTRelativeSlot(k, children[k], 0)
        elif isinstance(field, tuple):
            builder.PrependInt32(field[1])
            builder.PrependInt32(field[0])
            builder.Slot(k)
        elif isinstance(field, bytes):
            builder.PrependUint8Slot(k, field[0], None)
        elif field is not None:
            builder.PrependInt32Slot(k, field, None)
    return builder.EndObject()


X = np.random.default_rng(0).random((1, 4, 4, 3), "f4")
WEIGHTS = np.random.default_rng(1).random((3, 3, 3), "f4")  # Height, width and channel: the shape fits either order.


def depthwise_file(path, versions, source=0, input_shape=X.shape, constant=None):
    """The weights are within the layer, as before they became inputs."""

    def info(shape):
        return [np.int32(shape), b"\x01"]

    def base(index, name, sources, shapes):
        inputs = {k: [k, (layer, 0)] for k, layer in enumerate(sources)}
        return [index, name, 0, inputs, {k: [k, info(shape)] for k, shape in enumerate(shapes)}]

    has_ids, is_channels_last = [*(versions or []), 0, 0][:2]
    weights = np.ascontiguousarray(WEIGHTS if is_channels_last else WEIGHTS.transpose(2, 0, 1))
    descriptor = [0, 0, 0, 0, 1, 1, None, None, None, b"\x00"]
    convolution = [
        base(1, "conv", [source], [(1, 2, 2, 3)]),
        descriptor,
        constant or [info((1, 3, 3, 3)), b"\x03", [weights]],
    ]
    layers = {
        "x": [bytes([INPUT]), [[base(0, "x", [], [input_shape]), 5]]],
        "conv": [bytes([DEPTHWISE]), convolution],
        "y": [bytes([OUTPUT]), [[base(2, "y", [1], []), 6]]],
    }
    # At first, the file listed the layers' indices, and not their binding ids.
    ids = [np.int32([5]), np.int32([6])] if has_ids else [np.int32([0]), np.int32([2])]
    builder = flatbuffers.Builder()
    builder.Finish(write(builder, [layers, *ids, versions]))
    path.write_bytes(builder.Output())
    return path


def convolve(weights):
    return np.einsum("nyxchw,hwc->nyxc", np.lib.stride_tricks.sliding_window_view(X, (3, 3), (1, 2)), weights)


@pytest.mark.parametrize("versions", [None, [0, 0, 0], [1, 0, 0], [1, 1, 0]], ids=str)
def test_each_older_version_of_the_format(ulna, tmp_path, versions):
    (got,) = ulna.run(depthwise_file(tmp_path / "m.armnn", versions), [X])
    np.testing.assert_allclose(got, convolve(WEIGHTS), 1e-6)


def test_int8_weights_as_release_20_08_wrote_them(ulna, tmp_path):
    """Their scales are said to lie along an axis of size 1, and their data has no member of its union."""
    stored, scales = np.int8(WEIGHTS * 100), np.float32([0.5, 0.25, 2])
    info = [np.int32([1, 3, 3, 3]), b"\x08", None, None, scales, 0]
    constant = [info, None, [np.ascontiguousarray(stored.transpose(2, 0, 1))]]
    (got,) = ulna.run(depthwise_file(tmp_path / "m.armnn", [1], constant=constant), [X])
    np.testing.assert_allclose(got, convolve(stored * scales), 1e-6)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"versions": [1, 2, 0]}, "version 2"),
        ({"source": 1}, "cycle"),
        ({"source": 9}, "'conv'"),
        ({"input_shape": [1] * 9}, "has rank 9"),
        ({"input_shape": [2**30] * 4}, "too large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(ulna, tmp_path, fault, message):
    assert message in ulna.error("bench", depthwise_file(tmp_path / "m.armnn", **{"versions": None} | fault))


def test_files_that_ulna_has_written_still_run(ulna, tmp_path):
    """The archive has a file for each layer, with its inputs and NumPy's outputs. Change nothing that is in it."""
    stored = np.load(STORED)

    def tensors(prefix):
        return [stored[name] for name in itertools.takewhile(stored.__contains__, (f"{prefix}{k}" for k in range(9)))]

    layers = [name for name in stored if "." not in name]
    assert len(layers) > 70
    for layer in layers:
        stored[layer].tofile(tmp_path / "m.armnn")
        outputs = ulna.run(tmp_path / "m.armnn", tensors(f"{layer}.input"))
        for got, expected in zip(outputs, tensors(f"{layer}.output"), strict=True):
            error = 4e-6 * np.abs(expected).max() if got.dtype.kind == "f" else stored[f"{layer}.steps"]
            np.testing.assert_allclose(got.astype(float), expected.astype(float), 0, error, err_msg=layer)
