#!/usr/bin/env python3
"""Transcribes a recording with Whisper. It prints a line for each stretch of up to 30 seconds that has speech."""

import argparse
import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import ulna
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

MODEL = "Xenova/whisper-tiny"
RATE = 16000
WINDOW = 30 * RATE  # The encoder always takes this many samples.
# A window is skipped if the model gives more than this probability that nobody speaks, since it would invent words.
# whisper-tiny gives over 0.9 for silence and noise, but up to 0.7 for speech that it hardly understands.
NO_SPEECH_THRESHOLD = 0.8


def read_sound(path: Path) -> np.ndarray:
    """One channel at Whisper's rate."""
    file = io.BytesIO(path.read_bytes())  # The library seeks, which a pipe cannot do.
    try:
        samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"{path} cannot be read as WAV, FLAC, Ogg or MP3: {error.error_string}") from error
    return np.asarray(soxr.resample(samples.mean(axis=1), rate, RATE))


def split(sound: np.ndarray) -> Iterator[np.ndarray]:
    """Ends each window in the quietest fifth of a second of its last ten seconds, so that no word is cut."""
    earliest, step = 20 * RATE, RATE // 5
    while len(sound) > WINDOW:
        energies = np.square(sound[earliest:WINDOW]).reshape(-1, step).sum(axis=1)
        end = earliest + int(energies.argmin()) * step + step // 2
        yield sound[:end]
        sound = sound[end:]
    yield sound


