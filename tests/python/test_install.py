"""What `cmake --install` gives to other projects."""

import os

from installation import COMPILER, call, prefix
from tool import ROOT


def test_the_tool_finds_the_library_that_was_installed_with_it():
    assert "CpuAcc" in call(prefix() / "bin" / "ulna", "backends")
    assert str(prefix()) in call("ldd", prefix() / "bin" / "ulna")


def test_the_package_does_not_refer_to_the_source_tree():
    files = list(prefix().rglob("*.cmake"))
    assert "UlnaConfig.cmake" in [file.name for file in files]
    assert [file for file in files if str(ROOT) in file.read_text()] == []


def test_every_public_header_is_installed_and_is_cxx17():
    """`make test-clang` also compiles each alone."""

    def headers(root):
        return sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())

    installed = headers(prefix() / "include")
    assert installed == headers(ROOT / "include")
    flags = ["-std=c++17", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsyntax-only"]
    includes = [word for header in installed for word in ("-include", header)]
    assert call(COMPILER, *flags, "-I", prefix() / "include", *includes, "-x", "c++", os.devnull) == ""
