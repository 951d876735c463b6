"""What the one-operator cases cannot show: state from call to call, LiteRT's own hybrid kernels, and refusals."""

import numpy as np
import pytest
from calls import RESET, Call, call_litert, call_ulna
from cases_recurrent import RECURRED, Lstm, Recurrent, lstm_options
from operator_cases import CASES, Case
from oracle import run_litert

STATEFUL = [key for key in sorted(CASES) if any(name in key[0] for name in ("LSTM", "RNN", "SVDF"))]


# LiteRT rounds the data of the dynamic forms, and lacks the float16 ones.
@pytest.mark.parametrize(("operator", "form"), [key for key in STATEFUL if key[1] not in ("dynamic", "float16")])
def test_twenty_calls_and_a_reset(tmp_path, operator, form):
    case = Case(operator, 0, form)
    CASES[operator, form].draw(case)
    path = case.model.save(tmp_path / "model.tflite")
    calls = [Call([case.numbers.permuted(values) for values in case.inputs]) for _ in range(20)]
    steps = [*calls, RESET, *calls[:2]]
    expected = call_litert(path, steps)
    for backend in "CpuRef", "CpuAcc":
        results = call_ulna(path, steps, expected, backend)
        for got, wanted in zip(results, expected, strict=True):
            for a, b in zip(got, wanted, strict=True):
                tolerance = (0, 1) if case.quantized else (RECURRED.relative, RECURRED.absolute)
                np.testing.assert_allclose(a.astype(np.float64), b, *tolerance)
        np.testing.assert_equal(results[20:], results[:2])


# LiteRT's bidirectional hybrid kernels read past their buffers, and can give 1e30.
@pytest.mark.parametrize("operator", [name for name, form in STATEFUL if form == "dynamic" and "BIDI" not in name])
def test_hybrid_operators_stay_near_litert(ulna, tmp_path, operator):
    for seed in range(6):
        case = Case(operator, seed, "dynamic")
        CASES[operator, "dynamic"].draw(case)
        path = case.model.save(tmp_path / "model.tflite")
        for got, expected in zip(ulna.run(path, case.inputs), run_litert(path.read_bytes(), case.inputs), strict=True):
            # LiteRT rounds the input and the state, both of about 1, to steps of 1/127, and the weights' rows have
            # norms below 1: one step from each.
            np.testing.assert_allclose(got, expected, 0, 2 / 127)


def refusal(ulna, tmp_path, damage, form="float32") -> str:
    case = Case("UNIDIRECTIONAL_SEQUENCE_LSTM", 0, form)
    r = Recurrent(case, sequence=True)
    r.fed = False
    cell = Lstm(r)
    damage(r, cell)
    options = lstm_options(case, "UnidirectionalSequenceLSTMOptions", timeMajor=r.time_major)
    case.finish([r.input(), *cell.weights, *cell.states], options, q=cell.output_q, intermediates=cell.intermediates)
    np.save(tmp_path / "input.npy", case.inputs[0])
    return ulna.error("run", case.model.save(tmp_path / "model.tflite"), "-i", tmp_path / "input.npy")


def test_a_state_of_another_size_is_refused(ulna, tmp_path):
    def damage(r, cell):
        cell.states[1] = r.state(cell.cells + 1)

    assert "but a batch of" in refusal(ulna, tmp_path, damage)


def test_gates_of_different_sizes_are_refused(ulna, tmp_path):
    def damage(r, cell):
        cell.weights[2] = r.weights([cell.cells + 1, r.features])

    assert "one gate's input weights are" in refusal(ulna, tmp_path, damage)


def test_a_peephole_on_one_gate_alone_is_refused(ulna, tmp_path):
    def damage(r, cell):
        cell.weights[8:11] = None, r.weights([cell.cells]), None

    assert "only some gates have peepholes" in refusal(ulna, tmp_path, damage)


def test_an_integer_lstm_needs_its_intermediates(ulna, tmp_path):
    assert "5 intermediate tensors" in refusal(ulna, tmp_path, lambda _, cell: cell.intermediates.clear(), "qint8")