def log_mel(sound: np.ndarray, bands: int) -> np.ndarray:
    """The encoder's input, [1, bands, 3000]: the power in 25 ms frames, 10 ms apart, on Slaney's mel scale."""
    padded = np.pad(np.pad(sound, (0, WINDOW - len(sound))), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[:-1:160]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    # The scale is linear up to 1 kHz, which is 15 mels, and logarithmic above. Each band is a triangle of area 1.
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(400, 1 / RATE)
    filters = [np.interp(hertz, edges[k : k + 3], [0, 2 / (edges[k + 2] - edges[k]), 0]) for k in range(bands)]
    levels = np.log10(np.maximum(np.array(filters) @ power.T, 1e-10))
    return np.ascontiguousarray((np.maximum(levels, levels.max() - 8)[np.newaxis] + 4) / 4, np.float32)


class Whisper:
    def __init__(self, folder: Path, files: list[str], threads: int | None) -> None:
        self.encoder = ulna.load(folder / files[0], threads=threads)
        # Only the keys and values of the text grow. Those of the sound are made once, and are then ordinary inputs.
        carry = {"present.*.decoder.*": "past_key_values.*.decoder.*"}
        self.decoder = ulna.load(folder / files[1], threads=threads, carry=carry)
        tokenizer: Any = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # Needed from version 1.
        self.config = json.loads((folder / "config.json").read_bytes())
        self.generation = json.loads((folder / "generation_config.json").read_bytes())
        self.languages = {name.strip("<|>"): token for name, token in self.generation.get("lang_to_id", {}).items()}
        self.feed: dict[str, np.ndarray] = {}

    def listen(self, sound: np.ndarray) -> np.ndarray:
        """Starts a new text for a window of sound, and returns the logits of its first token."""
        features = {"input_features": log_mel(sound, self.config["num_mel_bins"])}
        # Naming the outputs spares the work for the others, which are attention maps.
        states = self.encoder.run_named(features, ["last_hidden_state"])["last_hidden_state"]
        self.feed = {"encoder_hidden_states": states, "use_cache_branch": np.array([False])}
        heads = self.config["decoder_attention_heads"]
        made = {}  # the outputs that hold the sound's keys and values, and the inputs that take them
        for spec in self.decoder.inputs:
            if spec.name.startswith("past_key_values"):
                made[spec.name.replace("past_key_values", "present")] = spec.name
                self.feed[spec.name] = np.zeros((1, heads, 0, self.config["d_model"] // heads), np.float32)
        self.decoder.reset_state()
        start = {"input_ids": np.array([[self.generation["decoder_start_token_id"]]])}
        outputs = self.decoder.run_named(self.feed | start, ["logits", *made])
        self.feed |= {name: outputs[output] for output, name in made.items()}
        self.feed["use_cache_branch"] = np.array([True])
        return outputs["logits"][0, -1, :]

    def step(self, token: int) -> np.ndarray:
        """Adds a token to the text, and returns the logits of the next one."""
        outputs = self.decoder.run_named(self.feed | {"input_ids": np.array([[token]])}, ["logits"])
        return outputs["logits"][0, -1, :]

    def transcribe(self, sound: np.ndarray, language: str | None) -> Iterator[str]:
        """Yields the text of one window in pieces, as it is generated."""
        end, no_timestamps = self.generation["eos_token_id"], self.generation["no_timestamps_token_id"]
        # The first token is the language, or says that nobody speaks. That one comes just before `no_timestamps`.
        logits = self.listen(sound)
        weights = np.exp(logits - logits.max())
        if weights[no_timestamps - 1] > NO_SPEECH_THRESHOLD * weights.sum():
            return
        prompt = [no_timestamps]
        if self.languages:  # A model for English alone has none.
            language = language or max(self.languages, key=lambda name: logits[self.languages[name]])
            prompt = [self.languages[language], self.generation["task_to_id"]["transcribe"], no_timestamps]
        for token in prompt:
            logits = self.step(token)

        unprinted: list[int] = []
        for _ in range(self.config["max_target_positions"] - 1 - len(prompt)):
            logits[self.generation["suppress_tokens"]] = -np.inf  # brackets, musical notes and the like
            token = int(logits[: end + 1].argmax())  # All later tokens are special.
            if token == end:
                return
            unprinted.append(token)
            text = self.tokenizer.decode(unprinted)
            if not text.endswith("\N{REPLACEMENT CHARACTER}"):  # A token can end in the middle of a character.
                yield text
                unprinted.clear()
            logits = self.step(token)
        print("\n[the text of this window was cut at the model's limit]", end="", file=sys.stderr)


def find_model(model: str, suffix: str) -> tuple[Path, list[str]]:
    """The model's folder, and the encoder and decoder within it."""
    names = [f"encoder_model{suffix}.onnx", f"decoder_model_merged{suffix}.onnx"]
    folder = Path(model)
    if not folder.is_dir():
        try:
            patterns = ["tokenizer.json", "*config.json", *(f"*{name}*" for name in names)]  # with any external data
            folder = Path(snapshot_download(model, allow_patterns=patterns))
        except Exception as error:  # Hugging Face's client raises many kinds.
            raise OSError(f"{model} is not a folder, and cannot be downloaded from Hugging Face: {error}") from error
    for files in ([f"onnx/{name}" for name in names], names):
        if all((folder / file).is_file() for file in files):
            return folder, files
    raise OSError(f"{model} needs both {' and '.join(names)}, at its top or in onnx/")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("audio", type=Path, help="WAV, FLAC, Ogg or MP3, of any rate and length")
    add("--model", default=MODEL, help="a folder, or a name on Hugging Face (default: %(default)s)")
    add("--int8", action="store_true", help="use the model's *_quantized.onnx files")
    add("--language", metavar="CODE", help="such as en or fr (default: detected in each window)")
    add("--threads", type=int, metavar="N", help="(default: one for each CPU)")
    args = parser.parse_args()

    sound = read_sound(args.audio)
    whisper = Whisper(*find_model(args.model, "_quantized" if args.int8 else ""), args.threads)
    if args.language and args.language not in (known := whisper.languages or ["en"]):
        parser.error(f"--language {args.language} is none of the model's: {', '.join(known)}")
    has_speech = False
    for window in split(sound):
        is_blank = True
        for text in whisper.transcribe(window, args.language):
            print(text.lstrip() if is_blank else text, end="", flush=True)
            is_blank, has_speech = False, True
        if not is_blank:
            print(flush=True)
    if not has_speech:
        print(f"[no speech was found in {args.audio}]", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (ulna.Error, OSError, ValueError) as error:
        sys.exit(f"transcribe.py: {error}")
    except KeyError as error:
        sys.exit(f"transcribe.py: the model's configuration has no {error}")
    except KeyboardInterrupt:
        sys.exit(130)
