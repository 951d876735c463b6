"""Changes of type."""

import numpy as np
from operator_cases import EXACT, Case, Tolerance, draws
from tflite_builder import table


@draws("DEQUANTIZE")
def dequantize(c: Case) -> Tolerance:
    """Over float16's whole range, subnormals included, and added to zeros so that the constant has a consumer."""
    shape = c.shape()
    halves = (c.values(shape, -1, 1) * 2 ** c.values(shape, -24, 15)).astype(np.float16)
    weights = c.graph.op("DEQUANTIZE", [halves], out=c.graph.tensor(shape), version=3)
    c.graph.output(c.graph.op("ADD", [c.input(shape, 0, 0), weights], table("AddOptions")))
    return EXACT
