"""Random ONNX graphs whose inputs have open sizes, written as exporters write them: with shape arithmetic."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto
from onnx_builder import Graph

# The generator knows a size by its values in three unrelated runs. So it can tell which sizes are always equal, and
# which are constant, with no algebra.
Size = tuple[int, ...]
SYMBOLS: dict[str, Size] = {"a": (11, 19, 29), "b": (13, 23, 16), "c": (17, 14, 21)}
MAX_ELEMENTS = 400_000  # In those runs, whose sizes are larger than most that a test uses.
TABLE_ROWS = 30


def fixed(size: int) -> Size:
    return (size,) * 3


def is_fixed(size: Size) -> bool:
    return len(set(size)) == 1


def each(formula: Callable[..., int], *sizes: Size) -> Size:
    return tuple(map(formula, *sizes))


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


@dataclass
class Value:
    name: str
    shape: list[Size]

    @property
    def rank(self) -> int:
        return len(self.shape)

    def resized(self, name: str, axis: int, *sizes: Size, count: int = 1) -> "Value":
        """Another value, with these sizes in place of `count` axes."""
        return Value(name, [*self.shape[:axis], *sizes, *self.shape[axis + count :]])


class OpenGraph:
    """Each `add_` method adds a few layers on a float tensor, or returns None if it does not suit that tensor.

    A graph is valid for most sizes, but not for all: a window may not fit, or two sizes may have to be equal.
    """

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.graph = Graph(opset=18)
        self.op = self.graph.op
        self.declared: list[list[Any]] = []
        self.values: list[Value] = []
        for _ in range(self.random.randint(1, 3)):
            self.declare_input()
        self.inputs = list(self.values)
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        # Favouring a few kinds gives the chains of like layers that rewrites look for.
        steps += self.random.sample(steps, 3) * 4 + [self.add_transpose, self.add_reshape, self.add_slice] * 2
        for _ in range(self.random.randint(3, 12)):
            self.try_step(self.random.choice(steps))
        read = {name for node in self.graph.proto.node if node.op_type != "Shape" for name in node.input}
        self.outputs = [self.op("Identity", x.name) for x in self.values if x.name not in read or x is self.values[-1]]
        self.graph.output(*self.outputs)

    def declare_input(self) -> None:
        axes: list[Any] = [self.pick(*"aabbc", 1, 2, 3, 4, 8) for _ in range(self.pick(2, 3, 3, 4))]
        if len(axes) > 2:
            axes[self.pick(1, 2) if len(axes) == 3 else 1] = self.pick(1, 3, 4, 8)  # Channels.
        if not any(axis in SYMBOLS for axis in axes):
            axes[0] = "a"
        named = [None if isinstance(axis, str) and self.random.random() < 0.2 else axis for axis in axes]
        self.declared.append(axes)
        name = self.graph.input(np.zeros(0, np.float32), named)
        self.values.append(Value(name, [SYMBOLS.get(axis) or fixed(axis) for axis in axes]))

    def try_step(self, step: Callable[[Value, int], Value | None]) -> None:
        x = self.values[-1] if self.random.random() < 0.7 else self.pick(*self.values)
        nodes = len(self.graph.proto.node)
        y = step(x, self.random.randrange(x.rank))
        if y and 1 <= y.rank <= 5 and all(0 < math.prod(run) <= MAX_ELEMENTS for run in zip(*y.shape, strict=True)):
            self.values.append(y)
        else:
            del self.graph.proto.node[nodes:]

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def weights(self, *shape: int) -> np.ndarray:
        return (self.numbers.uniform(-1, 1, shape) / math.sqrt(math.prod(shape[1:]))).astype(np.float32)

    def size(self, x: Value, axis: int) -> str:
        """A vector of one element."""
        if self.pick(True, False):
            return str(self.op("Shape", x.name, start=axis, end=axis + 1))
        return str(self.op("Unsqueeze", self.op("Gather", self.op("Shape", x.name), np.int64(axis)), ints(0)))

    def any_size(self) -> tuple[str, Size]:
        """An input's size, or a formula of it."""
        x = self.pick(*self.inputs)
        axis = self.pick(*(k for k in range(x.rank) if not is_fixed(x.shape[k])))
        name, size = self.size(x, axis), x.shape[axis]
        match self.random.randrange(8):
            case 0:
                return self.op("Div", name, ints(2)), each(lambda n: n // 2, size)
            case 1:
                return self.op("Sub", name, ints(2)), each(lambda n: n - 2, size)
            case 2:
                return self.op("Min", name, ints(4)), each(lambda n: n % 5 + 1, size)
            case 3:
                scaled = self.op("Mul", self.op("Cast", name, to=TensorProto.FLOAT), np.float32(0.75))
                return self.op("Cast", self.op("Ceil", scaled), to=TensorProto.INT64), each(lambda n: n - n // 4, size)
        return name, size

    def reshape(self, x: Value, sizes: list[Any]) -> str:
        """An int stands for that axis of `x`."""
        parts = [self.size(x, size) if isinstance(size, int) else size for size in sizes]
        if self.random.random() < 0.3:
            parts[self.random.randrange(len(parts))] = ints(-1)
        return str(self.op("Reshape", x.name, self.op("Concat", *parts, axis=0)))

    def count(self, x: Value, axis: int) -> str:
        return str(self.op("Range", np.int64(0), self.op("Squeeze", self.size(x, axis)), np.int64(1)))

    def causal(self, x: Value, rows: int, columns: int) -> str:
        return str(self.op("LessOrEqual", self.count(x, columns), self.op("Unsqueeze", self.count(x, rows), ints(1))))

    def add_unary(self, x: Value, _: int) -> Value:
        return Value(self.op(self.pick("Relu", "Tanh", "Neg", "Abs", "Sigmoid"), x.name), x.shape)

    def add_binary(self, x: Value, _: int) -> Value:
        def fits(y: Value) -> bool:
            pairs = zip(x.shape[::-1], y.shape[::-1], strict=False)
            return y.rank <= x.rank and all(b in (a, fixed(1)) for a, b in pairs)

        constant = self.weights(*(size[0] if is_fixed(size) and self.pick(True, False) else 1 for size in x.shape))
        operands = [x.name, self.pick(constant, *(y.name for y in self.values if fits(y)))]
        return Value(self.op(self.pick("Add", "Sub", "Mul", "Max"), *self.random.sample(operands, 2)), x.shape)

    def add_unrelated_binary(self, x: Value, axis: int) -> Value | None:
        """Valid only if two sizes happen to be equal, or one of them is 1."""
        if self.random.random() < 0.6:
            return None
        shape = self.op("Concat", self.any_size()[0], np.ones(x.rank - 1 - axis, np.int64), axis=0)
        return Value(self.op("Add", x.name, self.op("ConstantOfShape", shape, value=np.float32([0.5]))), x.shape)

    def add_transpose(self, x: Value, _: int) -> Value:
        order = self.random.sample(range(x.rank), x.rank)
        return Value(self.op("Transpose", x.name, perm=order), [x.shape[k] for k in order])

    def add_reshape(self, x: Value, axis: int) -> Value | None:
        """Merges two axes, swaps their sizes, or splits one."""
        before, size = list(range(axis)), x.shape[axis]
        if axis + 1 < x.rank and self.random.random() < 0.6:
            after, following = list(range(axis + 2, x.rank)), x.shape[axis + 1]
            if self.random.random() < 0.3:
                return x.resized(self.reshape(x, [*before, axis + 1, axis, *after]), axis, following, size, count=2)
            name = self.reshape(x, [*before, self.op("Mul", self.size(x, axis), self.size(x, axis + 1)), *after])
            return x.resized(name, axis, each(int.__mul__, size, following), count=2)
        factors = [(y, k) for y in self.inputs for k in range(y.rank) if not any(each(int.__mod__, size, y.shape[k]))]
        if not factors:
            return None
        y, k = self.pick(*factors)
        factor = self.size(y, k)
        # ONNX Runtime would be killed by a division by 0.
        rest = self.op("Div", self.size(x, axis), self.op("Max", factor, ints(1)))
        parts = self.random.sample([(factor, y.shape[k]), (rest, each(int.__floordiv__, size, y.shape[k]))], 2)
        name = self.reshape(x, [*before, parts[0][0], parts[1][0], *range(axis + 1, x.rank)])
        return x.resized(name, axis, parts[0][1], parts[1][1])

    def add_slice(self, x: Value, axis: int) -> Value:
        def bound(*constants: int) -> tuple[Any, Size]:
            number = self.pick(*constants)
            return self.any_size() if self.random.random() < 0.25 else (ints(number), fixed(number))

        step = self.pick(1, 1, 1, 1, 2, 3, -1)
        (begin, begins), (end, ends) = bound(0, 0, 1, 2, -3), bound(2**62, 2**62, -1, 4, 8)
        if step < 0:
            (begin, begins), (end, ends) = bound(-1, 3), (ints(-(2**62)), fixed(-(2**62)))
        size = each(lambda n, first, last: len(range(n)[first:last:step]), x.shape[axis], begins, ends)
        return x.resized(self.op("Slice", x.name, begin, end, ints(axis), ints(step)), axis, size)

    def add_concat(self, x: Value, axis: int) -> Value:
        def fits(y: Value) -> bool:
            return y.rank == x.rank and y.resized("", axis).shape == x.resized("", axis).shape

        others = [y for y in (*self.values, self.add_unary(x, 0)) if fits(y)]
        parts = self.random.sample([x, *self.random.choices(others, k=self.pick(1, 1, 2))], 2)
        size = each(int.__add__, *(part.shape[axis] for part in parts))
        return x.resized(self.op("Concat", *(part.name for part in parts), axis=axis), axis, size)

    def add_rotation(self, x: Value, axis: int) -> Value:
        """Cuts an axis in two and joins the parts again, perhaps with an overlap that is 0 only by chance."""
        cut = self.pick(ints(1), ints(2), self.any_size()[0])
        front = self.op("Slice", x.name, ints(0), cut, ints(axis))
        back = self.op("Slice", x.name, self.pick(cut, cut, self.any_size()[0]), ints(2**62), ints(axis))
        parts = self.pick([front, back], [self.op("Neg", back), front])
        return x.resized(self.op("Concat", *parts, axis=axis), axis, self.unknown_size())

    def add_twins(self, x: Value, axis: int) -> Value:
        """Two slices that differ only in where they begin, and so are the same whenever two sizes happen to be."""
        ends = [self.size(y, self.random.randrange(y.rank)) for y in self.random.choices(self.inputs, k=2)]
        parts = [self.op("Slice", x.name, self.op("Sub", end, ints(1)), end, ints(axis)) for end in ends]
        return x.resized(self.op("Concat", *parts, axis=axis), axis, fixed(2))

    def add_shuffle(self, x: Value, axis: int) -> Value | None:
        """Two transposes, which may cancel at some sizes only."""
        x = self.add_transpose(x, axis)
        y = self.add_reshape(x, axis)
        return y and self.add_transpose(y, axis)

    def unknown_size(self) -> Size:
        return tuple(self.random.sample(range(10, 30), 3))

    def add_pad(self, x: Value, axis: int) -> Value:
        before, after = self.pick(0, 1, 2), self.pick(0, 1, -1)
        if self.random.random() < 0.4:
            missing = self.op("Mod", self.op("Neg", self.size(x, axis)), ints(4))
            name = self.op("Pad", x.name, self.op("Concat", ints(before), missing, axis=0), None, ints(axis))
            return x.resized(name, axis, each(lambda n: before + n + -n % 4, x.shape[axis]))
        mode = "constant" if after < 0 else self.pick("constant", "constant", "edge")
        name = self.op("Pad", x.name, ints(before, after), None, ints(axis), mode=mode)
        return x.resized(name, axis, each(lambda n: before + n + after, x.shape[axis]))

    def add_expansion(self, x: Value, axis: int) -> Value:
        name, size = self.pick(self.any_size(), (ints(2), fixed(2)))
        shape = self.op("Concat", np.ones(axis, np.int64), name, np.ones(x.rank - axis, np.int64), axis=0)
        raised = self.op("Unsqueeze", x.name, ints(axis))
        return x.resized(self.op(self.pick("Expand", "Tile"), raised, shape), axis, size, count=0)

    def add_reduction(self, x: Value, axis: int) -> Value:
        keeps = self.pick(0, 1)
        kind = self.pick("ReduceMean", "ReduceMax", "ReduceSum")
        name = self.op(kind, x.name, ints(axis), keepdims=keeps)
        if kind == "ReduceSum":
            name = self.op("Div", name, self.op("Cast", self.op("Squeeze", self.size(x, axis)), to=TensorProto.FLOAT))
        return x.resized(name, axis, *[fixed(1)] * keeps)

    def add_softmax(self, x: Value, axis: int) -> Value:
        return Value(self.op("Softmax", x.name, axis=axis), x.shape)

    def add_norm(self, x: Value, axis: int) -> Value:
        axes = self.pick(ints(-1), ints(axis), np.arange(axis, x.rank))
        centred = self.op("Sub", x.name, self.op("ReduceMean", x.name, axes))
        variance = self.op("ReduceMean", self.op("Pow", centred, np.float32(2)), axes)
        return Value(self.op("Div", centred, self.op("Sqrt", self.op("Add", variance, np.float32(0.01)))), x.shape)

    def add_product(self, x: Value, _: int) -> Value | None:
        if is_fixed(x.shape[-1]):
            width = self.pick(1, 3, 4, 8, 20)
            name = self.op("MatMul", x.name, self.weights(width, x.shape[-1][0]).T)
            return x.resized(self.op("Add", name, self.weights(width)), x.rank - 1, fixed(width))
        others = [y for y in self.values if y.rank > 1 and y.shape[-1] == x.shape[-1] and y.shape[:-2] == x.shape[:-2]]
        if x.rank < 2:
            return None
        y = self.pick(*others)
        turned = self.op("Transpose", y.name, perm=[*range(y.rank - 2), y.rank - 1, y.rank - 2])
        return x.resized(self.op("Tanh", self.op("MatMul", x.name, turned)), x.rank - 1, y.shape[-2])

    def add_attention(self, x: Value, _: int) -> Value | None:
        if x.rank != 3 or not is_fixed(x.shape[2]) or max(x.shape[1]) > 100:
            return None
        heads, depth = self.pick(1, 2, 3), self.pick(2, 4)

        def project(order: list[int]) -> str:
            y = Value(self.op("MatMul", x.name, self.weights(heads * depth, x.shape[2][0]).T), x.shape)
            return str(self.op("Transpose", self.reshape(y, [0, 1, ints(heads), ints(depth)]), perm=order))

        scores = self.op("Mul", self.op("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1])), np.float32(0.5))
        match self.random.randrange(3):
            case 0:
                scores = self.op("Where", self.causal(x, 1, 1), scores, np.float32(-1e9))
            case 1:
                by_key = self.op("ReduceMax", x.name, ints(2), keepdims=0)
                scores = self.op("Add", scores, self.op("Unsqueeze", by_key, ints(1, 2)))
        mixed = self.op("MatMul", self.op("Softmax", scores), project([0, 2, 1, 3]))
        y = Value(self.op("Transpose", mixed, perm=[0, 2, 1, 3]), x.shape)
        return x.resized(self.reshape(y, [0, 1, ints(heads * depth)]), 2, fixed(heads * depth))

    def window(self, x: Value) -> tuple[dict[str, Any], list[Size]]:
        axes, kernel, stride = x.rank - 2, self.pick(1, 2, 3, 3), self.pick(1, 1, 2)
        attributes: dict[str, Any] = {"kernel_shape": [kernel] * axes, "strides": [stride] * axes}
        if kernel >= stride and self.random.random() < 0.4:
            attributes["auto_pad"] = self.pick("SAME_UPPER", "SAME_LOWER")
            return attributes, [each(lambda n: -(-n // stride), size) for size in x.shape[2:]]
        pad = self.pick(0, kernel // 2)
        attributes["pads"] = [pad] * 2 * axes
        return attributes, [each(lambda n: max((n + 2 * pad - kernel) // stride + 1, 0), size) for size in x.shape[2:]]

    def add_convolution(self, x: Value, _: int) -> Value | None:
        if x.rank not in (3, 4) or not is_fixed(x.shape[1]):
            return None
        attributes, sizes = self.window(x)
        channels = x.shape[1][0]
        groups, filters = self.pick((1, 4), (1, 16), (channels, channels))
        weights = self.weights(filters, channels // groups, *attributes["kernel_shape"])
        name = self.op("Conv", x.name, weights, self.weights(filters), group=groups, **attributes)
        return Value(self.op(self.pick("Identity", "Relu"), name), [x.shape[0], fixed(filters), *sizes])

    def add_pooling(self, x: Value, _: int) -> Value | None:
        if x.rank < 3:
            return None
        attributes, sizes = self.window(x)
        return Value(self.op(self.pick("MaxPool", "AveragePool"), x.name, **attributes), [*x.shape[:2], *sizes])

    def add_upsampling(self, x: Value, _: int) -> Value | None:
        if x.rank != 4:
            return None
        mode = self.pick("nearest", "linear")
        if self.pick(True, False):
            name = self.op("Resize", x.name, None, np.float32([1, 1, 2, 2]), mode=mode)
        else:
            sizes = self.op("Mul", self.op("Shape", x.name), ints(1, 1, 2, 2))
            name = self.op("Resize", x.name, None, None, sizes, mode=mode)
        return Value(name, [*x.shape[:2], *(each(lambda n: 2 * n, size) for size in x.shape[2:])])

    def add_mask(self, x: Value, _: int) -> Value | None:
        if x.rank < 2:
            return None
        masked = self.op("Where", self.causal(x, x.rank - 2, x.rank - 1), x.name, np.float32(0.25))
        return Value(self.pick(masked, self.op("Trilu", x.name, np.int64(1))), x.shape)

    def add_positions(self, x: Value, axis: int) -> Value | None:
        """Valid only up to the table's length."""
        if max(x.shape[axis]) > TABLE_ROWS:
            return None
        table = self.weights(TABLE_ROWS, *[1] * (x.rank - 1 - axis))
        if self.pick(True, False):
            return Value(self.op("Add", x.name, self.op("Gather", table, self.count(x, axis))), x.shape)
        return Value(self.op("Add", x.name, self.op("Slice", table, ints(0), self.size(x, axis))), x.shape)

    def add_gather(self, x: Value, axis: int) -> Value:
        indices = self.pick(ints(0), ints(-1), ints(0, -1), ints(1, 2), ints(0, 1, 2, 3))
        if is_fixed(x.shape[axis]):
            indices = indices % x.shape[axis][0]
        return x.resized(self.op("Gather", x.name, indices, axis=axis), axis, fixed(len(indices)))

    def add_running_sum(self, x: Value, axis: int) -> Value:
        return Value(self.op("Tanh", self.op("CumSum", x.name, np.int64(axis), reverse=self.pick(0, 1))), x.shape)

    def add_ranking(self, x: Value, axis: int) -> Value:
        k = self.op("Div", self.op("Add", self.size(x, axis), ints(1)), ints(2))
        name = self.op("TopK", x.name, k, axis=axis, outputs=2)[0]
        return x.resized(name, axis, each(lambda n: (n + 1) // 2, x.shape[axis]))

    def add_selection(self, x: Value, axis: int) -> Value | None:
        """Keeps the rows for which an input is positive. Inputs alone decide, because they have no rounding errors."""
        sources = [(y, k) for y in self.inputs for k in range(y.rank) if y.shape[k] == x.shape[axis]]
        if not sources:
            return None
        y, k = self.pick(*sources)
        flags = self.op("Greater", self.first_line(y, k), np.float32(0))
        indices = self.op("Squeeze", self.op("NonZero", flags), ints(0))
        return x.resized(self.op("Gather", x.name, indices, axis=axis), axis, self.unknown_size())

    def first_line(self, x: Value, axis: int) -> str:
        others = np.delete(np.arange(x.rank), axis)
        return str(self.op("Reshape", self.op("Slice", x.name, others * 0, others * 0 + 1, others), ints(-1)))

    def add_branch(self, x: Value, axis: int) -> Value:
        if self.pick(True, False):
            test = self.op(self.pick("Equal", "Greater"), self.any_size()[0], self.pick(ints(4), self.any_size()[0]))
        else:
            first = self.op("Slice", self.first_line(self.inputs[0], 0), ints(0), ints(1))
            test = self.op("Greater", self.op("ReduceSum", first), np.float32(0))
        short, long = Graph(18), Graph(18)
        short.output(short.op("Neg", x.name))
        long.output(long.op("Concat", x.name, long.op("Tanh", x.name), axis=axis))
        return x.resized(self.op("If", test, then_branch=short, else_branch=long), axis, self.unknown_size())
