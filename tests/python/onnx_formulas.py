"""Lone ONNX nodes, run in Ulna and in an oracle. Many share one model, and so one start of the program."""

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx_builder import Graph, run_onnxruntime

# Relative to a result's largest element, since sums cancel. A few roundings of the type, but for float64, where
# attributes and the oracles' own constants are float32.
TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 2e-7}


class Constant:
    """An input that is an initializer."""

    def __init__(self, values, dtype=None):
        self.values = np.asarray(values, dtype)


class Node:
    """An input may be None. `outputs` is their number, or a flag for each. `oracle` is "runtime" for ONNX Runtime,
    "reference" for the onnx package's evaluator, or a function of the inputs."""

    def __init__(self, name, *inputs, opset=21, outputs=1, oracle="runtime", **attributes):
        self.name = name
        self.inputs = inputs
        self.opset = opset
        self.outputs = [True] * outputs if isinstance(outputs, int) else outputs
        self.oracle = oracle
        self.attributes = {key: value for key, value in attributes.items() if value is not None}

    def arrays(self):
        return [x.values if isinstance(x, Constant) else x if x is None else np.asarray(x) for x in self.inputs]

    def __str__(self):
        inputs = [x if x is None else f"{x.dtype}{list(x.shape)}" for x in self.arrays()]
        return f"{self.name}-{self.opset} {inputs} {self.attributes}"


def make_graph(nodes):
    graph = Graph(nodes[0].opset)
    for node in nodes:
        inputs = [
            x.values if isinstance(x, Constant) else None if x is None else graph.input(np.array(x))
            for x in node.inputs
        ]
        graph.op(node.name, *inputs, outputs=len(node.outputs), **node.attributes)
        added = graph.proto.node[-1]
        added.name = str(node)
        added.output[:] = [name if wanted else "" for name, wanted in zip(added.output, node.outputs, strict=True)]
        graph.output(*filter(None, added.output))
    return graph


def ask_oracle(node):
    if callable(node.oracle):
        return [np.asarray(node.oracle(*node.arrays()))]
    graph = make_graph([node])
    if node.oracle == "runtime":
        return run_onnxruntime(graph.to_model(), graph.values)
    feeds = {spec.name: values for spec, values in zip(graph.proto.input, graph.values, strict=True)}
    return [np.asarray(result) for result in ReferenceEvaluator(graph.to_model()).run(None, feeds)]


def agree(got, expected):
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    if got.dtype.name not in TOLERANCES:
        return np.array_equal(got, expected)
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return np.allclose(got, expected, rtol=0, atol=TOLERANCES[got.dtype.name] * largest, equal_nan=True)


def check(ulna, nodes):
    wrong = []
    for opset in sorted({node.opset for node in nodes}):
        batch = [node for node in nodes if node.opset == opset]
        expected = [(node, result) for node in batch for result in ask_oracle(node)]
        for got, (node, result) in zip(make_graph(batch).run(ulna), expected, strict=True):
            if not agree(got, result):
                wrong.append(f"{node} gives {got!r}, not {result!r}")
    assert not wrong, "\n".join(wrong)


def refusal(ulna, node):
    """The message for a node that must not run."""
    graph = make_graph([node])
    words = []
    for k, values in enumerate(graph.values):
        np.save(ulna.folder / f"{k}.npy", values)
        words += ["-i", f"{k}.npy"]
    return ulna.error("run", graph.save(ulna.folder / "model.onnx"), *words)
