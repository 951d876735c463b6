// The layers that move elements, of any type. All but Gather are launches of one strided copy.
#include "Text.hpp"
#include "generator/Axes.hpp"
#include "generator/Family.hpp"

#include <algorithm>

namespace ulna::opencl
{
namespace
{

/// Converts a linear index within a box to a memory offset. The sizes are innermost first, and end at the first 0.
constexpr const char* Locate = R"(
int locate(int index, const int8 sizes, const int8 strides)
{
    int at = 0;
#define STEP(axis, next) \
    if (sizes.next == 0) \
        return at + index * strides.axis; \
    at += index % sizes.axis * strides.axis; \
    index /= sizes.axis;
    STEP(s0, s1) STEP(s1, s2) STEP(s2, s3) STEP(s3, s4) STEP(s4, s5) STEP(s5, s6) STEP(s6, s7)
    return at + index * strides.s7;
})";

constexpr const char* CopyBody = R"(
    const int index = get_global_id(0) * run;
    const int source = from_first + locate(index, from_sizes, from_strides);
    const int target = to_first + locate(index, to_sizes, to_strides);
    if (run == LANES && count - index >= LANES)
        STORE(LANES, LOAD(LANES, from, source), to, target);
    else
    {
        for (int k = 0; k < min(run, count - index); ++k)
            STORE(1, LOAD(1, from, source + k), to, target + k);
    })";

/// Only the first work-item of a slice reports, and a slice that is skipped or out of range is zeros.
constexpr const char* GatherBody = R"(
    const int element = get_global_id(0), position = get_global_id(1), block = get_global_id(2);
    const int tuple = (block / outer * positions + position) * depth;
    int sizes[8];
    vstore8(axis_sizes, 0, sizes);
    int slice = block;
    for (int k = 0; k < depth && slice >= 0; ++k)
    {
        const long given = indices[tuple + k];
        const long index = given < 0 && from_end ? given + sizes[k] : given;
        const bool is_inside = index >= 0 && index < sizes[k];
        if (!is_inside && !(given < 0 && skips) && element == 0)
            FAULT(k, given);
        slice = is_inside ? slice * sizes[k] + (int)index : -1;
    }
    const to_T value = slice >= 0 ? LOAD(1, from, slice * inner + element) : 0;
    STORE(1, value, to, (block * positions + position) * inner + element);)";

/// Elements of a tensor, in the order in which a copy counts them.
struct Box
{
    Operand tensor;
    TensorShape shape = tensor.info.GetShape();
    PerAxis<int> strides = tensor.strides;
    int first = 0;
};

/// Unless one side holds halves for floats, elements move as integers of their size. That keeps every bit, and lets all
/// types of one size share a program.
void AddEnds(Kernel& kernel, Operand from, Operand to)
{
    if (from.stored == to.stored)
    {
        using enum DataType;
        const unsigned size = GetDataTypeSize(from.stored);
        from.stored = to.stored = size == 1 ? Signed8 : size == 2 ? Signed16 : size == 4 ? Signed32 : Signed64;
    }
    kernel.Tensor("from", from).Tensor("to", to);
}

/// Adds a box's sizes and strides as arguments. Returns whether each run of `lanes` elements is contiguous.
bool AddBox(Kernel& kernel, const std::string& name, const Box& box, int lanes)
{
    const std::vector<MergedAxis> axes = MergeAxes(box.shape, box.shape.GetNumDimensions(), {box.strides});
    std::vector<int> sizes(MaxNumOfTensorDimensions);
    std::vector<int> strides(MaxNumOfTensorDimensions);
    std::ranges::transform(axes, sizes.begin(), &MergedAxis::size);
    std::ranges::transform(axes, strides.begin(), [](const MergedAxis& axis) { return axis.strides[0]; });
    kernel.Ints(name + "_sizes", sizes).Ints(name + "_strides", strides).Int(name + "_first", box.first);
    return strides[0] == 1 && (axes.size() == 1 || sizes[0] % lanes == 0);
}

/// The boxes have equally many elements.
void AddCopy(std::vector<Kernel>& kernels, const Box& from, const Box& to)
{
    constexpr int lanes = 4;
    const std::uint64_t count = from.shape.GetNumElements();
    if (count == 0)
        return;
    Kernel& kernel = kernels.emplace_back("copy", CopyBody);
    AddEnds(kernel, from.tensor, to.tensor);
    const bool readsRuns = AddBox(kernel, "from", from, lanes);
    const int run = AddBox(kernel, "to", to, lanes) && readsRuns ? lanes : 1;
    kernel.Prepend(Locate).Define("LANES", lanes).Int("run", run).Int("count", static_cast<std::int64_t>(count));
    kernel.Items({(count + run - 1) / run, 1, 1});
}

