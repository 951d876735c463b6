"""What C++ headers declare, and what a shared library exports, under names that can be compared."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tool import ROOT

FUNCTION = re.compile(r"(operator[^\w\s(]+|(?:operator |~)?\w+)\s*\(\)(\s|const|noexcept|override|final|&)*$")


@dataclass
class Declarations:
    """Names are qualified, and have no parameters or template arguments."""

    classes: set[str] = field(default_factory=set)
    templates: set[str] = field(default_factory=set)
    external: Counter[str] = field(default_factory=Counter)
    """The functions and static members that a library must define, each with its number of overloads."""


def preprocess(headers: Sequence[Path]) -> str:
    """The text of those headers alone, with macros expanded and without comments, literals or attributes."""
    source = "".join(f'#include "{header}"\n' for header in headers)
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-E", f"-I{ROOT}/include", f"-I{ROOT}/src", "-xc++", "-"]
    output = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    _, *parts = re.split(r'^# \d+ "(.*)".*$', output, flags=re.MULTILINE)
    wanted = set(map(str, headers))
    text = "".join(lines for file, lines in zip(parts[::2], parts[1::2], strict=True) if file in wanted)
    text = re.sub(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])'|^#.*""", "", text, flags=re.MULTILINE)
    return re.sub(r"\[\[.*?\]\]|__attribute__\(\(visibility\(\)\)\)|\b(public|protected|private):", "", text)


def empty_brackets(text: str, opening: str, closing: str) -> str:
    """Drops all that lies within the outermost brackets of one kind."""
    depth, kept = 0, []
    for letter in text:
        depth -= letter == closing
        if depth == 0:
            kept.append(letter)
        depth += letter == opening
    return "".join(kept)


def read_headers(headers: Sequence[Path]) -> Declarations:
    found = Declarations()
    # A brace that opens neither a namespace nor a class, such as a function's body, is None here.
    scopes: list[str | None] = []
    for statement, end in re.findall(r"([^{};]*)([{};])", empty_brackets(preprocess(headers), "(", ")")):
        words = " ".join(statement.split())
        prefix = "".join(f"{scope}::" for scope in scopes)
        if end == "}":
            scopes.pop()
        elif None in scopes:
            scopes += [None] * (end == "{")
        elif end == "{":
            scope = re.fullmatch(r"(template ?<.*> )?(namespace|class|struct) ([\w:]+)( final)?( :.*)?", words)
            scopes.append(scope[3] if scope else None)
            if scope and scope[2] != "namespace":
                (found.templates if scope[1] else found.classes).add(prefix + scope[3])
        elif re.match(r"(using|static_assert|friend|template)\b|[^=]* = ", words):
            continue
        elif name := FUNCTION.search(words) or re.fullmatch(r"static .* (\w+)", words):
            found.external[prefix + name[1]] += 1
    return found


def read_exports(library: Path) -> dict[str, str]:
    """Each demangled symbol that the library defines, with its name as Declarations would have it."""
    command = ["nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", str(library)]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    def get_name(symbol: str) -> str:
        # A header names the type of a conversion without its namespace.
        symbol = re.sub(r"operator (\w+::)+", "operator ", symbol)
        scope, *operator = re.split(r"(operator[^\w\s(]+)", re.sub(r"\[abi:\w+\]", "", symbol), maxsplit=1)
        return empty_brackets(scope, "<", ">").replace("<>", "").partition("(")[0] + "".join(operator[:1])

    return {symbol: get_name(symbol) for symbol in symbols}
