"""Boxes and masks, as `ulna run` lists and draws them. The models give fixed outputs, whatever the picture."""

import json
import zipfile

import cv2
import numpy as np
import pytest
from flatbuffers import flexbuffers
from onnx import helper
from onnx_builder import Graph
from PIL import Image
from tflite_builder import Model
from tflite_metadata import CENTER, CORNERS, UPPER_LEFT, VALUE_LABELS, describe, pack, tensor_metadata

GREY = 40
NAMES = {0: "cat", 1: 'd\'ôg "x" {}', 2: "\x1b[2J\\"}
CELLS = 8 * 8 + 4 * 4 + 2 * 2  # Of an input of 64 x 64.


@pytest.fixture(autouse=True)
def photo(tmp_path):
    Image.new("RGB", (640, 320), (GREY,) * 3).save(tmp_path / "photo.png")


def tflite_giving(*outputs) -> Model:
    model = Model()
    g = model.main
    g.input([1, 64, 64, 3])
    for values in outputs:
        g.output(g.op("RESHAPE", [values, np.int32(values.shape)], out=g.tensor(values.shape, values.dtype)))
    return model


def onnx_giving(*outputs, shape=(1, 3, 64, 64), **properties) -> bytes:
    g = Graph()
    g.input(np.zeros(1, "f4"), shape)
    g.output(*(g.op("Identity", values) for values in outputs))
    model = g.to_model()
    helper.set_model_props(model, {key: str(value) for key, value in properties.items()})
    return model.SerializeToString()


@pytest.fixture
def run(ulna, tmp_path):
    def call(content, *options, status=0):
        (tmp_path / "model").write_bytes(content)
        return ulna("run", "model", "-i", "photo.png", *options, status=status)

    return call


@pytest.fixture
def detect(run):
    """The label or class, and the box, of each detection."""

    def call(content, *options):
        found = json.loads(run(content, "--json", *options).stdout)["detections"]
        return [(x["label"] or x["class"], pytest.approx(x["box"], abs=0.02)) for x in found]

    return call


def drawn(tmp_path, name="out.png") -> np.ndarray:
    """Which pixels are no longer the photo's."""
    return (np.asarray(Image.open(tmp_path / name)) != GREY).any(-1)


# The last is past the count, and the one before it below the threshold.
BOXES = np.float32([[[0.5, 0.5, 1.2, 0.75], [0.25, 0.125, 0.75, 0.25], [0, 0, 1, 1], [0, 0, 1, 1]]])
SSD = {"location": BOXES, "category": np.float32([[1, 0, 0, 0]]), "score": np.float32([[0.6, 0.9, 0.3, 0.99]])}
SSD["number of detections"] = np.float32([3])
FOUND = [(0, [80, 80, 160, 240]), (1, [320, 160, 480, 320])]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=["TensorFlow 1", "TensorFlow 2"])
def test_tflite_detections_are_known_by_their_shapes_and_values(detect, order):
    assert detect(tflite_giving(*(list(SSD.values())[k] for k in order)).to_bytes()) == FOUND


@pytest.mark.parametrize(
    ("box", "first"),
    [
        ((CORNERS, [1, 0, 3, 2], False), [0.25, 0.125, 0.75, 0.25]),
        ((CORNERS, [], True), [8, 16, 16, 48]),
        ((UPPER_LEFT, [], False), [0.125, 0.25, 0.125, 0.5]),
        ((CENTER, [2, 3, 0, 1], True), [8, 32, 12, 32]),
    ],
)
def test_the_metadatas_roles_box_format_labels_and_threshold(detect, box, first):
    boxes = BOXES.copy()
    boxes[0, 1] = first
    outputs = [
        tensor_metadata("score", threshold=0.7),
        tensor_metadata("location", box=box),
        tensor_metadata("number of detections"),
        tensor_metadata("category", files=[("names", VALUE_LABELS, "")]),
    ]
    model = tflite_giving(SSD["score"], boxes, SSD["number of detections"], SSD["category"])
    assert detect(describe(model, outputs=outputs, files={"names": "cat\ndog"})) == [("cat", FOUND[0][1])]


