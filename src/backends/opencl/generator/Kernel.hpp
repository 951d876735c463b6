// One launch of generated OpenCL C 1.2, as plain data. Nothing here calls OpenCL.
//
// A kernel's author gives the body. The signature is generated from the arguments, each of which the body knows by the
// name that it was added with. Kernels with equal text share one compiled program, so sizes should be arguments, and
// only what unrolls a loop or picks a type should be a Define(). No name from a model may enter the text.
//
// Every kernel can use these, where n is 1, 2, 4, 8 or 16 (or a macro for one) and `at` counts elements:
//
//     VEC(type, n)               float4, or float for 1
//     CONVERT(type, n, x)        convert_float4(x)
//     LOAD(n, buffer, at)        n elements of the buffer's type; floats if it holds halves. It needs no alignment.
//     STORE(n, x, buffer, at)    the reverse
//     buffer_T                   the type of one element as LOAD gives it
//     DIVIDE(n, a, b)            a / b of floats, rounded correctly, which `/` need not be
//     MAXIMUM(a, b), MINIMUM     of floats of one type; NaN if either is
//     ADD_TERM(T, sum, lost, x)  adds x to a float sum of any length. `lost` starts at 0, and carries what each
//                                addition has rounded away into the next (Kahan's summation).
//
// Any float32 buffer that is not scratch may hold halves, so reach those through LOAD and STORE alone. A multiply and
// an add are never contracted: ask for that with mad() or fma().
#pragma once

#include <ulna/Span.hpp>
#include <ulna/backends/Constant.hpp>
#include <ulna/backends/IWorkloadFactory.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace ulna::opencl
{

using Bytes = std::vector<std::byte>;

template <typename T>
Bytes ToBytes(const std::vector<T>& elements)
{
    const auto* first = reinterpret_cast<const std::byte*>(elements.data());
    return {first, first + elements.size() * sizeof(T)};
}

/// OpenCL C's name for how such elements are stored: "uchar". Null for a type that GpuAcc does not compute in.
const char* GetTypeName(DataType type);

/// One of a workload's tensors. Every offset within it fits an int.
struct Operand
{
    TensorInfo info;
    DataType stored = DataType::Float32; ///< The info's type, or Float16 where that stands in for Float32.
    PerAxis<int> strides = {};           ///< In elements, outermost first, and 0 along an axis of size 1.
    ConstantPtr constant = {};
    PortSide side = PortSide::Input;
    unsigned slot = 0; ///< Among the workload's handles.

    unsigned Rank() const { return info.GetNumDimensions(); }
    int Size(unsigned axis) const { return static_cast<int>(info.GetShape()[axis]); }
};

/// A read-only buffer that is filled before the first run.
struct Packed
{
    DataType type; ///< Of the elements that `pack` gives.
    /// Called at most once, after the layer has been destroyed, so it must capture by value. It may return no bytes.
    std::function<Bytes()> pack;
    /// If there are sources, the weight store shares the buffer among all users with the same sources and `packing`. So
    /// `packing` must name everything else that the bytes depend on: sizes, tiles, scales and zero points.
    std::vector<ConstantPtr> sources = {};
    std::string packing = {};
    /// Whether its float32 elements are rounded to float16. Use Site::usesHalves for weights, and false for
    /// multipliers.
    bool asHalves = false;
};

/// A range of the workload's scratch memory, which all its kernels share.
struct ScratchRange
{
    std::uint64_t offset; ///< In bytes, a multiple of 128.
    std::uint64_t bytes;
    unsigned elementSize;
};

/// Where a kernel reports a bad index. See Kernel::Fault().
struct FaultRecord
{
    std::function<std::string(int axis, std::int64_t index)> explain;
};

using Range = std::array<std::size_t, 3>;

class Kernel
{
public:
    struct Argument
    {
        std::string name;
        std::string type; ///< Of the value, or of a buffer's elements.
        std::variant<Bytes, Operand, Packed, ScratchRange, FaultRecord> value;
    };

    /// `name` is an identifier. It names the function, and the kernel in reports.
    Kernel(std::string name, std::string body) : m_Name(std::move(name)), m_Body(std::move(body)) {}

    /// A pointer to the tensor's first element. A constant is uploaded densely, once for each model.
    Kernel& Tensor(std::string name, const Operand& operand);
    Kernel& Buffer(std::string name, Packed packed);
    /// A pointer to `count` elements, `offset` bytes into the scratch. That is a multiple of 128.
    Kernel& Scratch(std::string name, DataType type, std::uint64_t offset, std::uint64_t count);
    /// Lets the body say FAULT(axis, index), which makes the run throw a RuntimeException with that explanation.
    Kernel& Fault(FaultRecord record);

    /// Throws UnimplementedException if the value does not fit.
    Kernel& Int(std::string name, std::int64_t value);
    /// An int2, int4, int8 or int16: the shortest that holds them, filled up with zeros.
    Kernel& Ints(std::string name, Span<int> values);
    template <std::size_t Size>
    Kernel& Ints(std::string name, const std::array<int, Size>& values)
    {
        return Ints(std::move(name), Span<int>(values.data(), Size));
    }
    Kernel& Float(std::string name, float value);

    /// `name` may have a macro's parameters, and `text` several lines.
    Kernel& Define(const std::string& name, const std::string& text);
    Kernel& Define(const std::string& name, std::int64_t value);
    /// Functions, which go after all the macros and before the kernel.
    Kernel& Prepend(const std::string& source);

    /// Launches this many independent work-items. The work-group size is chosen or tuned, and surplus items return
    /// before the body. Axis 0 should be the one along which adjacent items access adjacent memory.
    Kernel& Items(const Range& items);
    /// Launches this many work-groups of a fixed size, for a body with barriers. The size must be within Site::limits.
    Kernel& Groups(const Range& groups, const Range& size);

    const std::string& GetName() const { return m_Name; }
    const std::vector<Argument>& GetArguments() const { return m_Arguments; }
    const Range& GetItems() const { return m_Items; }
    /// All zeros unless it is fixed.
    const Range& GetGroupSize() const { return m_GroupSize; }
    /// The whole program. A buffer is two parameters, a cl_mem and a ulong offset in elements; and unless the group's
    /// size is fixed, the last is a uint4 of the items.
    std::string GetSource() const;

private:
    Kernel& AddBuffer(Argument argument);

    std::string m_Name;
    std::string m_Body;
    std::string m_Macros;
    std::string m_Functions;
    std::vector<Argument> m_Arguments;
    Range m_Items = {1, 1, 1};
    Range m_GroupSize = {};
};

} // namespace ulna::opencl
