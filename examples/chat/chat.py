#!/usr/bin/env python3
"""Chats with SmolLM2, or answers one prompt. Ctrl-D ends the chat."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ulna
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
START, END = "<|im_start|>", "<|im_end|>"  # They enclose each turn.
# The model gives logits for every token of a call, so a long prompt is fed in parts to bound their memory.
TOKENS_PER_CALL = 256


class ContextFullError(Exception):
    """The conversation has as many tokens as the model can attend to."""


class Chat:
    """The engine carries the conversation's keys and values, so each token is fed only once."""

    def __init__(self, path: Path, folder: Path, threads: int | None) -> None:
        self.engine = ulna.load(path, threads=threads, carry={"present.*": "past_key_values.*"})
        self.takes_positions = any(spec.name == "position_ids" for spec in self.engine.inputs)  # as optimum's do
        tokenizer: Any = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # Needed from version 1.
        self.end = self.tokenizer.token_to_id(END)
        if self.end is None:
            raise ValueError(f"the tokenizer in {folder} has no {END}, so its chat format is not SmolLM2's")
        if (folder / "genai_config.json").exists():
            self.context = json.loads((folder / "genai_config.json").read_bytes())["model"]["context_length"]
        else:
            self.context = json.loads((folder / "config.json").read_bytes())["max_position_embeddings"]
        self.length = 0  # the tokens that the engine has been fed

    def reset(self) -> None:
        self.engine.reset_state()
        self.length = 0

    def feed(self, tokens: list[int]) -> np.ndarray:
        """Adds tokens to the conversation, and returns the logits of the next one."""
        if self.length + len(tokens) > self.context:
            raise ContextFullError(f"the model's context of {self.context} tokens is full")
        for first in range(0, len(tokens), TOKENS_PER_CALL):
            part = tokens[first : first + TOKENS_PER_CALL]
            total = self.length + len(part)
            inputs = {
                "input_ids": np.array([part]),
                "attention_mask": np.ones((1, total), np.int64),
            }
            if self.takes_positions:
                inputs["position_ids"] = np.arange(self.length, total)[np.newaxis]
            outputs = self.engine.run_named(inputs, ["logits"])
            self.length = total
        return outputs["logits"][0, -1, :]

    def reply(self, message: str, temperature: float, max_tokens: int) -> Iterator[str]:
        """Yields the answer in pieces, as it is generated."""
        message = message.encode(errors="replace").decode()  # The tokenizer refuses stray bytes from the terminal.
        # The model's previous turn is still open: its end token was chosen, but not fed.
        before = "" if self.length else f"{START}system\n{SYSTEM}"
        prompt = f"{before}{END}\n{START}user\n{message}{END}\n{START}assistant\n"
        logits = self.feed(list(self.tokenizer.encode(prompt, add_special_tokens=False).ids))
        rng = np.random.default_rng()
        unprinted: list[int] = []
        for _ in range(max_tokens):
            # The largest logit after adding Gumbel noise is a sample from the softmax at that temperature.
            token = int(np.argmax(logits + temperature * rng.gumbel(size=len(logits)) if temperature else logits))
            if token == self.end:
                return
            unprinted.append(token)
            text = self.tokenizer.decode(unprinted)
            if not text.endswith("\N{REPLACEMENT CHARACTER}"):  # A token can end in the middle of a character.
                yield text
                unprinted.clear()
            logits = self.feed([token])
        print(f"\n[stopped after {max_tokens} tokens: see --max-tokens]", end="", file=sys.stderr)


def find_model(model: str, file: str | None) -> tuple[Path, Path]:
    """The ONNX file, and the folder that has the tokenizer and the configuration."""
    names = [file] if file else ["onnx/model.onnx", "model.onnx"]
    folder = Path(model)
    if not folder.is_dir():
        try:
            patterns = ["tokenizer.json", "*config.json", *(f"{name}*" for name in names)]  # with any external data
            folder = Path(snapshot_download(model, allow_patterns=patterns))
        except Exception as error:  # Hugging Face's client raises many kinds.
            raise OSError(f"{model} is not a folder, and cannot be downloaded from Hugging Face: {error}") from error
    for name in names:
        if (folder / name).is_file():
            return folder / name, folder
    raise OSError(f"{model} has no {' or '.join(names)}: name a --file, or export one as the README describes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompt", nargs="?", help="answer this and exit; without it, each line of stdin is a turn")
    add("--model", default=MODEL, help="a folder, or a name on Hugging Face (default: %(default)s)")
    add("--file", help="the ONNX file within it, such as onnx/model_q4.onnx (default: onnx/model.onnx or model.onnx)")
    add("--temperature", type=float, default=0, metavar="T", help="the default, 0, takes the likeliest token")
    add("--max-tokens", type=int, default=512, metavar="N", help="in one answer (default: %(default)s)")
    add("--threads", type=int, metavar="N", help="(default: one for each CPU)")
    args = parser.parse_args()
    if not 0 <= args.temperature < np.inf or args.max_tokens < 1:
        parser.error("--temperature must be 0 or more, and --max-tokens 1 or more")

    chat = Chat(*find_model(args.model, args.file), args.threads)
    for message in read_messages() if args.prompt is None else [args.prompt]:
        try:
            for text in chat.reply(message, args.temperature, args.max_tokens):
                print(text, end="", flush=True)
            print(flush=True)
        except ContextFullError as error:
            print(flush=True)
            if args.prompt is not None:
                raise
            print(f"[{error}: a new conversation starts]", file=sys.stderr)
            chat.reset()


def read_messages() -> Iterator[str]:
    while True:
        try:
            if message := input("> " if sys.stdin.isatty() else "").strip():
                yield message
        except EOFError:
            return


if __name__ == "__main__":
    try:
        main()
    except (ulna.Error, ContextFullError, OSError, ValueError) as error:
        sys.exit(f"chat.py: {error}")
    except KeyError as error:
        sys.exit(f"chat.py: the model's configuration has no {error}")
    except KeyboardInterrupt:
        sys.exit(130)
