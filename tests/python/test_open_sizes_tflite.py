"""One engine takes a TFLite model through many input sizes. It must agree with LiteRT, and compile only a few times."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytest
import ulna.litert
from cases_detection import clear_unwritten, detection_options, post_process
from cases_recurrent import Lstm, Recurrent, lstm_options
from control_models import COUNT, add, concat, less, loop, mul, repeat
from flatbuffers import flexbuffers
from operator_cases import SAME, VALID, Case, integers
from oracle import run_litert
from products import weights_and_bias
from tflite_builder import Tensor, quantization, schema, table

FLOAT = ("float32",)
BOTH = ("float32", "qint8")
SHAPES = 12


class Open(Case):
    """A model whose inputs have letters for their open sizes."""

    def __init__(self, name: str, form: str) -> None:
        super().__init__(name, 0, form)
        self.specs: list[tuple[Sequence[int | str], dict[str, Any]]] = []
        self.judge = lambda inputs: run_litert(self.model.to_bytes(), inputs)

    def input(self, shape, low: float = -4, high: float = 4, dtype: str | None = None, q=None) -> Tensor:
        self.specs.append((shape, {"low": low, "high": high, "dtype": dtype, "q": q}))
        made = super().input([1 if isinstance(size, str) else size for size in shape], low, high, dtype, q)
        self.graph.table.tensors[made.index].shapeSignature = [-1 if isinstance(size, str) else size for size in shape]
        return made

    def draw(self, least: int, most: int) -> list[np.ndarray]:
        sizes = {letter: self.randint(least, most) for letter in "bhwnm"}
        return [self.stored([sizes.get(size, size) for size in shape], **how)[0] for shape, how in self.specs]

    def result(self) -> Tensor:
        return self.graph.tensor(dtype=self.dtype, quantization=self.quantization() if self.quantized else None)

    def op(self, name: str, inputs, options=None) -> Tensor:
        """A list among the inputs is a vector of sizes, and a number is an int32 scalar."""
        operands = [self.as_operand(x) for x in inputs]
        return self.graph.op(name, operands, options, self.result(), version=2 if name == "BROADCAST_TO" else 1)

    def int_op(self, name: str, inputs, options=None, dtype: str = "int32") -> Tensor:
        return self.graph.op(name, [self.as_operand(x) for x in inputs], options, self.graph.tensor((), dtype))

    def as_operand(self, value):
        if isinstance(value, list) and any(isinstance(size, Tensor) for size in value):
            packed = self.graph.tensor([len(value)], "int32")
            options = table("PackOptions", valuesCount=len(value))
            return self.graph.op("PACK", [self.as_operand(size) for size in value], options, packed)
        return integers(value) if isinstance(value, list | int) else value

    def shape_of(self, x: Tensor) -> Tensor:
        return self.int_op("SHAPE", [x], table("ShapeOptions", outType=schema.TensorType.INT32))

    def size(self, x: Tensor, axis: int) -> Tensor:
        """As Keras spells it."""
        options = table("StridedSliceOptions", shrinkAxisMask=1)
        return self.int_op("STRIDED_SLICE", [self.shape_of(x), [axis], [axis + 1], [1]], options)

    def plus(self, a, b) -> Tensor:
        return self.int_op("ADD", [a, b], table("AddOptions"))

    def times(self, a, b) -> Tensor:
        return self.int_op("MUL", [a, b], table("MulOptions"))

    def dense(self, x: Tensor, depth: int, outputs: int, keep: bool = True) -> Tensor:
        parameters = weights_and_bias(self, [outputs, depth], depth, per_channel=False)
        return self.op("FULLY_CONNECTED", [x, *parameters], table("FullyConnectedOptions", keepNumDims=keep))

    def convolve(self, x: Tensor, depth: int, outputs: int, kernel: int, stride: int, padding: int = SAME) -> Tensor:
        parameters = weights_and_bias(self, [outputs, kernel, kernel, depth], kernel * kernel * depth)
        options = table("Conv2DOptions", padding=padding, strideH=stride, strideW=stride)
        return self.op("CONV_2D", [x, *parameters], options)

    def depthwise(self, x: Tensor, depth: int, stride: int) -> Tensor:
        options = table("DepthwiseConv2DOptions", strideH=stride, strideW=stride, depthMultiplier=1)
        return self.op("DEPTHWISE_CONV_2D", [x, *weights_and_bias(self, [1, 3, 3, depth], 9, 3)], options)

    def pool(self, name: str, x: Tensor, kernel: int, stride: int) -> Tensor:
        options = table("Pool2DOptions", strideH=stride, strideW=stride, filterHeight=kernel, filterWidth=kernel)
        return self.op(name, [x], options)


MODELS: dict[tuple[str, str], tuple[Callable[[Open], Sequence[Tensor]], dict[str, int]]] = {}


def model(forms: Sequence[str] = BOTH, compiles: int = 1, least: int = 1, steps: int = 1):
    """Registers a function that returns a model's outputs. `least` is its smallest valid size, and `steps` is how far a
    quantized result may be from LiteRT's."""

    def register(build):
        limits = {"compiles": compiles, "least": least, "steps": steps}
        MODELS.update({(build.__name__, form): (build, limits) for form in forms})
        return build

    return register