/// Where each element of the output comes from, for the layers that have one input.
Box GetSource(const Site& site)
{
    Box box = {site.inputs[0]};
    const PerAxis<int>& strides = site.inputs[0].strides;
    const auto* transpose = site.head.As<TransposeDescriptor>();
    const auto* slice = site.head.As<SliceDescriptor>();
    for (unsigned axis = 0; (transpose || slice) && axis < site.output.Rank(); ++axis)
    {
        box.shape[axis] = site.output.info.GetShape()[axis];
        if (transpose)
            box.strides[axis] = strides[transpose->from[axis]];
        else
        {
            box.first += static_cast<int>(slice->begin[axis]) * strides[axis];
            box.strides[axis] = box.shape[axis] > 1 ? static_cast<int>(slice->step[axis] * strides[axis]) : 0;
        }
    }
    return box;
}

std::vector<Kernel> DescribeCopies(const Site& site)
{
    std::vector<Kernel> kernels;
    const Operand& output = site.output;
    Box target = {output};
    if (const auto* concat = site.head.As<ConcatDescriptor>())
    {
        int origin = 0;
        for (const Operand& part : site.inputs)
        {
            if (part.info.GetNumElements() > 0)
                AddCopy(kernels, {part},
                        {output, part.info.GetShape(), output.strides, origin * output.strides[concat->axis]});
            origin += part.Size(concat->axis);
        }
        return kernels;
    }
    if (const auto* pad = site.head.As<PadDescriptor>())
    {
        AddCopy(kernels, {site.inputs[1], target.shape, {}}, target);
        target.shape = site.inputs[0].info.GetShape();
        for (unsigned axis = 0; axis < output.Rank() && target.shape.GetNumElements() > 0; ++axis)
            target.first += static_cast<int>(pad->before[axis]) * output.strides[axis];
    }
    AddCopy(kernels, GetSource(site), target);
    return kernels;
}

std::size_t CountElements(const Operand& tensor, unsigned begin, unsigned end)
{
    return TensorShape(end - begin, tensor.info.GetShape().begin() + begin).GetNumElements();
}

std::vector<Kernel> DescribeGather(const Site& site)
{
    const Addressing addressing = site.head.As<GatherDescriptor>()->addressing;
    const Operand& data = site.inputs[0];
    const Operand& indices = site.inputs[1];
    const unsigned depth = indices.info.GetShape()[indices.Rank() - 1];
    const std::size_t positions = CountElements(indices, addressing.batchAxes, indices.Rank() - 1);
    const std::size_t inner = CountElements(data, addressing.axis + depth, data.Rank());
    std::vector<int> sizes(MaxNumOfTensorDimensions);
    std::copy_n(data.info.GetShape().begin() + addressing.axis, depth, sizes.begin());
    const auto explain = [addressing, shape = data.info.GetShape()](int axis, std::int64_t index) {
        return Format("index {} is out of range for axis {} of {}", index, addressing.axis + axis, ToString(shape));
    };

    Kernel kernel("gather", GatherBody);
    AddEnds(kernel, data, site.output);
    kernel.Tensor("indices", indices)
        .Fault({explain})
        .Ints("axis_sizes", sizes)
        .Int("depth", depth)
        .Int("outer", static_cast<std::int64_t>(CountElements(data, addressing.batchAxes, addressing.axis)))
        .Int("positions", static_cast<std::int64_t>(positions))
        .Int("inner", static_cast<std::int64_t>(inner))
        .Int("from_end", addressing.negative == NegativeIndex::FromEnd)
        .Int("skips", addressing.negative == NegativeIndex::Skip);
    return {kernel.Items({inner, positions, CountElements(data, 0, addressing.axis)})};
}

std::string RefuseGather(const Layer& layer)
{
    const GatherDescriptor& gather = *layer.As<GatherDescriptor>();
    if (gather.addressing.negative > NegativeIndex::Skip)
        return "it does not know this treatment of negative indices";
    return gather.dequantize ? "it does not dequantize as it gathers" : "";
}

} // namespace

const Family* FindMovementFamily(LayerKind kind)
{
    static constexpr Family copies = {.refuse = [](const Layer&) { return std::string(); },
                                      .describe = DescribeCopies,
                                      .hasEpilogue = false,
                                      .takesStrides = TakesAnyStrides};
    static constexpr Family gather = {.refuse = RefuseGather, .describe = DescribeGather};
    using enum LayerKind;
    if (kind == MemCopy || kind == Reshape || kind == Transpose || kind == Slice || kind == Concat || kind == Pad)
        return &copies;
    return kind == Gather ? &gather : nullptr;
}

} // namespace ulna::opencl
