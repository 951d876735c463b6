"""Each library exports all that its headers declare, and nothing else."""

import re
from collections import Counter

import pytest
from declarations import read_exports, read_headers
from tool import PROGRAM, ROOT

INTERFACE = ROOT / "src/internal/Interface.hpp"
INTERNAL_HEADERS = [
    *INTERFACE.parent.glob("*.hpp"),
    ROOT / "src/compat/armnn/parsers/Parsing.hpp",
    ROOT / "src/compat/armnn/execution/DirectRuns.hpp",
]
NAMESPACES = {
    "libulna.so": ("ulna",),
    "libulna_armnn.so": ("armnn", "armnnDeserializer", "armnnNumpy", "armnnSerializer", "armnnUtils"),
    "libarmnnTfLiteParser.so": ("armnnTfLiteParser",),
    "libarmnnOnnxParser.so": ("armnnOnnxParser",),
    "libarmnnDelegate.so": ("armnnDelegate",),
}
# Loaders look these up by name.
ENTRY_POINTS = {
    "libulna_armnn.so": {"UlnaAdaptArmnnPlugin"},
    "libarmnnDelegate.so": {"tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"},
}

pytestmark = pytest.mark.skipif((PROGRAM.parent / "libulna.a").exists(), reason="a static library exports nothing")


@pytest.fixture(scope="module")
def declared():
    return read_headers([path for path in (ROOT / "include").rglob("*") if path.is_file()] + INTERNAL_HEADERS)


@pytest.fixture(params=NAMESPACES)
def library(request):
    return request.param


@pytest.fixture
def exports(library):
    return read_exports(PROGRAM.parent / library)


def belongs(name, library):
    return name.partition("::")[0] in NAMESPACES[library]


def test_every_declared_function_belongs_to_a_library(declared):
    assert {name.partition("::")[0] for name in declared.external} == set().union(*NAMESPACES.values())


def test_every_declared_function_is_exported(declared, library, exports):
    """A failure means that a declaration lacks ULNA_API, or has no definition."""
    own = Counter({name: count for name, count in declared.external.items() if belongs(name, library)})
    assert own - Counter(exports.values()) == Counter()


def test_every_exported_symbol_is_declared(declared, library, exports):
    overloads = Counter(exports.values())

    def is_declared(name):
        # Each library that uses a class with no out-of-line virtual function has these, and the loader merges them.
        if described := re.fullmatch(r"(vtable|typeinfo|typeinfo name) for (.*)", name):
            return described[2] in declared.classes | declared.templates
        is_instantiation = name.rpartition("::")[0] in declared.templates
        return belongs(name, library) and (is_instantiation or overloads[name] <= declared.external[name])

    assert {symbol for symbol, name in exports.items() if not is_declared(name)} == ENTRY_POINTS.get(library, set())


@pytest.mark.parametrize("name", ["Exception", "ParseException", "IBackend", "ITensorHandle", "HostTensorHandle"])
def test_type_information_is_shared_with_programs_and_plugins(name):
    assert f"typeinfo for ulna::{name}" in read_exports(PROGRAM.parent / "libulna.so")


def test_the_internal_interface_stays_small():
    functions = read_headers([INTERFACE]).external
    assert all(name.startswith("ulna::internal::") for name in functions)
    assert 0 < functions.total() <= 30