@model()
def shape_and_reshape(m: Open):
    x = m.input(["b", "n", 6])
    b, n = m.size(x, 0), m.size(x, 1)
    wide = m.int_op("SHAPE", [x], table("ShapeOptions", outType=schema.TensorType.INT64), "int64")
    shapes = [[b, -1], [m.times(b, n), 2, 3], [-1, 3], [n, b, -1, 2]]
    return [m.shape_of(x), wide, m.int_op("RANK", [x]), *(m.op("RESHAPE", [x, shape]) for shape in shapes)]


@model()
def merged_axes_of_an_einsum(m: Open):
    x = m.input(["b", "n", 4, 3])
    merged = m.int_op("UNSORTED_SEGMENT_PROD", [m.shape_of(x), [0, 0, 1, 1], [2]])
    return [m.op("RESHAPE", [x, merged])]


@model()
def axes(m: Open):
    x = m.op("EXPAND_DIMS", [m.input(["b", "n", 3]), 1])
    moved = m.op("TRANSPOSE", [x, [2, 1, 3, 0]])
    return [m.op("SQUEEZE", [moved], table("SqueezeOptions", squeezeDims=[1])), m.op("REVERSE_V2", [x, [2]])]


@model()
def pack_unpack_and_concatenate(m: Open):
    x, y = m.input(["b", 2, "n"]), m.input(["b", 2, "m"])
    parts = [m.result(), m.result()]
    m.graph.operator("UNPACK", [x], parts, table("UnpackOptions", num=2, axis=1))
    sizes = [m.graph.tensor((), "int32") for _ in range(3)]
    m.graph.operator("UNPACK", [m.shape_of(y)], sizes, table("UnpackOptions", num=3))
    packed = m.op("PACK", parts[::-1], table("PackOptions", valuesCount=2, axis=2))
    joined = m.op("CONCATENATION", [x, y], table("ConcatenationOptions", axis=2))
    return [packed, joined, m.op("RESHAPE", [y, sizes[::-1]])]


@model(least=2)
def slices(m: Open):
    x = m.input(["b", "n", 4])
    last = m.plus(m.size(x, 1), -1)
    return [m.op("SLICE", [x, [0, 1, 1], [-1, -1, 2]]), m.op("SLICE", [x, [0, last, 0], [m.size(x, 0), 1, 4]])]


@model()
def strided_slices(m: Open):
    x = m.input(["b", "n", 4])

    def sliced(data, begin, end, step, **masks):
        return m.op("STRIDED_SLICE", [data, begin, end, step], table("StridedSliceOptions", **masks))

    return [
        sliced(x, [0, -1], [0, 0], [1, 1], beginMask=1, endMask=1, shrinkAxisMask=2),
        sliced(x, [0, 0], [0, 0], [-1, 2], beginMask=3, endMask=3),
        sliced(x, [0, 0], [2**31 - 1, 1], [1, 1]),
        sliced(m.constant([64, 4]), [0], [m.size(x, 1)], [1]),
    ]


