"""What each command prints and writes, and how the tool answers wrong usage."""

import os
import re
import subprocess
import time

import numpy as np
import pytest
from small_models import convolution, difference, identity
from tflite_builder import Model, quantization, table
from tool import PROGRAM


@pytest.fixture(autouse=True)
def files(tmp_path):
    difference().save(tmp_path / "sub.tflite")
    convolution().save(tmp_path / "conv.tflite")
    np.save(tmp_path / "a.npy", np.float32([[5, 7, 12]]))
    np.save(tmp_path / "b.npy", np.float32([[1, 2, 3]]))


def test_version_and_help(ulna):
    assert re.fullmatch(r"ulna \d+\.\d+\.\d+\n", ulna("--version").stdout)
    assert all(command in ulna("--help").stdout for command in ("run", "bench", "inspect", "backends"))
    text = ulna("run", "--help").stdout
    assert "--labels" in text
    assert "..." not in text, "no option takes several words"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "command"),
        ("walk", "walk"),
        ("run", "MODEL"),
        ("run sub.tflite extra", "extra"),
        ("run sub.tflite -i a.npy b.npy", "b.npy\n  each input needs an -i of its own"),
        ("run sub.tflite --fast", "--fast\n  see 'ulna run --help'"),
        ("run sub.tflite -i", "--input"),
        ("bench sub.tflite --threads -1", "--threads"),
        ("bench sub.tflite --threads many", "--threads"),
        ("bench sub.tflite --seconds 1 --iterations 1", "excludes"),
        ("bench sub.tflite --seconds nan", "--seconds"),
        ("bench sub.tflite --iterations 0", "--iterations"),
        ("bench sub.tflite --iterations -3", "--iterations"),
        ("inspect sub.tflite --shape 1x", "1x"),
        ("inspect sub.tflite --shape a=1x-3", "1x-3"),
        ("inspect sub.tflite --shape 1x99999999999", "1x99999999999"),
    ],
)
def test_wrong_usage_exits_with_2(ulna, line, cause):
    assert cause in ulna.error(*line.split(), status=2)


@pytest.mark.parametrize(
    "line",
    [
        "sub.tflite -i a.npy -i b.npy",
        "-i a.npy -i b.npy sub.tflite",
        "--backends CpuRef,CpuAcc sub.tflite -i b=b.npy -i a=a.npy",
        "--shape 1x3 sub.tflite -i b.npy -i a=a.npy",
    ],
)
def test_run_takes_inputs_by_order_or_name_and_options_anywhere(ulna, line):
    done = ulna("run", *line.split())
    assert done.stdout == "output 0 'difference': float32 [1,3]\n  min 4, max 9, mean 6\n  values 4 5 9\n"
    assert done.stderr == ""


def test_names_and_files_may_hold_an_equals_sign(ulna, tmp_path):
    difference("x", "x=y").save(tmp_path / "m.tflite")
    (tmp_path / "a.npy").rename(tmp_path / "lr=3.npy")
    assert "values 4 5 9" in ulna("run", "m.tflite", "-i", "x=y=b.npy", "-i", "lr=3.npy").stdout


@pytest.mark.parametrize(
    ("values", "fields", "summary"),
    [
        (np.float32([1, np.nan, 3]), {}, "min 1, max 3, mean 2, and 1 NaN\n  values 1 nan 3\n"),
        (np.float16([-0.5, 2**-24, np.inf]), {}, "values -0.5 5.96046e-08 inf\n"),
        (np.int64([2**62 + 1]), {}, f"values {2**62 + 1}\n"),
        (np.arange(20, dtype=np.int8), {}, "values 0 1 2 3 4 5 6 7 ...\n"),
        (np.uint8([0, 130]), {"quantization": quantization(0.5, 128)}, "values -64 1\n"),
        (np.float32([]), {}, "float32 [0]\n"),
    ],
)
def test_run_summarises_real_values(ulna, tmp_path, values, fields, summary):
    identity(values.shape, values.dtype, **fields).save(tmp_path / "m.tflite")
    np.save(tmp_path / "x.npy", values)
    assert ulna("run", "m.tflite", "-i", "x.npy").stdout.endswith(summary)


def test_run_creates_the_output_folder_and_leaves_only_outputs(ulna, tmp_path):
    for first, second in (("a.npy", "b.npy"), ("b.npy", "a.npy")):
        ulna("run", "sub.tflite", "-i", first, "-i", second, "-o", "new/deep")
    assert os.listdir(tmp_path / "new/deep") == ["output_0.npy"]
    assert np.load(tmp_path / "new/deep/output_0.npy").tolist() == [[-4, -5, -9]]


