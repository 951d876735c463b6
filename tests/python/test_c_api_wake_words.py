"""Streaming int8 models through the C API: the wake words that come with pymicro-wakeword."""

import numpy as np
import pytest
from c_api import OURS, REAL, REAL_PATH, Handle, Session
from pymicro_wakeword import MicroWakeWordFeatures, Model
from tflite_builder import Model as Builder
from tflite_builder import schema

MODELS = REAL_PATH.parent.parent / "models"


@pytest.fixture(scope="module")
def features():
    """Of 15 seconds of buzzing vowels."""
    random, time, bins = np.random.default_rng(0), np.arange(2400) / 16000, np.fft.rfftfreq(2400, 1 / 16000)
    pieces = []
    for _ in range(100):
        buzz = time * random.uniform(90, 220) % 1 + random.normal(0, 0.03, time.size)
        formants = random.uniform([250, 800, 2200], [900, 2300, 3200])
        gain = sum(1 / (1 + ((bins - formant) / 80) ** 2) for formant in formants)
        pieces.append(np.fft.irfft(np.fft.rfft(buzz - 0.5) * gain) * random.choice([0, 3e4, 6e4]))
    return list(MicroWakeWordFeatures().process_streaming(np.concatenate(pieces).astype("<i2").tobytes()))


def listen(library, model, features, **settings):
    """Each step's output and its logit, which varies even where the probability stays at 0."""
    edited = Builder()
    edited.table = schema.ModelT.InitFromPackedBuf((MODELS / f"{model.value}.tflite").read_bytes())
    main = edited.table.subgraphs[0]
    codes = [edited.table.operatorCodes[op.opcodeIndex].builtinCode for op in main.operators]
    main.outputs = [*main.outputs, *main.operators[codes.index(schema.BuiltinOperator.LOGISTIC)].inputs]
    with Session(library, edited, **settings) as it:
        it.AllocateTensors()
        scale, zero_point = it.describe()[0]["params"]
        frames = np.round(np.concatenate(features, axis=1)[0] / scale + zero_point).astype("i1")
        steps = [tuple(x.item() for x in it.run(frames[k : k + 3])) for k in range(0, len(frames) - 2, 3)]
    assert len(set(steps)) > 20
    return steps


@pytest.mark.parametrize("model", Model)
def test_with_the_xnnpack_delegate_the_outputs_are_equal(features, model):
    def with_delegate(library):
        with Handle(library, "XNNPackDelegate", library.XNNPackDelegateCreate(None)) as delegate:
            return listen(library, model, features, AddDelegate=[delegate.pointer])

    assert with_delegate(OURS) == with_delegate(REAL)
