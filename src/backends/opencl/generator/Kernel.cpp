#include "generator/Kernel.hpp"

#include "Text.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ulna::opencl
{
namespace
{

/// Gives vectors of one element the names that OpenCL C has for longer ones, so that one text serves every width.
constexpr const char* Prelude = R"(#pragma OPENCL FP_CONTRACT OFF
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define WIDE_1(name) name
#define WIDE_2(name) name##2
#define WIDE_4(name) name##4
#define WIDE_8(name) name##8
#define WIDE_16(name) name##16
#define WIDE_(name, n) WIDE_##n(name)
#define VEC(type, n) WIDE_(type, n)
#define CONVERT(type, n, x) JOIN(convert_, VEC(type, n))(x)
#define SATURATE(type, n, x) JOIN(convert_, JOIN(VEC(type, n), _sat))(x)
#define AS(type, n, x) JOIN(as_, VEC(type, n))(x)
#define vload1(zero, p) (*(p))
#define vstore1(x, zero, p) (*(p) = (x))
#define vload_half1 vload_half
#define vstore_half1_rte vstore_half_rte
#define LOAD_PLAIN(n, p) vload##n(0, p)
#define STORE_PLAIN(n, x, p) vstore##n(x, 0, p)
#define LOAD_HALF(n, p) vload_half##n(0, p)
#define STORE_HALF(n, x, p) vstore_half##n##_rte(x, 0, p)
#define LOAD(n, buffer, at) JOIN(buffer, _LOAD)(n, buffer + (at))
#define STORE(n, x, buffer, at) JOIN(buffer, _STORE)(n, x, buffer + (at))
#define MAXIMUM(a, b) ((a) > (b) || isnan(a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || isnan(a) ? (a) : (b))
#define ADD_TERM(T, sum, lost, x) do { \
    const T addend_ = (x) + lost, next_ = sum + addend_; \
    lost = addend_ - (next_ - sum); \
    lost = isfinite(lost) ? lost : (T)0.0f; \
    sum = next_; \
} while (0)
#ifdef EXACT_DIVISION
#define DIVIDE(n, a, b) ((VEC(float, n))(a) / (b))
#else
#define DIVIDE(n, a, b) JOIN(divide, n)((VEC(float, n))(a), (VEC(float, n))(b))
#define DEFINE_DIVIDE(n, T) T divide##n(T a, T b) \
    { const T q = a / b, better = q + fma(-q, b, a) / b; return isfinite(better) && q != 0.0f ? better : q; }
DEFINE_DIVIDE(1, float) DEFINE_DIVIDE(2, float2) DEFINE_DIVIDE(4, float4)
DEFINE_DIVIDE(8, float8) DEFINE_DIVIDE(16, float16)
#endif
)";

/// The first work-item to find a fault claims the record.
constexpr const char* FaultMacro = R"(do {
    if (atomic_cmpxchg(fault, 0, 1) == 0)
        vstore3((int3)(axis, (int)(index), (int)((long)(index) >> 32)), 0, fault + 1);
} while (0))";

bool IsWritten(const Kernel::Argument& argument)
{
    const auto* operand = std::get_if<Operand>(&argument.value);
    return operand ? operand->side == PortSide::Output : !std::holds_alternative<Packed>(argument.value);
}

} // namespace

const char* GetTypeName(DataType type)
{
    using enum DataType;
    switch (type)
    {
        case Float16: return "half";
        case Float32: return "float";
        case Boolean:
        case Unsigned8:
        case QAsymmU8: return "uchar";
        case Signed8:
        case QSymmS8:
        case QAsymmS8: return "char";
        case Signed16:
        case QSymmS16: return "short";
        case Unsigned16: return "ushort";
        case Signed32: return "int";
        case Signed64: return "long";
        default: return nullptr;
    }
}

Kernel& Kernel::AddBuffer(Argument argument)
{
    const bool holdsHalves = argument.type == "half";
    Define(argument.name + "_T", holdsHalves ? "float" : argument.type);
    Define(argument.name + "_LOAD", holdsHalves ? "LOAD_HALF" : "LOAD_PLAIN");
    Define(argument.name + "_STORE", holdsHalves ? "STORE_HALF" : "STORE_PLAIN");
    m_Arguments.push_back(std::move(argument));
    return *this;
}

