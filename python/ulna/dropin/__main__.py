"""Runs a program as `python` would, with the drop-in that importing this package has installed."""

from __future__ import annotations

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any, NoReturn

USAGE = """\
usage: python -m ulna.dropin (script.py | -m module | -c code) [arguments]

Runs a Python program in which onnxruntime, tflite_runtime, ai_edge_litert and tf.lite.Interpreter resolve to Ulna."""


def _refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def _set_first_path(folder: str) -> None:
    """Replaces the working directory that `python -m` has put first. With -P or -I, Python adds nothing there."""
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = folder


def _run_module(name: str, sets_argv: bool) -> None:
    # This is what `python -m` calls. run_module() would put the old __main__ back before exit handlers and threads end.
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]


def _run_script(script: str, names: dict[str, Any]) -> None:
    path = os.path.abspath(script)
    if pkgutil.get_importer(path) is not None:  # A folder or a zip archive.
        _set_first_path(path)
        if sys.path[0] != path:
            sys.path.insert(0, path)
        _run_module("__main__", sets_argv=False)
        return
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        _refuse(f"ulna.dropin: can't open file {path!r}: {error.strerror}")
    _set_first_path(os.path.dirname(os.path.realpath(path)))
    names.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    exec(compile(source, path, "exec", dont_inherit=True), names)


def _hide_launcher_from_tracebacks() -> None:
    show = sys.excepthook

    def show_program(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        while trace and any(trace.tb_frame.f_globals is names for names in (globals(), vars(runpy))):
            trace = trace.tb_next
        show(kind, error.with_traceback(trace), trace)

    sys.excepthook = show_program


def main() -> None:
    words = sys.argv[1:]
    if words[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return
    if not words or (words[0].startswith("-") and (words[0] not in ("-m", "-c") or len(words) < 2)):
        _refuse(USAGE)

    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program).update(__builtins__=builtins)
    _hide_launcher_from_tracebacks()
    if words[0] == "-m":
        sys.argv[:] = ["-m", *words[2:]]
        _run_module(words[1], sets_argv=True)
    elif words[0] == "-c":
        sys.argv[:] = ["-c", *words[2:]]
        _set_first_path("")
        exec(compile(words[1], "<string>", "exec", dont_inherit=True), vars(program))
    else:
        sys.argv[:] = words
        _run_script(words[0], vars(program))


if __name__ == "__main__":
    main()
