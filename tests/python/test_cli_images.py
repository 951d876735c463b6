"""JPEG, PNG, WebP and raw files as inputs. Pillow is the judge of decoding, turning and resizing."""

import io
import struct
import zlib

import numpy as np
import pytest
from onnx_builder import Graph
from PIL import Image, ImageOps
from small_models import identity
from tflite_builder import quantization

NOISE = np.random.default_rng(0).integers(0, 256, (10, 14, 4), np.uint8)
RGB = NOISE[..., :3]
KINDS = ["JPEG", "PNG", "WebP"]


def encode(picture, kind="PNG", **options) -> bytes:
    file = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, kind, **options)
    return file.getvalue()


def decode(content, mode="RGB") -> np.ndarray:
    return np.atleast_3d(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert(mode))


def chunk(name, body) -> bytes:
    """A part of a PNG file."""
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(width, height, depth, colour_type, rows, interlaced=False) -> bytes:
    """For the kinds that Pillow reads but does not write."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows if row.size)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def declaring(shape, dtype="float32") -> Graph:
    """Gives back an input whose sizes may be open."""
    g = Graph()
    g.output(g.op("Identity", g.input(np.zeros(1, dtype), shape, "x")))
    return g


@pytest.fixture
def give(ulna, tmp_path):
    """The tensor that a model gets from a file's bytes, or None if it is refused, and what the tool said."""

    def run(model, content, *options, name="picture", status=0):
        (tmp_path / name).write_bytes(content)
        done = ulna("run", model.save(tmp_path / "model").name, "-i", name, "-o", "out", *options, status=status)
        assert done.stderr.count("\n") == 1 or status == 2
        return None if status else np.load(tmp_path / "out/output_0.npy"), done.stderr

    return run


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("wanted", ["L", "RGB", "RGBA"])
def test_each_kind_of_png_for_each_count_of_channels(give, mode, wanted):
    picture = Image.fromarray(NOISE).convert(mode)
    expected = np.atleast_3d(picture.convert("RGBA").convert(wanted))[None]
    got, said = give(identity(expected.shape, "uint8"), encode(picture))
    # Pillow rounds the weights of luma to 16 bits.
    np.testing.assert_allclose(got.astype(int), expected, atol=wanted == "L")
    assert ("dropped its alpha" in said) == (mode in ("LA", "P", "RGBA") and wanted != "RGBA")


def test_16_bits_keep_their_precision(give):
    depths = np.uint16([[0, 1, 300], [40000, 65534, 65535]])
    got, said = give(identity([1, 2, 3, 1]), encode(depths))
    np.testing.assert_allclose(got[0, ..., 0], depths / 65535, rtol=1e-6)
    assert "3x2 16-bit grey PNG" in said


def test_16_bits_in_colour(give):
    depths = np.random.default_rng(2).integers(0, 65536, (2, 5, 4))
    content = png(5, 2, 16, 6, depths.astype(">u2"))
    np.testing.assert_allclose(give(declaring([1, 2, 5, 4]), content)[0][0], depths / 65535, rtol=1e-6)
    luma = depths[..., :3] @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(give(declaring([2, 5]), content)[0], luma / 65535, atol=1 / 65535)


def test_an_interlaced_png(give):
    # The first row and column of each of Adam7's passes, and its steps.
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    content = png(14, 10, 8, 2, [row for y, x, down, across in passes for row in RGB[y::down, x::across]], True)
    np.testing.assert_array_equal(decode(content), RGB)
    np.testing.assert_array_equal(give(declaring(["h", "w", 3], "int32"), content)[0], RGB)


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_a_png_with_one_transparent_colour(give, mode):
    picture = Image.fromarray(RGB).convert(mode)
    content = encode(picture, transparency=picture.getpixel((3, 2)))
    got, _ = give(declaring([1, 10, 14, 4], "int32"), content)
    assert got[0, 2, 3, 3] == 0
    np.testing.assert_array_equal(got[0], decode(content, "RGBA"))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"subsampling": 0}),
        ("JPEG", "RGB", {"subsampling": 2, "restart_marker_rows": 1}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("WebP", "RGB", {}),
        ("WebP", "RGBA", {}),
        ("WebP", "RGB", {"lossless": True}),
        ("WebP", "RGBA", {"lossless": True}),
        ("WebP", "RGBA", {"save_all": True, "append_images": [Image.fromarray(~NOISE)]}),
    ],
)
def test_each_kind_of_jpeg_and_webp(give, kind, mode, options):
    picture = Image.frombytes(mode, (14, 10), NOISE.tobytes())
    content = encode(picture, kind, **options)
    got, said = give(declaring([1, 10, 14, 4], "int32"), content)
    np.testing.assert_array_equal(got[0], decode(content, "RGBA"))
    assert f"14x10 { {'L': 'grey', 'CMYK': 'RGB'}.get(mode, mode) } {kind};" in said


