"""The README's examples, run as they stand. A comment of the form `prints "text"` says what one must print."""

import re
import subprocess
import sys

import pytest
from tool import PROGRAM, ROOT

README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", README, re.DOTALL | re.MULTILINE)
# What installs or builds cannot run inside the tests. CI runs `make demo`, `make test` and `make test-wheel` itself.
SET_UP = re.compile(r"make |sudo apt install .* && pip install \.$", re.MULTILINE)
INTERPRETERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}
EXAMPLES = [(language, text) for language, text in BLOCKS if language != "cpp" and not SET_UP.match(text)]


@pytest.fixture
def checkout(tmp_path):
    """A built checkout, as far as the examples look, into which they may write."""
    (tmp_path / "build").symlink_to(PROGRAM.parent)
    for folder in "examples", "include":
        (tmp_path / folder).symlink_to(ROOT / folder)
    [source] = [text for language, text in BLOCKS if language == "cpp"]
    (tmp_path / "main.cpp").write_text(source)
    return tmp_path


@pytest.mark.parametrize(("language", "text"), EXAMPLES, ids=[text.split()[0] for _, text in EXAMPLES])
def test_an_example_prints_what_it_says(checkout, language, text):
    done = subprocess.run([*INTERPRETERS[language], text], cwd=checkout, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    promised = re.findall(r'prints "(.*?)"', text)
    assert promised
    assert [line for line in promised if line not in done.stdout] == []


def test_there_is_an_example_of_each_kind():
    assert [text.split()[0] for _, text in EXAMPLES] == ["demo=examples/demo", "import", "c++"]


def test_the_make_targets_and_the_linked_files_exist():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)", README, re.MULTILINE)) <= set(targets)
    assert [link for link in re.findall(r"\]\((?!https:)([^)#]+)", README) if not (ROOT / link).is_file()] == []


def test_the_table_has_no_page_twice():
    listed = re.findall(r"^\| \[docs/(.*?)\]", README, re.MULTILINE)
    assert len(listed) == len(set(listed)) > 0
