"""The operators on spectra and complex numbers."""

import math

from operator_cases import EPSILON, EXACT, ROUNDED, Case, Tolerance, draws, integers


@draws("RFFT2D", accelerated=())
def rfft2d(c: Case) -> Tolerance:
    """LiteRT takes only powers of two. The input may be longer or shorter."""
    lengths = [c.choice([1, 1, 2, 4, 16]), c.choice([2, 4, 8, 64])]
    shape = [*c.shape(1, 3)[:-1], *(c.choice([length, c.randint(1, 2 * length)]) for length in lengths)]
    c.finish([c.input(shape), integers(lengths)], dtype="complex64")
    # Both sum in double. Ulna rounds the rows' transforms, and those errors add up as a random walk.
    return Tolerance(2 * EPSILON, 4 * math.sqrt(math.prod(lengths)) * EPSILON)


@draws("REAL", "IMAG", "COMPLEX_ABS", forms=("complex64",))
def of_complex(c: Case) -> Tolerance:
    reach = c.choice([1e-30, 4, 1e30])
    c.finish([c.input(c.shape(), -reach, reach)], dtype="float32")
    return ROUNDED if c.operator == "COMPLEX_ABS" else EXACT