def test_an_animation_whose_first_frame_is_smaller_than_its_canvas(give):
    first = np.zeros_like(NOISE)
    first[4:, 6:] = NOISE[4:, 6:] | 1
    content = encode(first, "WebP", lossless=True, save_all=True, append_images=[Image.fromarray(NOISE)])
    assert content[content.index(b"ANMF") + 8 :][:6] == bytes([3, 0, 0, 2, 0, 0])  # Half of its offsets.
    np.testing.assert_array_equal(give(declaring([1, 10, 14, 4], "int32"), content)[0][0], decode(content, "RGBA"))


def turned(orientation) -> Image.Exif:
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({0x010F: "a maker", 0x0112: orientation})
    return exif


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_a_viewer_turns_it(give, kind, orientation):
    content = encode(RGB, kind, exif=turned(orientation))
    upright = decode(content)
    got, said = give(declaring(["h", "w", 3], "int32"), content)
    np.testing.assert_array_equal(got, upright)
    assert ("EXIF" in said) == (orientation != 1)
    resized = np.asarray(Image.fromarray(upright).resize((21, 17), Image.BILINEAR))
    # Pillow rounds after each of its two passes.
    np.testing.assert_allclose(give(declaring([17, 21, 3], "int32"), content)[0], resized, atol=1)


def test_exif_data_after_the_pixels_of_a_png(give):
    whole = encode(RGB)
    content = whole[:-12] + chunk(b"eXIf", turned(6).tobytes()[6:]) + whole[-12:]
    np.testing.assert_array_equal(give(declaring(["h", "w", 3], "int32"), content)[0], np.rot90(RGB, -1))


def test_exif_data_after_other_metadata_in_a_jpeg(give):
    whole = encode(RGB, "JPEG", exif=turned(6))
    content = whole[:2] + b"\xff\xe1\0\x05XMP" + whole[2:]
    np.testing.assert_array_equal(give(declaring(["h", "w", 3], "int32"), content)[0], decode(whole))


@pytest.mark.parametrize(
    ("kind", "landmark", "flaw"),
    [
        ("JPEG", b"\xff\xdb", b"stray bytes"),
        ("PNG", chunk(b"IEND", b""), chunk(b"tEXt", b"a\0b")[:-1] + b"?"),
        ("PNG", chunk(b"IEND", b""), chunk(b"iCCP", b"no profile")),
        ("PNG", chunk(b"IEND", b""), chunk(b"teXt", bytes(9_000_000))),
    ],
    ids=["between segments", "checksum of a comment", "colour profile", "large metadata"],
)
def test_a_flaw_that_costs_no_pixel_passes_in_silence(give, kind, landmark, flaw):
    whole = encode(RGB, kind)
    assert landmark in whole
    got, _ = give(declaring(["h", "w", 3], "int32"), whole.replace(landmark, flaw + landmark, 1))
    np.testing.assert_array_equal(got, decode(whole))


def test_a_folder_of_each_kind(ulna, tmp_path):
    (tmp_path / "in").mkdir()
    files = {f"a.{kind}": encode(RGB, kind) for kind in KINDS}
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    ulna("run", declaring(["h", "w", 3], "int32").save(tmp_path / "model"), "-i", "in", "-o", "out")
    for name, content in files.items():
        np.testing.assert_array_equal(np.load(tmp_path / "out" / name / "output_0.npy"), decode(content))


@pytest.mark.parametrize("exif", [b"", b"MM\0*\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff\x12\x01"])
def test_damaged_exif_data_turns_nothing(give, exif):
    assert give(declaring(["h", "w", 3]), encode(RGB, "JPEG", exif=b"Exif\0\0" + exif))[0].shape == RGB.shape


@pytest.mark.parametrize(("width", "height"), [(50, 37), (224, 224), (9, 400)])
def test_resizing_is_bilinear_and_averages(give, width, height):
    picture = Image.fromarray(np.random.default_rng(1).integers(0, 256, (120, 160, 3), np.uint8))
    got, said = give(identity([1, height, width, 3], "int32"), encode(picture))
    # Pillow rounds after each of its two passes.
    expected = np.asarray(picture.resize((width, height), Image.BILINEAR))
    np.testing.assert_allclose(got[0], expected, atol=1)
    assert f"resized it to {width}x{height}" in said


