// Convolutions and pools whose channels would leave vectors mostly empty: few channels, small groups, a multiplier or a
// long depthwise filter. A block of the image is copied into *planes*, one for each channel, with its padding. The
// kernel then runs along a plane as if it were one long row, in which each tap is a constant offset:
//
//     plane     | row 0: columns + halo | row 1 | ... | rows of the halo |         the *pitch* is columns + halo
//     result    | row 0: columns, junk  | row 1 | ...
//
// With a stride, each remainder of the rows and of the columns has a plane of its own, so that the kernel's pixels are
// contiguous. So does each tap along the depth of a volume. The copies take any strides, so they absorb a transpose
// from channels-first before the layer, and one back after it. A pool whose input and output are planes already may
// need no copy: see DirectPool.hpp.
#include "backends/common/Denormals.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/conv/DirectPool.hpp"
#include "backends/cpu/workloads/conv/Phases.hpp"
#include "backends/cpu/workloads/conv/PlanarChoice.hpp"
#include "backends/cpu/workloads/movement/GridCopy.hpp"

#include <numeric>
#include <tuple>

namespace ulna::cpu
{
namespace
{

/// How one axis of a window lies in the planes.
struct PlaneAxis
{
    PlaneAxis() = default;
    explicit PlaneAxis(const WindowAxis& window)
        : planes(std::min(window.size, window.stride / std::gcd(window.stride, window.dilation))),
          halo(window.size > 0 ? (window.Extent() - 1) / window.stride : 0)
    {}

    /// Tap t reads plane t % planes, whose remainder is that of the tap of its number.
    Size planes = 1;
    Size halo = 0;
    Size block = 1; ///< The most outputs in one.
};

/// The places [begin, end) of a plane that lie inside the image, along one axis.
struct Inside
{
    /// Place i of `count` is at first + i * stride.
    Inside(const WindowRows::Axis& axis, Size first, Size count)
        : begin(std::min(DivideUp(std::max<Size>(-first, 0), axis.window.stride), count)),
          end(std::clamp(DivideUp(std::max<Size>(axis.inputSize - first, 0), axis.window.stride), begin, count)),
          position(first + begin * axis.window.stride)
    {}

    Size begin;
    Size end;
    Size position; ///< Of the first, in the image.
};

/// Whether two phases slide the same windows over the image, as all do where the filter's size is the stride.
bool SharePlanes(const Phase& a, const Phase& b)
{
    const auto geometryOf = [](const PhaseAxis& axis) {
        const WindowAxis& window = axis.rows.window;
        return std::tuple(window.size, window.stride, window.dilation, window.padBefore, axis.rows.outputSize);
    };
    return std::ranges::equal(a.axes, b.axes, {}, geometryOf, geometryOf);
}

std::size_t HeadOf(const Layer& layer) { return PartsOf(layer)[0].GetKind() == LayerKind::Transpose ? 1 : 0; }

class PlanarWorkload final : public CpuWorkload
{
public:
    explicit PlanarWorkload(const Setup& setup) : PlanarWorkload(setup, FusedOp(setup.op.whole, HeadOf(setup.op.whole)))
    {}

private:
    /// One phase of a transposed convolution, or else the whole layer.
    struct Pass
    {
        const Phase* phase = nullptr;
        PlaneAxis y;
        PlaneAxis x;
        Size pitch = 0;
        Size planeFloats = 0;
        Size planesEach = 0; ///< Of a channel.
        Size weightsOffset = 0;
        std::vector<Size> offsets; ///< Of each step of the depth, from a group's first plane.
    };

    /// Some output pixels of one pass, in some groups.
    struct Block
    {
        Size image;
        Size z;
        Size y;
        Size rows;
        Size x;
        Size columns;
        Size group;
        Size groups;
    };

    PlanarWorkload(const Setup& setup, const FusedOp& op)
        : CpuWorkload(setup), m_Head(HeadOf(op.whole)), m_HasPlanarOutput(!op.IsLast()), m_Epilogue(op.epilogue),
          m_Weights(op.Constant(1)), m_Bias(op.Constant(2)), m_FlushRule(op)
    {
        if (const auto* pooling = op.head.As<PoolingDescriptor>())
        {
            m_Averages = pooling->function == PoolingFunction::Average;
            m_Kernel = m_Averages ? m_Kernels.sumOfPlanes : m_Kernels.maxOfPlanes;
            m_Padding = m_Averages ? 0 : NoEpilogue.low;
            return;
        }
        m_Phases.emplace(op);
        PackInputsFrom(op, 1);
    }

