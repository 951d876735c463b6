"""Successive calls on one engine, in Ulna and in LiteRT, for models that have state."""

import io
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import DTypeLike
from tool import PROGRAM


@dataclass(frozen=True)
class Call:
    """The inputs are in the subgraph's order. With a signature, that must also be the order of their names."""

    inputs: Sequence[np.ndarray]
    signature: str = ""


RESET = None
Steps = Sequence[Call | None]
Outputs = list[list[np.ndarray]]


def call_litert(model: Path, steps: Steps) -> Outputs:
    """A reset makes a new interpreter, since LiteRT's own leaves resource variables as they are."""
    results = []
    interpreter = None
    for step in steps:
        if step is None or interpreter is None:
            interpreter = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
            interpreter.allocate_tensors()
        if step is None:
            continue
        if step.signature:
            runner = interpreter.get_signature_runner(step.signature)
            named = runner(**dict(zip(sorted(runner.get_input_details()), step.inputs, strict=True)))
            results.append([np.asarray(named[name]) for name in sorted(named)])
            del runner
            continue
        for details, values in zip(interpreter.get_input_details(), step.inputs, strict=True):
            if tuple(details["shape"]) != values.shape:
                interpreter.resize_tensor_input(details["index"], np.array(values.shape, np.int32))
                interpreter.allocate_tensors()
        for details, values in zip(interpreter.get_input_details(), step.inputs, strict=True):
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        results.append([np.asarray(interpreter.get_tensor(d["index"])) for d in interpreter.get_output_details()])
    return results


def call_ulna(model: Path, steps: Steps, like: Outputs, backend: str = "CpuAcc") -> Outputs:
    """`like` gives the number and types of each call's outputs, and not their shapes."""
    words = ["reset" if step is None else f"run:{step.signature}" for step in steps]
    inputs = [values for step in steps if step is not None for values in step.inputs]
    sent = b"".join(np.array([x.ndim, *x.shape], np.uint32).tobytes() + x.tobytes() for x in inputs)
    command = [str(PROGRAM.parent / "tests" / "ulna_calls"), str(model), backend, *words]
    done = subprocess.run(command, input=sent, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    stream = io.BytesIO(done.stdout)

    def read(count: int, dtype: DTypeLike = np.uint32) -> np.ndarray:
        return np.frombuffer(stream.read(count * np.dtype(dtype).itemsize), dtype)

    def read_tensor(dtype: DTypeLike) -> np.ndarray:
        shape = read(int(read(1)[0])).tolist()
        return read(int(np.prod(shape)), dtype).reshape(shape)

    results = [[read_tensor(output.dtype) for output in outputs] for outputs in like]
    assert stream.read() == b""
    return results
