#include "backends/cpu/workloads/elementwise/BlockFunctions.hpp"

#include "backends/cpu/workloads/elementwise/RowBlocks.hpp"

#include <cmath>
#include <numeric>

namespace ulna::cpu
{
namespace
{

/// For a Convert between bytes, which is quicker by arithmetic than by table, unless that would overflow.
std::optional<ByteArithmetic> RescalingOf(const Layer& layer)
{
    const TensorInfo& from = layer.GetInputs()[0].info;
    const TensorInfo& to = layer.GetOutputs()[0].info;
    const float factor = from.GetQuantizationScale() / to.GetQuantizationScale();
    if (layer.GetKind() == LayerKind::Convert && std::abs(factor) < 0x1p22F)
        return ByteArithmetic{CodingOf(from), {}, factor, 0, {CodingOf(to)}};
    return std::nullopt;
}

} // namespace

Function FunctionOf(const Layer& layer)
{
    const auto* unary = layer.As<UnaryDescriptor>();
    const auto* binary = layer.As<BinaryDescriptor>();
    if (unary && unary->function == UnaryFunction::Log && layer.GetOperation().IsStrict())
        return {.name = "strict log", .unary = &UnaryKernels::strictLog, .cycles = 150};
    return unary ? FindFunction(unary->function) : binary ? FindFunction(binary->function) : Function{};
}

bool ConvertsBytes(const Layer& layer)
{
    if (layer.GetKind() != LayerKind::Convert)
        return false;
    const auto leads = [](const TensorInfo& floats, const TensorInfo& bytes) {
        const DataType type = bytes.GetDataType();
        return floats.GetDataType() == DataType::Float32 &&
               (IsQuantizedByte(bytes) || type == DataType::Unsigned8 || type == DataType::Signed8);
    };
    const TensorInfo& input = layer.GetInputs()[0].info;
    const TensorInfo& output = layer.GetOutputs()[0].info;
    return leads(input, output) || leads(output, input);
}

ByteConversion::ByteConversion(const IntegerKernels& integers, const Layer& layer)
    : m_MakesBytes(layer.GetInputs()[0].info.GetDataType() == DataType::Float32),
      m_Quantizer(integers, IntegerSideOf(layer)), m_Scale(IntegerSideOf(layer).GetQuantizationScale())
{
    const TensorInfo& output = layer.GetOutputs()[0].info;
    if (m_MakesBytes && !output.IsQuantized())
        m_Cast =
            output.GetDataType() == DataType::Signed8 ? integers.masks.float32.toInt8 : integers.masks.float32.toUint8;
}

void ByteConversion::operator()(const RowBlock& block) const
{
    auto* bytes = reinterpret_cast<Byte*>(block.output);
    if (!m_MakesBytes)
        m_Quantizer.Read(block.rows, block.length, {block.output, block.outputStride},
                         {reinterpret_cast<const Byte*>(block.a), block.aStride}, m_Scale);
    else if (!m_Cast)
        m_Quantizer.Write(block.rows, block.length, {bytes, block.outputStride}, {block.a, block.aStride}, m_Scale);
    for (Size r = 0; m_Cast && r < block.rows; ++r)
    {
        const MaskInput row = {block.a + r * block.aStride, false};
        m_Cast(bytes + r * block.outputStride, &row, block.length);
    }
}

FloatFunction::FloatFunction(const Kernels& kernels, const IntegerKernels& integers, Span<Layer> layers)
    : operands{0, layers[0].GetInputs().size() - 1}, m_Lanes(kernels.lanes)
{
    if (ConvertsBytes(layers[0]))
    {
        m_Name = m_Conversion.emplace(integers, layers[0]).GetName();
        m_Cycles = 4;
        return;
    }
    if (const auto* reduce = layers[0].As<ReduceDescriptor>())
    {
        const Reduction kind = reduce->function == ReduceFunction::Max   ? Reduction::Max
                               : reduce->function == ReduceFunction::Min ? Reduction::Min
                                                                         : Reduction::Sum;
        m_Name = "reduce";
        m_Kernel =
            reduce->function == ReduceFunction::Mean ? kernels.averageRows : kernels.reduceRows[static_cast<int>(kind)];
        m_Cycles = 2;
        return;
    }
    const Function function = FunctionOf(layers[0]);
    m_Name = function.name;
    m_Kernel = function.unary ? kernels.unary.*function.unary : kernels.binary.*function.binary;
    m_Cycles = function.cycles;
    if (const auto* unary = layers[layers.size() - 1].As<UnaryDescriptor>())
    {
        m_Alpha = unary->alpha;
        m_Beta = unary->beta;
    }
}

void FloatFunction::operator()(RowBlock&& block) const
{
    constexpr Size manyRows = 32;
    constexpr Size longEnough = 128;
    if (m_Conversion)
        return (*m_Conversion)(block);
    block.alpha = m_Alpha;
    block.beta = m_Beta;
    if (operands[1] == 0 || block.rows < manyRows || block.length >= longEnough || block.aIsScalar)
        return m_Kernel(block);
    // The joined row is a whole number of vectors.
    const Size copies = RoundUp(DivideUp(longEnough, block.length), m_Lanes / std::gcd(m_Lanes, block.length));
    block.rows < 2 * copies ? m_Kernel(block) : RunWithRowsJoined(block, copies, m_Kernel);
}

Float16Function::Float16Function(const Kernels& kernels, const IntegerKernels& integers, Span<Layer> layers)
    : m_Wide(kernels, integers, layers), m_Kernels(*kernels.float16)
{
    const BinaryKernels& binary = kernels.binary;
    for (const auto& [wide, own] : {std::pair(kernels.unary.clamp, m_Kernels.clamp),
                                    {binary.add, m_Kernels.add},
                                    {binary.sub, m_Kernels.sub},
                                    {binary.mul, m_Kernels.mul},
                                    {binary.max, m_Kernels.max},
                                    {binary.min, m_Kernels.min}})
        m_Kernel = wide == m_Wide.m_Kernel ? own : m_Kernel;
}

void Float16Function::operator()(Float16Rows block) const
{
    block.alpha = m_Wide.m_Alpha;
    block.beta = m_Wide.m_Beta;
    if (m_Kernel)
        return m_Kernel(block);
    constexpr Size piece = 512;
    std::array<float, piece> a; // Only what is written is read.
    std::array<float, piece> b;
    std::array<float, piece> results;
    for (Size r = 0; r < block.rows; ++r)
    {
        for (Size first = 0; first < block.length; first += piece)
        {
            const Size count = std::min(piece, block.length - first);
            const auto widen = [&](const Float16* row, bool isScalar, float* to) {
                m_Kernels.widen(isScalar ? row : row + first, to, isScalar ? 1 : count);
            };
            widen(block.a + r * block.aStride, block.aIsScalar, a.data());
            if (m_Wide.operands[1] > 0)
                widen(block.b + r * block.bStride, block.bIsScalar, b.data());
            m_Wide({1, count, results.data(), 0, a.data(), 0, b.data(), 0, block.aIsScalar, block.bIsScalar});
            m_Kernels.narrow(results.data(), block.output + r * block.outputStride + first, count);
        }
    }
}

ByteFunction::ByteFunction(const Kernels& /*kernels*/, const IntegerKernels& integers, Span<Layer> layers)
    : operands{0, layers[0].GetInputs().size() - 1}, m_Integers(integers)
{
    const Layer& head = layers[0];
    const std::optional<ByteArithmetic> rescaling = RescalingOf(head);
    if (!rescaling && HasTable(head))
    {
        operands.fill(1 - FindConstantElement(head).value_or(1));
        m_Table = TableOf(layers);
        m_Clamp = AsClamp(*m_Table, CodingOf(head.GetOutputs()[0].info));
        m_Name = m_Clamp ? "int8 clamp" : "int8 table";
        return;
    }
    const BinaryFunction function = rescaling ? BinaryFunction::Add : head.As<BinaryDescriptor>()->function;
    const bool picks = PicksBytes(head);
    m_Kernel = rescaling                         ? integers.rescale
               : picks                           ? integers.extreme[function == BinaryFunction::Max]
               : function == BinaryFunction::Mul ? integers.multiply
                                                 : integers.add;
    m_Name = rescaling                         ? "int8 rescale"
             : picks                           ? "int8 extreme"
             : function == BinaryFunction::Mul ? "int8 mul"
                                               : "int8 add";
    m_Terms.result = {CodingOf(head.GetOutputs()[0].info)};
    m_Terms = (rescaling ? rescaling : ArithmeticOf(head)).value_or(m_Terms);
    if (layers.size() == 1)
        return;
    const ByteTable table = TableOf({layers.begin() + 1, layers.size() - 1});
    if (const auto clamp = AsClamp(table, m_Terms.result.coding))
        m_Terms.result = *clamp;
    else
        m_Table = table;
}

void ByteFunction::operator()(ByteRows block) const
{
    if (m_Kernel)
    {
        // The kernels repeat only their second operand.
        ByteArithmetic terms = m_Terms;
        if (block.aIsScalar && operands[1] > 0)
        {
            std::swap(block.a, block.b);
            std::swap(block.aStride, block.bStride);
            std::swap(block.aIsScalar, block.bIsScalar);
            std::swap(terms.a, terms.b);
            if (m_Kernel == m_Integers.add)
                std::swap(terms.factorA, terms.factorB);
        }
        const auto kernel = [&](const ByteRows& rows) { m_Kernel(rows, terms); };
        const Size copies = block.rows < 16 ? 0 : std::min(MaxJoinedLength / block.length, block.rows / 4);
        copies < 4 ? kernel(block) : RunWithRowsJoined(block, copies, kernel);
        block.a = block.output;
        block.aStride = block.outputStride;
    }
    if (m_Clamp)
        m_Integers.clamp(block, *m_Clamp);
    else if (m_Table)
        m_Integers.lookUp(block, *m_Table);
}

} // namespace ulna::cpu
