"""The LSTM family, RNN and SVDF. Each model has its operator three times on the same variable tensors, so that the
later ones start from a state that is not zero."""

import copy

import numpy as np
from operator_cases import Case, Tolerance, draws, summed
from oracle import run_litert
from tflite_builder import Model, Tensor, quantization, schema, table

FLOATS = ("float32", "dynamic")
REPEATS = 3
RELU, RELU_N1_TO_1, RELU6, TANH = range(1, 5)
# The longest sum has 33 terms each from the input, the auxiliary input and the state. The weights are small enough for
# an earlier step's error to fade, so that all the steps together add no more than a few would.
RECURRED = Tolerance(summed(99, 4).absolute, 4 * summed(99, 4).absolute)


def dequantized(model: Model) -> Model:
    """The float model that one with 8-bit weights stands for."""
    twin = copy.deepcopy(model)
    for tensor in twin.main.table.tensors:
        if tensor.quantization:
            stored = twin.table.buffers[tensor.buffer].data.view(np.int8)
            tensor.buffer = twin.buffer((stored * tensor.quantization.scale[0]).astype(np.float32).tobytes())
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    return twin


class Recurrent:
    """Makes one operator's tensors in the case's form."""

    def __init__(self, c: Case, sequence: bool = False) -> None:
        self.c = c
        self.batch = c.choice([1, 1, 2, 3, 9])
        self.time_major = c.flag()
        steps = c.randint(1, 5)
        self.leading = ([steps, self.batch] if self.time_major else [self.batch, steps]) if sequence else [self.batch]
        self.features = c.channels()
        self.input_q = c.quantization(-1, 1) if c.quantized else None
        # Old converters declared int8 weights as uint8.
        self.legacy = c.form == "dynamic" and c.random() < 0.3
        self.fed = c.form == "float32" and c.random() < 0.2

    def scale_of(self, tensor: Tensor) -> float:
        return self.c.graph.table.tensors[tensor.index].quantization.scale[0]

    def floats(self, shape, low: float, high: float) -> Tensor:
        values = self.c.values(shape, low, high)
        return self.c.feed(values) if self.fed else self.c.graph.constant(values)

    def symmetric(self, values: np.ndarray, dtype) -> Tensor:
        scale = np.abs(values).max() / np.iinfo(dtype).max
        stored = np.rint(values / scale).astype(dtype)
        return self.c.graph.constant(stored.view(np.uint8) if self.legacy else stored, quantization=quantization(scale))

    def weights(self, shape, wide: bool = False) -> Tensor:
        """Each has a range of its own. `wide` ones are int16 in an integer operator."""
        most = self.c.uniform(0.5, 1) * shape[-1] ** -0.5
        if self.c.form == "float32":
            return self.floats(shape, -most, most)
        return self.symmetric(self.c.values(shape, -most, most), np.int16 if wide and self.c.quantized else np.int8)

    def bias(self, size: int, *scales: Tensor | float) -> Tensor:
        if not self.c.quantized:
            return self.floats([size], -0.5, 0.5)
        scale = np.prod([self.scale_of(x) if isinstance(x, Tensor) else x for x in scales])
        stored = np.rint(self.c.values([size], -0.5, 0.5) / scale).astype(np.int32)
        return self.c.graph.constant(stored, quantization=quantization(scale))

    def state(self, size: int, dtype: str = "int8", q=None) -> Tensor:
        return self.c.graph.tensor([self.batch, size], dtype if q else "float32", isVariable=True, quantization=q)

    def input(self, features: int | None = None) -> Tensor:
        return self.c.input([*self.leading, features or self.features], -1, 1, q=self.input_q)

    def finish(self, inputs, options, outputs: int = 1, q=None, **more) -> Tolerance:
        """`inputs` gives each repeat its list."""
        c = self.c
        for _ in range(REPEATS):
            c.finish(inputs(), options, outputs, q=q, **more)
        if c.form == "dynamic":
            # LiteRT quantizes the activations as well, so its float kernel is the judge here.
            c.expected = run_litert(dequantized(c.model).to_bytes(), c.inputs)
        return RECURRED


