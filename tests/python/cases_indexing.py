"""The operators that make indices, or follow them."""

import math

import numpy as np
from moving import indices, moves
from operator_cases import EPSILON, EXACT, IDENTICAL, QUANTIZED, Case, Tolerance, draws, integers
from tflite_builder import quantization, schema, table

BYTES = ("int8", "uint8", "qint8", "quint8")
NUMBERS = ("float32", "int8", "int16", "int32", "int64", "uint8")


def tuples(c: Case, positions: list[int], sizes: list[int]) -> np.ndarray:
    return c.numbers.integers(0, sizes, [*positions, len(sizes)])


def small_shape(c: Case, least_rank: int = 0, most_rank: int = 2) -> list[int]:
    return [c.randint(1, 4) for _ in range(c.randint(least_rank, most_rank))]


@moves("GATHER")
def gather(c: Case) -> None:
    shape = c.shape()
    axis = c.axis(len(shape))
    batch = c.randint(0, axis % len(shape))
    places = c.numbers.integers(0, shape[axis], shape[:batch] + small_shape(c))
    if batch < places.ndim and c.flag():
        batch -= places.ndim
    c.finish([c.input(shape), indices(c, places)], table("GatherOptions", axis=axis, batchDims=batch))


@moves("GATHER_ND")
def gather_nd(c: Case) -> None:
    shape = c.shape()
    c.finish([c.input(shape), indices(c, tuples(c, small_shape(c), shape[: c.randint(1, len(shape))]))])


TABLES = ("float32", "quint8", "qint8", "int4")


