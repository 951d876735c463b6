"""The `ulna` module among threads, signals, pickles and forks. What could hang runs in a process of its own."""

import copy
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import onnx
import pytest
import ulna
from control_models import accumulator, add, f32, repeat
from onnx_builder import Graph
from tflite_builder import Model
from tool import DEMO

MODEL = DEMO / "fashion.tflite"
IMAGES = np.random.default_rng(0).random((4, 8, 28, 28, 1), np.float32)
PRELUDE = f"""
import os, signal, threading, time, numpy as np, ulna
images = np.ones((8, 28, 28, 1), "f4")
engine = ulna.load({str(MODEL)!r}, threads=3)
counter = ulna.load("counter.tflite", limits=ulna.Limits(max_loop_trips=2**40))
def keep(action):
    def work():
        while True:
            action()
    threading.Thread(target=work, daemon=True).start()
"""
FOR_EVER = 2**31 - 1


def counter() -> bytes:
    """Adds 1 as many times as its input says."""
    model = Model()
    trips = model.main.input((), "int32")
    model.main.output(repeat(model.main, trips, f32(0), ("float32", ()), lambda g, _, x: add(g, x, f32(1))))
    return model.to_bytes()


@pytest.fixture
def script(tmp_path):
    (tmp_path / "counter.tflite").write_bytes(counter())

    def run(source):
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(source)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run


def test_threads_may_share_an_engine():
    engine = ulna.load(MODEL, threads=2)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(engine.run, [*IMAGES] * 5)), list(map(engine.run, IMAGES)) * 5)


def test_another_thread_runs_meanwhile_and_may_cancel():
    engine = ulna.load(counter(), limits=ulna.Limits(max_loop_trips=2**40))
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(engine.run, FOR_EVER)
        while not wait([run], timeout=0.01).done:
            engine.cancel()
    assert isinstance(run.exception(), ulna.CancelledError)
    assert engine.run(300) == [300]


def test_ctrl_c_ends_a_run_unless_its_handler_returns(script):
    source = f"""
        def interrupt():
            time.sleep(0.05)
            os.kill(os.getpid(), signal.SIGINT)
        heard = []
        def raise_the_third_time(*_):
            heard.append(1)
            if len(heard) == 3:
                raise KeyboardInterrupt
        signal.signal(signal.SIGINT, raise_the_third_time)
        keep(interrupt)
        try:
            counter.run({FOR_EVER})
        except KeyboardInterrupt:
            print("interrupted", counter.run(5)[0])
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    """
    assert script(source) == ["interrupted", "5.0"]


def test_a_forked_child_may_use_and_drop_engines_that_other_threads_were_running(script):
    source = """
        expected = engine.run(images)
        idle, other = engine.clone(), engine.clone()
        idle.run(images)
        keep(lambda: engine.run(images))
        keep(lambda: other.clone().run(images[:1]))
        for _ in range(10):
            if (child := os.fork()) == 0:
                same = np.array_equal(engine.run(images), expected) and len(os.listdir("/proc/self/task")) == 3
                del engine, idle
                os._exit(0 if same else 1)
            print(os.waitpid(child, 0)[1])
    """
    assert script(source) == ["0"] * 10


def test_a_forked_child_has_the_state(script, tmp_path):
    accumulator().save(tmp_path / "total.tflite")
    source = """
        total = ulna.load("total.tflite")
        total.run([10, 10])
        if os.fork():
            os.wait()
        print(total.run([1, 1])[0][0])
    """
    assert script(source) == ["12.0", "12.0"]


def test_a_pickle_holds_the_model_and_the_options_but_no_state(tmp_path):
    path = accumulator().save(tmp_path / "total.tflite")
    engine = ulna.load(path, threads=3, backends="CpuRef")
    engine.run([10, 10])
    path.unlink()
    for twin in (pickle.loads(pickle.dumps(engine)), copy.copy(engine), copy.deepcopy(engine)):
        assert (twin.threads, twin.inspect()["layers"][0]["backend"]) == (3, "CpuRef")
        assert twin.run([0, 0])[0].tolist() == [1, 2]
    limited = pickle.loads(pickle.dumps(ulna.load(counter(), limits=ulna.Limits(max_loop_trips=9))))
    with pytest.raises(ulna.LimitExceededError) as caught:
        limited.run(1000)
    assert type(pickle.loads(pickle.dumps(caught.value))) is ulna.LimitExceededError


def test_a_pickle_finds_external_data_from_any_directory(tmp_path, monkeypatch):
    g = Graph()
    g.output(g.op("Add", g.input(f32([0, 0])), f32([1, 2])))
    (tmp_path / "folder").mkdir()
    onnx.save(g.to_model(), tmp_path / "folder" / "model.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.chdir(tmp_path / "folder")
    pickled = pickle.dumps(ulna.load("model.onnx"))
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickled).run([1, 1])[0].tolist() == [2, 3]
    shutil.rmtree(tmp_path / "folder")
    with pytest.raises(ulna.FileError, match="external data"):
        pickle.loads(pickled)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes(method):
    engine = ulna.load(MODEL, threads=2)
    expected = list(map(engine.run, IMAGES))
    with multiprocessing.get_context(method).Pool(2) as pool:
        np.testing.assert_array_equal(pool.map_async(engine.run, IMAGES).get(timeout=120), expected)