class Lstm:
    """The tensors of one direction. Lists are in the order input, forget, candidate, output."""

    def __init__(self, r: Recurrent, normalized: bool = False, diagonal: bool = False, like=None) -> None:
        c = r.c
        self.r = r
        # Normalizing a few values magnifies their roundings without limit.
        cells = c.choice([8, 15, 16, 33]) if normalized else c.channels()
        projected = c.flag() and not diagonal
        # LiteRT overruns a buffer if the projection is wider than the cell.
        self.kind = like.kind if like else (cells, c.randint(1, cells) if projected else cells, c.flag(), projected)
        cells, size, self.coupled, projected = self.kind
        self.cells = cells
        peepholes = c.flag()
        hidden_q = c.quantization(-1, 1) if c.quantized else None
        self.output_q = c.quantization(-1.5, 1) if c.quantized and projected else hidden_q

        inputs = self.each(lambda _: r.weights([cells, r.features]))
        recurrents = self.each(lambda _: r.weights([cells] if diagonal else [cells, size]))
        peeps = self.each(lambda gate: r.weights([cells], wide=True) if peepholes and gate != 2 else None)
        del peeps[2]
        self.gains = self.each(lambda _: self.gain() if normalized else None)
        input_scale = r.input_q.scale[0] if c.quantized else 1
        biases = self.each(
            lambda gate: (
                r.bias(cells, self.gains[gate], 2**-10) if normalized else r.bias(cells, inputs[gate], input_scale)
            )
        )
        projection = r.weights([size, cells]) if projected else None
        hidden_scale = hidden_q.scale[0] if c.quantized else 1
        projection_bias = r.bias(size, projection, hidden_scale) if projected and c.flag() else None
        self.weights = [*inputs, *recurrents, *peeps, *biases, projection, projection_bias]
        cell_q = quantization(2.0 ** c.randint(-13, -10)) if c.quantized else None
        self.states = [r.state(size, "int8", self.output_q), r.state(cells, "int16", cell_q)]
        self.intermediates = []
        if c.quantized:
            sums = [c.graph.tensor([0], "int16", quantization=quantization(c.uniform(1e-4, 3e-4))) for _ in range(4)]
            self.intermediates = [x.index for x in (*sums, c.graph.tensor([0], "int8", quantization=hidden_q))]

    def each(self, make) -> list:
        return [None if self.coupled and gate == 0 else make(gate) for gate in range(4)]

    def gain(self) -> Tensor:
        r = self.r
        return (
            r.symmetric(r.c.values([self.cells], 0.1, 0.5), np.int16)
            if r.c.quantized
            else r.floats([self.cells], 0.1, 0.5)
        )


def lstm_options(c: Case, kind: str, **more):
    # With no activation at all, LiteRT reads a buffer that it has not written in place of the cell.
    activation = TANH if c.quantized or c.flag() else c.choice([RELU, RELU_N1_TO_1, RELU6])
    clips = {"cellClip": c.choice([0, 0.3, 10]), "projClip": c.choice([0, 0.2])}
    return table(kind, fusedActivationFunction=activation, **clips, **more)


@draws("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", forms=(*FLOATS, "qint8"))
def lstm(c: Case) -> Tolerance:
    sequence = c.operator != "LSTM"
    if not sequence and c.form == "float32" and c.random() < 0.25:
        return basic_lstm(c)
    r = Recurrent(c, sequence)
    normalized = c.flag()
    diagonal = sequence and c.form == "float32" and c.random() < 0.2
    cell = Lstm(r, normalized, diagonal)
    if sequence:
        options = lstm_options(
            c, "UnidirectionalSequenceLSTMOptions", timeMajor=r.time_major, diagonalRecurrentTensors=diagonal
        )
    else:
        options = lstm_options(c, "LSTMOptions")
    rest = [*cell.weights, *cell.states, *(cell.gains if normalized or c.flag() else [])]
    return r.finish(lambda: [r.input(), *rest], options, q=cell.output_q, intermediates=cell.intermediates)


@draws("LSTM", forms=("quint8",))
def basic_lstm(c: Case) -> Tolerance:
    """The quantized form has fixed scales for all but its weights."""
    batch, features, cells = c.randint(1, 3), c.channels(), c.channels()
    depth = features + cells
    unit, cell_q, sums_q = (
        (quantization(2**-7, 128), quantization(2**-11), quantization(2**-12)) if c.quantized else [None] * 3
    )
    wide = "int16" if c.quantized else "float32"
    weights_q = c.quantization(-(depth**-0.5), depth**-0.5) if c.quantized else None
    weights = c.constant([4 * cells, depth], -(depth**-0.5), depth**-0.5, q=weights_q)
    bias_q = quantization(weights_q.scale[0] * 2**-7) if c.quantized else None
    bias = c.constant([4 * cells], -1, 1, "int32" if c.quantized else None, bias_q)
    state = c.graph.tensor([batch, cells], c.dtype, isVariable=True, quantization=unit)
    cell = c.graph.tensor([batch, cells], wide, isVariable=True, quantization=cell_q)
    options = table("LSTMOptions", fusedActivationFunction=TANH, kernelType=schema.LSTMKernelType.BASIC)
    for _ in range(REPEATS):
        kinds = [(c.dtype, unit), (wide, cell_q), (c.dtype, unit), (wide, sums_q)]
        results = [c.graph.tensor(dtype=dtype, quantization=q) for dtype, q in kinds]
        x = c.input([batch, features], -1, 1, q=unit)
        c.graph.operator("LSTM", [x, state, weights, bias, cell], results, options, version=2)
        # One step of the 8-bit state is many of the 16-bit cell, which therefore shows only through later states.
        c.graph.output(*results[: 1 if c.quantized else 2])
    return RECURRED