Kernel& Kernel::Tensor(std::string name, const Operand& operand)
{
    return AddBuffer({std::move(name), GetTypeName(operand.stored), operand});
}

Kernel& Kernel::Buffer(std::string name, Packed packed)
{
    packed.asHalves &= packed.type == DataType::Float32;
    const char* type = GetTypeName(packed.asHalves ? DataType::Float16 : packed.type);
    return AddBuffer({std::move(name), type, std::move(packed)});
}

Kernel& Kernel::Scratch(std::string name, DataType type, std::uint64_t offset, std::uint64_t count)
{
    const unsigned size = GetDataTypeSize(type);
    return AddBuffer({std::move(name), GetTypeName(type), ScratchRange{offset, count * size, size}});
}

Kernel& Kernel::Fault(FaultRecord record)
{
    return AddBuffer({"fault", "int", std::move(record)}).Define("FAULT(axis, index)", FaultMacro);
}

Kernel& Kernel::Int(std::string name, std::int64_t value)
{
    if (!std::in_range<std::int32_t>(value))
        throw UnimplementedException(Format("GpuAcc counts in 32 bits, and {}'s {} is {}", m_Name, name, value));
    m_Arguments.push_back({std::move(name), "int", ToBytes<std::int32_t>({static_cast<std::int32_t>(value)})});
    return *this;
}

Kernel& Kernel::Ints(std::string name, Span<int> values)
{
    std::vector<std::int32_t> lanes(values.begin(), values.end());
    lanes.resize(std::max<std::size_t>(std::bit_ceil(lanes.size()), 2));
    m_Arguments.push_back({std::move(name), Format("int{}", lanes.size()), ToBytes(lanes)});
    return *this;
}

Kernel& Kernel::Float(std::string name, float value)
{
    m_Arguments.push_back({std::move(name), "float", ToBytes<float>({value})});
    return *this;
}

Kernel& Kernel::Define(const std::string& name, const std::string& text)
{
    m_Macros += "#define " + name + " ";
    for (const char character : text)
        m_Macros += character == '\n' ? std::string_view(" \\\n") : std::string_view(&character, 1);
    m_Macros += " \n";
    return *this;
}

Kernel& Kernel::Define(const std::string& name, std::int64_t value) { return Define(name, std::to_string(value)); }

Kernel& Kernel::Prepend(const std::string& source)
{
    m_Functions += source + "\n";
    return *this;
}

Kernel& Kernel::Items(const Range& items)
{
    m_Items = items;
    m_GroupSize = {};
    return *this;
}

Kernel& Kernel::Groups(const Range& groups, const Range& size)
{
    m_Items = {groups[0] * size[0], groups[1] * size[1], groups[2] * size[2]};
    m_GroupSize = size;
    return *this;
}

std::string Kernel::GetSource() const
{
    std::string parameters;
    std::string opening;
    for (const Argument& argument : m_Arguments)
    {
        parameters += parameters.empty() ? "\n    " : ",\n    ";
        if (std::holds_alternative<Bytes>(argument.value))
        {
            parameters += Format("const {} {}", argument.type, argument.name);
            continue;
        }
        // Tensors share the arena's buffer, but `restrict` is still valid because their elements do not overlap.
        parameters += Format("global {0}{1}* restrict {2}, const ulong {2}_offset", IsWritten(argument) ? "" : "const ",
                             argument.type, argument.name);
        opening += Format("    {0} += {0}_offset;\n", argument.name);
    }
    std::string attribute;
    if (m_GroupSize[0] > 0)
        attribute = Format("__attribute__((reqd_work_group_size({}, {}, {})))\n", m_GroupSize[0], m_GroupSize[1],
                           m_GroupSize[2]);
    else
    {
        parameters += ",\n    const uint4 all_items";
        opening += "    if (get_global_id(0) >= all_items.x || get_global_id(1) >= all_items.y || "
                   "get_global_id(2) >= all_items.z)\n        return;\n";
    }
    return Format("{}{}{}kernel {}void ulna_{}({})\n{{\n{}{}\n}}\n", Prelude, m_Macros, m_Functions, attribute, m_Name,
                  parameters, opening, m_Body);
}

} // namespace ulna::opencl
