"""The README's examples, run as they stand, and every page's links and source paths.

A comment of the form `prints "text"` says what an example must print.
"""

import re
import subprocess
import sys

import pytest
from tool import PROGRAM, ROOT

README = (ROOT / "README.md").read_text()
PAGES = sorted(page for folder in (".", "docs", "bench", "examples/*") for page in ROOT.glob(f"{folder}/*.md"))
# The changelog also describes earlier versions.
CURRENT_PAGES = [page for page in PAGES if page.name != "CHANGELOG.md"]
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


def read_prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_make_targets_and_the_links_of_a_page_exist(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    commands = re.findall(r"^```sh$(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
    named = re.findall(r"`make ([a-z-]+)", read_prose(page)) + re.findall(r"\nmake ([a-z-]+)", "".join(commands))
    assert set(named) <= set(targets)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        linked = page.parent / path if path else page
        assert linked.exists()
        assert not anchor or anchor in list_anchors(linked)


SOURCE_FOLDERS = ("bench", "cli", "cmake", "docs", "examples", "include", "python", "scripts", "src", "tests")
SOURCES = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder, *(ROOT / folder).rglob("*"))]
# These look like source paths, but are a file that the reader is to create and a folder of the installed wheel.
NOT_SOURCES = {"src/backends/cpu/kernels/isa/Name.cpp", "ulna/licenses"}


def list_missing_sources(prose):
    """The source files and folders that a page names in backticks, but that are not in the tree.

    A page may leave out a path's leading folders, and its extension if it means both a header and its source.
    """
    folders = {path.name for path in SOURCES if path.is_dir()}
    known = [f"/{name.relative_to(ROOT)}" for path in SOURCES for name in (path, path.with_suffix(""))]
    words = [word for word in re.findall(r"`([\w./-]+)[` ]", prose) if word not in NOT_SOURCES]
    paths = [word for word in words if "/" in word and word.split("/")[0] in folders]
    files = [word for word in words if re.fullmatch(r"[A-Z]\w+\.(cpp|hpp|inc)", word)]
    return [word for word in paths + files if not any(name.endswith("/" + word.rstrip("/")) for name in known)]


@pytest.mark.parametrize("page", CURRENT_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_source_paths_of_a_page_exist(page):
    assert list_missing_sources(read_prose(page)) == []


def test_a_stale_source_path_is_found():
    prose = "`graph/program/Walker`, `graph/Walker`, `Rewrites.cpp`, `Gone.cpp`, `src/base` and `build/ulna`"
    assert list_missing_sources(prose) == ["graph/Walker", "Gone.cpp"]


def test_the_page_on_rewrites_lists_every_pass():
    folder = ROOT / "src" / "compiler" / "rewrites"
    calls = re.findall(r"(\w+Rules)\(\)|^    (\w+)\(rewriter\b", (folder / "Rewrites.cpp").read_text(), re.MULTILINE)
    definition = re.compile(rf"^\S+ ({'|'.join(table or function for table, function in calls)})\(", re.MULTILINE)
    files = [path for path in folder.rglob("*.cpp") if definition.search(path.read_text())]
    listed = re.findall(r"^\| `([A-Za-z0-9/]+)` \|", (ROOT / "docs" / "rewrites.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(str(path.relative_to(folder).with_suffix("")) for path in files)


def test_the_table_has_each_page_once():
    listed = re.findall(r"^\| \[docs/(.*?)\]", README, re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))