def auxiliary(c: Case, r: Recurrent) -> tuple[int, bool]:
    """The auxiliary input's features, or 0, and whether it has weights of its own."""
    weighted = c.flag()
    # LiteRT steps through the auxiliary input by the main one's width.
    return (r.features if weighted or c.flag() else 0), weighted


@draws("BIDIRECTIONAL_SEQUENCE_LSTM", forms=FLOATS)
def bidirectional_lstm(c: Case) -> Tolerance:
    r = Recurrent(c, sequence=True)
    forward = Lstm(r)
    backward = Lstm(r, like=forward)  # LiteRT holds it to the forward one's sizes.
    features, weighted = auxiliary(c, r)
    extra = [
        weights
        for cell in (forward, backward)
        for weights in cell.each(lambda _, cells=cell.cells: r.weights([cells, features]) if weighted else None)
    ]
    # Where the batch comes first, LiteRT steps through the state by the merged output's width, and past its end.
    merge = c.flag() and (r.time_major or r.batch == 1)
    options = lstm_options(c, "BidirectionalSequenceLSTMOptions", timeMajor=r.time_major, mergeOutputs=merge)
    both = [*forward.weights, *backward.weights, *forward.states, *backward.states]
    return r.finish(lambda: [r.input(), *both, r.input(features) if features else None, *extra], options, 2 - merge)


def rnn_tensors(r: Recurrent, cells: int) -> list[Tensor]:
    return [r.weights([cells, r.features]), r.weights([cells, cells]), r.bias(cells), r.state(cells)]


@draws("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", forms=FLOATS)
def rnn(c: Case) -> Tolerance:
    r = Recurrent(c, sequence=c.operator != "RNN")
    options = table("RNNOptions") if c.operator == "RNN" else table("SequenceRNNOptions", timeMajor=r.time_major)
    options.fusedActivationFunction = c.randrange(5)
    tensors = rnn_tensors(r, c.channels())
    return r.finish(lambda: [r.input(), *tensors], options)


@draws("BIDIRECTIONAL_SEQUENCE_RNN", forms=FLOATS)
def bidirectional_rnn(c: Case) -> Tolerance:
    r = Recurrent(c, sequence=True)
    sizes = c.channels(), c.channels()
    both = [tensor for cells in sizes for tensor in rnn_tensors(r, cells)]
    features, weighted = auxiliary(c, r)
    # Only where time comes first does LiteRT give an auxiliary input with no weights to the backward direction.
    features *= weighted or r.time_major
    extra = [r.weights([cells, features]) if weighted else None for cells in sizes]
    merge = c.flag()
    options = table("BidirectionalSequenceRNNOptions", timeMajor=r.time_major, mergeOutputs=merge)
    options.fusedActivationFunction = c.randrange(5)
    return r.finish(lambda: [r.input(), *both, r.input(features) if features else None, *extra], options, 2 - merge)


@draws("SVDF", forms=(*FLOATS, "qint8"))
def svdf(c: Case) -> Tolerance:
    r = Recurrent(c)
    rank, units, memory = c.randint(1, 3), c.channels(), c.randint(1, 6)
    filters = units * rank
    state_q = quantization(c.uniform(2, 4) / 32767) if c.quantized else None
    time = r.weights([filters, memory], wide=True)
    bias = r.bias(units, time, state_q.scale[0] if c.quantized else 1) if c.flag() else None
    tensors = [r.weights([filters, r.features]), time, bias, r.state(filters * memory, "int16", state_q)]
    options = table("SVDFOptions", rank=rank, fusedActivationFunction=RELU if c.quantized else c.randrange(5))
    return r.finish(lambda: [r.input(), *tensors], options, q=c.quantization(-1, 2) if c.quantized else None)