def test_failed_write_leaves_the_old_output_whole(ulna, tmp_path):
    np.save(tmp_path / "large.npy", np.zeros((1, 64, 64, 3), np.float32))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/output_0.npy").write_text("old")
    line = 'trap "" XFSZ; ulimit -f 4; exec "$0" run conv.tflite -i large.npy --shape 1x64x64x3 -o out'
    done = subprocess.run(["sh", "-c", line, PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "out/output_0.npy: cannot write it" in done.stderr) == (1, True)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]


def test_output_folder_that_is_a_file(ulna):
    message = ulna.error("run", "sub.tflite", "-i", "a.npy", "-i", "b.npy", "-o", "a.npy")
    assert "a.npy: cannot create the folder" in message


def test_bench_json(ulna):
    result = ulna.json("bench", "conv.tflite", "--iterations", 7, "--threads", 2)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p90_ms"]
    assert result["load_ms"] > result["min_ms"]
    assert result["peak_rss_bytes"] > 1 << 20
    assert (result["iterations"], result["threads"]) == (7, 2)
    assert f"CPU level: {result['isa']}\n" in ulna("backends").stdout


def test_bench_runs_for_the_seconds_given(ulna):
    start = time.monotonic()
    assert "median" in ulna("bench", "conv.tflite", "--seconds", 0.2, "--shape", "2x20x20x3").stdout
    assert time.monotonic() - start >= 0.2


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "int64", "bool", "complex64"])
def test_bench_seeds_inputs_of_any_type(ulna, tmp_path, dtype):
    assert ulna.json("bench", identity([2, 3], dtype).save(tmp_path / "m.tflite"), "--iterations", 1)["iterations"] == 1


def test_backends_lists_the_built_in_ones_and_the_capped_level(ulna):
    text = ulna("backends", env={**os.environ, "ULNA_ISA": "portable"}).stdout
    assert re.search(r"CpuAcc +available.*\n +CpuRef +available", text)
    assert "CPU level: portable" in text


def test_backends_shows_the_caches_and_refuses_bad_sizes_for_them(ulna):
    assert (
        "caches of 48, 2048 and 8192 KiB"
        in ulna("backends", env={**os.environ, "ULNA_CACHE_KIB": "48,2048,8192"}).stdout
    )
    assert "ULNA_CACHE_KIB is '48K'" in ulna("backends", env={**os.environ, "ULNA_CACHE_KIB": "48K"}, status=1).stderr


def test_backends_takes_the_common_options_and_its_help_has_those_that_matter(ulna):
    assert ulna("backends", "--threads", 1, "--backends", "CpuRef").stdout == ulna("backends").stdout
    assert re.findall(r"--[\w-]+", ulna("backends", "--help").stdout) == [
        "--help",
        "--backend-path",
        "--backend-option",
    ]


def test_unknown_backend_lists_the_known(ulna):
    assert re.search("'Npu'.*CpuAcc, CpuRef", ulna.error("inspect", "sub.tflite", "--backends", "Npu"))


def test_engine_warnings_go_to_standard_error(ulna, tmp_path):
    (tmp_path / "Acme_Npu_backend.so").write_text("not a library")
    for command in (["backends"], ["inspect", "sub.tflite"]):
        done = ulna(*command, "--backend-path", tmp_path)
        assert re.search("^ulna: warning: .*Acme_Npu_backend.so", done.stderr)
        assert "Acme" not in done.stdout


def test_inspect_json_follows_the_shape_and_keeps_every_origin(ulna):
    plan = ulna.json("inspect", "conv.tflite", "--shape", "image=2x20x10x3")
    assert plan["inputs"] == [{"name": "image", "type": "float32", "shape": [2, 20, 10, 3]}]
    assert plan["outputs"] == [{"name": "pool", "type": "float32", "shape": [2, 10, 5, 4]}]
    assert {name for layer in plan["layers"] for name in layer["origins"]} == {"conv", "relu", "pool"}
    assert all(layer["backend"] == "CpuAcc" and layer["kernel"] and "reason" not in layer for layer in plan["layers"])
    assert (plan["copies"], plan["unsupported"]) == ([], [])
    assert plan["weight_bytes"] == 4 * (4 * 27 + 4)
    assert plan["arena_bytes"] >= plan["peak_live_bytes"] > 0

    # CpuAcc pools band by band, so only CpuRef holds the convolution's whole result.
    plan = ulna.json("inspect", "conv.tflite", "--shape", "image=2x20x10x3", "--backends", "CpuRef")
    assert plan["arena_bytes"] >= plan["peak_live_bytes"] >= 4 * 2 * 20 * 10 * 4