    bool Adapt(const Layer& layer) override
    {
        const Layer& head = PartsOf(layer)[m_Head];
        const TensorShape& input = head.GetInputs()[0].info.GetShape();
        const TensorShape& output = head.GetOutputs()[0].info.GetShape();
        if (m_Phases && !m_Phases->Adapt(head, m_Weights->GetInfo().GetShape()))
            return false;
        for (unsigned axis = 0; !m_Phases && axis < 2; ++axis)
            m_Pool.axes[axis + 1].rows = {WindowAlong(head, axis), input[axis + 1], 0, output[axis + 1]};
        m_Groups = m_Phases ? m_Phases->Groups() : input[3];
        m_Channels = m_Phases ? m_Phases->Channels() : 1;
        m_Filters = m_Phases ? m_Phases->Columns() : 1;
        if (!m_Phases)
        {
            const bool hasPlanes = (m_Head > 0 && m_HasPlanarOutput) || m_Groups == 1;
            m_SuitsDirectPool = hasPlanes && DirectPool::Suits(m_Pool.axes[2].rows, m_Kernels);
            m_KernelName = m_Averages ? "planar average pool" : "planar max pool";
            m_KernelName += m_SuitsDirectPool ? ", direct" : "";
        }
        // Interleaved pixels are copied a cache line at a time.
        const Size line = CacheLineBytes / FloatSize;
        m_GroupsAtOnce =
            m_Head > 0 && m_HasPlanarOutput && !m_Averages ? 1 : std::min(DivideUp(line, m_Channels), m_Groups);

        m_Passes.resize(m_Phases ? m_Phases->All().size() : 1);
        m_WeightFloats = m_Groups * m_Filters;
        Size scratch = 0;
        for (std::size_t k = 0; k < m_Passes.size(); ++k)
        {
            Pass& pass = m_Passes[k];
            LayPlanes(pass, m_Phases ? m_Phases->All()[k] : m_Pool);
            pass.weightsOffset = m_WeightFloats;
            m_WeightFloats += m_Groups * m_Filters * std::ssize(pass.offsets);
            scratch = std::max(scratch, (m_GroupsAtOnce + m_Averages) * PlanesOfGroup(pass) * pass.planeFloats);
        }
        ReserveThreadScratch(scratch * FloatSize);
        return true;
    }

    Size PlanesOfGroup(const Pass& pass) const { return m_Channels * pass.planesEach + m_Filters; }

    void LayPlanes(Pass& pass, const Phase& phase) const
    {
        const auto& [z, y, x] = phase.axes;
        pass.phase = &phase;
        pass.y = PlaneAxis(y.rows.window);
        pass.x = PlaneAxis(x.rows.window);
        pass.planesEach = z.rows.window.size * pass.y.planes * pass.x.planes;

        // One group's planes stay in L1, and those that are copied together in L2, unless blocks would then be tiny.
        const CpuModel& cpu = GetCpuModel();
        const Size bytesEach = PlanesOfGroup(pass) * FloatSize;
        const Size pixels =
            std::max(std::min(cpu.l1Bytes / 2 / bytesEach, cpu.l2Bytes / 8 / (bytesEach * m_GroupsAtOnce)),
                     16 * m_Kernels.lanes);
        const auto cutEvenly = [](Size size, Size most) { return DivideUp(size, DivideUp(size, most)); };
        const Size leastRows = std::clamp<Size>(4 * pass.y.halo, 1, y.rows.outputSize);
        pass.x.block =
            cutEvenly(x.rows.outputSize, std::max({2 * pixels / leastRows, 4 * pass.x.halo, 16 * m_Kernels.lanes}));
        pass.y.block = cutEvenly(y.rows.outputSize, std::max(pixels / pass.x.block, leastRows));
        pass.pitch = pass.x.block + pass.x.halo;
        // An odd number of cache lines, so that the planes fall into different sets. One is spare, for the last vector.
        const Size line = CacheLineBytes / FloatSize;
        pass.planeFloats = ((DivideUp((pass.y.block + pass.y.halo) * pass.pitch, line) + 1) | 1) * line;

        pass.offsets.clear();
        const auto shiftOf = [](const WindowAxis& window, Size tap) { return tap * window.dilation / window.stride; };
        for (Size tapZ = 0; tapZ < z.rows.window.size; ++tapZ)
        {
            for (Size tapY = 0; tapY < y.rows.window.size; ++tapY)
            {
                for (Size tapX = 0; tapX < x.rows.window.size; ++tapX)
                {
                    const Size plane =
                        (tapZ * pass.y.planes + tapY % pass.y.planes) * pass.x.planes + tapX % pass.x.planes;
                    const Size shift = shiftOf(y.rows.window, tapY) * pass.pitch + shiftOf(x.rows.window, tapX);
                    for (Size c = 0; c < m_Channels; ++c)
                        pass.offsets.push_back((c * pass.planesEach + plane) * pass.planeFloats + shift);
                }
            }
        }
    }