@model(least=2)
def splits(m: Open):
    x = m.input(["b", "n", 4])
    halves, parts = [m.result(), m.result()], [m.result(), m.result()]
    doubled = m.op("TILE", [x, [1, 2, 1]])
    m.graph.operator("SPLIT", [integers(1), doubled], halves, table("SplitOptions", numSplits=2))
    m.graph.operator("SPLIT_V", [x, integers([1, -1]), integers(1)], parts, table("SplitVOptions", numSplits=2))
    return halves + parts


@model(least=3)
def pads(m: Open):
    x = m.input(["b", "n", 3])
    computed = m.int_op("RESHAPE", [[0, 0, 1, m.size(x, 0), 0, 0], [3, 2]])
    margins = [[1, 0], [2, 1], [0, 1]]
    mirrored = [m.op("MIRROR_PAD", [x, margins], table("MirrorPadOptions", mode=mode)) for mode in (0, 1)]
    return [m.op("PAD", [x, margins]), m.op("PADV2", [x, computed, m.constant([1])]), *mirrored]


@model()
def tile_and_broadcast(m: Open):
    x, y = m.input(["b", 1, 3]), m.input(["n", 1])
    both = m.int_op("BROADCAST_ARGS", [m.shape_of(x), m.shape_of(y)])
    token = m.op("TILE", [m.constant([1, 1, 3]), [m.size(x, 0), 1, 1]])
    return [both, m.op("BROADCAST_TO", [y, both]), token, m.op("TILE", [x, [2, m.size(y, 0), 2]])]


@model(FLOAT)
def fill_and_range(m: Open):
    x = m.input(["b", "n"])
    n = m.size(x, 1)
    reals = m.op("RANGE", [np.array(0, "f4"), m.op("CAST", [n]), np.array(1, "f4")])
    ranges = [m.int_op("RANGE", bounds) for bounds in ([0, n, 1], [n, 0, -1], [0, n, 2])]
    return [m.op("FILL", [m.shape_of(x), np.array(1.5, "f4")]), m.op("ZEROS_LIKE", [x]), reals, *ranges]


@model()
def gathers(m: Open):
    x, ids = m.input(["n", 5]), m.input(["b", "m"], 0, 4, "int32")
    last = m.plus(m.int_op("GATHER", [m.shape_of(x), 0], table("GatherOptions")), -1)
    return [
        m.op("GATHER", [x, ids], table("GatherOptions", axis=1)),
        m.op("GATHER", [x, last], table("GatherOptions")),
        m.op("GATHER_ND", [m.constant([5, 3]), m.int_op("EXPAND_DIMS", [ids, -1])]),
    ]


@model(FLOAT)
def scatters(m: Open):
    x, ids = m.input(["n", 3]), m.input(["n"], 0, 0, "int32")
    n = m.size(x, 0)
    places = m.int_op("EXPAND_DIMS", [m.int_op("RANGE", [n, 0, -1]), 1])
    on, off = np.array(1, "f4"), np.array(0, "f4")
    return [
        m.op("SCATTER_ND", [places, x, [m.plus(n, 1), 3]]),
        m.op("ONE_HOT", [ids, n, on, off], table("OneHotOptions", axis=-1)),
        m.op("UNSORTED_SEGMENT_MAX", [x, ids, n]),
        m.op("DYNAMIC_UPDATE_SLICE", [x, m.constant([1, 3]), [m.plus(n, -1), 0]]),
        m.op("MATRIX_DIAG", [m.op("TRANSPOSE", [x, [1, 0]])]),
    ]


