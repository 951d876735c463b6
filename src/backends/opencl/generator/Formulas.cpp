#include "generator/Formulas.hpp"

#include "Text.hpp"

#include <ulna/backends/Reference.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ulna::opencl
{
namespace
{

// A comparison of vectors gives -1 where one of scalars gives 1, so `& 1` makes a bool of either.

const char* GetFloatFormula(UnaryFunction function)
{
    using enum UnaryFunction;
    switch (function)
    {
        case Clamp: return "CLAMP(a, {alpha}, {beta})";
        case LeakyRelu: return "a < 0.0f ? a * {alpha} : a";
        case HardSwish: return "a * DIVIDE(n, clamp(a + 3.0f, 0.0f, 6.0f), 6.0f)";
        case Sigmoid: return "SIGMOID(a)";
        // Some drivers' tanh stops one ULP short of 1.
        case Tanh: return "fabs(a) > 9.011f ? sign(a) : tanh(a)";
        case Abs: return "fabs(a)";
        case Neg: return "-a";
        case Exp: return "exp(a)";
        case Log: return "log(a)";
        case Sqrt: return "sqrt(a)";
        case Rsqrt: return "DIVIDE(n, 1.0f, sqrt(a))";
        case Gelu: return "a * (erfc(a * -M_SQRT1_2_F) * 0.5f)";
        case GeluTanh: return "a * SIGMOID(1.5957691216f * (a + 0.044715f * a * a * a))";
        case Elu: return "a < 0.0f ? {alpha} * expm1(a) : a";
        case Softplus: return "fmax(a, 0.0f) + log1p(exp(-fabs(a)))";
        case Erf: return "erf(a)";
        case Floor: return "floor(a)";
        case Ceil: return "ceil(a)";
        case Round: return "rint(a)";
        case Sign: return "isnan(a) ? a : sign(a)";
        case Sin: return "sin(a)";
        case Cos: return "cos(a)";
        case Silu: return "a * SIGMOID(a)";
        case HardSigmoid: return "CLAMP(a * {alpha} + {beta}, 0.0f, 1.0f)";
        case Tan: return "tan(a)";
        case Asin: return "asin(a)";
        case Acos: return "acos(a)";
        case Atan: return "atan(a)";
        case Sinh: return "sinh(a)";
        case Cosh: return "cosh(a)";
        case Asinh: return "asinh(a)";
        case Acosh: return "acosh(a)";
        case Atanh: return "atanh(a)";
        case ExpM1: return "expm1(a)";
        case Log1P: return "log1p(a)";
        default: return nullptr;
    }
}

const char* GetFloatFormula(BinaryFunction function)
{
    using enum BinaryFunction;
    switch (function)
    {
        case Add: return "a + b";
        case Sub: return "a - b";
        case Mul: return "a * b";
        case Div: return "DIVIDE(n, a, b)";
        case Max: return "MAXIMUM(a, b)";
        case Min: return "MINIMUM(a, b)";
        case SquaredDifference: return "(a - b) * (a - b)";
        case Prelu: return "a < 0.0f ? a * b : a";
        // OpenCL allows pow() an error even where the result is exactly representable, so the common exact cases avoid
        // it.
        case Pow:
            return "b == 1.0f ? a : b == 2.0f ? a * a : b == 3.0f ? a * a * a : "
                   "a == 2.0f && b == rint(clamp(b, -150.0f, 150.0f)) ? ldexp(a, CONVERT(int, n, b) - 1) : pow(a, b)";
        case Atan2: return "atan2(a, b)";
        case TruncatedMod: return "fmod(a, b)";
        case FloorMod: return "fmod(a, b) != 0.0f && (fmod(a, b) < 0.0f) != (b < 0.0f) ? fmod(a, b) + b : fmod(a, b)";
        // FloorDiv has no formula: a float32 quotient may round up to a whole number, which would make the result off
        // by one.
        default: return nullptr;
    }
}

/// Those that can fail, such as a division, are left to the CPU.
const char* GetIntegerFormula(BinaryFunction function)
{
    using enum BinaryFunction;
    switch (function)
    {
        case Add: return "WRAP({kind}, n, a, +, b)";
        case Sub: return "WRAP({kind}, n, a, -, b)";
        case Mul: return "WRAP({kind}, n, a, *, b)";
        case Max: return "max(a, b)";
        case Min: return "min(a, b)";
        case And: return "a & b";
        case Or: return "a | b";
        case Xor: return "a ^ b";
        default: return nullptr;
    }
}

const char* GetOperator(CompareFunction function)
{
    constexpr std::array operators = {"==", "!=", "<", "<=", ">", ">="};
    const auto index = static_cast<std::size_t>(function);
    return index < operators.size() ? operators[index] : nullptr;
}

/// Of a type of 8 or 16 bits.
std::pair<int, int> GetRange(DataType type)
{
    const int count = 1 << (8 * GetDataTypeSize(type));
    return GetTypeName(type)[0] == 'u' ? std::pair(0, count - 1) : std::pair(-count / 2, count / 2 - 1);
}

/// A tensor whose stored numbers count up from 0 and wrap around, with the type and quantization of `like`.
OwnedTensor CountUp(TensorInfo like, const TensorShape& shape)
{
    like.SetShape(shape);
    OwnedTensor tensor(like);
    const auto fill = [&](auto* first) { std::iota(first, first + like.GetNumElements(), 0); };
    if (GetDataTypeSize(like.GetDataType()) == 1)
        fill(static_cast<std::uint8_t*>(tensor.GetMemoryArea()));
    else
        fill(static_cast<std::uint16_t*>(tensor.GetMemoryArea()));
    return tensor;
}

/// Builds a lookup table of CpuRef's result for every stored value of one input, or for every pair of values of two. It
/// is indexed by their bits, read as unsigned.
Bytes Tabulate(const Layer& layer)
{
    const std::vector<Port>& ports = layer.GetInputs();
    const unsigned count = 1U << (8 * GetDataTypeSize(ports[0].info.GetDataType()));
    std::vector<OwnedTensor> inputs = {CountUp(ports[0].info, {count, 1})};
    if (ports.size() > 1)
        inputs.push_back(CountUp(ports[1].info, {1, count}));
    TensorInfo info = layer.GetOutputs()[0].info;
    info.SetShape({count, ports.size() > 1 ? count : 1});
    Bytes table(info.GetNumBytes());
    ComputeReference(layer.GetOperation(), std::vector<ConstTensor>(inputs.begin(), inputs.end()),
                     {Tensor(info, table.data())});
    return table;
}

/// Generates one layer's formula. Each Write method returns an empty string for a case that it does not support.
class FormulaWriter
{
public:
    FormulaWriter(const Layer& layer, Kernel& kernel, std::string prefix)
        : m_Layer(layer), m_Kernel(kernel), m_Prefix(std::move(prefix)), m_From(layer.GetInputs()[0].info),
          m_To(layer.GetOutputs()[0].info), m_Kind(GetRegisterType(m_From.GetDataType()))
    {}

    std::string Write()
    {
        if (const auto* unary = m_Layer.As<UnaryDescriptor>())
            return IsFloat(m_From)        ? WriteFloat(*unary)
                   : m_From.IsQuantized() ? WriteQuantized(*unary)
                                          : WritePlain(*unary);
        if (const auto* binary = m_Layer.As<BinaryDescriptor>())
            return m_From.IsQuantized() ? WriteQuantized(binary->function) : WriteUnquantized(binary->function);
        if (const auto* compare = m_Layer.As<CompareDescriptor>())
            return WriteCompare(compare->function);
        if (m_Layer.GetKind() == LayerKind::Select)
            return Format("CONVERT({}, n, a) != 0 ? b : c", m_To.GetDataType() == DataType::Signed64 ? "long" : "int");
        return WriteConvert();
    }

private:
    static bool IsFloat(const TensorInfo& info) { return IsFloatType(info.GetDataType()); }

    std::string Float(const char* name, float value)
    {
        m_Kernel.Float(m_Prefix + name, value);
        return m_Prefix + name;
    }

    std::string Int(const char* name, int value)
    {
        m_Kernel.Int(m_Prefix + name, value);
        return m_Prefix + name;
    }

    /// An input less its offset, as floats.
    std::string SubtractZeroPoint(const char* input, const TensorInfo& info)
    {
        return Format("CONVERT(float, n, {} - {})", input, Int(input, info.GetQuantizationOffset()));
    }

    std::string Quantize(const std::string& scaled) { return WriteQuantize(scaled, m_To, m_Kernel, m_Prefix); }

    /// Keeps the bits that the result's type has.
    std::string Narrow(const std::string& integers) const
    {
        return Format("CONVERT({}, n, CONVERT({}, n, {}))", GetRegisterType(m_To.GetDataType()),
                      GetTypeName(m_To.GetDataType()), integers);
    }

    std::string WriteFloat(const UnaryDescriptor& unary)
    {
        const char* formula = GetFloatFormula(unary.function);
        if (!formula)
            return {};
        const std::string alpha = std::strstr(formula, "{alpha}") ? Float("alpha", unary.alpha) : "";
        const std::string beta = std::strstr(formula, "{beta}") ? Float("beta", unary.beta) : "";
        return Format(formula, fmt::arg("alpha", alpha), fmt::arg("beta", beta));
    }

    std::string WritePlain(const UnaryDescriptor& unary) const
    {
        using enum UnaryFunction;
        switch (unary.function)
        {
            case Not: return m_From.GetDataType() == DataType::Boolean ? "a ^ 1" : Narrow("~a");
            case Neg: return Narrow(Format("WRAP({0}, n, ({0}s)(0), -, a)", m_Kind));
            case Abs: return Narrow(Format("AS({}, n, abs(a))", m_Kind));
            case Sign: return Format("clamp(a, ({0}s)(-1), ({0}s)(1))", m_Kind);
            default: return {};
        }
    }

    std::string WriteQuantized(const UnaryDescriptor& unary)
    {
        if (unary.function != UnaryFunction::Clamp || !m_From.IsTypeSpaceMatch(m_To))
            return GetFloatFormula(unary.function) ? WriteLookup() : "";
        const auto [least, greatest] = GetRange(m_To.GetDataType());
        const auto toStored = [&, low = least, high = greatest](double bound) {
            const double scaled = std::rint(bound / m_To.GetQuantizationScale());
            return static_cast<int>(std::clamp<double>(scaled + m_To.GetQuantizationOffset(), low, high));
        };
        const std::string low = Int("low", toStored(unary.alpha));
        // Oclgrind mishandles the overload of clamp() that has scalar bounds.
        return Format("clamp(a, (ints)({}), (ints)({}))", low, Int("high", toStored(unary.beta)));
    }

    std::string WriteUnquantized(BinaryFunction function) const
    {
        const char* formula = IsFloat(m_From) ? GetFloatFormula(function) : GetIntegerFormula(function);
        if (!formula)
            return {};
        return IsFloat(m_From) ? formula : Narrow(Format(formula, fmt::arg("kind", m_Kind)));
    }

    std::string WriteQuantized(BinaryFunction function)
    {
        if (function > BinaryFunction::Mul)
            return function <= BinaryFunction::Prelu ? WriteLookup() : "";
        const TensorInfo& second = m_Layer.GetInputs()[1].info;
        const std::string a = SubtractZeroPoint("a", m_From);
        const std::string b = SubtractZeroPoint("b", second);
        const float scaleA = m_From.GetQuantizationScale();
        const float scaleB = (function == BinaryFunction::Sub ? -1.0F : 1.0F) * second.GetQuantizationScale();
        const float scale = m_To.GetQuantizationScale();
        if (function == BinaryFunction::Mul)
            return Quantize(Format("{} * {} * {}", a, b, Float("ratio", scaleA * scaleB / scale)));
        const std::string ofA = Float("of_a", scaleA / scale);
        return Quantize(Format("{} * {} + {} * {}", a, ofA, b, Float("of_b", scaleB / scale)));
    }

    std::string WriteCompare(CompareFunction function)
    {
        if (!GetOperator(function))
            return {};
        if (m_From.IsQuantized() && !m_From.IsTypeSpaceMatch(m_Layer.GetInputs()[1].info))
            return WriteLookup();
        return Format("CONVERT(int, n, a {} b) & 1", GetOperator(function));
    }

    std::string WriteConvert()
    {
        if (m_From.IsQuantized())
        {
            const float scale = m_From.GetQuantizationScale();
            if (!m_To.IsQuantized() && !IsFloat(m_To))
                return {};
            const std::string scaled = SubtractZeroPoint("a", m_From);
            if (IsFloat(m_To))
                return Format("{} * {}", scaled, Float("scale", scale));
            return Quantize(Format("{} * {}", scaled, Float("ratio", scale / m_To.GetQuantizationScale())));
        }
        if (m_To.IsQuantized())
            return Quantize(Format("DIVIDE(n, CONVERT(float, n, a), {})", Float("scale", m_To.GetQuantizationScale())));
        if (IsFloat(m_To))
            return "CONVERT(float, n, a)";
        if (m_To.GetDataType() == DataType::Boolean)
            return Format("CONVERT(int, n, a != ({}s)(0)) & 1", m_Kind);
        // Drivers differ over NaN, whatever the specification says.
        return Narrow(IsFloat(m_From) ? Format("SATURATE({}, n, NOT_NAN(a))", GetTypeName(m_To.GetDataType())) : "a");
    }

    /// Uses a lookup table for the functions that CpuRef computes in double, which few GPUs support.
    std::string WriteLookup()
    {
        unsigned bits = 0;
        for (const Port& port : m_Layer.GetInputs())
            bits += 8 * GetDataTypeSize(port.info.GetDataType());
        if (bits > 16)
            return {};
        m_Kernel.Buffer(m_Prefix + "table", {m_To.GetDataType(), [layer = m_Layer] { return Tabulate(layer); }});
        const std::string index =
            m_Layer.GetInputs().size() > 1 ? "(a & 255) * 256 + (b & 255)" : Format("a & {}", (1 << bits) - 1);
        return Format("JOIN(LOOKUP_, n)({}table, {})", m_Prefix, index);
    }

    const Layer& m_Layer;
    Kernel& m_Kernel;
    std::string m_Prefix;
    const TensorInfo& m_From;
    const TensorInfo& m_To;
    const char* m_Kind; ///< The first input's register type.
};

} // namespace

const char* GetRegisterType(DataType type)
{
    return IsFloatType(type) ? "float" : type == DataType::Signed64 ? "long" : "int";
}

bool IsElementwise(LayerKind kind)
{
    using enum LayerKind;
    return kind == Unary || kind == Binary || kind == Compare || kind == Select || kind == Convert;
}

std::string RefuseFormula(const Layer& layer)
{
    const auto hasScales = [](const Port& port) { return port.info.HasMultipleQuantizationScales(); };
    if (std::ranges::any_of(layer.GetInputs(), hasScales) || hasScales(layer.GetOutputs()[0]))
        return "it takes one scale for each tensor";
    Kernel unused({}, {});
    if (WriteFormula(layer, unused, {}).empty())
        return Format("it has no kernel for this function of {}",
                      GetStorageName(layer.GetInputs()[0].info.GetDataType()));
    return {};
}

void AddFormulaMacros(Kernel& kernel)
{
    kernel.Define("CLAMP(x, low, high)", "((x) < (low) ? (floats)(low) : (x) > (high) ? (floats)(high) : (x))")
        .Define("NOT_NAN(x)", "(isnan(x) ? (floats)(0.0f) : (x))")
        .Define("SIGMOID(x)", "(1.0f / (1.0f + exp(-(x))))")
        // Signed overflow is undefined.
        .Define("WRAP(kind, n, a, op, b)", "AS(kind, n, AS(u##kind, n, a) op AS(u##kind, n, b))")
        .Define("LOOKUP_1(table, i)", "(int)table[i]");
    for (int n = 2; n <= 16; n *= 2)
        kernel.Define(Format("LOOKUP_{}(table, i)", n),
                      Format("(int{0})(LOOKUP_{1}(table, (i).lo), LOOKUP_{1}(table, (i).hi))", n, n / 2));
}

std::string WriteFormula(const Layer& layer, Kernel& kernel, const std::string& prefix)
{
    return FormulaWriter(layer, kernel, prefix).Write();
}

std::string WriteQuantize(const std::string& scaled, const TensorInfo& info, Kernel& kernel, const std::string& prefix)
{
    const auto [least, greatest] = GetRange(info.GetDataType());
    kernel.Float(prefix + "zero", static_cast<float>(info.GetQuantizationOffset()));
    return Format("CONVERT(int, n, clamp(rint(NOT_NAN({})) + {}zero, {}.0f, {}.0f))", scaled, prefix, least, greatest);
}

} // namespace ulna::opencl
