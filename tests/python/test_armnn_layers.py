"""Each of Arm NN's layers against NumPy: in a network on each backend, as a workload, and read back from a file."""

import re
from dataclasses import replace

import numpy as np
import pytest
from armnn_cases import CASES
from armnn_layers import NHWC, LayerError, Typed, run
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
            for how in "CpuRef", "CpuAcc", "Mirror", "workload", "file":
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


def test_a_reshape_or_resize_workload_follows_its_output():
    x = np.arange(4, dtype=np.float32).reshape(1, 2, 2, 1)
    doubled = x.repeat(2, 1).repeat(2, 2)
    fields = {"Method": 1, "DataLayout": NHWC, "TargetHeight": 9, "TargetWidth": 1}
    np.testing.assert_array_equal(run("workload", "Resize", fields, [Typed(x)], [], [Typed(doubled)])[0], doubled)
    np.testing.assert_array_equal(run("workload", "Reshape", {}, [Typed(x)], [], [Typed(x.ravel())])[0], x.ravel())


@pytest.mark.parametrize("how", ["CpuAcc", "workload", "file"])
def test_declared_shapes_may_differ_by_sizes_of_one(how):
    x = np.float32([[1.5, -2.5, 3]])
    for shape in [3], [1, 1, 3], [3, 1]:
        (got,) = run(how, "Floor", {}, [Typed(x)], [], [Typed(x.reshape(shape))])
        np.testing.assert_array_equal(got.ravel(), [1, -3, 3])


def test_padding_with_a_zero_that_the_type_cannot_hold_is_refused():
    x = Typed(np.uint8([[[[3]]]]), 1.0, -5)
    fields = {"PoolType": 2, "PoolWidth": 2, "PoolHeight": 1, "PadLeft": 1, "PaddingMethod": 0, "DataLayout": NHWC}
    with pytest.raises(LayerError, match="cannot have the zero point -5"):
        run("CpuAcc", "Pooling2d", fields, [x], [], [x])


def test_a_zero_point_that_would_overflow_is_refused():
    wild, real = Typed(np.uint8([93]), 1.0, -(2**31)), Typed(np.float32([0]))
    for layer, x, y in ("Dequantize", wild, real), ("Quantize", real, wild):
        with pytest.raises(LayerError, match="cannot have the zero point -2147483648"):
            run("file", layer, {}, [x], [], [y])


def test_a_shrunk_axis_takes_one_element():
    x = np.zeros((2, 3), np.float32)
    fields = {"Begin": [0, 0], "End": [2, 3], "Stride": [1, 1], "ShrinkAxisMask": 1}
    with pytest.raises(LayerError, match="shrinks axis 0"):
        run("CpuAcc", "StridedSlice", fields, [Typed(x)], [], [Typed(x[0])])


def test_every_layer_type_has_a_case():
    listed = re.search(
        r"#define LIST_OF_LAYER_TYPE(.*?)\n\n", (ROOT / "include/armnn/Types.hpp").read_text(), re.DOTALL
    )
    types = set(re.findall(r"X\((\w+)\)", listed[1]))
    # The first four are tested in C++. The last two only exist within Arm NN's own graphs.
    assert types - set(LAYERS) == {"Input", "Output", "PreCompiled", "StandIn", "Map", "Unmap"}
