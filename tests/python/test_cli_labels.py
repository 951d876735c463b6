"""`ulna run --labels`."""

import numpy as np
import pytest
from small_models import identity
from tflite_builder import quantization

NAMES = ["cat", "tabby, tabby cat", "3D printer", "café", "10 mph", "Ankle boot"]
SCORES = np.float32([[0.05, 0.25, np.nan, 0.25, -1, 0.99871]])
BEST = """\
  1. Ankle boot (class 5)  0.9987
  2. tabby, tabby cat (class 1)  0.2500
  3. café (class 3)  0.2500
  4. cat (class 0)  0.0500
  5. 10 mph (class 4)  -1.0000
"""


@pytest.fixture
def classify(ulna, tmp_path):
    def run(text, scores=SCORES, status=0, encoding="utf-8", **fields):
        identity(scores.shape, scores.dtype, **fields).save(tmp_path / "m.tflite")
        np.save(tmp_path / "x.npy", scores)
        (tmp_path / "labels.txt").write_bytes(text.encode(encoding))
        done = ulna("run", "m.tflite", "-i", "x.npy", "--labels", "labels.txt", status=status)
        return done.stderr if status else done.stdout

    return run


def numbered(pattern, start=0):
    return [pattern.format(k, name) for k, name in enumerate(NAMES, start)]


FORMS = {
    "plain": "\n".join(NAMES) + "\n",
    "no last newline": "\n".join(NAMES),
    "CRLF": "\r\n".join(NAMES) + "\r\n",
    "CR": "\r".join(NAMES),
    "BOM": "\ufeff" + "\n".join(NAMES),
    "blank lines at the end": "\n".join(NAMES) + "\n\n \n",
    "spaces": " \n\t".join(NAMES),
    "a spreadsheet's quotes": "\r\n".join(f'"{name}"' if "," in name else name for name in NAMES),
    "index and spaces": "\n".join(numbered("{:3}  {}")),
    "index and colon": "\n".join(numbered("{}:{}")),
    "index and tab": "\ufeff" + "\r\n".join(numbered("{}\t{}")),
    "index from 1": "\n".join(numbered("{}. {}", 1)),
    "index and empty rows": "\n\n,\n".join(numbered("{},{}")),
    "index and quotes": "\n".join(numbered('"{}","{}"')),
    "index out of order": "\n".join(reversed(numbered("{},{}"))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_file_gives_the_same_classes(classify, form):
    assert classify(FORMS[form]).endswith(BEST)


@pytest.mark.parametrize("names", [["0", "1"], ["10 mph", "20 mph"], ["0.5", "1.5"]], ids=str)
def test_numbers_that_are_names_stay(classify, names):
    assert f"1. {names[1]} (class 1)" in classify("\n".join(names), np.float32([0, 1]))


@pytest.mark.parametrize("mark", [",", ";", '"', "."])
def test_punctuation_is_a_name(classify, mark):
    assert f"1. {mark} (class 1)" in classify(f"a\n{mark}\n", np.float32([0, 1]))


def test_scores_are_dequantized(classify):
    text = classify("no\nyes", np.int8([[-64, 64]]), quantization=quantization(1 / 256, -128))
    assert text.endswith("  1. yes (class 1)  0.7500\n  2. no (class 0)  0.2500\n")


def test_each_item_of_a_batch_gets_its_classes(classify):
    text = classify("no\nyes", np.float32([[1, 0], [0, 1]]))
    assert "batch item 0:\n  1. no " in text
    assert "batch item 1:\n  1. yes " in text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\nb\nc", "labels.txt has 3 labels, one to a line, but no output of m.tflite"),
        ("a\nb", "float32 [1,6]"),
        ("\n".join(NAMES[1:]), "background"),
        ("\n".join(["name", *NAMES]), "line 1, 'name', is a heading"),
        ("\n" + "\n".join(NAMES), "line 1 is blank"),
        ("\n", "no labels"),
    ],
)
def test_count_that_fits_no_output(classify, text, cause):
    assert cause in classify(text, status=1)


def test_utf16_is_refused_with_the_remedy(classify):
    assert "UTF-8" in classify(FORMS["plain"], status=1, encoding="utf-16")
