"""The table of ONNX's operators and attributes that the reader checks nodes by, from onnx's and ONNX Runtime's own."""

import subprocess

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from tool import PROGRAM, ROOT

TABLE = ROOT / "src" / "readers" / "onnx" / "file" / "SchemaTable.inc"
# ONNX has withdrawn this version, but exporters wrote it and ONNX Runtime runs it.
STILL_RUN = {("GroupNormalization", 18)}
# Ulna does not read these, of forms from before ONNX's first releases, so it must refuse them.
NOT_READ = {"MeanVarianceNormalization": {"across_channels", "normalize_variance"}}


def list_operators() -> set[str]:
    listing = subprocess.check_output([PROGRAM.parent / "tests" / "ulna_operators", "onnx"], text=True)
    return {line.partition(",")[0] for line in listing.splitlines()}


def collect(operators: set[str]) -> dict[tuple[str, int], dict[str, str] | None]:
    """The type of each attribute, by operator and first opset. None stands for an operator that is removed."""
    schemas: dict[tuple[str, int], dict[str, str] | None] = {}
    for schema in [*runtime.get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]:
        name = f"{schema.domain}.{schema.name}".lstrip(".")
        if name not in operators:
            continue
        kinds = {
            key: onnx.AttributeProto.AttributeType.Name(int(attribute.type)).lower()
            for key, attribute in schema.attributes.items()
            if key not in NOT_READ.get(name, ())
        }
        key = (name, schema.since_version)
        schemas[key] = None if schema.deprecated and key not in STILL_RUN else kinds
    return schemas


def write_table(operators: set[str]) -> str:
    lines = [
        "// Generated from the schemas of onnx and ONNX Runtime: ULNA_UPDATE_DOCS=1 make test",
        f"constexpr int NewestIrVersion = {onnx.IR_VERSION};",
        f"constexpr int NewestOpset = {onnx.defs.onnx_opset_version()};",
        "",
        "/// By name, and then by opset. A version that changes no attribute has no row.",
        "constexpr Schema Schemas[] = {",
    ]
    last = None
    for (name, since), kinds in sorted(collect(operators).items()):
        if (name, kinds) != last:
            words = " ".join(f"{key}:{kind}" for key, kind in sorted((kinds or {}).items()))
            attributes = "nullptr" if kinds is None else f'"{words}"'
            lines.append(f'    {{"{name}", {since}, {attributes}}},')
        last = (name, kinds)
    return "\n".join([*lines, "};", ""])
