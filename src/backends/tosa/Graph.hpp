// A TOSA 1.0 graph under construction. Every operator that Ulna uses has exactly one result, so a node stands for both
// the operator and its result.
#pragma once

#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>

#include <cstddef>
#include <deque>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace ulna::tosa
{

/// The numbers are those of the file format, where each also selects the operator's attribute table.
enum class Op : std::uint8_t
{
    Input = 0, ///< No operator: the caller gives the tensor.
    ArgMax = 1,
    AvgPool2d = 2,
    Conv2d = 3,
    Conv3d = 4,
    DepthwiseConv2d = 5,
    MatMul = 7,
    MaxPool2d = 8,
    TransposeConv2d = 10,
    Clamp = 11,
    Erf = 12,
    Sigmoid = 13,
    Tanh = 14,
    Add = 15,
    ArithmeticRightShift = 16,
    BitwiseXor = 19,
    IntDiv = 20,
    LogicalAnd = 21,
    LogicalLeftShift = 22,
    LogicalOr = 24,
    LogicalXor = 25,
    Maximum = 26,
    Minimum = 27,
    Mul = 28,
    Sub = 30,
    Table = 31,
    Abs = 32,
    BitwiseNot = 33,
    Ceil = 34,
    Clz = 35,
    Cos = 36,
    Exp = 37,
    Floor = 38,
    Log = 39,
    LogicalNot = 40,
    Negate = 41,
    Reciprocal = 42,
    Rsqrt = 43,
    Sin = 44,
    Select = 45,
    Equal = 46,
    Greater = 47,
    GreaterEqual = 48,
    ReduceAll = 49,
    ReduceAny = 50,
    ReduceMax = 51,
    ReduceMin = 52,
    ReduceProduct = 53,
    ReduceSum = 54,
    Concat = 55,
    Pad = 56,
    Reshape = 57,
    Reverse = 58,
    Slice = 59,
    Tile = 60,
    Transpose = 61,
    Gather = 62,
    Resize = 64,
    Cast = 65,
    Rescale = 66,
    Const = 67,
    Identity = 68,
    ConstShape = 75,
};

using Integers = std::vector<std::int32_t>;
using Sizes = std::vector<std::int64_t>;
/// One field of an operator's attributes. Enumerators are int32, and a tensor stands for its bytes.
using Field = std::variant<bool, std::int32_t, Integers, OwnedTensor>;

// Enumerators of attributes.
constexpr std::int32_t PropagateNaN = 1;
constexpr std::int32_t SingleRound = 1;
/// The format's number for a type.
std::int32_t TypeNumber(DataType type);

struct Node
{
    Op op = Op::Input;
    TensorInfo info; ///< Boolean, Signed8, Signed16, Signed32 or Float32; Signed64 for a shape.
    std::vector<std::size_t> inputs = {};
    std::vector<Field> attributes = {}; ///< By field number.
    /// A constant's elements. They are read only for a file, so asking whether a layer is supported reads no weights.
    std::function<OwnedTensor()> read = {};
};

class Graph;

/// The result of one node.
struct Value
{
    Graph* graph = nullptr;
    std::size_t id = 0;

    const Node& GetNode() const;
    DataType Type() const { return GetNode().info.GetDataType(); }
    const TensorShape& Shape() const { return GetNode().info.GetShape(); }
    unsigned Rank() const { return Shape().GetNumDimensions(); }
    unsigned Channels() const { return Shape()[Rank() - 1]; }
    bool IsConstant() const { return GetNode().op == Op::Const; }
};

class Graph
{
public:
    Graph() = default;
    /// Values point at their graph.
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;

    /// Refuses a tensor that exceeds the limits of TOSA's level 8K.
    Value Add(Node node);
    /// A vector of these numbers, which the type must be able to hold.
    Value AddConstant(DataType type, std::vector<double> numbers);
    Value AddShape(const Sizes& sizes);

    /// Each comes after its inputs.
    const std::deque<Node>& GetNodes() const { return m_Nodes; }

private:
    std::deque<Node> m_Nodes;
};

Value Emit(Op op, DataType type, const TensorShape& shape, Span<Value> inputs, std::vector<Field> attributes = {});
/// A scalar constant with the type of `like`, in the same graph.
Value Scalar(Value like, double number);
OwnedTensor MakeVector(DataType type, const std::vector<double>& numbers);

/// Throws the UnimplementedException that becomes a layer's reason for falling back.
[[noreturn]] void Refuse(const std::string& reason);
/// Refuses a `what` above the limit of level 8K.
std::int32_t WithinLevel(std::int64_t number, std::int64_t limit, const char* what);
void RequireWithinLevel(const TensorInfo& info);

} // namespace ulna::tosa