    /// The biases come first. Then each pass has [groups, depth, filters].
    void PackWeights() override
    {
        m_FlushRule.Configure(GetWeightStore());
        if (!m_Phases)
            return;
        m_Packed = Pack(
            {m_Weights, m_Bias}, "planar " + m_Phases->Packing(), m_WeightFloats * FloatSize, [this](void* memory) {
                auto* packed = static_cast<float*>(memory);
                std::fill_n(packed, m_Groups * m_Filters, 0.0F);
                if (m_Bias)
                    std::copy_n(static_cast<const float*>(m_Bias->Read().get()), m_Groups * m_Filters, packed);
                const std::shared_ptr<const void> all = m_Weights->Read();
                for (const Pass& pass : m_Passes)
                {
                    const std::vector<std::byte> taps = m_Phases.value().SelectTaps(*pass.phase, all.get(), FloatSize);
                    const Size depth = std::ssize(pass.offsets);
                    if (depth > 0)
                        CopyGrid(m_Kernels, packed + pass.weightsOffset, reinterpret_cast<const float*>(taps.data()),
                                 {{{m_Filters, 1, depth},
                                   {depth, m_Filters, 1},
                                   {m_Groups, depth * m_Filters, depth * m_Filters}}});
                }
            });
    }

    void Configure() override
    {
        const unsigned rank = m_InputInfo.GetNumDimensions();
        const auto arrange = [rank](const ByteStrides& strides, bool isPlanar) {
            Strides arranged = {.image = strides[0], .channel = strides[isPlanar ? 1 : rank - 1]};
            std::copy_n(strides.begin() + (isPlanar ? 2 : 1), rank - 2, arranged.pixel.end() - (rank - 2));
            return arranged;
        };
        m_In = arrange(InputStrides(0, FloatSize), m_Head > 0);
        m_Out = arrange(OutputStrides(FloatSize), m_HasPlanarOutput);
        m_DirectPool.reset();
        const auto& [z, y, x] = m_Pool.axes;
        if (m_SuitsDirectPool && m_In.pixel[2] == 1 && m_Out.pixel[2] == 1)
            m_DirectPool = DirectPool{.averages = m_Averages,
                                      .images = m_InputInfo.GetShape()[0],
                                      .channels = m_Groups,
                                      .y = y.rows,
                                      .x = x.rows,
                                      .from = {m_In.image, m_In.channel, m_In.pixel[1]},
                                      .to = {m_Out.image, m_Out.channel, m_Out.pixel[1]}};
    }

    /// Writes `value` to the places of a plane that lie outside the image.
    static void PadPlane(float* plane, Size pitch, Size rows, Size columns, const Inside& y, const Inside& x,
                         float value)
    {
        std::fill(plane, plane + y.begin * pitch, value);
        // The padding of a row is a few pixels, so it is written column by column.
        for (Size k = 0, margin = columns - (x.end - x.begin); k < margin; ++k)
        {
            float* column = plane + (k < x.begin ? k : k - x.begin + x.end);
            for (Size row = y.begin, end = y.end; row < end; ++row)
                column[row * pitch] = value;
        }
        std::fill(plane + y.end * pitch, plane + rows * pitch, value);
    }

