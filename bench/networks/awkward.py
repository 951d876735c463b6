"""Networks whose sizes and channel counts fill no tile or vector, to show that the speed is not tied to usual ones."""

from .architectures import inverted_residuals
from .graph import Graph, Node


def odd_mobile() -> Graph:
    """Inverted residual blocks."""
    g = Graph(150)
    x = g.conv(g.input, 21, 3, 2, "relu6")
    for channels, repeats, stride in [(13, 1, 1), (19, 2, 2), (27, 3, 2), (45, 3, 2), (70, 2, 1), (110, 2, 2)]:
        x = inverted_residuals(g, x, 5, channels, repeats, stride)
    g.conv(g.mean(g.conv(x, 700, act="relu6")), 37)
    return g


def odd_gated() -> Graph:
    """Blocks with SiLU, 5 x 5 filters and squeeze-and-excite, as in EfficientNet."""
    g = Graph(190)

    def silu(x: Node) -> Node:
        return g.mul(x, g.sigmoid(x))

    x = silu(g.conv(g.input, 18, 3, 2))
    for kernel, channels, stride in [
        (3, 22, 2),
        (3, 22, 1),
        (5, 36, 2),
        (5, 36, 1),
        (3, 60, 2),
        (5, 60, 1),
        (5, 98, 2),
    ]:
        y = silu(g.depthwise(silu(g.conv(x, x.channels * 6)), kernel, stride))
        y = g.mul(y, g.sigmoid(g.conv(silu(g.conv(g.mean(y), x.channels // 4)), y.channels)))
        y = g.conv(y, channels)
        x = g.add(x, y) if stride == 1 else y
    g.conv(g.mean(silu(g.conv(x, 500))), 101)
    return g


def odd_residual() -> Graph:
    """Basic blocks, as in ResNet-18."""
    g = Graph(170)
    x = g.max_pool(g.conv(g.input, 22, 7, 2, "relu"), 3, 2)
    for channels, stride in [(22, 1), (22, 1), (43, 2), (43, 1), (90, 2), (90, 1), (180, 2), (180, 1)]:
        y = g.conv(g.conv(x, channels, 3, stride, "relu"), channels, 3)
        x = g.add(y, x if stride == 1 else g.conv(x, channels, 1, stride), "relu")
    g.conv(g.mean(x), 10)
    return g


def odd_unet() -> Graph:
    g = Graph(120)
    x, skips = g.input, []
    for width in (7, 13, 29):
        skips.append(g.conv(g.conv(x, width, 3, act="relu"), width, 5 if width == 13 else 3, act="relu"))
        x = g.max_pool(skips[-1], 2, 2)
    x = g.conv(x, 53, 3, act="relu")
    for skip in reversed(skips):
        x = g.conv(g.concat(g.upsample(g.conv(x, skip.channels, act="relu")), skip), skip.channels, 3, act="relu")
    g.conv(x, 3)
    return g


AWKWARD = {n.__name__: n for n in (odd_mobile, odd_gated, odd_residual, odd_unet)}
