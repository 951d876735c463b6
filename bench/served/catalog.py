"""The table of workloads."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from . import speech, text, vision
from .files import EXPORTED, RAPIDOCR
from .timing import Answer


class Workload(NamedTuple):
    files: list[str]  # as files.fetch() names them
    requests: Callable[[Path], Sequence[Any]]  # from the cache folder; the first is served as part of the start
    serve: Callable[..., Answer]  # from one request, and a Model for each file


def minilm(file: str, count: int, batch: int) -> Workload:
    return Workload([file], partial(text.sentences, count=1 + count, batch=batch), text.embed)


def whisper(suffix: str) -> Workload:
    files = [f"{speech.WHISPER}/onnx/{part}{suffix}.onnx" for part in ("encoder_model", "decoder_model_merged")]
    return Workload(files, speech.recordings, speech.transcribe)


def kokoro(suffix: str) -> Workload:
    return Workload([f"{speech.KOKORO}/onnx/model{suffix}.onnx"], speech.kokoro_sentences, speech.speak_magnitudes)


def ocr(model: str, count: int, widest: int, serve: Callable[..., Answer]) -> Workload:
    widths = partial(vision.line_widths, count=1 + count, widest=widest)
    return Workload([f"{RAPIDOCR}models/{model}_infer.onnx"], widths, serve)


def exported(name: str) -> str:
    return f"{EXPORTED}{name}/model.onnx"


def smollm(name: str) -> Workload:
    return Workload([exported(name)], text.prompts, text.generate)


MINILM_FLOAT, MINILM_INT8 = f"{text.MINILM}/onnx/model.onnx", f"{text.MINILM}/onnx/model_quantized.onnx"

DEFAULT = {
    "minilm": minilm(MINILM_FLOAT, count=100, batch=1),
    "minilm-int8": minilm(MINILM_INT8, count=100, batch=1),
    "piper": Workload([speech.PIPER], speech.piper_sentences, speech.call_once),
    "whisper": whisper(""),
    "smollm2": smollm("smollm2"),
    "smollm2-int8": smollm("smollm2-int8"),
    "ocr-direction": ocr("ch_ppocr_mobile_v2.0_cls", count=2000, widest=2048, serve=vision.classify_line),
    "ocr-recognition": ocr("ch_PP-OCRv4_rec", count=50, widest=1024, serve=vision.read_line),
}
WORKLOADS = {
    **DEFAULT,
    "minilm-batch": minilm(MINILM_FLOAT, count=6, batch=16),
    "minilm-int8-batch": minilm(MINILM_INT8, count=6, batch=16),
    **{name: minilm(exported(name), count=100, batch=1) for name in ("minilm-q4", "minilm-optimized-int8")},
    **{name: smollm(name) for name in ("smollm2-q4", "smollm2-q4-level4", "smollm2-genai", "smollm2-genai-q4")},
    "whisper-int8": whisper("_quantized"),
    "kokoro": kokoro(""),
    "kokoro-int8": kokoro("_quantized"),
    "wav2vec2": Workload([exported("wav2vec2")], speech.utterances, speech.call_once),
    "dinov2": Workload([exported("dinov2")], partial(vision.pictures, size=224), vision.look),
}
