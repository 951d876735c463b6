"""`ulna run` on folders of inputs, and what it leaves under -o."""

import os
import pty
import resource
import subprocess

import numpy as np
import pytest
from control_models import accumulator
from onnx_builder import Graph
from PIL import Image
from small_models import difference, identity
from tool import PROGRAM


@pytest.fixture
def save(tmp_path):
    def write(name, *values):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / name, np.float32([values]))

    identity([1, 3]).save(tmp_path / "m.tflite")
    return write


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_each_file_gets_a_folder_and_a_bad_one_fails_alone(ulna, tmp_path, save):
    save("in/a.npy", 1, 2, 3)
    save("in/deep/z.npy", 4, 5, 6)
    save("in/.hidden.npy", 0, 0, 0)
    (tmp_path / "in/a.bin").write_bytes(np.float32([7, 8, 9]).tobytes())
    (tmp_path / "in/bad.jpg").write_bytes(b"\xff\xd8\xff")
    (tmp_path / "in/photo.heic").touch()
    # The second call finds the first one's results inside the folder.
    for _ in range(2):
        done = ulna("run", "m.tflite", "-i", "in", "-o", "in/out", status=1)
        results = {name: np.load(tmp_path / "in/out" / name).tolist() for name in files_in(tmp_path / "in/out")}
        assert results == {
            "a.bin/output_0.npy": [[7, 8, 9]],
            "a.npy/output_0.npy": [[1, 2, 3]],
            "deep/z.npy/output_0.npy": [[4, 5, 6]],
        }
        assert [line for line in done.stdout.splitlines() if line.endswith(":")] == [
            "in/a.bin:",
            "in/a.npy:",
            "in/deep/z.npy:",
        ]
        assert all(text in done.stderr for text in ("error: in/bad.jpg: ", "photo.heic", "1 of 4 runs failed"))


def test_labels_give_one_line_a_file_and_a_conversion_is_told_once(ulna, tmp_path):
    g = Graph()
    g.output(g.op("GlobalAveragePool", g.input(np.zeros((1, 3, 4, 4), np.float32))))
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")
    (tmp_path / "in").mkdir()
    for size, colour in enumerate(["red", "blue"], 5):
        Image.new("RGB", (size, size), colour).save(tmp_path / f"in/{size}.PNG")
    done = ulna("run", g.save(tmp_path / "m.onnx"), "-i", "in/", "--labels", "labels.txt")
    assert done.stdout == "in/5.PNG: red (class 0)  1.0000\nin/6.PNG: blue (class 2)  1.0000\n"
    assert done.stderr.startswith("ulna: note: in/5.PNG is a 5x5 RGB PNG")
    assert len(done.stderr.splitlines()) == 1


def test_folders_pair_by_name_and_a_file_serves_every_run(ulna, tmp_path, save):
    model = difference().save(tmp_path / "m.tflite")
    for k in (1, 2):
        save(f"left/{k}.npy", 10 * k, 0, 0)
        save(f"right/{k}.npy", k, 0, 0)
    for right, expected in [("right", [9, 18]), ("right/1.npy", [9, 19])]:
        ulna("run", model, "-i", f"b={right}", "-i", "left", "-o", "out")
        assert [np.load(tmp_path / f"out/{k}.npy/output_0.npy")[0, 0] for k in (1, 2)] == expected
    save("right/0.npy", 0, 0, 0)
    for order in (["-i", "left", "-i", "right"], ["-i", "right", "-i", "left"]):
        assert "right/0.npy has no file of its name in left" in ulna.error("run", model, *order)


def test_no_file_inherits_the_state_of_another(ulna, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        np.save(tmp_path / "in" / name, np.float32([10, 20]))
    assert ulna("run", accumulator().save(tmp_path / "m.tflite"), "-i", "in").stdout.count("values 11 22\n") == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run m.tflite -i empty", "empty: the folder has no .jpg"),
        ("run m.tflite -i in -o in/.", "-o needs a folder other than"),
        ("bench m.tflite -i in", "in is a folder, which only 'ulna run' takes"),
    ],
)
def test_folders_that_will_not_do(ulna, tmp_path, save, words, cause):
    save("in/a.npy", 1, 2, 3)
    (tmp_path / "empty").mkdir()
    assert cause in ulna.error(*words.split())


@pytest.mark.skipif(not os.path.exists("/dev/pts/ptmx"), reason="a bare chroot has no terminals")
def test_the_bar_is_for_terminals_and_is_erased(ulna, tmp_path, save):
    for k in range(4):
        save(f"in/{k}.npy", 1, 2, 3)
    piped = ulna("run", "m.tflite", "-i", "in")
    assert piped.stderr == ""
    screen, terminal = pty.openpty()
    command = [PROGRAM, "run", "m.tflite", "-i", "in"]
    assert subprocess.check_output(command, cwd=tmp_path, stderr=terminal, text=True) == piped.stdout
    os.write(terminal, b"end\n")
    with open(screen, "rb") as reader:
        shown = reader.readline().decode().removesuffix("end\r\n")
    os.close(terminal)
    assert "[##########          ] 2/4" in shown
    *_, bar, blank, rest = shown.split("\r")
    assert (blank, rest) == (" " * len(bar), "")


def test_no_output_is_replaced_unless_all_can_be_written(ulna, tmp_path, save):
    g = Graph()
    x = g.input(np.zeros((1, 3), np.float32))
    g.output(g.op("Neg", x), g.op("Tile", x, np.array([1000, 1])))
    save("x.npy", 1, 2, 3)
    save("out/output_0.npy", 7)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = ulna("run", g.save(tmp_path / "m.onnx"), "-i", "x.npy", "-o", "out", status=1, preexec_fn=limit_files)
    assert "out/output_1.npy: cannot write it: File too large" in done.stderr
    assert files_in(tmp_path / "out") == ["output_0.npy"]
    assert np.load(tmp_path / "out/output_0.npy").tolist() == [[7]]
