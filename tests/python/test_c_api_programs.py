"""The C API's headers and library, as programs are built with them and as packages load them."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from c_api import HEADERS, OUR_PATH, PROTOTYPES, REAL_PATH
from control_models import ring_buffer
from declarations import read_exports
from installation import COMPILER, call, prefix
from test_c_api import looping
from tool import DEMO, ROOT

C = [os.environ.get("CC", "cc"), "-std=c99"]
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
PAGE = (ROOT / "docs/c-api.md").read_text()
[EXAMPLE] = re.findall(r"^```c\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
[PROMISED] = re.findall(r'prints "(.*?)"', PAGE)


def build(folder, source, library=OUR_PATH, *flags):
    (folder / "main.c").write_text(source)
    link = [f"-L{library.parent}", "-ltensorflowlite_c"]
    call(*C, *STRICT, f"-I{HEADERS}", folder / "main.c", *link, *flags, "-o", folder / "main")
    return folder / "main"


def run_with(library, *command):
    return call("env", f"LD_LIBRARY_PATH={library.parent}", *command)


@pytest.mark.parametrize("compiler", [[*C, "-Wstrict-prototypes", "-xc"], [COMPILER, "-std=c++14", "-xc++"]])
def test_each_header_compiles_alone_and_twice(compiler, tmp_path):
    sources = []
    for k, header in enumerate(HEADERS.rglob("*.h")):
        sources.append(tmp_path / f"{k}.c")
        sources[-1].write_text(f"#include <{header.relative_to(HEADERS)}>\n" * 2)
    assert len(sources) == 10
    assert call(*compiler, *STRICT, "-fsyntax-only", f"-I{HEADERS}", *sources) == ""


@pytest.mark.parametrize(
    "names",
    [["c/c_api.h", "c/c_api_types.h"], ["delegates/xnnpack/xnnpack_delegate.h", "c/c_api_types.h", "c/common.h"]],
)
def test_the_few_headers_that_the_rust_binding_copies_are_enough(names, tmp_path):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(HEADERS / "tensorflow/lite" / name, tmp_path / name)
    assert call(*C, "-fsyntax-only", "-include", tmp_path / names[0], "-xc", os.devnull) == ""


def test_the_library_exports_what_the_headers_declare_under_the_real_version():
    functions = set(read_exports(OUR_PATH)) - {"VERS_1.0"}  # Some linkers list the version as a symbol.
    assert functions == {f"{name}@@VERS_1.0" for name in PROTOTYPES}
    assert functions <= set(read_exports(REAL_PATH))


@pytest.mark.parametrize("linked", [OUR_PATH, REAL_PATH], ids=["ours", "real"])
def test_the_example_runs_on_either_library_whichever_it_was_linked_with(linked, tmp_path):
    program = build(tmp_path, EXAMPLE, linked)
    for library in OUR_PATH, REAL_PATH:
        assert str(library) in run_with(library, "ldd", program)
        assert run_with(library, program, DEMO / "fashion.tflite") == f"{PROMISED}\n"


def test_an_installed_library_works_when_it_is_copied_elsewhere(tmp_path):
    copy = shutil.copy(next(prefix().rglob("libtensorflowlite_c.so")), tmp_path / "libtensorflowlite_c.so")
    assert "ulna" not in call("readelf", "--dynamic", copy)
    assert run_with(copy, build(tmp_path, EXAMPLE, copy), DEMO / "fashion.tflite") == f"{PROMISED}\n"


def test_the_libraries_that_go_links_for_xnnpack_are_this_one(tmp_path):
    scripts = next(prefix().rglob("libXNNPACK.so")).parent
    program = build(tmp_path, EXAMPLE, OUR_PATH, f"-L{scripts}", "-ltensorflowlite-delegate_xnnpack", "-lXNNPACK")
    assert run_with(OUR_PATH, program, DEMO / "fashion.tflite") == f"{PROMISED}\n"


def test_the_process_may_fork_and_exit_after_it_has_unloaded_the_library():
    script = f"""if True:
        import ctypes, _ctypes, os
        library, P = ctypes.CDLL({str(OUR_PATH)!r}), ctypes.c_void_p
        library.TfLiteModelCreateFromFile.restype = library.TfLiteInterpreterCreate.restype = P
        model = P(library.TfLiteModelCreateFromFile({bytes(DEMO / "fashion.tflite")!r}))
        interpreter = P(library.TfLiteInterpreterCreate(model, None))
        print(library.TfLiteInterpreterAllocateTensors(interpreter), library.TfLiteInterpreterInvoke(interpreter))
        library.TfLiteInterpreterDelete(interpreter), library.TfLiteModelDelete(model)
        _ctypes.dlclose(library._handle)
        print(os.wait()[1] if os.fork() else os._exit(0))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60) == "0 0\n0\n"


def test_steady_runs_allocate_nothing(tmp_path):
    program = build(tmp_path, (ROOT / "tests/programs/CountAllocations.c").read_text())
    with_state, with_loop = ring_buffer(quantized=False).save(tmp_path / "state"), looping().save(tmp_path / "loop")
    for model in DEMO / "fashion.tflite", with_state, with_loop:
        first, later = map(int, run_with(OUR_PATH, program, model).split())
        assert first > 0 and later == 0, model
