#include "Graph.hpp"

#include <ulna/Exceptions.hpp>
#include <ulna/backends/Reference.hpp>

#include <limits>

namespace ulna::tosa
{

std::int32_t TypeNumber(DataType type)
{
    switch (type)
    {
        case DataType::Boolean: return 1;
        case DataType::Signed8: return 3;
        case DataType::Signed16: return 4;
        case DataType::Signed32: return 5;
        case DataType::Float32: return 7;
        default: throw RuntimeException(std::string("a TOSA tensor cannot be ") + GetStorageName(type));
    }
}

const Node& Value::GetNode() const { return graph->GetNodes()[id]; }

Value Graph::Add(Node node)
{
    RequireWithinLevel(node.info);
    m_Nodes.push_back(std::move(node));
    return {this, m_Nodes.size() - 1};
}

Value Graph::AddConstant(DataType type, std::vector<double> numbers)
{
    const TensorInfo info({static_cast<unsigned>(numbers.size())}, type);
    return Add(
        {.op = Op::Const, .info = info, .read = [type, all = std::move(numbers)] { return MakeVector(type, all); }});
}

Value Graph::AddShape(const Sizes& sizes)
{
    const Value shape = AddConstant(DataType::Signed64, std::vector<double>(sizes.begin(), sizes.end()));
    m_Nodes.back().op = Op::ConstShape;
    return shape;
}

Value Emit(Op op, DataType type, const TensorShape& shape, Span<Value> inputs, std::vector<Field> attributes)
{
    Node node = {.op = op, .info = {shape, type}, .attributes = std::move(attributes)};
    for (const Value& input : inputs)
        node.inputs.push_back(input.id);
    return inputs[0].graph->Add(std::move(node));
}

Value Scalar(Value like, double number) { return like.graph->AddConstant(like.Type(), {number}); }

OwnedTensor MakeVector(DataType type, const std::vector<double>& numbers)
{
    const TensorShape shape = {static_cast<unsigned>(numbers.size())};
    OwnedTensor vector({shape, type});
    ComputeReference(ConvertDescriptor{type}, {ConstTensor({shape, DataType::Float64}, numbers)}, {vector});
    return vector;
}

void Refuse(const std::string& reason) { throw UnimplementedException(reason); }

std::int32_t WithinLevel(std::int64_t number, std::int64_t limit, const char* what)
{
    if (number > limit)
        Refuse(std::string("TOSA's level 8K allows a ") + what + " of up to " + std::to_string(limit) + ", not " +
               std::to_string(number));
    return static_cast<std::int32_t>(number);
}

void RequireWithinLevel(const TensorInfo& info)
{
    constexpr unsigned maxRank = 6;
    WithinLevel(info.GetNumDimensions(), maxRank, "rank");
    WithinLevel(static_cast<std::int64_t>(info.GetNumBytes()), std::numeric_limits<std::int32_t>::max(),
                "size in bytes");
    if (info.GetNumElements() == 0)
        Refuse("TOSA has no empty tensors");
}

} // namespace ulna::tosa