@draws("EMBEDDING_LOOKUP", forms=TABLES, accelerated=TABLES)
def embedding_lookup(c: Case) -> Tolerance:
    shape = c.shape(2, 3)
    rows = c.feed(integers(c.numbers.integers(0, shape[0], c.randint(1, 9))))
    if c.form == "float32" or (c.form != "int4" and c.random() < 0.3):
        c.finish([rows, c.constant(shape)])
        return IDENTICAL
    q = quantization(c.values(c.choice([1, shape[0]]), 0.01, 0.1))
    shape[-1] += shape[-1] % 2
    data = c.model.buffer(c.numbers.bytes(math.prod(shape) // (2 if c.form == "int4" else 1)))
    weights = c.graph.tensor(shape, "int4" if c.form == "int4" else c.dtype, buffer=data, quantization=q)
    c.finish([rows, weights], dtype="float32")
    return EXACT


@draws("SCATTER_ND", forms=("float32", "bool", "int32", "int64", *BYTES), accelerated=(), seeds=4)
def scatter_nd(c: Case) -> Tolerance:
    """Some indices repeat, and both engines add their updates in the same order."""
    shape, positions = c.shape(), small_shape(c, 1)
    depth = c.randint(1, len(shape))
    places = indices(c, tuples(c, positions, shape[:depth]), ["int32"])
    c.finish([places, c.input(positions + shape[depth:]), integers(shape)])
    return IDENTICAL


@draws("SPARSE_TO_DENSE", forms=("float32", "int32", "int64", *BYTES), accelerated=(), seeds=4)
def sparse_to_dense(c: Case) -> Tolerance:
    shape, count = c.shape(), c.randint(1, 6)
    places = tuples(c, [count], shape)
    if len(shape) == 1 and c.flag():
        places = places.reshape(-1 if count > 1 else ())
    kind = c.choice(["int32", "int64"])
    values = c.input(c.choice([[], [count]]))
    c.finish([indices(c, places, [kind]), np.array(shape, kind), values, c.operand([])], table("SparseToDenseOptions"))
    return IDENTICAL


@draws("SEGMENT_SUM", forms=("float32", "int32"), accelerated=())
def segment_sum(c: Case) -> Tolerance:
    shape = c.shape()
    segments = np.cumsum([0, *(c.randrange(2) for _ in range(shape[0] - 1))])
    c.finish([c.input(shape), indices(c, segments, ["int32"])])
    return EXACT


@draws(
    *(f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")), forms=("float32", "int32"), accelerated=()
)
def unsorted_segments(c: Case) -> Tolerance:
    shape, count = small_shape(c, 1, 4), c.randint(1, 5)
    segments = c.numbers.integers(-1, count, shape[: c.randint(1, min(len(shape), 2))])
    c.finish([c.input(shape, -3, 3), indices(c, segments, ["int32"]), integers(c.choice([count, [count]]))])
    return EXACT


@moves("DYNAMIC_UPDATE_SLICE", accelerated=False)
def dynamic_update_slice(c: Case) -> None:
    shape = c.shape()
    block = [c.choice([size, c.randint(1, size)]) for size in shape]
    c.finish([c.input(shape), c.operand(block), indices(c, [c.randint(-2, size + 1) for size in shape])])


@draws("MATRIX_DIAG", "MATRIX_SET_DIAG", forms=NUMBERS + QUANTIZED, accelerated=(), seeds=2)
def diagonal(c: Case) -> Tolerance:
    shape = c.shape(2)
    if c.operator == "MATRIX_DIAG":
        c.finish([c.input(shape[1:])])
    else:
        c.finish([c.input(shape), c.operand([*shape[:-2], min(shape[-2:])])])
    return IDENTICAL


@moves("REVERSE_SEQUENCE", accelerated=False)
def reverse_sequence(c: Case) -> None:
    shape = c.shape(2)
    batch, sequence = c.sample(range(len(shape)), 2)
    lengths = indices(c, c.numbers.integers(0, shape[sequence], shape[batch], endpoint=True))
    c.finish([c.input(shape), lengths], table("ReverseSequenceOptions", seqDim=sequence, batchDim=batch))


@draws("RANGE", forms=("float32", "int32", "int64"))
def range_(c: Case) -> Tolerance:
    start, step, count = c.uniform(-20, 20), c.choice([-1, 1]) * c.uniform(1, 4), c.uniform(1, 30)
    numbers = [np.array(x, c.dtype) for x in (start, start + step * count, step)]
    c.finish([c.feed(x) if c.form != "float32" and c.flag() else x for x in numbers])
    # LiteRT adds the step again and again, and rounds each sum.
    return Tolerance(0, count * abs(abs(start) + abs(step) * count) * EPSILON)


@draws("ONE_HOT", forms=("float32", "bool", "int32", "int64", *BYTES), accelerated=(), seeds=4)
def one_hot(c: Case) -> Tolerance:
    shape, depth = small_shape(c, 0, 3), c.channels()
    places = c.feed(np.asarray(c.numbers.integers(-1, depth + 1, shape), c.choice(["int32", "int64"])))
    options = table("OneHotOptions", axis=c.randint(-1, len(shape)))
    c.finish([places, integers(depth), c.operand([]), c.operand([])], options)
    return IDENTICAL


@draws("BUCKETIZE", forms=("float32", "float64", "int32", "int64"), accelerated=())
def bucketize(c: Case) -> Tolerance:
    boundaries = sorted(c.randint(-8, 8) / 2 for _ in range(c.randint(1, 6)))
    c.finish([c.input(c.shape())], table("BucketizeOptions", boundaries=boundaries), dtype="int32")
    return IDENTICAL


def with_repeats(c: Case, shape: list[int]):
    pool, q = c.stored([c.randint(1, 12)], -9, 9)
    pool[0] = 0
    return c.feed(c.numbers.choice(pool, shape), q)


@draws("WHERE", forms=("float32", "bool", "int32", "int64", "uint32", *BYTES), accelerated=(), seeds=4)
def where(c: Case) -> Tolerance:
    c.finish([with_repeats(c, c.shape())], dtype="int64")
    # LiteRT's Python interface cannot return an empty result.
    c.inputs[0].flat[c.randrange(c.inputs[0].size)] = 1
    return IDENTICAL


def finish_with_indices(c: Case, inputs, kind: str, options=None) -> None:
    q = c.graph.table.tensors[inputs[0].index].quantization
    results = [c.graph.tensor(dtype=c.dtype, quantization=q), c.graph.tensor(dtype=kind)]
    c.graph.operator(c.operator, inputs, results, options)
    c.graph.output(*results)


@draws("UNIQUE", forms=NUMBERS + QUANTIZED, accelerated=(), seeds=4)
def unique(c: Case) -> Tolerance:
    kind = c.choice(["int32", "int64"])
    options = table("UniqueOptions", idxOutType=getattr(schema.TensorType, kind.upper()))
    finish_with_indices(c, [with_repeats(c, [c.channels()])], kind, options)
    return IDENTICAL


@draws("TOPK_V2", forms=NUMBERS + QUANTIZED, accelerated=(), seeds=4)
def top_k(c: Case) -> Tolerance:
    shape = c.shape()
    k = np.array(c.randint(1, shape[-1]), c.choice(["int16", "int32"]))
    finish_with_indices(c, [with_repeats(c, shape) if c.flag() else c.input(shape), k], c.choice(["int16", "int32"]))
    return IDENTICAL
