"""Includes point only down the list of folders, and the tool and the public headers see nothing under src/."""

import re
from pathlib import Path

from tool import ROOT

TOP_TO_BOTTOM = ["compat", "runtime", "readers", "backends", "compiler", "graph", "tensor", "base"]
SOURCE = ROOT / "src"


def includes(folder: Path):
    """Each file under the folder with each of the project's files that it includes, however the path is spelt."""
    files = [path for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp", ".h", ".inc")]
    assert files
    for file in files:
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE):
            places = (base / name for base in (file.parent, SOURCE, ROOT / "include"))
            if found := next((place for place in places if place.is_file()), None):
                yield file, found.resolve()


def level(path: Path) -> int:
    if path.is_relative_to(ROOT / "include"):
        return len(TOP_TO_BOTTOM)
    return TOP_TO_BOTTOM.index(path.relative_to(SOURCE).parts[0]) if path.is_relative_to(SOURCE) else -1


def test_every_folder_of_the_library_has_a_place_in_the_list():
    assert {path.name for path in SOURCE.iterdir() if path.is_dir()} == set(TOP_TO_BOTTOM)


def test_library_includes_point_down():
    assert [(file, header) for file, header in includes(SOURCE) if level(header) < level(file)] == []


def test_tool_and_public_headers_use_only_public_headers():
    for folder in (ROOT / "cli", ROOT / "include"):
        for file, header in includes(folder):
            assert header.is_relative_to(folder) or header.is_relative_to(ROOT / "include"), f"{file} has {header}"
