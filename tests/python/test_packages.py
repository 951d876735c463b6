"""The ways in which another project gets Ulna. `make test-clang` runs them on a static build."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from installation import COMPILER, call, prefix
from oracle import run_litert
from tool import DEMO, PROGRAM, ROOT

CONSUMER = ROOT / "tests" / "package"
MODEL = DEMO / "fashion.tflite"


def check_scores(program):
    (expected,) = run_litert(MODEL.read_bytes(), [np.full((1, 28, 28, 1), 0.5, "f4")])
    # The two engines add float32 terms in different orders.
    np.testing.assert_allclose(np.array(call(program, MODEL).split(), float), expected[0], atol=1e-4)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """An installed tree that is not where it was installed."""
    return shutil.copytree(prefix(), tmp_path_factory.mktemp("moved") / "ulna", symlinks=True)


def test_find_package(moved, tmp_path):
    call("cmake", "-S", CONSUMER, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={moved}")
    call("cmake", "--build", tmp_path)
    for program in "with_ulna", "with_armnn", "with_tflite_c":
        check_scores(tmp_path / program)
        assert str(prefix()) not in call("ldd", tmp_path / program)


@pytest.mark.parametrize(
    ("package", "source"),
    [("ulna", "WithUlna.cpp"), ("armnn", "WithArmnn.cpp"), ("tensorflowlite_c", "WithTfLiteC.cpp")],
)
def test_pkg_config(moved, tmp_path, package, source):
    folder = next(moved.rglob("pkgconfig"))
    flags = call("env", f"PKG_CONFIG_LIBDIR={folder}", "pkg-config", "--cflags", "--libs", package)
    assert str(prefix()) not in flags
    program = tmp_path / "program"
    call(COMPILER, "-std=c++17", CONSUMER / source, *shlex.split(flags), f"-Wl,-rpath,{folder.parent}", "-o", program)
    check_scores(program)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="it needs Debian's tools")
def test_the_debian_package(tmp_path):
    call("cpack", "--config", PROGRAM.parent / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("ulna_*.deb")
    needs = re.sub(r" \(.*?\)", "", call("dpkg-deb", "--field", package, "Depends")).strip().split(", ")
    assert needs == ["libc6", "libgcc-s1", "libstdc++6"]
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    backends = call(tmp_path / "root/usr/bin/ulna", "backends")
    assert "CpuAcc" in backends
    plugins = [Path(path) for path in re.findall(r"\((\S+_backend\.so)\)", backends)]
    assert {path.name for path in plugins} == {path.name for path in PROGRAM.parent.glob("*_backend.so")}
    assert all(path.is_relative_to(tmp_path) for path in plugins)
    assert (tmp_path / "root/usr/share/doc/ulna/copyright").read_text() == (ROOT / "LICENSE").read_text()
    for library in "jpeg", "png", "zlib", "webp", "exif", "xxhash", "kissfft":
        assert list(tmp_path.glob(f"root/usr/share/doc/ulna/copyright.{library}*"))


def configure_as_a_part(folder, *options):
    """The compiler's arguments for each source of the whole."""
    options += ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DFETCHCONTENT_FULLY_DISCONNECTED=ON")
    call("cmake", "-S", CONSUMER, "-B", folder, f"-DULNA_SOURCE={ROOT}", *options)
    entries = json.loads((folder / "compile_commands.json").read_text())
    return {entry["file"]: shlex.split(entry["command"].partition(" -o ")[0])[1:] for entry in entries}


def test_as_a_part_of_a_project_it_is_optimised_and_changes_nothing_there(tmp_path):
    commands = configure_as_a_part(tmp_path, "-DCMAKE_CXX_FLAGS=")
    assert commands[str(CONSUMER / "WithUlna.cpp")] == [f"-I{ROOT / 'include'}"]
    assert {"-O2", "-std=c++20"} <= set(commands[str(ROOT / "src/base/Format.cpp")])
    assert not re.search(
        r"^(BUILD_SHARED_LIBS|CPACK_|CMAKE_BUILD_TYPE:STRING=.)", (tmp_path / "CMakeCache.txt").read_text(), re.M
    )


def test_a_library_that_is_not_installed_comes_from_its_release(tmp_path):
    header = tmp_path / "release/include/fmt/core.h"
    header.parent.mkdir(parents=True)
    header.touch()
    (tmp_path / "release/CMakeLists.txt").write_text('message(FATAL_ERROR "Its own build must not run")')
    options = "-DULNA_INCLUDE_fmt=", f"-DFETCHCONTENT_SOURCE_DIR_ULNA_FMT={tmp_path / 'release'}"
    words = configure_as_a_part(tmp_path / "build", *options)[str(ROOT / "src/base/Format.cpp")]
    assert header.samefile(f"{words[words.index('-isystem') + 1]}/fmt/core.h")


def test_an_image_library_that_is_not_installed_is_built_from_its_release(tmp_path):
    sources = tmp_path / "release/libexif"
    sources.mkdir(parents=True)
    (sources / "exif-data.h").write_text("#include <libexif/_stdint.h>\n")
    (sources / "exif-data.c").write_text("#include <config.h>\n#include <libexif/exif-data.h>\nuint8_t marker;\n")
    options = "-DULNA_LIBRARY_exif=", f"-DFETCHCONTENT_SOURCE_DIR_ULNA_EXIF={sources.parent}"
    words = configure_as_a_part(tmp_path / "build", *options)[str(ROOT / "cli/Options.cpp")]
    call("cmake", "--build", tmp_path / "build", "--target", "ulna_exif_release")
    (built,) = tmp_path.glob("build/**/fetched/exif")
    assert str(built / "include") in words and (built / "include/libexif/exif-data.h").is_file()
    assert "marker" in call("nm", built / "lib/libexif.a")
