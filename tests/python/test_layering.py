"""The rules for folders that docs/architecture.md gives: what each may include, and how large it may grow."""

import re
from collections import Counter
from pathlib import Path

import pytest
from tool import ROOT

SOURCE, PUBLIC = ROOT / "src", ROOT / "include"
TOP_TO_BOTTOM = [
    "cli",
    "python",
    "src/compat",
    "src/runtime",
    "src/readers",
    "src/backends",
    "src/compiler",
    "src/graph",
    "src/tensor",
    "src/base",
    "src/internal",
    "include",
]
INTERFACE = {SOURCE / f"internal/{name}.hpp" for name in ("Interface", "Dim", "SmallVector", "SymInfo", "SymOperation")}
# The headers of the library ulna_stateless, and those that hold only inline helpers.
STATELESS = {
    *SOURCE.glob("graph/compose/*.hpp"),
    SOURCE / "graph/compose/vision/Detection.hpp",
    *SOURCE.glob("readers/armnn/ops/*.hpp"),
    SOURCE / "readers/armnn/file/Schema.hpp",
    SOURCE / "graph/layers/Rules.hpp",
    SOURCE / "tensor/Layout.hpp",
    SOURCE / "tensor/Storage.hpp",
    SOURCE / "tensor/Strides.hpp",
    SOURCE / "base/Format.hpp",
    SOURCE / "base/Rounding.hpp",
}
PLUGINS = ["src/backends/opencl", "src/backends/tosa", "examples/sample_backend"]
MAX_FILES = 30


def list_code(folder: str) -> list[Path]:
    files = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".cpp", ".hpp", ".h", ".inc")]
    assert files, folder
    return files


def list_includes(file: Path) -> list[Path]:
    """The project's files that it includes, however their paths are spelled."""
    found = []
    for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', file.read_text(), re.MULTILINE):
        bases = [*(base for base in file.parents if base.is_relative_to(ROOT)), SOURCE, PUBLIC]
        header = next((base / name for base in bases if (base / name).is_file()), None)
        assert header or bracket == "<", f"{file} includes {name}, which is not in the project"
        found += [header.resolve()] if header else []
    return found


def list_foreign_includes(folder: str) -> list[tuple[Path, Path]]:
    """Each file of the folder, with each header that it includes which is neither the folder's own nor public."""
    pairs = [(file, header) for file in list_code(folder) for header in list_includes(file)]
    return [(file, header) for file, header in pairs if not {ROOT / folder, PUBLIC} & set(header.parents)]


def get_level(path: Path) -> int:
    """-1 for a file outside the list, such as a test's, which nothing may include."""
    return next((k for k, folder in enumerate(TOP_TO_BOTTOM) if path.is_relative_to(ROOT / folder)), -1)


def test_every_source_has_a_place_in_the_list():
    assert [file for file in list_code("src") if get_level(file) < 0] == []


@pytest.mark.parametrize("folder", TOP_TO_BOTTOM)
def test_includes_point_down(folder):
    assert [
        (file, header) for file, header in list_foreign_includes(folder) if get_level(header) < get_level(file)
    ] == []


@pytest.mark.parametrize("folder", ["cli", *PLUGINS])
def test_the_tool_and_the_plugins_see_only_public_headers(folder):
    assert list_foreign_includes(folder) == []


@pytest.mark.parametrize("folder", ["python", "src/compat"])
def test_other_interfaces_see_only_public_headers_the_internal_interface_and_stateless_helpers(folder):
    assert [
        (file, header) for file, header in list_foreign_includes(folder) if header not in INTERFACE | STATELESS
    ] == []


def test_stateless_helpers_see_no_more_than_that():
    sources = {header.with_suffix(".cpp") for header in STATELESS} | set(SOURCE.glob("graph/compose/*.cpp"))
    sources |= set(SOURCE.glob("readers/armnn/ops/*.cpp"))
    pairs = [(file, header) for file in STATELESS | sources if file.exists() for header in list_includes(file)]
    allowed = {*INTERFACE, *STATELESS, *list_code("include")}
    assert [(file, header) for file, header in pairs if header not in allowed] == []


def test_the_internal_interface_is_these_headers():
    assert set(list_code("src/internal")) == INTERFACE


@pytest.mark.parametrize("folder", ["src/graph", "src/compiler"])
def test_the_graph_and_the_compiler_name_no_format(folder):
    """A comment may still say which format's operator a helper was written for."""
    code = {file: re.sub(r"//.*", "", file.read_text()) for file in list_code(folder)}
    formats = re.compile(r"tflite|litert|tensorflow|onnx|arm ?nn|flatbuffer|protobuf|protozero", re.IGNORECASE)
    assert [(file, name) for file, text in code.items() for name in formats.findall(text)] == []


def test_no_source_folder_has_too_many_files():
    paths = (path for top in ("cli", "include", "python", "src") for path in (ROOT / top).rglob("*"))
    counts = Counter(path.parent for path in paths if path.is_file() and path.suffix != ".pyc")
    # Arm NN decides which headers lie there.
    del counts[PUBLIC / "armnn"]
    assert {folder: count for folder, count in counts.items() if count > MAX_FILES} == {}


def test_cpuacc_includes_nothing_of_the_graph_the_compiler_or_the_runtime():
    """It learns about layers and constants only through the headers that a plug-in has too."""
    private = [SOURCE / name for name in ("graph", "compiler", "runtime", "readers")]
    # Headers that it reaches through those of other folders count too.
    reached = more = set(list_code("src/backends/cpu"))
    while more := {header for file in more for header in list_includes(file)} - reached:
        reached = reached | more
    assert [file for file in reached if any(file.is_relative_to(folder) for folder in private)] == []
