"""Embedding sentences with MiniLM, and generating text with SmolLM2."""

import re
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

import numpy as np

from .engines import Feed
from .files import fetch, read_json
from .timing import Answer, Model

MINILM, SMOLLM = "Xenova/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCE_START, SENTENCE_END, MAX_TOKENS = 101, 102, 128
# SmolLM2's chat template, before and after the user's words.
CHAT_START, CHAT_END = [1, 4093, 198], [2, 198, 1, 520, 9531, 198]
HEAD_DEPTH = 64  # in SmolLM2 and in Whisper
FIRST_TOKEN, NEXT_TOKEN = "first token", "next token"  # the phases of a decoder


def word_pieces(word: str, vocabulary: dict[str, int], prefix: str = "") -> list[int]:
    for end in range(len(word), 0, -1):
        if prefix + word[:end] in vocabulary:
            return [vocabulary[prefix + word[:end]], *word_pieces(word[end:], vocabulary, "##")]
    return []


def sentences(cache: Path, count: int, batch: int) -> list[Feed]:
    """Sentences of Python's own manual in WordPiece tokens, with each batch padded to its longest."""
    words = fetch(cache, f"{MINILM}/vocab.txt").read_text("utf-8").split("\n")
    vocabulary = {word: k for k, word in enumerate(words)}
    texts = re.split(r"(?<=\.)\s+", " ".join(topics.values()).lower())
    rows = []
    for k in np.random.default_rng(0).permutation(len(texts))[: count * batch]:
        tokens = [n for word in re.findall(r"[a-z0-9]+|[,.()]", texts[k]) for n in word_pieces(word, vocabulary)]
        rows.append([SENTENCE_START, *tokens[: MAX_TOKENS - 2], SENTENCE_END])
    requests = []
    for first in range(0, len(rows), batch):
        group = rows[first : first + batch]
        ids = np.array([row + [0] * (max(map(len, group)) - len(row)) for row in group])
        requests.append({"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": 0 * ids})
    return requests


def embed(feed: Feed, model: Model) -> Answer:
    states, mask = model.first_output("call", feed), feed["attention_mask"][..., None]
    return Answer((states * mask).sum(1) / mask.sum(1))


class Prompt(NamedTuple):
    tokens: list[int]
    steps: int


def prompts(cache: Path) -> list[Prompt]:
    """Each word is one token."""
    vocabulary = read_json(cache, f"{SMOLLM}/vocab.json")
    story = "Write a long story about a cat who lives in a small house by the sea and wants to learn how to sail a boat"
    requests = []
    for text, steps in [("Say hello", 2), (story, 48)]:
        words = [*text.replace(" ", " Ġ").split(), "."]
        requests.append(Prompt([*CHAT_START, *(vocabulary[word] for word in words), *CHAT_END], steps))
    return requests


def manual_tokens(cache: Path, count: int) -> list[int]:
    """The first words of Python's own manual that are one token each."""
    vocabulary = read_json(cache, f"{SMOLLM}/vocab.json")
    words = [f"Ġ{word}" for word in " ".join(topics.values()).split()]
    return [vocabulary[word] for word in words if word in vocabulary][:count]


def empty_past(inputs: dict[str, Any]) -> Feed:
    shapes = {name: shape for name, shape in inputs.items() if name.startswith("past")}
    return {name: np.zeros((1, shape[1], 0, HEAD_DEPTH), np.float32) for name, shape in shapes.items()}


def keep_past(feed: Feed, outputs: Feed) -> np.ndarray:
    """Moves a decoder's keys and values into its next feed, and returns the last position's logits."""
    logits: np.ndarray = outputs.pop("logits")[0, -1].copy()
    feed.update({name.replace("present", "past_key_values"): values for name, values in outputs.items()})
    return logits


def generate(prompt: Prompt, model: Model) -> Answer:
    model.reset()
    feed, new, length = empty_past(model.inputs), prompt.tokens, 0
    logits: list[np.ndarray] = []
    tokens: list[int] = []
    while len(tokens) < prompt.steps:
        length += len(new)
        feed["input_ids"] = np.array([new])
        feed["attention_mask"] = np.ones((1, length), np.int64)
        feed["position_ids"] = np.arange(length - len(new), length)[None]
        logits.append(keep_past(feed, model.call(NEXT_TOKEN if tokens else FIRST_TOKEN, feed, model.outputs)))
        new = [int(logits[-1].argmax())]
        tokens += new
    return Answer(logits[0], tokens)