@model(FLOAT, compiles=3, least=3)
def where(m: Open):
    """The stage after the graph break is compiled for the first count, and once more when the count has changed."""
    x = m.input(["b", "n"], -1, 4)
    is_positive = m.int_op("GREATER", [x, np.array(0, "f4")], dtype="bool")
    places = m.int_op("WHERE", [is_positive], dtype="int64")
    return [places, m.op("SELECT_V2", [is_positive, x, np.array(0, "f4")])]


@model(least=3)
def top_k(m: Open):
    x = m.input(["b", "n"])
    results = [m.result(), m.graph.tensor((), "int32"), m.result(), m.graph.tensor((), "int32")]
    m.graph.operator("TOPK_V2", [x, integers(3)], results[:2])
    m.graph.operator("TOPK_V2", [x, m.size(x, 1)], results[2:])
    return results


@model((*BOTH, "dynamic"))
def fully_connected(m: Open):
    x = m.input(["b", "n", 24])
    return [m.dense(x, 24, 17), m.dense(x, 24, 8, keep=False)]


@model()
def batch_matmul(m: Open):
    x, y, z = m.input(["b", "n", 8], -1, 1), m.input(["b", "m", 8], -1, 1), m.input(["b", "n", "m"], -1, 1)
    return [
        m.op("BATCH_MATMUL", [x, y], table("BatchMatMulOptions", adjY=True)),
        m.op("BATCH_MATMUL", [z, x], table("BatchMatMulOptions", adjX=True)),
        m.op("BATCH_MATMUL", [x, m.constant([8, 5], -1, 1)], table("BatchMatMulOptions")),
    ]


@model(least=3)
def convolutions(m: Open):
    x = m.input(["b", "h", "w", 8])
    same = [m.convolve(x, 8, 12, kernel, stride) for kernel, stride in [(3, 1), (3, 2), (1, 2), (5, 3)]]
    return [*same, m.convolve(x, 8, 4, 3, 2, VALID), m.depthwise(x, 8, 1), m.depthwise(x, 8, 2)]


@model()
def poolings(m: Open):
    x = m.input(["b", "h", "w", 5])
    names = ["MAX_POOL_2D", "AVERAGE_POOL_2D"] + ([] if m.quantized else ["L2_POOL_2D"])
    return [m.pool(name, x, kernel, 2) for name in names for kernel in (2, 3)]


@model()
def transposed_convolution(m: Open):
    x = m.input(["b", "h", "w", 4])
    shape = [m.size(x, 0), m.times(m.size(x, 1), 2), m.times(m.size(x, 2), 2), 6]
    weights, bias = weights_and_bias(m, [6, 3, 3, 4], 36)
    return [m.op("TRANSPOSE_CONV", [shape, weights, x, bias], table("TransposeConvOptions", strideH=2, strideW=2))]


@model()
def resizes(m: Open):
    x = m.input(["b", "h", "w", 3])
    size = m.times(m.int_op("SLICE", [m.shape_of(x), [1], [2]]), [2, 4])
    return [
        m.op("RESIZE_BILINEAR", [x, size], table("ResizeBilinearOptions", halfPixelCenters=True)),
        m.op("RESIZE_NEAREST_NEIGHBOR", [x, size], table("ResizeNearestNeighborOptions")),
    ]


@model()
def reductions(m: Open):
    x = m.input(["b", "h", "w", 4])
    names = ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"]
    reduced = [m.op(name, [x, along], table("ReducerOptions")) for name in names for along in ([1, 2], [0])]
    return [*reduced, m.int_op("ARG_MAX", [x, 1], table("ArgMaxOptions", outputType=schema.TensorType.INT32))]


@model(FLOAT)
def normalizations(m: Open):
    x = m.input(["b", "n"])
    return [
        m.op("SOFTMAX", [x], table("SoftmaxOptions", beta=1)),
        m.op("LOG_SOFTMAX", [x]),
        m.op("L2_NORMALIZATION", [x], table("L2NormOptions")),
        m.op("CUMSUM", [x, 1], table("CumsumOptions")),
    ]