def test_the_detection_operator_outranks_metadata_in_another_order(detect):
    model = Model()
    g = model.main
    g.input([1, 64, 64, 3])
    settings = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 2, "nms_iou_threshold": 0.5}
    settings |= {"nms_score_threshold": 0.1} | {f"{axis}_scale": 1.0 for axis in "xyhw"}
    anchors, scores = np.float32([[0.5, 0.1875, 0.5, 0.125]]), np.float32([[[0, 0.2, 0.9]]])
    results = [g.tensor() for _ in range(4)]
    g.operator(
        "TFLite_Detection_PostProcess",
        [np.zeros((1, 1, 4), "f4"), scores, anchors],
        results,
        custom=True,
        customOptions=list(flexbuffers.Dumps(settings)),
    )
    g.output(*(results[k] for k in (2, 0, 3, 1)))
    stale = [tensor_metadata(name, files=[("names", VALUE_LABELS, "")] * (name == "category")) for name in SSD]
    assert detect(describe(model, outputs=stale, files={"names": "cat\ndog"})) == [("dog", FOUND[0][1])]


@pytest.mark.parametrize(
    ("fit", "boxes"),
    [("crop", [[200, 80, 240, 240], [320, 160, 400, 320]]), ("letterbox", [[80, 0, 160, 320], [320, 160, 480, 320]])],
)
def test_boxes_follow_the_fit_back_to_the_picture(detect, fit, boxes):
    assert detect(tflite_giving(*SSD.values()).to_bytes(), "--fit", fit) == list(enumerate(boxes))


def test_the_list_and_the_drawing_need_no_other_option(run, tmp_path):
    (tmp_path / "labels").write_text("cat\n")
    model = tflite_giving(*SSD.values()).to_bytes()
    assert run(model, "--labels", "labels").stdout.splitlines()[-3:] == [
        "2 detections with a score of 0.5 or more, as [left, top, right, bottom] in pixels:",
        "  1. cat (class 0)  0.9000  [80, 80, 160, 240]",
        "  2. class 1  0.6000  [320, 160, 480, 320]",
    ]
    run(model, "--draw", "out.png", "--threshold", 0.8)
    changed = drawn(tmp_path)
    outline = np.zeros((320, 640), bool)
    outline[80:240, 80:160] = True
    outline[81:239, 81:159] = False
    np.testing.assert_array_equal(changed[80:], outline[80:])
    caption = np.asarray(Image.open(tmp_path / "out.png"))[68:80, 80:130]
    assert changed[68:80, 80:130].all()
    assert 0.1 < (caption == 0).all(-1).mean() < 0.4


def yolo(*candidates, fields=7, cells=CELLS) -> np.ndarray:
    table = np.zeros((1, fields, cells), "f4")
    for k, candidate in enumerate(candidates):
        table[0, : len(candidate), 3 * k] = candidate
    return table


# The second is a weaker twin of the first, the third is a twin of another class, and the last is too weak.
YOLO = yolo(
    [16, 32, 8, 16, 0.9, 0.1, 0], [17, 32, 8, 16, 0.8, 0, 0], [17, 32, 8, 16, 0, 0.7, 0], [40, 32, 8, 8, 0, 0, 0.2]
)
LETTERBOXED = [(NAMES[0], [120, 80, 200, 240]), (NAMES[1], [130, 80, 210, 240])]


@pytest.mark.parametrize("shape", [(1, 3, 64, 64), ("batch", 3, "height", "width")])
def test_yolo_in_onnx_is_letterboxed_and_named(detect, shape):
    assert detect(onnx_giving(YOLO, shape=shape, task="detect", names=NAMES, imgsz=[64, 64])) == LETTERBOXED