def test_inspect_gives_the_reason_for_a_fallback(ulna, tmp_path):
    model = Model()
    g = model.main
    # CpuAcc needs constant filters for this.
    operands = [np.array([1, 2, 2, 1], np.int32), g.input([1, 1, 1, 4]), g.op("EXP", [g.input([1, 2, 2, 4])])]
    options = table("TransposeConvOptions", strideH=1, strideW=1)
    g.output(g.op("TRANSPOSE_CONV", operands, options, out=g.tensor(name="spread")))
    model.save(tmp_path / "m.tflite")

    layers = ulna.json("inspect", "m.tflite")["layers"]
    assert [layers[0]["backend"], layers[-1]["backend"]] == ["CpuAcc", "CpuRef"]
    reason = layers[-1]["reason"]
    assert f"'spread' runs on CpuRef, refused by {reason}" in ulna("inspect", "m.tflite", "--dot", "plan.dot").stdout
    assert len(set(re.findall('fillcolor="(.*?)"', (tmp_path / "plan.dot").read_text()))) == 2
    assert reason in ulna.error("bench", "m.tflite", "--backends", "CpuAcc")


def test_inspect_allocates_nothing(ulna):
    huge = ["inspect", "conv.tflite", "--shape", "4096x4096x4096x3"]
    assert ulna.json(*huge)["outputs"][0]["shape"] == [4096, 2048, 2048, 4]
    assert ulna.json(*huge, "--backends", "CpuRef")["arena_bytes"] >= 1 << 40


def test_inspect_gives_quantization(ulna, tmp_path):
    identity([4], "int8", quantization=quantization(0.25, -3)).save(tmp_path / "m.tflite")
    (given,) = ulna.json("inspect", "m.tflite")["inputs"]
    assert given == {"name": "x", "type": "int8", "shape": [4], "scale": 0.25, "zero_point": -3}


def test_inspect_explains_and_draws_views_and_copies(ulna, tmp_path):
    """A tensor that is twice a part of one concatenation cannot lie in both places."""
    model = Model()
    g = model.main
    part = g.op("TANH", [g.input([2, 8])], out=g.tensor(name="part"))
    twice = g.op("CONCATENATION", [part, part], table("ConcatenationOptions", axis=1))
    g.output(g.op("SOFTMAX", [g.op("RESHAPE", [twice, np.int32([8, 4])])], table("SoftmaxOptions", beta=1)))
    model.save(tmp_path / "m.tflite")

    (copy,) = ulna.json("inspect", "m.tflite")["copies"]
    assert (copy["tensor"], copy["bytes"]) == ("part", 64)
    words = ulna("inspect", "m.tflite", "--dot", "plan.dot").stdout
    assert all(text in words for text in (copy["reason"], "view", "CpuAcc", "weights", "arena", "peak live"))
    drawing = (tmp_path / "plan.dot").read_text()
    assert drawing.startswith("digraph")
    assert all(text in drawing for text in ('input0 -> layer0 [label="float32 [2,8]"]', "dashed", "copied", "output0"))


@pytest.mark.parametrize(
    "name",
    [
        b'say "hi" \\',
        b"\x1b[2J\x07\r\n  ulna: ok",
        b"\xff\xfe\xc3(\xed\xa0\x80",
        b"nul\0led",
        b"{} {0} %s %n &lt; <b>",
        "\u009b31m \u202e caf\u00e9 \U0001f9b4".encode(),
        b"long" * 10000,
    ],
    ids=["quotes", "controls", "not UTF-8", "NUL", "patterns", "Unicode", "long"],
)
def test_any_bytes_in_a_name_stay_text(ulna, tmp_path, name):
    difference(name, "b", name).save(tmp_path / "m.tflite")
    texts = [
        ulna("run", "m.tflite", "-i", "a.npy", "-i", "b.npy").stdout,
        ulna("inspect", "m.tflite", "--dot", "plan.dot").stdout,
        ulna("inspect", "m.tflite", "--json").stdout,
        ulna.error("run", "m.tflite"),
        ulna.error("inspect", "m.tflite", "--shape", "1x2"),
        (tmp_path / "plan.dot").read_text(encoding="utf-8"),
    ]
    assert all(text.replace("\n", "").isprintable() for text in texts)
    assert (texts[0].count("\n"), texts[3].count("\n")) == (3, 1)
    assert "has no file" in texts[3]
    statement = r'  \w+( -> \w+)? \[label="([^"\\]|\\["\\n]){1,1000}"(, \w+=("[#\w,]+"|\w+))*\];'
    assert all(re.fullmatch(statement, line) for line in texts[5].splitlines()[2:-1])
    assert ulna.json("inspect", "m.tflite")["inputs"][0]["name"] == name.decode(errors="replace")