    /// Copies so many channels of a block's input, from `source` on. With no source, they are 1 inside the image.
    void FillPlanes(const Pass& pass, const Block& block, const float* source, Size channels, float* planes) const
    {
        static constexpr float one = 1;
        const auto& [z, y, x] = pass.phase->axes;
        const Size rows = block.rows + pass.y.halo;
        const Size columns = block.columns + pass.x.halo;
        const Size channelFloats = pass.planesEach * pass.planeFloats;
        const Strides from = source ? m_In : Strides{};
        const auto firstOf = [](const WindowAxis& window, Size index, Size plane) {
            return window.First(index) + plane * window.dilation % window.stride;
        };
        for (Size plane = 0; plane < pass.planesEach; ++plane, planes += pass.planeFloats)
        {
            const Size depth =
                z.rows.window.First(block.z) + plane / (pass.y.planes * pass.x.planes) * z.rows.window.dilation;
            const Inside down(y.rows, firstOf(y.rows.window, block.y, plane / pass.x.planes % pass.y.planes),
                              z.rows.IsInside(depth) ? rows : 0);
            const Inside across(x.rows, firstOf(x.rows.window, block.x, plane % pass.x.planes), columns);
            const bool isPadded = down.end - down.begin < rows || across.end - across.begin < columns;
            for (Size c = 0; isPadded && c < channels; ++c)
                PadPlane(planes + c * channelFloats, pass.pitch, rows, columns, down, across, m_Padding);
            if (down.begin == down.end || across.begin == across.end)
                continue;
            CopyGrid(m_Kernels, planes + down.begin * pass.pitch + across.begin,
                     (source ? source : &one) + depth * from.pixel[0] + down.position * from.pixel[1] +
                         across.position * from.pixel[2],
                     {{{across.end - across.begin, 1, x.rows.window.stride * from.pixel[2]},
                       {down.end - down.begin, pass.pitch, y.rows.window.stride * from.pixel[1]},
                       {channels, channelFloats, from.channel}}});
        }
    }

    /// With no input, the planes already hold the block's.
    void RunBlock(const Pass& pass, const Block& block, const float* input, float* output, float* planes) const
    {
        const Size groupFloats = m_Channels * pass.planesEach * pass.planeFloats;
        const Size depth = std::ssize(pass.offsets);
        const Size pixels = RoundUp((block.rows - 1) * pass.pitch + block.columns, m_Kernels.lanes);
        // An average has one more group, of ones, whose sums count each window's pixels.
        const Size groups = block.groups + m_Averages;
        float* results = planes + groups * groupFloats;
        if (input)
            FillPlanes(pass, block, input + block.image * m_In.image + block.group * m_Channels * m_In.channel,
                       block.groups * m_Channels, planes);
        if (m_Averages)
            FillPlanes(pass, block, nullptr, 1, planes + block.groups * groupFloats);
        const auto* packed = static_cast<const float*>(m_Packed.get());
        float* counts = results + block.groups * pass.planeFloats;
        const auto runGroup = [&](Size k, const float* divisors) {
            const Size filter = (block.group + k) * m_Filters;
            m_Kernel({.input = planes + k * groupFloats,
                      .offsets = pass.offsets.data(),
                      .depth = depth,
                      .weights = packed ? packed + pass.weightsOffset + filter * depth : nullptr,
                      .bias = packed ? packed + filter : nullptr,
                      .filters = m_Filters,
                      .output = results + k * m_Filters * pass.planeFloats,
                      .outputStride = pass.planeFloats,
                      .pixels = pixels,
                      .epilogue = m_Epilogue,
                      .divisors = divisors});
        };
        if (m_Averages)
        {
            runGroup(block.groups, nullptr);
            m_Kernels.unary.clamp({.rows = 1,
                                   .length = pixels,
                                   .output = counts,
                                   .outputStride = 0,
                                   .a = counts,
                                   .aStride = 0,
                                   .alpha = 1,
                                   .beta = NoEpilogue.high});
        }
        for (Size k = 0; k < block.groups; ++k)
            runGroup(k, m_Averages ? counts : nullptr);
        const auto& [z, y, x] = pass.phase->axes;
        CopyGrid(m_Kernels,
                 output + block.image * m_Out.image + (z.start + block.z * z.step) * m_Out.pixel[0] +
                     (y.start + block.y * y.step) * m_Out.pixel[1] + (x.start + block.x * x.step) * m_Out.pixel[2] +
                     block.group * m_Filters * m_Out.channel,
                 results,
                 {{{block.columns, x.step * m_Out.pixel[2], 1},
                   {block.rows, y.step * m_Out.pixel[1], pass.pitch},
                   {block.groups * m_Filters, m_Out.channel, pass.planeFloats}}});
    }

