"""The transcription example, on sentences that Piper speaks."""

import runpy

import numpy as np
import pytest
import soundfile
import soxr
from example_scripts import find_example, run_example
from hub_models import FOLDER
from served.speech import RATE, spoken_sentences
from transformers import WhisperFeatureExtractor

WEATHER = "weather tomorrow will be cold and windy"


@pytest.fixture(scope="module")
def sentences():
    return spoken_sentences(FOLDER)


@pytest.fixture
def transcribe(tmp_path):
    def run(sound, *arguments, rate=RATE, name="sound.wav", **options):
        soundfile.write(tmp_path / name, sound, rate)
        return run_example("transcribe", tmp_path / name, *arguments, **options)

    return run


@pytest.mark.parametrize("bands", [80, 128])
def test_the_features_are_those_of_transformers(sentences, bands):
    got = runpy.run_path(str(find_example("transcribe")))["log_mel"](sentences[4], bands)
    expected = WhisperFeatureExtractor(bands)(sentences[4], sampling_rate=RATE, return_tensors="np").input_features
    # transformers takes its Fourier transform in float32, and the logarithm enlarges the rounding of quiet bins.
    np.testing.assert_allclose(got, expected, atol=1e-3)


@pytest.mark.parametrize("arguments", [[], ["--int8", "--language", "en"]])
def test_a_sentence(transcribe, sentences, arguments):
    (line,) = transcribe(sentences[4], *arguments).stdout.splitlines()
    assert WEATHER in line


def test_stereo_at_another_rate_with_one_silent_channel(transcribe, sentences):
    right = soxr.resample(sentences[4], RATE, 44100)
    assert WEATHER in transcribe(np.stack([0 * right, right], axis=1), rate=44100, name="sound.flac").stdout


def test_a_long_recording_loses_and_repeats_nothing(transcribe, sentences):
    sound = np.concatenate([np.pad(sentence, RATE // 4) for sentence in sentences * 2])
    assert len(sound) > 45 * RATE
    text = " ".join(transcribe(sound).stdout.lower().split())
    for words in ["good morning", "your train leaves", "next street", WEATHER, "new messages", "still on holiday"]:
        assert text.count(words) == 2, text


def test_a_long_pause_prints_nothing(transcribe, sentences):
    first, second = transcribe(np.concatenate([sentences[4], np.zeros(62 * RATE), sentences[3]])).stdout.splitlines()
    assert WEATHER in first
    assert "next street" in second


@pytest.mark.parametrize(("seconds", "loudness"), [(0, 0), (5, 0), (30, 0.01)])
def test_silence_and_noise_have_no_text(transcribe, seconds, loudness):
    done = transcribe(np.random.default_rng(0).normal(0, loudness, seconds * RATE))
    assert done.stdout == ""
    assert "no speech" in done.stderr


def test_bad_arguments(transcribe, tmp_path):
    sound = np.zeros(RATE)
    assert "No such file" in run_example("transcribe", tmp_path / "absent.wav", status=1).stderr
    assert "cannot be read as WAV" in run_example("transcribe", __file__, status=1).stderr
    assert "needs both encoder_model.onnx" in transcribe(sound, "--model", tmp_path, status=1).stderr
    assert "none of the model's" in transcribe(sound, "--language", "english", status=2).stderr
