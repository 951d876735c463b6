"""Lines of text for PP-OCR, and pictures."""

from pathlib import Path

import numpy as np

from .timing import Answer, Model

LINE_HEIGHT = 48
# The corners of a letter's strokes, as top, bottom, left and right: three bars, and four halves of stems.
STROKES = [(10, 14, 0, 16), (22, 26, 0, 16), (34, 38, 0, 16)]
STROKES += [(top, top + 16, left, left + 4) for top in (10, 22) for left in (0, 12)]
LETTER_PITCH = 22


def line_widths(cache: Path, count: int, widest: int) -> list[int]:
    """No two are the same. The lines are drawn as they are served, since together they could take a gigabyte."""
    return [int(x) for x in np.random.default_rng(0).permutation(np.arange(LINE_HEIGHT, widest + 1))[:count]]


def draw_line(width: int) -> np.ndarray:
    """Dark letters of random strokes, as on a seven-segment display, scaled to -1..1 as PP-OCR expects."""
    line = np.full((1, 3, LINE_HEIGHT, width), 0.9, np.float32)
    letters = np.random.default_rng(width).random((width // LETTER_PITCH, len(STROKES))) < 0.6
    for letter, stroke in np.argwhere(letters):
        top, bottom, left, right = STROKES[stroke]
        start = 3 + letter * LETTER_PITCH
        line[..., top:bottom, start + left : start + right] = -0.8
    return line


def classify_line(width: int, model: Model) -> Answer:
    return look(draw_line(width), model)


def read_line(width: int, model: Model) -> Answer:
    """Keeps the best character's probability at each position, out of thousands."""
    return Answer(classify_line(width, model).values.max(-1))


def pictures(cache: Path, size: int) -> list[np.ndarray]:
    return [np.random.default_rng(k).random((1, 3, size, size), np.float32) for k in range(4)]


def look(picture: np.ndarray, model: Model) -> Answer:
    return Answer(model.first_output("call", dict.fromkeys(model.inputs, picture)).copy())
