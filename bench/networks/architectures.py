"""Six published architectures, each ending at its logits."""

from collections.abc import Callable

from .graph import Graph, Node


def mobilenet_v1() -> Graph:
    g = Graph(224)
    x = g.conv(g.input, 32, 3, 2, "relu6")
    blocks = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
    for channels, stride in blocks:
        x = g.conv(g.depthwise(x, 3, stride, "relu6"), channels, act="relu6")
    g.conv(g.mean(x), 1000)
    return g


def inverted_residuals(g: Graph, x: Node, expand: int, channels: int, repeats: int, stride: int) -> Node:
    """One stage of MobileNetV2's blocks. Only the first block has the stride, and only the others have a shortcut."""
    for i in range(repeats):
        y = g.conv(x, x.channels * expand, act="relu6") if expand > 1 else x
        y = g.conv(g.depthwise(y, 3, 1 if i else stride, "relu6"), channels)
        x = g.add(x, y) if i else y
    return x


def mobilenet_v2() -> Graph:
    g = Graph(224)
    x = g.conv(g.input, 32, 3, 2, "relu6")
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expand, channels, repeats, stride in stages:
        x = inverted_residuals(g, x, expand, channels, repeats, stride)
    g.conv(g.mean(g.conv(x, 1280, act="relu6")), 1000)
    return g


def mobilenet_v3() -> Graph:
    """The large variant, with a sigmoid for the gate of its squeeze-and-excite blocks."""
    g = Graph(224)
    x = g.hard_swish(g.conv(g.input, 16, 3, 2))
    blocks = [  # kernel, expanded, out, squeezed, stride
        (3, 16, 16, 0, 1), (3, 64, 24, 0, 2), (3, 72, 24, 0, 1), (5, 72, 40, 24, 2), (5, 120, 40, 32, 1),
        (5, 120, 40, 32, 1), (3, 240, 80, 0, 2), (3, 200, 80, 0, 1), (3, 184, 80, 0, 1), (3, 184, 80, 0, 1),
        (3, 480, 112, 120, 1), (3, 672, 112, 168, 1), (5, 672, 160, 168, 2), (5, 960, 160, 240, 1),
        (5, 960, 160, 240, 1),
    ]  # fmt: skip
    for i, (kernel, expanded, out, squeezed, stride) in enumerate(blocks):
        act = "relu" if i < 6 else None
        finish: Callable[[Node], Node] = (lambda node: node) if act else g.hard_swish
        y = finish(g.conv(x, expanded, act=act)) if expanded != x.channels else x
        y = finish(g.depthwise(y, kernel, stride, act))
        if squeezed:
            y = g.mul(y, g.sigmoid(g.conv(g.conv(g.mean(y), squeezed, act="relu"), expanded)))
        y = g.conv(y, out)
        x = g.add(x, y) if stride == 1 and out == x.channels else y
    g.conv(g.hard_swish(g.conv(g.mean(g.hard_swish(g.conv(x, 960))), 1280)), 1000)
    return g


def resnet50() -> Graph:
    g = Graph(224)
    x = g.max_pool(g.conv(g.input, 64, 7, 2, "relu"), 3, 2)
    for width, repeats, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for i in range(repeats):
            y = g.conv(g.conv(x, width, act="relu"), width, 3, 1 if i else stride, "relu")
            x = g.add(g.conv(y, 4 * width), x if i else g.conv(x, 4 * width, 1, stride), "relu")
    g.conv(g.mean(x), 1000)
    return g


def squeezenet() -> Graph:
    """Version 1.1, with same padding."""
    g = Graph(224)
    x = g.conv(g.input, 64, 3, 2, "relu")
    for widths in [(16, 16), (32, 32), (48, 48, 64, 64)]:
        x = g.max_pool(x, 3, 2)
        for width in widths:
            y = g.conv(x, width, act="relu")
            x = g.concat(g.conv(y, 4 * width, act="relu"), g.conv(y, 4 * width, 3, act="relu"))
    g.mean(g.conv(x, 1000, act="relu"))
    return g


def unet() -> Graph:
    """Four levels of 16 to 128 channels on a 256 x 256 image."""
    g = Graph(256)
    x, skips = g.input, []
    for width in (16, 32, 64):
        skips.append(g.conv(g.conv(x, width, 3, act="relu"), width, 3, act="relu"))
        x = g.max_pool(skips[-1], 2, 2)
    x = g.conv(g.conv(x, 128, 3, act="relu"), 128, 3, act="relu")
    for skip in reversed(skips):
        x = g.concat(g.upsample(g.conv(x, skip.channels, act="relu")), skip)
        x = g.conv(g.conv(x, skip.channels, 3, act="relu"), skip.channels, 3, act="relu")
    g.conv(x, 2)
    return g


NETWORKS = {n.__name__: n for n in (mobilenet_v1, mobilenet_v2, mobilenet_v3, resnet50, squeezenet, unet)}