@pytest.mark.parametrize(("name", "spell"), [("metadata.json", json.dumps), ("temp_meta.txt", repr)])
def test_yolo_in_tflite_has_fractions_and_a_packed_file(detect, name, spell):
    table = YOLO / np.float32([64, 64, 64, 64, 1, 1, 1])[:, None]
    entries = {"task": "detect", "names": NAMES, "args": {"half": False, "data": None, "size": (1, 2.5e-3)}}
    assert detect(pack(tflite_giving(table).to_bytes(), {name: spell(entries)}, zipfile.ZIP_DEFLATED)) == LETTERBOXED


def test_yolo_without_metadata_is_known_by_its_count_of_cells(run):
    assert "  1. class 0  0.9000  [120, 120, 200, 200]" in run(onnx_giving(YOLO)).stdout


def test_yolo_with_its_own_nms_or_with_keypoints(detect):
    rows = np.zeros((1, 300, 6), "f4")
    rows[0, :2] = [[12, 24, 20, 40, 0.9, 0], [13, 24, 21, 40, 0.7, 1]]
    assert detect(onnx_giving(rows, task="detect", names=NAMES)) == LETTERBOXED
    pose = yolo([16, 32, 8, 16, 0.9, 50, 60, 1], fields=56)
    assert detect(onnx_giving(pose, task="pose", names={0: "cat"})) == LETTERBOXED[:1]


def test_suppression_agrees_with_opencv(run):
    random = np.random.default_rng(0)
    boxes, scores = random.uniform([20, 20, 8, 8], [44, 44, 24, 24], (CELLS, 4)), random.random((CELLS, 3))
    found = json.loads(run(onnx_giving(np.float32(np.hstack([boxes, scores]).T[None])), "--json").stdout)["detections"]
    boxes[:, :2] -= boxes[:, 2:] / 2
    kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.max(1).tolist(), scores.argmax(1).tolist(), 0.25, 0.45)
    assert 10 < len(kept) < CELLS - 10
    assert [x["score"] for x in found] == pytest.approx(scores.max(1)[kept].tolist())


def test_yolos_masks_are_cut_to_their_boxes(run, tmp_path):
    prototypes = np.ones((1, 2, 16, 16), "f4")
    prototypes[0, 1, :, 8:] = 3
    run(onnx_giving(yolo([32, 32, 32, 32, 0.9, 2, -1]), prototypes), "--draw", "out.png")
    expected = np.zeros((320, 640), bool)
    expected[80:240, 160:320] = True
    np.testing.assert_array_equal(drawn(tmp_path)[81:239, 161:479], expected[81:239, 161:479])
    assert not drawn(tmp_path)[240:].any()


def test_labels_from_a_file_stay_text(run, tmp_path):
    model = onnx_giving(yolo([32, 32, 8, 8, 0, 0, 0.9]), names={**NAMES, 2: NAMES[2] + "\n%s{}é" * 999})
    printed = run(model, "--draw", "out.png").stdout
    assert "  1. \\x1b[2J\\\\x0a%s{}é" in printed
    assert "\x1b" not in printed
    assert drawn(tmp_path).any()


CLASSES = np.zeros((1, 16, 16), "i8")
CLASSES[0, 8:, 12:] = 2
ONE_HOT = np.eye(4, dtype="f4")[CLASSES]


@pytest.mark.parametrize(
    ("output", "index"),
    [
        (CLASSES, 2),
        (np.uint8(CLASSES)[..., None], 2),
        (ONE_HOT * 5 - 1, 2),
        (ONE_HOT.transpose(0, 3, 1, 2), 2),
        (ONE_HOT[..., :3], 2),
        (np.float32(CLASSES)[:, None] * 0.3 + 0.1, 1),
        (np.float32(CLASSES)[..., None] * 0.1 - 0.1, 1),
    ],
    ids=["numbers", "bytes", "scores last", "scores first", "softmax of three", "probabilities", "logits"],
)
def test_each_kind_of_mask(run, tmp_path, output, index):
    got = json.loads(run(tflite_giving(output.copy()).to_bytes(), "--draw", "out.png", "--json").stdout)
    assert [(x["class"], x["share"]) for x in got["segments"]] == [(0, 7 / 8), (index, 1 / 8)]
    expected = np.zeros((320, 640), bool)
    expected[160:, 480:] = True
    np.testing.assert_array_equal(drawn(tmp_path)[12:], expected[12:])


