"""CpuAcc learns about layers and constants only through the headers that a plug-in has too."""

from test_layering import SOURCE, includes


def test_cpuacc_includes_nothing_of_the_graph_the_compiler_or_the_runtime():
    private = [SOURCE / name for name in ("graph", "compiler", "runtime", "readers")]
    included = {file: set() for file, _ in includes(SOURCE)}
    for file, header in includes(SOURCE):
        included[file].add(header)
    # Headers that it reaches through those of other folders count too.
    reached = {file for file in included if file.is_relative_to(SOURCE / "backends" / "cpu")}
    assert reached
    while more := {header for file in reached for header in included.get(file, ())} - reached:
        reached |= more
    assert [file for file in reached if any(file.is_relative_to(folder) for folder in private)] == []
