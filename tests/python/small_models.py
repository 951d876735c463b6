"""Models that several tests of the command line use."""

import numpy as np
from tflite_builder import Model, table


def identity(shape, dtype="float32", **fields) -> Model:
    """Gives its input back, whatever the type and the sizes."""
    model = Model()
    x = model.main.input(shape, dtype, name="x", **fields)
    y = model.main.tensor(shape, dtype, name="y", **fields)
    order = np.arange(len(shape), dtype=np.int32)
    model.main.output(model.main.op("TRANSPOSE" if len(shape) else "RESHAPE", [x, order], out=y))
    return model


def difference(first="a", second="b", result="difference") -> Model:
    model = Model()
    inputs = [model.main.input([1, 3], name=name) for name in (first, second)]
    model.main.output(model.main.op("SUB", inputs, table("SubOptions"), model.main.tensor([1, 3], name=result)))
    return model


def convolution() -> Model:
    """Takes an image of three channels, and gives four."""
    model = Model()
    g = model.main
    inputs = [g.input([1, 8, 8, 3], name="image"), np.ones((4, 3, 3, 3), "f4"), np.zeros(4, "f4")]
    x = g.op("CONV_2D", inputs, table("Conv2DOptions", strideH=1, strideW=1), g.tensor(name="conv"))
    x = g.op("RELU", [x], out=g.tensor(name="relu"))
    pool = table("Pool2DOptions", strideH=2, strideW=2, filterHeight=2, filterWidth=2)
    g.output(g.op("MAX_POOL_2D", [x], pool, g.tensor([1, 4, 4, 4], name="pool")))
    return model