    void Run() const override
    {
        const DenormalMode mode(m_FlushRule.Flushes());
        const float* input = Input(0);
        float* output = Output();
        if (m_DirectPool)
            return m_DirectPool->Run(*this, input, output);
        const Size chunks = DivideUp(m_Groups, m_GroupsAtOnce);
        for (std::size_t first = 0, last = 0; first < m_Passes.size(); first = last)
        {
            const Pass& pass = m_Passes[first];
            while (last < m_Passes.size() && SharePlanes(*pass.phase, *m_Passes[last].phase))
                ++last;
            const std::array<PhaseAxis, 3>& axes = pass.phase->axes;
            const Size height = axes[1].rows.outputSize;
            const Size width = axes[2].rows.outputSize;
            const Size bands = DivideUp(height, pass.y.block);
            const Size pieces = DivideUp(width, pass.x.block);
            const Size blocks = m_InputInfo.GetShape()[0] * axes[0].rows.outputSize * bands * pieces;
            const Size stepsEach = static_cast<Size>(last - first) * m_Filters * std::ssize(pass.offsets) +
                                   PlanesOfGroup(pass) * m_Kernels.lanes / 2;
            const auto cycles = static_cast<double>(m_GroupsAtOnce * pass.planeFloats * stepsEach) /
                                static_cast<double>(m_Kernels.lanes);
            Split(blocks * chunks, cycles, [&](Size begin, Size end, unsigned thread) {
                for (Size index = begin; index < end; ++index)
                {
                    // Neighbouring tasks take neighbouring memory.
                    const Size group = (m_Head > 0 ? index / blocks : index % chunks) * m_GroupsAtOnce;
                    const Size place = m_Head > 0 ? index % blocks : index / chunks;
                    const Size x = place % pieces * pass.x.block;
                    const Size y = place / pieces % bands * pass.y.block;
                    const Size slice = place / pieces / bands;
                    const Block block = {slice / axes[0].rows.outputSize,
                                         slice % axes[0].rows.outputSize,
                                         y,
                                         std::min(pass.y.block, height - y),
                                         x,
                                         std::min(pass.x.block, width - x),
                                         group,
                                         std::min(m_GroupsAtOnce, m_Groups - group)};
                    for (std::size_t k = first; k < last; ++k)
                        RunBlock(m_Passes[k], block, k == first ? input : nullptr, output,
                                 ThreadScratch<float>(thread));
                }
            });
        }
    }

    /// In floats.
    struct Strides
    {
        Size image = 0;
        std::array<Size, 3> pixel = {}; ///< By depth, height and width.
        Size channel = 0;
    };

    const std::size_t m_Head; ///< Among the parts. It is 1 if the input is channels-first.
    const bool m_HasPlanarOutput;
    const Epilogue m_Epilogue;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    FlushRule m_FlushRule; ///< Of the head, which may not be the first part.
    void (*m_Kernel)(const PlaneRun&) = m_Kernels.convolvePlanes;
    bool m_Averages = false;
    float m_Padding = 0;
    std::optional<Phases> m_Phases; ///< Of a convolution.
    Phase m_Pool = {};
    bool m_SuitsDirectPool = false;
    std::optional<DirectPool> m_DirectPool; ///< Set if it suits, and the rows turn out to be contiguous.
    Size m_Groups = 0;
    // Of one group.
    Size m_Channels = 0;
    Size m_Filters = 0;
    Size m_GroupsAtOnce = 0;
    std::vector<Pass> m_Passes;
    Size m_WeightFloats = 0;
    std::shared_ptr<const void> m_Packed;
    Strides m_In;
    Strides m_Out;
};

const char* CheckPlanar(const Query& query)
{
    const Layer& layer = query.op.whole;
    const std::size_t head = HeadOf(layer);
    if (head == PartsOf(layer).size())
        return "it is only a transpose";
    const FusedOp op(layer, head);
    const bool hasPlanarOutput = !op.IsLast() && PartsOf(layer)[op.end].GetKind() == LayerKind::Transpose;
    if (head > 0 || hasPlanarOutput)
        return nullptr; // It was fused for this.
    if (!op.IsLast() || op.residualSlot || !SuitsPlanes(op.head, query.kernels))
        return "vectors across the channels are quicker";
    return op.head.GetKind() == LayerKind::Pooling ? nullptr : Phases::Refusal(op);
}

} // namespace

const WorkloadType workload::planar = {.check = CheckPlanar, .make = Make<PlanarWorkload>};

} // namespace ulna::cpu
