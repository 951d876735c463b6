"""Reading .npy files, and fitting them to a model's inputs."""

import io

import numpy as np
import pytest
from small_models import convolution, difference, identity
from tflite_builder import quantization

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"


def npy(values, version=None) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(values), version)
    return file.getvalue()


def with_header(text: str, elements: bytes = b"") -> bytes:
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + elements


@pytest.fixture
def give(ulna, tmp_path):
    """Runs a model on a file's bytes, and gives its output and what it said."""

    def run(model, content):
        (tmp_path / "x.npy").write_bytes(content)
        done = ulna("run", model.save(tmp_path / "m.tflite"), "-i", "x.npy", "-o", ".")
        return np.load(tmp_path / "output_0.npy"), done.stderr

    return run


@pytest.fixture
def refuse(ulna, tmp_path):
    def run(model, content, *options):
        model.save(tmp_path / "m.tflite")
        (tmp_path / "x.npy").write_bytes(content)
        return ulna.error("run", "m.tflite", "-i", "x.npy", *options)

    return run


@pytest.mark.parametrize("dtype", TYPES.split())
def test_every_type_in_every_form_of_the_file(give, dtype):
    values = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 100, (2, 3, 4)).astype(dtype)
    if dtype == "complex64":
        values.imag = values.real[::-1]
    swapped = values.astype(values.dtype.newbyteorder(">"))
    forms = [npy(values, (version, 0)) for version in (1, 2, 3)]
    for content in [*forms, npy(swapped), npy(np.asfortranarray(values)), npy(np.asfortranarray(swapped))]:
        got, said = give(identity(values.shape, dtype), content)
        np.testing.assert_array_equal(got, values, strict=True)
        assert said == ""


def test_scalar(give):
    np.testing.assert_array_equal(give(identity([]), npy(np.float32(2.5)))[0], np.float32(2.5), strict=True)


def test_header_from_another_writer(give):
    header = '{"shape":(1L,2L),"fortran_order":False,"descr":"<f4"}'
    assert give(identity([1, 2]), with_header(header, np.float32([1, 2]).tobytes()))[0].tolist() == [[1, 2]]


def test_float64_and_a_missing_batch_are_converted_aloud(give):
    got, said = give(identity([1, 3]), npy([0.1, 0.2, 0.3]))
    np.testing.assert_array_equal(got, np.float32([[0.1, 0.2, 0.3]]), strict=True)
    assert all(text in said for text in ("x.npy holds float64 [3]", "batch dimension", "float64 to float32"))


@pytest.mark.parametrize("source", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 128), ("int8", -3), ("int16", 0)])
def test_floats_are_quantized_aloud(give, source, dtype, zero):
    values = np.array([0, 0.25, 0.75, -1.3, 20, 60000, -np.inf], source)
    got, said = give(identity([7], dtype, quantization=quantization(0.5, zero)), npy(values))
    expected = [zero, zero, zero + 2, zero - 3, zero + 40, np.iinfo(dtype).max, np.iinfo(dtype).min]
    np.testing.assert_array_equal(got, np.array(expected, dtype), strict=True)
    assert f"quantized it to {dtype}" in said
    assert "clipped 2 of 7" in said


def test_nan_is_not_quantized(refuse):
    assert "NaN" in refuse(identity([1], "int8", quantization=quantization(1)), npy([np.nan]))


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("int64", (1, 1000)), ("uint8", (1, 8, 8, 3)), ("float16", (1, 8, 8, 3)), ("float32", (1, 8, 8)), ("float32", ())],
)
def test_other_types_and_ranks_are_refused_with_both(refuse, dtype, shape):
    held = f"{dtype} [{','.join(map(str, shape))}]"
    expected = f"ulna: error: m.tflite: input 'image' expects float32 [1,8,8,3], but x.npy holds {held}\n"
    assert refuse(convolution(), npy(np.zeros(shape, dtype))) == expected


def test_floats_are_not_taken_for_plain_integers(refuse):
    assert "expects int8 [1], but x.npy holds float32 [1]" in refuse(identity([1], "int8"), npy(np.float32([1])))


def test_sizes_that_a_layer_cannot_take(refuse):
    message = refuse(convolution(), npy(np.zeros((1, 8, 8, 5), np.float32)), "--allow-resize")
    assert all(text in message for text in ("m.tflite", "'conv'", "[1,8,8,3]", "x.npy holds float32 [1,8,8,5]"))


def test_file_cut_at_any_length(refuse):
    whole = npy(np.float32([[1, 2, 3]]))
    for length in [*range(1, 14), 60, *range(126, len(whole))]:
        assert "x.npy: the file is truncated" in refuse(identity([1, 3]), whole[:length])


DAMAGED = {
    "empty": b"",
    "not a .npy file": b"1.0, 2.0, 3.0\n",
    ".npz": b"PK\x03\x04 and so on",
    "version 9": b"\x93NUMPY\x09\0\0\0",
    "several arrays": npy(np.float32([1])) * 2,
    "'<U1'": npy(["a"]),
    "'|O'": npy(np.array([None])),
    "'<c16'": npy([1j]),
    "named fields": npy(np.zeros(1, [("a", "f4")])),
    "expected {": with_header("garbage"),
    "a quoted word": with_header("{'descr"),
    "needs 'descr'": with_header("{'shape': (1,)}"),
    "True or False": with_header("{'fortran_order': 0}"),
    "a size": with_header("{'shape': (-1,)}"),
    "truncated": with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000, 1000000)}"),
    "elements": with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (4000000000, 4000000000, 4000000000)}"),
    "dimensions": npy(np.zeros([1] * 9, np.float32)),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_damaged_file_names_the_cause(refuse, cause):
    message = refuse(identity([1]), DAMAGED[cause])
    assert message.startswith("ulna: error: x.npy: ")
    assert cause in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-i x.npy", "input 'b' expects float32 [1,3], but has no file"),
        ("-i x.npy -i x.npy -i x.npy", "-i is given 3 times, but it has 2 inputs"),
        ("-i a=x.npy -i a=x.npy", "names input 'a' twice"),
        ("-i c=x.npy", "no input 'c'"),
        ("-i gone.npy", "gone.npy: cannot open it: No such file"),
        ("--shape c=1x3", "it has 2 inputs: 'a' (float32 [1,3]), 'b'"),
        ("--shape 3", "expects float32 [1,3], but --shape gives 3"),
        ("-i x.npy --shape 2x3", "--shape gives 2x3 for input 'a', but x.npy holds float32 [1,3]"),
    ],
)
def test_options_that_do_not_match_the_inputs(ulna, tmp_path, options, cause):
    np.save(tmp_path / "x.npy", np.zeros((1, 3), np.float32))
    assert cause in ulna.error("run", difference().save(tmp_path / "m.tflite"), *options.split())