@model(FLOAT)
def quantization_steps(m: Open):
    x = m.input(["b", "n", 3])
    stored = m.graph.op("QUANTIZE", [x], out=m.graph.tensor((), "int8", quantization=quantization(2**-5, 3)))
    other = m.graph.op("QUANTIZE", [stored], out=m.graph.tensor((), "uint8", quantization=quantization(2**-5, 131)))
    return [m.op("DEQUANTIZE", [other])]


@model()
def blocks_of_batch(m: Open):
    """As TensorFlow spells a dilated convolution, with margins that make each size even."""
    x = m.input(["b", "h", "w", 4])
    h, w = (m.int_op("FLOOR_MOD", [m.size(x, axis), 2]) for axis in (1, 2))
    margins = m.int_op("RESHAPE", [[2, m.plus(h, 2), 2, m.plus(w, 2)], [2, 2]])
    y = m.convolve(m.op("SPACE_TO_BATCH_ND", [x, [2, 2], margins]), 4, 4, 3, 1, VALID)
    return [m.op("BATCH_TO_SPACE_ND", [y, [2, 2], m.int_op("RESHAPE", [[0, h, 0, w], [2, 2]])])]


@model()
def blocks_of_channels(m: Open):
    y = m.op("DEPTH_TO_SPACE", [m.input(["b", "h", "w", 16])], table("DepthToSpaceOptions", blockSize=4))
    return [y, m.op("SPACE_TO_DEPTH", [y], table("SpaceToDepthOptions", blockSize=2))]


@model()
def sequence_lstm(m: Open):
    """A variable tensor has a fixed shape, so only the number of steps is open."""
    r = Recurrent(m)
    r.fed, r.leading = False, ["n", r.batch] if r.time_major else [r.batch, "n"]
    cell = Lstm(r)
    options = lstm_options(m, "UnidirectionalSequenceLSTMOptions", timeMajor=r.time_major)
    out = m.graph.tensor((), m.dtype, quantization=cell.output_q)
    inputs = [r.input(), *cell.weights, *cell.states]
    return [m.graph.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, options, out, intermediates=cell.intermediates)]


@model(FLOAT)
def sequence_rnn(m: Open):
    r = Recurrent(m)
    r.fed, r.leading = False, [r.batch, "n"]

    def direction():
        return [r.weights([6, r.features]), r.weights([6, 6]), r.bias(6), r.state(6)]

    x, one_way = r.input(), table("SequenceRNNOptions", fusedActivationFunction=4)
    both = table("BidirectionalSequenceRNNOptions", fusedActivationFunction=4, mergeOutputs=True)
    return [
        m.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *direction()], one_way),
        m.op("BIDIRECTIONAL_SEQUENCE_RNN", [x, *direction(), *direction(), None, None, None], both),
    ]


@model(FLOAT)
def non_max_suppression(m: Open):
    inputs = [m.input(["n", 4], 0, 1), m.input(["n"], 0, 1), integers(4), np.array(0.5, "f4"), np.array(0.2, "f4")]
    results = [m.graph.tensor((), "int32"), m.graph.tensor((), "int32")]
    m.graph.operator("NON_MAX_SUPPRESSION_V4", inputs, results)
    return results


@model(FLOAT)
def detection(m: Open):
    options = detection_options(m, 3)
    inputs = [m.input([1, "n", 4]), m.input([1, "n", 4], 0, 1), m.input(["n", 4], 0.2, 0.8)]
    post_process(m.model, inputs, bytes(flexbuffers.Dumps(options)))
    m.judge = lambda values: clear_unwritten(run_litert(m.model.to_bytes(), values, reference=False), options)
    return []


