"""The operators that rearrange elements."""

from moving import moves, resized
from operator_cases import Case, integers
from tflite_builder import schema, table


@moves("RESHAPE")
def reshape(c: Case) -> None:
    shape = c.shape()
    sizes = [*c.sample(shape, len(shape)), 1]
    if c.flag():
        sizes[c.randrange(len(sizes))] = -1
    x = c.input(shape)
    c.finish(*c.choice([([x, integers(sizes)], None), ([x], table("ReshapeOptions", newShape=sizes))]))


@moves("SQUEEZE")
def squeeze(c: Case) -> None:
    shape = [c.choice([1, size]) for size in c.shape(2, 5)]
    axes = [axis - c.choice([0, len(shape)]) for axis, size in enumerate(shape) if size == 1 and c.flag()]
    c.finish([c.input(shape)], table("SqueezeOptions", squeezeDims=axes))


@moves("EXPAND_DIMS")
def expand_dims(c: Case) -> None:
    shape = c.shape()
    c.finish([c.input(shape), integers(c.axis(len(shape) + 1))])


@moves("SHAPE")
def shape_of(c: Case) -> None:
    kind = c.choice(["int32", "int64"])
    options = table("ShapeOptions", outType=getattr(schema.TensorType, kind.upper()))
    c.finish([c.input(c.shape())], options, dtype=kind)


@moves("RANK")
def rank(c: Case) -> None:
    c.finish([c.input(c.shape(1, 6))], dtype="int32")


@moves("TRANSPOSE")
def transpose(c: Case) -> None:
    shape = c.shape(1, 5)
    c.finish([c.input(shape), integers(c.sample(range(len(shape)), len(shape)))])


@moves("CONCATENATION")
def concatenation(c: Case) -> None:
    shape = c.shape()
    axis = c.axis(len(shape))
    parts = [c.input(shape), *(c.operand(resized(shape, axis, c.randint(1, 9))) for _ in range(c.randint(0, 3)))]
    c.finish(parts + parts[:1] * c.flag(), table("ConcatenationOptions", axis=axis))


@moves("PACK")
def pack(c: Case) -> None:
    shape = c.shape(1, 3)
    parts = [c.input(shape), *(c.operand(shape) for _ in range(c.randint(0, 3)))]
    c.finish(parts, table("PackOptions", valuesCount=len(parts), axis=c.axis(len(shape) + 1)))


@moves("UNPACK")
def unpack(c: Case) -> None:
    shape, count = c.shape(), c.randint(1, 4)
    axis = c.axis(len(shape))
    c.finish([c.input(resized(shape, axis, count))], table("UnpackOptions", num=count, axis=axis), count)


@moves("SPLIT")
def split(c: Case) -> None:
    shape, count = c.shape(), c.randint(1, 4)
    axis = c.axis(len(shape))
    x = c.input(resized(shape, axis, count * shape[axis]))
    c.finish([integers(axis), x], table("SplitOptions", numSplits=count), count)


@moves("SPLIT_V")
def split_v(c: Case) -> None:
    shape, sizes = c.shape(), [c.randint(1, 9) for _ in range(c.randint(1, 4))]
    axis = c.axis(len(shape))
    x = c.input(resized(shape, axis, sum(sizes)))
    if c.flag():
        sizes[c.randrange(len(sizes))] = -1
    c.finish([x, integers(sizes), integers(axis)], table("SplitVOptions", numSplits=len(sizes)), len(sizes))


@moves("SLICE")
def slice_(c: Case) -> None:
    shape = c.shape(1, 5)
    starts = [c.randrange(size) for size in shape]
    sizes = [c.choice([-1, c.randint(1, size - start)]) for size, start in zip(shape, starts, strict=True)]
    c.finish([c.input(shape), integers(starts), integers(sizes)])


@moves("STRIDED_SLICE")
def strided_slice(c: Case) -> None:
    shape = c.shape()
    options = table("StridedSliceOptions")
    entries = []
    skipped = c.randrange(len(shape)) if c.random() < 0.3 else None
    for axis, size in enumerate(shape):
        if len(entries) == 0 and c.random() < 0.2:
            options.newAxisMask = 1
            entries.append((0, 0, 1))
        bit, first, step = 1 << len(entries), c.randrange(size), c.choice([1, 1, 2, -1, -3])
        end = c.randint(first + 1, size + 2) if step > 0 else c.randint(-2, first - 1) - size
        if axis == skipped:
            options.ellipsisMask, step = bit, 1
        elif c.random() < 0.2:
            options.shrinkAxisMask |= bit
            end, step = first + 1, 1
        else:
            options.beginMask |= bit * (c.random() < 0.3)
            options.endMask |= bit * (c.random() < 0.3)
        entries.append((first - c.choice([0, size]), end, step))
    c.finish([c.input(shape), *(integers(column) for column in zip(*entries, strict=True))], options)
