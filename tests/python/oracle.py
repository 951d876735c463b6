"""LiteRT, as the judge of what a TFLite model gives."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def run_litert(model: bytes, inputs: Sequence[np.ndarray], *, reference: bool = True) -> list[np.ndarray]:
    """Uses the reference kernels, unless the model is too large for their speed. The inputs may have any sizes."""
    resolver = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    slots = [details["index"] for details in interpreter.get_input_details()]
    for slot, values in zip(slots, inputs, strict=True):
        interpreter.resize_tensor_input(slot, np.array(values.shape, np.int32))
    interpreter.allocate_tensors()
    for slot, values in zip(slots, inputs, strict=True):
        interpreter.set_tensor(slot, values)
    interpreter.invoke()
    return [np.asarray(interpreter.get_tensor(details["index"])) for details in interpreter.get_output_details()]


def relative_error(got: np.ndarray, expected: np.ndarray) -> float:
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    return float(np.linalg.norm(got.astype(np.float64) - expected) / np.linalg.norm(expected))


def assert_alike(ours, theirs):
    """Compares what a script saw under Ulna with what it saw under a peer: any nest of lists, dicts and arrays."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert_alike(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    elif isinstance(theirs, np.ndarray):
        # float32's roundings, in sums of some thousands of terms. Integers are thus equal.
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)
    else:
        assert ours == theirs