@pytest.mark.parametrize(
    ("declared", "options", "shape", "axes"),
    [
        ([1, 3, 10, 14], [], (1, 3, 10, 14), "NCHW"),
        ([2, 3, 10, 14], [], (2, 3, 10, 14), "NCHW"),
        ([1, 3, 4, 4], [], (1, 3, 4, 4), "NCHW"),
        ([1, 4, 4, 3], [], (1, 4, 4, 3), "NHWC"),
        ([3, 10, 14], [], (3, 10, 14), "CHW"),
        (["n", 28, 28], [], (1, 28, 28), "NHW"),
        ([28, 28], [], (28, 28), "HW"),
        (["n", 3, 20, "w"], [], (1, 3, 20, 28), "NCHW"),
        (["n", None, 7, 1], [], (1, 5, 7, 1), "NHWC"),
        ([1, 1, 1, 3], [], (1, 10, 14, 3), "NHWC"),
        (["batch", "num_channels", "height", "width"], [], (1, 3, 10, 14), "NCHW"),
        (["a", "b", "d", "e"], ["--shape", "1x3x6x8"], (1, 3, 6, 8), "NCHW"),
    ],
)
def test_layouts_and_open_sizes(give, declared, options, shape, axes):
    model = identity(declared, shapeSignature=[1, -1, -1, 3]) if declared == [1, 1, 1, 3] else declaring(declared)
    got, said = give(model, encode(RGB), *options)
    assert got.shape == shape
    assert f"laid it out as {axes}," in said
    if shape[-3:] == (3, 10, 14):
        np.testing.assert_array_equal(got, np.broadcast_to(RGB.transpose(2, 0, 1) / np.float32(255), shape))


def test_a_picture_is_not_shrunk_to_a_fixed_size_of_one(give):
    assert "use --shape x=1x10x14x3" in give(identity([1, 1, 1, 3]), encode(RGB), status=1)[1]
    assert give(identity([1, 1, 1, 3]), encode(RGB), "--shape", "1x10x14x3")[0].shape == (1, 10, 14, 3)


PIXELS = RGB[None].astype(np.float32)
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@pytest.mark.parametrize(
    ("dtype", "scale", "options", "expected", "formula"),
    [
        ("float32", None, "", PIXELS / 255, "pixel / 255 as float32 [1,10,14,3] (see --mean and --std)"),
        ("float16", None, "", PIXELS / 255, "pixel / 255 as float16"),
        ("float32", None, "--mean 127.5 --std 127.5", (PIXELS - 127.5) / 127.5, "(pixel - 127.5) / 127.5 as"),
        ("float32", None, "--mean 1,2,3", PIXELS - np.float32([1, 2, 3]), "pixel - [1,2,3] as"),
        ("float32", None, "--std 1", PIXELS, "pixel / 1 as"),
        (
            "float32",
            None,
            "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225",
            (PIXELS / 255 - MEAN) / STD,
            "(pixel / 255 - [0.485,0.456,0.406]) / [0.229,0.224,0.225] as",
        ),
        ("uint8", 1 / 128, "", PIXELS, "pixel as uint8"),
        ("int8", 0.02, "", PIXELS - 128, "pixel - 128 as int8"),
        ("int16", 2**-14, "", np.rint(PIXELS / 255 * 2**14), "pixel / 255 as int16"),
        ("int8", 0.25, "--mean 128 --std 2", np.clip(PIXELS * 2 - 256, -128, 127), "zero point 0; clipped"),
    ],
)
def test_what_pixels_become(give, dtype, scale, options, expected, formula):
    fields = {"quantization": quantization(scale, 128 if dtype == "uint8" else 0)} if scale else {}
    got, said = give(identity(PIXELS.shape, dtype, **fields), encode(RGB), *options.split())
    np.testing.assert_array_equal(got, expected.astype(dtype), strict=True)
    assert formula in said


def test_a_crop_takes_the_middle(give):
    got, said = give(identity([1, 10, 10, 3], "uint8"), encode(RGB), "--fit", "crop")
    np.testing.assert_array_equal(got[0], RGB[:, 2:12])
    assert "cropped and resized it to 10x10" in said


def test_a_letterbox_has_grey_bars_that_are_normalized_too(give):
    got, said = give(identity([1, 15, 14, 3]), encode(RGB), "--fit", "letterbox", "--mean", 100)
    np.testing.assert_array_equal(got[0], np.pad(RGB, [(2, 3), (0, 0), (0, 0)], constant_values=114) - np.float32(100))
    assert "letterboxed it in 14x15" in said


def test_bgr_reverses_the_channels_and_the_mean_follows_the_model(give):
    got, said = give(identity(PIXELS.shape), encode(RGB), "--bgr", "--mean", "1,2,3")
    np.testing.assert_array_equal(got, PIXELS[..., ::-1] - np.float32([1, 2, 3]))
    assert "NHWC, BGR" in said


