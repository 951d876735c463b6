"""Each of Arm NN's layers, in a network on each backend and as a workload, against NumPy."""

import re
from dataclasses import replace

import numpy as np
import pytest
from armnn_cases import CASES
from armnn_layers import LayerError, run
from tool import ROOT

LAYERS = sorted({case.layer for case in CASES})


def check(case, dtype, how):
    inputs, constants, expected = case.tensors(dtype)
    for found, wanted in zip(run(how, case.layer, case.fields, inputs, constants, expected), expected, strict=True):
        where = f"{dtype} by {how}, with {case.fields}"
        if found.dtype.kind == "f":
            # Float32 sums cancel, so their error follows the largest element. Float16 is rounded once more.
            error = 0 if case.moves else 4e-6 * np.abs(wanted.stored).max().astype(float)
            step = 0 if case.moves or found.dtype == np.float32 else 2**-10
            np.testing.assert_allclose(found.astype(float), wanted.stored.astype(float), step, error, err_msg=where)
        else:
            steps = 0 if case.moves or wanted.scale == 0 else case.steps
            np.testing.assert_allclose(found.astype(float), wanted.stored.astype(float), 0, steps, err_msg=where)


@pytest.mark.parametrize("layer", LAYERS)
def test_layer(layer):
    for case in CASES:
        for dtype in case.types if case.layer == layer else ():
            for how in "CpuRef", "CpuAcc", "workload":
                check(case, dtype, how)
            if case.infers and dtype == case.types[0]:
                check(case, dtype, "infer")


@pytest.mark.parametrize("how", ["CpuRef", "workload"])
def test_a_wrong_output_shape_is_refused_by_name(how):
    # Nothing but its output tells these layers which shape to give.
    free = {"Fill", "ScatterNd", "Splitter", "UnidirectionalSequenceLstm"}
    for case in {case.layer: case for case in CASES if case.layer not in free}.values():
        inputs, constants, outputs = case.tensors(case.types[0])
        outputs[-1] = replace(outputs[-1], stored=np.concatenate([outputs[-1].stored] * 2))
        with pytest.raises(LayerError, match=r"layer '(it)?' \("):
            run(how, case.layer, case.fields, inputs, constants, outputs)


def test_every_layer_type_has_a_case():
    listed = re.search(
        r"#define LIST_OF_LAYER_TYPE(.*?)\n\n", (ROOT / "include/armnn/Types.hpp").read_text(), re.DOTALL
    )
    types = set(re.findall(r"X\((\w+)\)", listed[1]))
    # The first four are tested in C++. The last two only exist within Arm NN's own graphs.
    assert types - set(LAYERS) == {"Input", "Output", "PreCompiled", "StandIn", "Map", "Unmap"}