@model(FLOAT)
def transformer(m: Open):
    """One block as Keras writes it, with each shape computed from the input's."""
    ids = m.input(["b", "n"], 0, 19, "int32")
    b, n = m.size(ids, 0), m.size(ids, 1)
    places = m.int_op("RANGE", [0, n, 1])
    words, positions = (m.op("GATHER", [m.constant([64, 16], -1, 1), k], table("GatherOptions")) for k in (ids, places))
    x = add(m.graph, words, positions)

    def dense(value, depth, outputs):
        rows = m.int_op("REDUCE_PROD", [[m.size(value, 0), m.size(value, 1)], [0]], table("ReducerOptions"))
        flat = m.dense(m.op("RESHAPE", [value, [rows, depth]]), depth, outputs, keep=False)
        return m.op("RESHAPE", [flat, [b, n, outputs]])

    def normalize(value):
        keep = table("ReducerOptions", keepDims=True)
        mean = m.op("MEAN", [value, [-1]], keep)
        variance = m.op("MEAN", [m.op("SQUARED_DIFFERENCE", [value, mean]), [-1]], keep)
        scale = m.op("RSQRT", [add(m.graph, variance, np.array(1e-3, "f4"))])
        return mul(m.graph, m.op("SUB", [value, mean], table("SubOptions")), scale)

    q, k, v = (m.op("TRANSPOSE", [m.op("RESHAPE", [dense(x, 16, 16), [b, -1, 2, 8]]), [0, 2, 1, 3]]) for _ in range(3))
    scores = m.op("BATCH_MATMUL", [q, k], table("BatchMatMulOptions", adjY=True))
    is_later = m.int_op("LESS", [m.int_op("EXPAND_DIMS", [places, 1]), places], dtype="bool")
    scores = add(m.graph, scores, mul(m.graph, m.op("CAST", [is_later]), np.array(-1e9, "f4")))
    weights = m.op("SOFTMAX", [scores], table("SoftmaxOptions", beta=1))
    heads = m.op("TRANSPOSE", [m.op("BATCH_MATMUL", [weights, v], table("BatchMatMulOptions")), [0, 2, 1, 3]])
    x = normalize(add(m.graph, x, dense(m.op("RESHAPE", [heads, [b, n, 16]]), 16, 16)))
    return [normalize(add(m.graph, x, dense(m.op("GELU", [dense(x, 16, 32)], table("GeluOptions")), 32, 16)))]


@model(steps=2)
def strided_network(m: Open):
    """SAME padding at a stride of 2 depends on whether a size is odd, at each of three levels."""
    x = m.convolve(m.op("TILE", [m.input(["b", "h", "w", 3]), [1, 3, 3, 1]]), 3, 16, 3, 2)
    x = m.convolve(m.depthwise(x, 16, 2), 16, 24, 1, 1)
    x = m.op("ADD", [x, m.convolve(m.depthwise(x, 24, 1), 24, 24, 1, 1)], table("AddOptions"))
    x = m.pool("MAX_POOL_2D", x, 3, 2)
    return [x, m.dense(m.op("MEAN", [x, [1, 2]], table("ReducerOptions")), 24, 5)]


@model(FLOAT, compiles=5)
def loop_over_an_open_length(m: Open):
    x = m.input(["b", "n"])

    def step(g, k, value):
        return add(g, mul(g, value, np.array(0.5, "f4")), g.op("CAST", [k]))

    return [repeat(m.graph, m.size(x, 1), x, ("float32", (1, 1)), step)]


@model(FLOAT, compiles=5)
def keras_rnn(m: Open):
    """Each trip reads one step, and replaces one row of the results by two slices and a concatenation."""
    x = m.op("TRANSPOSE", [m.input(["b", "n", 4]), [1, 0, 2]])
    zero, sequence = np.array(0, "f4"), ("float32", (1, 1, 4))
    values = [integers(0), m.size(x, 0), x, m.op("FILL", [[m.size(x, 1), 4], zero])]
    values.append(m.op("FILL", [m.shape_of(x), zero]))

    def step(g, k, n, steps, state, results):
        def vector(*sizes):
            return g.op("PACK", sizes, table("PackOptions", valuesCount=3), g.tensor([3], "int32"))

        state = g.op("TANH", [add(g, state, g.op("GATHER", [steps, k], table("GatherOptions")))])
        following = add(g, k, integers(1), "int32")
        before = g.op("SLICE", [results, integers([0, 0, 0]), vector(k, integers(-1), integers(-1))])
        after = g.op("SLICE", [results, vector(following, integers(0), integers(0)), integers([-1, -1, -1])])
        return [following, n, steps, state, concat(g, [before, g.op("EXPAND_DIMS", [state, integers(0)]), after])]

    kinds = [COUNT, COUNT, sequence, ("float32", (1, 4)), sequence]
    return loop(m.graph, values, kinds, lambda g, k, n, *_: [less(g, k, n)], step)[3:]