@pytest.mark.parametrize(
    ("model", "options", "status", "cause"),
    [
        (declaring([1, 1000]), "", 1, "expects float32 [1,1000], but picture is a 14x10 RGB PNG"),
        (declaring([1, 1, 257]), "", 1, "1, 3 or 4 channels"),
        (declaring([1, 8, 8, 5]), "", 1, "1, 3 or 4 channels"),
        (declaring(["batch", "length"]), "", 1, "--shape"),
        (declaring([8, 8, 3], "bool"), "", 1, "expects bool [8,8,3]"),
        (declaring(["h", "w", 3]), "--shape 99999x99999x3", 1, "200 million pixels"),
        (declaring([8, 8, 3]), "--mean 1,2", 1, "--mean gives 2 values for its 3 channels"),
        (declaring([8, 8, 3]), "--std 1,0,1", 2, "'0' is not a number above 0"),
        (declaring([8, 8, 3]), "--fit zoom", 2, "--fit"),
        (declaring([8, 8, 3]), "--mean nan", 2, "'nan' is not a finite number"),
    ],
)
def test_what_cannot_take_the_image(give, model, options, status, cause):
    assert cause in give(model, encode(RGB), *options.split(), status=status)[1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_short(give, kind):
    whole = encode(RGB, kind)
    for length in (12, 20, len(whole) // 2, len(whole) - 20, len(whole) - 2):
        assert f"picture: cannot decode this {kind}" in give(declaring([8, 8, 3]), whole[:length], status=1)[1]


@pytest.mark.parametrize(
    ("kind", "landmark", "distance", "damage"),
    [
        ("JPEG", b"\xff\xc4", 5, b"\xff" * 16),
        ("JPEG", b"\xff\xda", 30, b"\xff\xd9"),
        ("PNG", b"PLTE", 4, b"wrong colours"),
        ("PNG", b"IDAT", 30, b"wrong pixels"),
        ("WebP", b"VP8 ", 18, b"\xff" * 64),
    ],
    ids=["too many Huffman codes", "early end of the image", "palette", "compressed pixels", "frame header"],
)
def test_a_damaged_file_gives_no_picture(give, kind, landmark, distance, damage):
    content = bytearray(encode(Image.fromarray(RGB).convert("P" if kind == "PNG" else "RGB"), kind))
    at = content.index(landmark) + distance
    content[at : at + len(damage)] = damage
    assert f"cannot decode this {kind}" in give(declaring([8, 8, 3]), content, status=1)[1]


def test_a_jpeg_with_endless_scans(give):
    whole = encode(Image.fromarray(RGB).convert("L"), "JPEG", progressive=True)
    # libjpeg takes a repeat of a first scan that is complete, so this one is made to leave no bit for later.
    start = whole.index(b"\xff\xda")
    scan = bytearray(whole[start : whole.index(b"\xff\xc4", start)])
    scan[9] = 0
    assert "progressive scans" in give(declaring([8, 8, 3]), whole[:start] + scan * 600 + whole[-2:], status=1)[1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("side", "cause"), [(15000, "but an image may have 200 million"), (14000, "cannot decode")])
def test_a_small_file_that_claims_a_huge_size(give, kind, side, cause):
    content = bytearray(png(side, side, 8, 2, RGB) if kind == "PNG" else encode(RGB, kind))
    if kind == "JPEG":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    if kind == "WebP":
        struct.pack_into("<HH", content, content.index(b"VP8 ") + 14, side, side)
    assert cause in give(declaring([8, 8, 3]), content, status=1)[1]


@pytest.mark.parametrize(("shape", "options"), [([2, 3], []), (["n", 3], []), (["n", "m"], ["--shape", "2x3"])])
def test_raw_elements_even_if_they_start_like_a_jpeg(give, shape, options):
    values = np.uint16([[0xD8FF, 0xE0FF, 2], [3, 4, 5]])
    got, said = give(declaring(shape, "uint16"), values.tobytes(), *options, name="x.BIN")
    np.testing.assert_array_equal(got, values, strict=True)
    assert "read them as uint16 [2,3]" in said


@pytest.mark.parametrize(
    ("shape", "cause"),
    [([1, 3], "x.bin holds 20 raw bytes, and float32 [1,3] takes 12"), (["n", 3], "takes 12"), (["n", "m"], "--shape")],
)
def test_raw_elements_of_another_length(give, shape, cause):
    assert cause in give(declaring(shape), bytes(20), name="x.bin", status=1)[1]


def test_mean_does_not_touch_an_array_and_says_so(give):
    file = io.BytesIO()
    np.save(file, PIXELS)
    got, said = give(identity(PIXELS.shape), file.getvalue(), "--mean", 5)
    np.testing.assert_array_equal(got, PIXELS)
    assert "apply only to images" in said
