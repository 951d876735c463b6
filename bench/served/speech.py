"""Speaking with Piper and Kokoro, and recognising what Piper says with Whisper and wav2vec2."""

import re
from pathlib import Path

import numpy as np

from .engines import Feed, open_onnxruntime
from .files import fetch, read_json
from .text import FIRST_TOKEN, NEXT_TOKEN, empty_past, keep_past
from .timing import Answer, Model

PIPER = "rhasspy/piper-voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO, WHISPER = "onnx-community/Kokoro-82M-v1.0-ONNX", "Xenova/whisper-tiny"
PIPER_RATE, RATE = 22050, 16000
WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # start, English, transcribe, no timestamps
END_OF_TEXT = 50257  # All later tokens are special.

# ruff: noqa: RUF001
PHONEMES = [
    "ɡˈʊd mˈɔːɹnɪŋ.",
    "jʊɹ tɹˈeɪn lˈiːvz ɪn tˈɛn mˈɪnɪts.",
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.",
    "tˈɜːn lˈɛft æt ðə nˈɛkst stɹˈiːt.",
    "ðə wˈɛðɚ təmˈɑːɹoʊ wɪl biː kˈoʊld ænd wˈɪndi, wɪð hˈɛvi ɹˈeɪn ɪnðɪ ˈiːvnɪŋ.",
    "juː hæv θɹˈiː nˈuː mˈɛsɪdʒᵻz.",
    "plˈiːz ɹᵻmˈɛmbɚ tə bˈaɪ mˈɪlk, bɹˈɛd ænd kˈɔfi ɔnðə wˈeɪ hˈoʊm.",
    "θˈæŋk juː fɔːɹ wˈeɪɾɪŋ.",
    "ðə mˈiːɾɪŋ hɐzbɪn mˈuːvd tə fɹˈaɪdeɪ bɪkˈʌz hˈæf ʌvðə tˈiːm ɪz stˈɪl ɔn hˈɑːlɪdˌeɪ.",
]


def piper_sentences(cache: Path) -> list[Feed]:
    """The noise is off, so that the engines' sounds can be compared."""
    table, scales = read_json(cache, f"{PIPER}.json")["phoneme_id_map"], np.array([0, 1, 0], np.float32)
    rows = [[n for sign in "^" + text for n in [*table[sign], 0]] + table["$"] for text in PHONEMES]
    return [{"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales} for ids in rows]


def kokoro_sentences(cache: Path) -> list[Feed]:
    """The voice is seeded noise. It is good for timing, not for listening."""
    table = read_json(cache, f"{KOKORO}/tokenizer.json")["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.05, (1, 256)).astype(np.float32)
    rows = [[0, *(table[sign] for sign in text), 0] for text in PHONEMES[:3]]
    return [{"input_ids": np.array([ids]), "style": style, "speed": np.ones(1, np.float32)} for ids in rows]


def spoken_sentences(cache: Path) -> list[np.ndarray]:
    """The sentences as Piper speaks them, at 16 kHz."""
    piper = Model(open_onnxruntime(fetch(cache, PIPER)))
    sounds = [piper.first_output("call", feed).ravel() for feed in piper_sentences(cache)]
    return [np.fft.irfft(np.fft.rfft(x), len(x) * RATE // PIPER_RATE).astype(np.float32) for x in sounds]


def spectrogram(sound: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, 200, "reflect"), 400)[::160]
    return np.asarray(np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])))


def log_mel(sound: np.ndarray) -> np.ndarray:
    """Whisper's input, for up to 30 seconds: 80 bands on Slaney's mel scale, from bins that are 40 Hz apart."""
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    bins = np.arange(201) * 40
    bank = np.array([np.interp(bins, edges[k : k + 3], [0, 2 / (edges[k + 2] - edges[k]), 0]) for k in range(80)])
    magnitudes = spectrogram(np.pad(sound, (0, 30 * RATE - len(sound))))[:3000]
    power = np.log10(np.maximum(bank @ magnitudes.T**2, 1e-10))
    return np.ascontiguousarray((np.maximum(power, power.max() - 8) + 4)[None] / 4, np.float32)


def recordings(cache: Path) -> list[np.ndarray]:
    sounds = spoken_sentences(cache)
    return [log_mel(sounds[0]), log_mel(np.concatenate([np.pad(sound, 2000) for sound in sounds[1:7]]))]


def utterances(cache: Path) -> list[Feed]:
    return [{"input_values": ((x - x.mean()) / x.std())[None]} for x in spoken_sentences(cache)[:4]]


def call_once(feed: Feed, model: Model) -> Answer:
    return Answer(model.first_output("call", feed).copy())


def speak_magnitudes(feed: Feed, model: Model) -> Answer:
    """Kokoro takes the phase of STFT bins that are only rounding noise, so even its magnitudes have large errors."""
    return Answer(spectrogram(model.first_output("call", feed).ravel()))


def transcribe(mel: np.ndarray, encoder: Model, decoder: Model) -> Answer:
    feed, new = empty_past(decoder.inputs), WHISPER_PROMPT
    feed["encoder_hidden_states"] = encoder.first_output("encoder", {"input_features": mel})
    logits: list[np.ndarray] = []
    tokens: list[int] = []
    while len(tokens) < 100 and new != [END_OF_TEXT]:
        # Only the first call computes the keys and values of the encoder's states.
        pattern = "logits|present.*decoder" if tokens else "logits|present"
        wanted = [name for name in decoder.outputs if re.match(pattern, name)]
        feed |= {"input_ids": np.array([new]), "use_cache_branch": np.array([bool(tokens)])}
        logits.append(keep_past(feed, decoder.call(NEXT_TOKEN if tokens else FIRST_TOKEN, feed, wanted)))
        new = [int(logits[-1][: END_OF_TEXT + 1].argmax())]
        tokens += new
    return Answer(logits[0], tokens)
