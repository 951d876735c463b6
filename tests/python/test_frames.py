"""ulna.FrameConverter, with OpenCV and Pillow as the judges."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import ml_dtypes
import numpy as np
import pytest
import ulna
from onnx_builder import Graph
from PIL import Image
from small_models import identity
from tflite_builder import quantization
from tflite_metadata import describe, tensor_metadata

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (72, 128, 3), np.uint8)
TO_RGB = {
    "rgb": ((720, 1280, 3), None),
    "bgr": ((720, 1280, 3), cv2.COLOR_BGR2RGB),
    "rgba": ((720, 1280, 4), cv2.COLOR_RGBA2RGB),
    "bgra": ((720, 1280, 4), cv2.COLOR_BGRA2RGB),
    "grey": ((720, 1280), cv2.COLOR_GRAY2RGB),
    "nv12": ((1080, 1280), cv2.COLOR_YUV2RGB_NV12),
    "nv21": ((1080, 1280), cv2.COLOR_YUV2RGB_NV21),
    "yuyv": ((720, 1280, 2), cv2.COLOR_YUV2RGB_YUYV),
}


def taking(shape, dtype="float32") -> ulna.Engine:
    g = Graph()
    g.output(g.op("Identity", g.input(np.zeros(1, dtype), shape, "x")))
    return ulna.load(g.to_model().SerializeToString(), threads=1)


def levels(shape, **options) -> ulna.FrameConverter:
    """Gives pixels from 0 to 255."""
    return ulna.FrameConverter(taking(shape), std=1, **options)


@pytest.mark.parametrize("format", TO_RGB)
@pytest.mark.parametrize("size", [(224, 224), (1500, 97)])
def test_noise_in_each_format_agrees_with_opencv(format, size):
    shape, code = TO_RGB[format]
    frame = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    expected = cv2.resize(frame if code is None else cv2.cvtColor(frame, code), size)
    got, _ = levels([1, size[1], size[0], 3])(frame, format)
    # OpenCV rounds to whole levels after each of its two calls, and within the second.
    np.testing.assert_allclose(got[0], expected, atol=1.5)


@pytest.mark.parametrize("size", [(50, 37), (300, 9), (1, 1)])
def test_antialiasing_agrees_with_pillow(size):
    got, _ = levels([size[1], size[0], 3], antialias=True, layout="HWC")(RGB)
    np.testing.assert_allclose(got, Image.fromarray(RGB).resize(size, Image.BILINEAR), atol=1)


def test_full_range_yuv_is_that_of_jpeg():
    yuv = RANDOM.integers(0, 256, (6, 8, 3), np.uint8)
    yuv[..., 1:] = yuv[::2, ::2, 1:].repeat(2, 0).repeat(2, 1)
    got, _ = levels([6, 8, 3])(yuv[..., 0], "nv12", chroma=yuv[::2, ::2, 1:], encoding="bt601_full")
    np.testing.assert_allclose(got, cv2.cvtColor(yuv[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB), atol=0.6)


@pytest.mark.parametrize("frame", [RGB, RGB.transpose(1, 0, 2)], ids=["wide", "tall"])
def test_a_letterbox_and_its_mapping(frame):
    got, mapping = levels([1, 3, 65, 65], fit="letterbox", bgr=True)(frame)
    is_wide = frame.shape[1] > frame.shape[0]
    size, bars = ((65, 37), (14, 14, 0, 0)) if is_wide else ((37, 65), (0, 0, 14, 14))
    expected = cv2.copyMakeBorder(cv2.resize(frame, size), *bars, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    np.testing.assert_allclose(got[0, ::-1].transpose(1, 2, 0), expected, atol=1)
    corners = [bars[2], bars[0], 65 - bars[3], 65 - bars[1]]
    np.testing.assert_allclose(mapping.to_frame([corners]), [[0, 0, frame.shape[1], frame.shape[0]]], atol=1e-4)


def test_a_crop_and_its_mapping():
    got, mapping = levels([1, 40, 40, 3], fit="crop")(RGB)
    np.testing.assert_allclose(got[0], cv2.resize(RGB[:, 28:100], (40, 40)), atol=1)
    np.testing.assert_allclose(mapping.to_frame([0, 0, 40, 40]), [28, 0, 100, 72], atol=1e-4)
    assert mapping.to_frame(np.zeros((0, 4))).shape == (0, 4)


@pytest.mark.parametrize(
    "view",
    [RGB[5:50, 7:99], RGB[::-1], RGB[:, ::2], RGB[..., ::-1], RGB[3:4], RGB[:, :1], np.broadcast_to(RGB[0], RGB.shape)],
)
def test_a_view_gives_what_its_copy_gives(view):
    convert = levels([1, 20, 30, 3])
    np.testing.assert_array_equal(convert(view)[0], convert(view.copy())[0])


def test_nv12_with_a_pitch_and_with_its_planes_apart():
    padded = RANDOM.integers(0, 256, (36, 64), np.uint8)
    frame, convert = padded[:, :40], levels([1, 20, 30, 3])
    expected = convert(frame.copy(), "nv12")[0]
    np.testing.assert_array_equal(convert(frame, "nv12")[0], expected)
    for luma, chroma in [(frame[:24], frame[24:].copy()), (frame[:24].copy(), frame[24:])]:
        np.testing.assert_array_equal(convert(luma, "nv12", chroma=chroma)[0], expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ml_dtypes.bfloat16])
def test_torchvisions_formula_in_each_float_type(dtype):
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    got, _ = ulna.FrameConverter(taking([1, 3, 72, 128], dtype), mean=mean, std=std, unit=255)(RGB)
    expected = (RGB / np.float32(255) - mean) / std
    np.testing.assert_array_equal(got[0], expected.transpose(2, 0, 1).astype(dtype), strict=True)


@pytest.mark.parametrize(("dtype", "scale", "zero"), [("uint8", 0.007, 120), ("int8", 0.01, -3), ("int16", 2e-5, 0)])
def test_quantizing_gives_what_the_inputs_own_method_gives(dtype, scale, zero):
    engine = ulna.load(identity([1, 72, 128, 3], dtype, quantization=quantization(scale, zero)).to_bytes())
    got, _ = ulna.FrameConverter(engine, mean=127.5, std=127.5)(RGB)
    np.testing.assert_array_equal(got[0], engine.inputs[0].quantize((RGB - np.float32(127.5)) / 127.5), strict=True)


@pytest.mark.parametrize(
    ("dtype", "expected"), [("float32", RGB / np.float32(255)), ("uint8", RGB), ("int8", RGB - 128.0), ("uint32", RGB)]
)
def test_what_is_assumed_without_metadata(dtype, expected):
    got, _ = ulna.FrameConverter(taking(["batch", 72, 128, 3], dtype))(RGB)
    np.testing.assert_array_equal(got, expected[None].astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "steps", "expected"),
    [
        ("float32", None, (RGB - np.float32(127.5)) / 127.5),
        ("int8", (1 / 64, 5), np.rint((RGB - np.float32(127.5)) / 127.5 * 64) + 5),
        # The quantization covers just the range of the pixels, so they are stored as they are.
        ("uint8", (1 / 128, 128), RGB),
        # The model was calibrated on 0 to 1, and the metadata would lose the darker half.
        ("uint8", (1 / 255, 0), RGB),
        ("int8", (1 / 255, -128), RGB - 128.0),
        ("uint8", None, RGB),
    ],
)
def test_the_metadatas_normalization_unless_the_quantization_belies_it(dtype, steps, expected):
    model = identity([1, 72, 128, 3], dtype, **({"quantization": quantization(*steps)} if steps else {}))
    engine = ulna.load(describe(model, inputs=[tensor_metadata(mean=[127.5], std=[127.5])]))
    np.testing.assert_array_equal(ulna.FrameConverter(engine)(RGB)[0][0], expected.astype(dtype), strict=True)


def test_a_batch_is_filled_item_by_item_from_several_threads():
    convert = ulna.FrameConverter(taking(["n", "h", "w", 1], "uint16"), "x", shape=[4, 72, 128, 1], std=1 / 257)
    frames = RANDOM.integers(0, 65536, (4, 72, 128), np.uint16)
    batch, _ = convert(frames[2], "grey", item=2)
    assert not batch[[0, 1, 3]].any()
    with ThreadPoolExecutor(3) as pool:
        assert all(
            out is batch for out, _ in pool.map(lambda k: convert(frames[k], "grey", out=batch, item=k), [0, 1, 3])
        )
    np.testing.assert_array_equal(batch[..., 0], frames)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ([1, 1000], {}, "a height, a width and 1, 3 or 4 channels"),
        (["n", 3, "h", "w"], {}, "give them as `shape`"),
        (["h", 8, 3], {}, "give them as `shape`"),
        ([1, 8, 8, 3], {"input": "y"}, "no input 'y'"),
        ([1, 8, 8, 3], {"fit": "zoom"}, "stretch, crop, letterbox"),
        ([1, 8, 8, 3], {"layout": "NCHW"}, "1, 3 or 4 channels"),
        ([1, 8, 8, 3], {"layout": "HWC"}, "the layout 'HWC'"),
        ([1, 8, 8, 3], {"mean": [1, 2]}, "2 values, but the input has 3 channels"),
        ([1, 8, 8, 3], {"std": 0}, "not 0"),
        ([1, 8, 8, 3], {"mean": np.nan}, "finite"),
        ([1, 8, 8, 3], {"padding": 300}, "0 to 255"),
    ],
)
def test_options_that_do_not_suit_the_input(shape, options, cause):
    with pytest.raises(ulna.InvalidArgumentError, match=cause):
        ulna.FrameConverter(taking(shape), **options)


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (RGB.astype("f4"), {}, "not float32"),
        (RGB[..., 0], {}, r"\(height, width, 3\)"),
        (RGB, {"format": "nv12"}, r"height \* 3 / 2"),
        (RGB[:70, :, 0], {"format": "nv12"}, r"height \* 3 / 2"),
        (RGB[:, :127, 0], {"format": "nv12"}, "even width"),
        (RGB[..., 0], {"format": "nv12", "chroma": RGB[:35, :, 0]}, "chroma"),
        (RGB, {"format": "i420"}, "format is one of"),
        (RGB[:0], {}, "no pixels"),
        (RGB, {"item": 1}, "no item 1"),
        (RGB, {"out": np.zeros((1, 8, 9, 3), "f4")}, r"the tensor is float32 \[1,8,9,3\]"),
        (RGB, {"out": np.zeros((1, 8, 8, 3), "f8")}, "float64"),
        (None, {}, "not object"),
    ],
)
def test_frames_that_are_not_what_they_claim(frame, options, cause):
    with pytest.raises(ulna.InvalidArgumentError, match=cause):
        levels([1, 8, 8, 3])(frame, **options)