def test_a_masks_shares_leave_out_the_bars_of_a_letterbox(run, tmp_path):
    (tmp_path / "labels").write_text("sky\nsea\nboat\n")
    classes = CLASSES.copy()
    classes[0, :4] = 1
    printed = run(onnx_giving(classes), "--fit", "letterbox", "--labels", "labels").stdout
    assert printed.splitlines()[-2:] == ["  1. sky (class 0)  87.5%", "  2. boat (class 2)  12.5%"]


@pytest.mark.parametrize(
    "content",
    [
        onnx_giving(np.ones((1, 10), "f4")),
        onnx_giving(np.full((1, 3, 64, 64), 0.5, "f4")),
        onnx_giving(np.full((1, 1, 128, 128), 0.5, "f4")),
        onnx_giving(np.full((1, 1, 64, 64), 7.5, "f4")),
        onnx_giving(np.full((1, 40, 97), 0.3, "f4")),
        onnx_giving(YOLO.transpose(0, 2, 1)),
        onnx_giving(YOLO, task="obb", names={0: "a", 1: "b"}),
        onnx_giving(YOLO * np.nan),
        onnx_giving(np.zeros((1, 0, 6), "f4")),
    ],
    ids=["classes", "picture", "larger", "depths", "text", "another detector", "rotated", "NaN", "empty"],
)
def test_other_outputs_get_a_message_and_no_file(run, tmp_path, content):
    said = run(content, "--draw", "out.png", "-o", "arrays", status=1).stderr
    assert all(part in said for part in ("found no boxes and no mask", "TFLite's detection", "YOLO", "segmentation"))
    assert not list(tmp_path.glob("out.png*")) + list(tmp_path.glob("arrays/*"))
    assert set(json.loads(run(content, "--json").stdout)) <= {"width", "height", "outputs", "classes"}


def test_what_draw_refuses(ulna, run, tmp_path):
    model = onnx_giving(YOLO)
    before = (tmp_path / "photo.png").read_bytes()
    assert "write over the picture" in run(model, "--draw", "./photo.png", status=1).stderr
    assert (tmp_path / "photo.png").read_bytes() == before
    assert "must end in .png" in run(model, "--draw", "out.jpg", status=1).stderr
    (tmp_path / "labels").write_text("a\nb\n")
    assert "2 labels, but the model has 3 classes" in run(model, "--labels", "labels", status=1).stderr
    np.save(tmp_path / "x.npy", np.zeros((1, 3, 64, 64), "f4"))
    assert "needs a picture" in ulna.error("run", "model", "-i", "x.npy", "--draw", "out.png")
    assert ulna.json("run", "model", "-i", "x.npy")["detections"][0]["box"] == [12, 24, 20, 40]


def test_a_folder_gets_a_line_and_a_drawing_for_each_picture(ulna, tmp_path):
    (tmp_path / "in/b").mkdir(parents=True)
    Image.new("RGB", (64, 64), (GREY,) * 3).save(tmp_path / "in/a.png")
    Image.new("L", (128, 64), GREY).save(tmp_path / "in/b/c.png")
    (tmp_path / "model").write_bytes(onnx_giving(yolo([16, 32, 8, 16, 0.9])))
    for _ in range(2):  # The second time, the drawings lie among the inputs.
        assert ulna("run", "model", "-i", "in", "--draw", "in/drawn").stdout.splitlines() == [
            "in/a.png: class 0  0.9000  [12, 24, 20, 40]",
            "in/b/c.png: class 0  0.9000  [24, 24, 40, 40]",
        ]
    assert drawn(tmp_path, "in/drawn/b/c.png.png")[39, 24:40].all()
    results = ulna.json("run", "model", "-i", "in/b")
    assert [(x["file"], x["width"], len(x["detections"])) for x in results] == [("in/b/c.png", 128, 1)]
    assert "a folder other than that of the inputs" in ulna.error("run", "model", "-i", "in", "--draw", "in")