@model(FLOAT)
def loop_of_fixed_length(m: Open):
    x = m.input(["b", "n"])
    return [repeat(m.graph, integers(3), x, ("float32", (1, 1)), lambda g, _, value: add(g, value, value))]


def build(name: str, form: str) -> Open:
    m = Open(name, form)
    m.graph.output(*MODELS[name, form][0](m))
    return m


def assert_close(m: Open, outputs: Sequence[np.ndarray], inputs: Sequence[np.ndarray], steps: int = 1) -> None:
    for k, (got, expected) in enumerate(zip(outputs, m.judge(inputs), strict=True)):
        where = f"output {k} for {[x.shape for x in inputs]}"
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), where
        # LiteRT rounds the activations of a dynamic-range product, and Ulna does not.
        bound = {"f": 0.04 if m.form == "dynamic" else 1e-4, "i": steps if got.itemsize == 1 else 0}[got.dtype.kind]
        np.testing.assert_allclose(got.astype(np.float64), expected, 1e-6 * (got.dtype.kind == "f"), bound, True, where)


@pytest.mark.parametrize("backends", ["CpuAcc,CpuRef", "CpuRef"])
@pytest.mark.parametrize(("name", "form"), sorted(MODELS))
def test_one_engine_serves_many_sizes(name, form, backends):
    m, limits = build(name, form), MODELS[name, form][1]
    engine = ulna.load(m.model.to_bytes(), backends=backends, threads=2)

    def run(least: int, most: int) -> None:
        for _ in range(SHAPES):
            inputs = m.draw(least, most)
            engine.reset_state()
            assert_close(m, engine.run(*inputs), inputs, limits["steps"])

    run(5, 14)
    assert engine.compile_stats.compiles <= limits["compiles"]
    # A tensor with a size of 0 or 1 gets a plan of its own, and must not be served by the others.
    run(limits["least"], 4)
    run(5, 14)


@pytest.mark.parametrize("form", BOTH)
def test_a_fixed_size_opens_once_it_has_been_resized(form):
    m = build("strided_network", form)
    declared = m.graph.table.tensors[m.graph.table.inputs[0]]
    declared.shape, declared.shapeSignature = [2, 8, 8, 3], None
    interpreter = ulna.litert.Interpreter(model_content=m.model.to_bytes())
    index = interpreter.get_input_details()[0]["index"]
    interpreter.allocate_tensors()
    for inputs in [[m.stored([3, 9, 10, 3], -4, 4)[0]], *(m.draw(5, 14) for _ in range(SHAPES))]:
        interpreter.resize_tensor_input(index, inputs[0].shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(index, inputs[0])
        interpreter.invoke()
        outputs = [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]
        assert_close(m, outputs, inputs, 2)
    assert interpreter._main._engine.compile_stats()["compiles"] == 2


def test_inspecting_a_loop_over_an_open_length_tells_its_shapes_after_runs_that_did_not_unroll_it():
    m = build("keras_rnn", "float32")
    engine = ulna.load(m.model.to_bytes())
    for _ in range(SHAPES):
        engine.run(*m.draw(5, 14))
    inputs = m.draw(20, 24)
    plan = engine.inspect(*inputs)
    assert not plan["later_stages"]
    assert tuple(plan["layers"][-1]["outputs"][0]["shape"]) in [x.shape for x in engine.run(*inputs)]
