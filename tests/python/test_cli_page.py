"""`ulna profile --html`, as headless Chromium shows it. `scripts/setup browser` installs that."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_builder import Graph

NAME = "</script><script>window.hacked=1</script><!--<img src=x onerror=window.hacked=1>"
PROBE = Path(__file__).with_name("page_probe.js")


def write_page(ulna):
    """Thirty matrix products, each with a softmax. The first is the slowest, and has the name."""
    g = Graph()
    x = g.input(np.zeros((64, 512), np.float32))
    for depth in [512] + [8] * 29:
        x = g.op("Softmax", g.op("MatMul", x, np.ones((depth, 8), np.float32)))
    g.output(x)
    g.proto.node[0].name = NAME
    model = g.save(ulna.folder / "<b>&amp;.onnx").name
    profile = ulna.json("profile", model, "--iterations", 3, "--threads", 1, "--html", "page.html")
    return (ulna.folder / "page.html").read_text(), profile, model


def test_the_page_refers_to_nothing_and_holds_names_as_data(ulna):
    page, profile, model = write_page(ulna)
    data = re.search(r'type="application/json">(.*?)</script>', page).group(1)
    assert "<" not in data
    assert (json.loads(data)["layers"], json.loads(data)["model"]) == (profile["layers"], model)
    assert not re.search(r"\b(src|href)=|url\(|@import", page.replace(data, ""))


def test_a_trace_is_not_written_if_the_page_cannot_be(ulna):
    g = Graph()
    g.output(g.op("Neg", g.input(np.zeros(3, np.float32))))
    words = ["profile", g.save(ulna.folder / "m.onnx"), "--iterations", 1, "--trace", "t.json", "--html", "no/p.html"]
    assert "no/p.html: cannot write it" in ulna.error(*words)
    assert [file.name for file in ulna.folder.iterdir()] == ["m.onnx"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium: scripts/setup browser")
def test_the_page_in_a_browser(ulna, tmp_path):
    page, profile, model = write_page(ulna)
    probed = tmp_path / "probed.html"
    probed.write_text(page.replace("</head>", f"<script>{PROBE.read_text()}</script></head>"))
    # Its sandbox cannot start as root or in most containers. No host name resolves, so it cannot reach a network.
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--disable-background-networking", f"--user-data-dir={tmp_path}/chromium", "--window-size=1300,900"]
    command = ["chromium", *flags, "--dump-dom", probed.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search(r"<output>(.*)</output>", shown).group(1)))

    layers = profile["layers"]
    indices = list(range(len(layers)))
    assert (seen["errors"], seen["hacked"], seen["heading"]) == ([], False, model)
    assert seen["names"] == [layer["name"] for layer in layers]
    assert seen["tip"] == f"0. {NAME}"
    assert seen["slowestFirst"] == sorted(indices, key=lambda k: -layers[k]["median_ms"])
    assert (seen["inOrder"], seen["reversed"]) == (indices, indices[::-1])
    assert seen["filtered"] == [0]
    assert seen["chosenIn"] == ["timeline", "roofline", "arena", "layers"]
    assert seen["circles"] == sum(layer["multiply_adds"] > 0 for layer in layers) == 30
    assert seen["zoomed"]["width"] > seen["whole"]["width"] == seen["restored"]["width"]
    assert seen["boxes"] == seen["boxesByTime"] == seen["blocks"] >= 30
    assert not re.search(r"NaN|undefined|Infinity", seen["markup"])
