"""Models with branches, loops, variables and signatures. Their floats are small integers, so results are exact."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tflite_builder import Model, Subgraph, Tensor, quantization, table

# A type and a shape, or a type, a shape and a quantization.
Kind = tuple[Any, ...]
COUNT = ("int32", ())
HANDLE = ("resource", ())
Body = Callable[..., Sequence[Tensor]]


def i32(values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def f32(values: Any) -> np.ndarray:
    return np.array(values, np.float32)


def fields(kind: Kind) -> dict[str, Any]:
    return {"dtype": kind[0], "shape": kind[1], "quantization": kind[2] if len(kind) > 2 else None}


def routine(model: Model, kinds: Sequence[Kind], body: Body) -> int:
    graph = model.subgraph()
    graph.output(*body(graph, *[graph.input(**fields(kind)) for kind in kinds]))
    return graph.index


def add(graph: Subgraph, a: Any, b: Any, dtype: str = "float32") -> Tensor:
    return graph.op("ADD", [a, b], table("AddOptions"), graph.tensor((), dtype))


def mul(graph: Subgraph, a: Any, b: Any) -> Tensor:
    return graph.op("MUL", [a, b], table("MulOptions"))


def less(graph: Subgraph, a: Any, b: Any) -> Tensor:
    return graph.op("LESS", [a, b], out=graph.tensor((), "bool"))


def concat(graph: Subgraph, parts: Sequence[Any], out: Tensor | None = None) -> Tensor:
    return graph.op("CONCATENATION", parts, table("ConcatenationOptions"), out)


def branch(graph: Subgraph, condition: Any, value: Tensor, kind: Kind, if_true: Body, if_false: Body) -> Tensor:
    first, second = (routine(graph.model, [kind], body) for body in (if_true, if_false))
    options = table("IfOptions", thenSubgraphIndex=first, elseSubgraphIndex=second)
    return graph.op("IF", [condition, value], options, graph.tensor(**fields(kind)))


def loop(graph: Subgraph, values: Sequence[Any], kinds: Sequence[Kind], condition: Body, body: Body) -> list[Tensor]:
    first, second = (routine(graph.model, kinds, each) for each in (condition, body))
    outputs = [graph.tensor(**fields(kind)) for kind in kinds]
    graph.operator("WHILE", values, outputs, table("WhileOptions", condSubgraphIndex=first, bodySubgraphIndex=second))
    return outputs


def repeat(graph: Subgraph, trips: Any, value: Any, kind: Kind, step: Callable[..., Tensor]) -> Tensor:
    """value = step(subgraph, counter, value), so many times."""
    return loop(
        graph,
        [i32(0), trips, value],
        [COUNT, COUNT, kind],
        lambda g, k, n, _: [less(g, k, n)],
        lambda g, k, n, x: [add(g, k, i32(1), "int32"), n, step(g, k, x)],
    )[2]


def handle(graph: Subgraph, name: str) -> Tensor:
    options = table("VarHandleOptions", container="", sharedName=name)
    return graph.op("VAR_HANDLE", [], options, graph.tensor((), "resource"))


def read(graph: Subgraph, name: str, kind: Kind) -> Tensor:
    return graph.op("READ_VARIABLE", [handle(graph, name)], out=graph.tensor(**fields(kind)))


def assign(graph: Subgraph, name: str, value: Any) -> None:
    graph.operator("ASSIGN_VARIABLE", [handle(graph, name), value], [])


def call_once(graph: Subgraph, called: Subgraph) -> None:
    graph.operator("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=called.index))


def sign(graph: Subgraph, key: str, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    def names(given: Sequence[str], tensors: Sequence[int]) -> list[Any]:
        return [table("TensorMap", name=name, tensorIndex=index) for name, index in zip(given, tensors, strict=True)]

    signature = table("SignatureDef", signatureKey=key, subgraphIndex=graph.index)
    signature.inputs, signature.outputs = names(inputs, graph.table.inputs), names(outputs, graph.table.outputs)
    graph.model.table.signatureDefs = [*(graph.model.table.signatureDefs or []), signature]


def ring_buffer(quantized: bool) -> Model:
    """Keeps the last five frames of four values, as a streaming keyword spotter does, and gives them with the next."""
    model = Model()
    main, start = model.main, model.subgraph()
    dtype, scale = ("int8", quantization(0.5, -3)) if quantized else ("float32", None)

    def frames(count: int) -> Kind:
        return dtype, (count, 4), scale

    assign(start, "ring", start.constant(np.full((5, 4), 2, dtype), quantization=scale))
    call_once(main, start)
    frame = main.input(**fields(frames(1)))
    window = concat(main, [read(main, "ring", frames(5)), frame], main.tensor(**fields(frames(6))))
    assign(main, "ring", main.op("SLICE", [window, i32([1, 0]), i32([5, 4])], out=main.tensor(**fields(frames(5)))))
    main.output(window)
    if not quantized:
        weights = f32(np.arange(72).reshape(3, 24) % 5 - 2)
        main.output(main.op("FULLY_CONNECTED", [window, weights, None], table("FullyConnectedOptions"), version=6))
    return model


def accumulator() -> Model:
    """Two signatures that share one variable."""
    model = Model()
    main, scaled, start = model.main, model.subgraph(), model.subgraph()
    kind = ("float32", (2,))
    assign(start, "total", f32([1, 2]))
    call_once(main, start)
    total = add(main, read(main, "total", kind), main.input((2,), name="serving_x:0"))
    assign(main, "total", total)
    main.output(total)
    sign(main, "add", ["x"], ["total"])
    call_once(scaled, start)
    gain, offset = scaled.input((1,), name="arg0"), scaled.input((2,), name="arg1")
    scaled.output(add(scaled, mul(scaled, read(scaled, "total", kind), gain), offset))
    sign(scaled, "scale", ["gain", "offset"], ["y"])
    return model


def recurrent() -> Model:
    """Has its state in a variable tensor."""
    model = Model()
    g = model.main
    inputs = [g.input([1, 2]), f32([[1, 2], [3, 4]]), f32([[1, 0], [1, 1]]), f32([0, 1])]
    g.output(g.op("RNN", [*inputs, g.tensor([1, 2], isVariable=True)], table("RNNOptions"), g.tensor([1, 2])))
    return model
