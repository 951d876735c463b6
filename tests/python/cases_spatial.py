"""Convolutions, poolings and resizes."""

from operator_cases import EXACT, INTERPOLATED, SAME, VALID, Case, Tolerance, draws, integers, summed
from tflite_builder import table


@draws("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(c: Case) -> Tolerance:
    height, width = c.choice([(1, 1), (3, 3), (3, 3), (5, 5), (c.randint(1, 4), c.randint(1, 4))])
    fields = {"padding": c.choice([SAME, VALID]), "fusedActivationFunction": c.activation()}
    fields |= {name: c.choice([1, 1, 2, 3]) for name in ("strideH", "strideW")}
    fields |= {name: c.choice([1, 1, 1, 2]) for name in ("dilationHFactor", "dilationWFactor")}
    if c.operator == "CONV_2D":
        groups, depth = c.choice([1, 1, 1, 2, 3]), c.channels()
        results = groups * c.channels()
        shape, options = [results, height, width, depth], table("Conv2DOptions", **fields)
    else:
        groups, depth, multiplier = c.channels(), 1, c.choice([1, 1, 2, 3])
        results = groups * multiplier
        shape = [1, height, width, results]
        options = table("DepthwiseConv2DOptions", depthMultiplier=multiplier, **fields)
    x = c.input(c.image(groups * depth, 2 * max(height, width) - 1 if fields["padding"] == VALID else 1))
    c.finish([x, c.weights(shape, height * width * depth), c.weights([results])], options)
    return summed(height * width * depth)


@draws("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pooling(c: Case) -> Tolerance:
    height, width, padding = c.randint(1, 5), c.randint(1, 5), c.choice([SAME, VALID])
    options = table("Pool2DOptions", padding=padding, filterHeight=height, filterWidth=width)
    options.strideH, options.strideW, options.fusedActivationFunction = c.randint(1, 3), c.randint(1, 3), c.activation()
    c.finish([c.input(c.image(c.channels(), max(height, width) if padding == VALID else 1))], options)
    return EXACT if c.operator == "MAX_POOL_2D" else summed(height * width, 4)


@draws("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(c: Case) -> Tolerance:
    linear = c.operator == "RESIZE_BILINEAR"
    corners, centres = c.choice([(False, False), (True, False), (False, True)] + ([] if linear else [(True, True)]))
    kind = "ResizeBilinearOptions" if linear else "ResizeNearestNeighborOptions"
    shape = c.image(c.channels())
    size = [c.choice([2 * old, c.randint(1, 20)]) for old in shape[1:3]]
    c.finish([c.input(shape), integers(size)], table(kind, alignCorners=corners, halfPixelCenters=centres))
    return INTERPOLATED if linear else EXACT
