"""Compares what one script sees under two interfaces: the types too, however deeply they are nested."""

import numpy as np


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        # float32's roundings, in sums of some thousands of terms. Integers are thus equal.
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)
    else:
        assert ours == theirs
