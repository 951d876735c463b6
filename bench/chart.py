"""The speeds as a bar chart in SVG."""

from collections.abc import Sequence
from html import escape

from results import Result

COLOURS = ("#2b6cb0", "#90bce8", "#2f855a", "#9ae6b4")
LEFT, TOP, BAR, GAP, SPAN = 170, 56, 13, 9, 480


def to_svg(results: Sequence[Result], counts: Sequence[int], cpu: str) -> str:
    """One bar for each model and thread count. It has a background of its own, so that it reads on a dark page."""
    speeds = [[result.advantage(threads) or 0 for threads in counts] for result in results]
    unit = SPAN / max(1.0, *(speed for row in speeds for speed in row))
    row_height = BAR * len(counts) + GAP
    width, height = LEFT + SPAN + 50, TOP + row_height * len(results) + 20

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'

    def bar(x: float, y: float, length: float, k: int) -> str:
        colour = COLOURS[k % len(COLOURS)]
        return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{BAR - 1}" fill="{colour}"/>'

    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    parts.append(text(10, 20, f"Ulna's speed over the fastest of LiteRT, ONNX Runtime and OpenVINO, on {cpu}"))
    for k, threads in enumerate(counts):
        parts += [
            bar(LEFT + 100 * k, 31, BAR, k),
            text(LEFT + 100 * k + 18, 41, f"{threads} thread{'s' * (threads > 1)}"),
        ]
    for index, (result, row) in enumerate(zip(results, speeds, strict=True)):
        top = TOP + index * row_height
        parts.append(text(LEFT - 8, top + (row_height - GAP) / 2 + 4, result.model, "end"))
        for k, speed in enumerate(row):
            y = top + k * BAR
            parts += [bar(LEFT, y, speed * unit, k), text(LEFT + speed * unit + 4, y + 10, f"{speed:.2f}")]
    parts.append(f'<path d="M{LEFT + unit:.0f} {TOP - 4}V{height - 24}" stroke="#c53030" stroke-dasharray="4 2"/>')
    parts.append(text(LEFT + unit, height - 9, "the fastest peer", "middle"))
    frame = (
        f'xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12"'
    )
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])
