// TOSA's FlatBuffer, written by field number so that no build needs flatc.
#include "Serialize.hpp"

#include <flatbuffers/flatbuffers.h>

namespace ulna::tosa
{
namespace
{

using Offset = flatbuffers::Offset<void>;
using Offsets = std::vector<Offset>;
/// One field of a table: a byte, a word, or something that has been written before.
using Slot = std::variant<std::uint8_t, std::int32_t, Offset>;

class Writer
{
public:
    /// Every field is written, since the defaults of some are not 0.
    Writer() { m_Builder.ForceDefaults(true); }

    Offset String(const std::string& text) { return m_Builder.CreateString(text).Union(); }

    template <typename T>
    Offset Vector(const std::vector<T>& items)
    {
        return m_Builder.CreateVector(items).Union();
    }

    Offset Bytes(const OwnedTensor& tensor)
    {
        constexpr std::size_t alignment = 8;
        m_Builder.ForceVectorAlignment(tensor.GetNumBytes(), 1, alignment);
        return m_Builder.CreateVector(static_cast<const std::uint8_t*>(tensor.GetMemoryArea()), tensor.GetNumBytes())
            .Union();
    }

    /// The slots are by field number. A null offset leaves its field out.
    Offset Table(const std::vector<Slot>& slots)
    {
        const flatbuffers::uoffset_t start = m_Builder.StartTable();
        for (std::size_t k = 0; k < slots.size(); ++k)
        {
            const flatbuffers::voffset_t field =
                flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(k));
            if (const auto* byte = std::get_if<std::uint8_t>(&slots[k]))
                m_Builder.AddElement<std::uint8_t>(field, *byte, 0);
            else if (const auto* word = std::get_if<std::int32_t>(&slots[k]))
                m_Builder.AddElement<std::int32_t>(field, *word, 0);
            else
                m_Builder.AddOffset(field, std::get<Offset>(slots[k]));
        }
        return m_Builder.EndTable(start);
    }

    Offset Attributes(const std::vector<Field>& fields)
    {
        std::vector<Slot> slots;
        for (const Field& field : fields)
        {
            if (const auto* flag = std::get_if<bool>(&field))
                slots.emplace_back(std::uint8_t{*flag});
            else if (const auto* word = std::get_if<std::int32_t>(&field))
                slots.emplace_back(*word);
            else if (const auto* words = std::get_if<Integers>(&field))
                slots.emplace_back(Vector(*words));
            else
                slots.emplace_back(Bytes(std::get<OwnedTensor>(field)));
        }
        return Table(slots);
    }

    std::string Finish(Offset root)
    {
        m_Builder.Finish(root, "TOSA");
        return {reinterpret_cast<const char*>(m_Builder.GetBufferPointer()), m_Builder.GetSize()};
    }

private:
    flatbuffers::FlatBufferBuilder m_Builder;
};

/// A name for each node that goes into the file, and none for those that no output depends on.
std::vector<std::string> NameNodes(const Program& program)
{
    const std::deque<Node>& nodes = program.GetGraph().GetNodes();
    std::vector<std::string> names(nodes.size());
    for (std::size_t k = 0; k < program.GetInputs().size(); ++k)
        names[program.GetInputs()[k].node] = InputName(k);
    for (std::size_t k = 0; k < program.GetOutputs().size(); ++k)
        names[program.GetOutputs()[k].node] = OutputName(k);
    for (std::size_t id = nodes.size(); id-- > 0;)
    {
        for (const std::size_t input : nodes[id].inputs)
        {
            if (!names[id].empty() && names[input].empty())
                names[input] = "tensor_" + std::to_string(input);
        }
    }
    return names;
}

/// Checks that the file fits in a FlatBuffer. The builder only has an assertion for this.
void RequireFittingFile(const std::deque<Node>& nodes, const std::vector<std::string>& names)
{
    constexpr std::uint64_t mostForTables = 1024; // Of one node, with 64 inputs.
    std::uint64_t bytes = 0;
    for (std::size_t id = 0; id < nodes.size(); ++id)
        bytes += names[id].empty() ? 0 : mostForTables + (nodes[id].read ? nodes[id].info.GetNumBytes() : 0);
    if (bytes >= FLATBUFFERS_MAX_BUFFER_SIZE)
        Refuse("its weights do not fit the 2 GiB of a TOSA file");
}

Offset WriteBlock(Writer& writer, const Program& program)
{
    const std::deque<Node>& nodes = program.GetGraph().GetNodes();
    const std::vector<std::string> names = NameNodes(program);
    RequireFittingFile(nodes, names);
    Offsets written(nodes.size()); // The names.
    Offsets operators;
    Offsets tensors;
    Offsets shapes;
    for (std::size_t id = 0; id < nodes.size(); ++id)
    {
        if (names[id].empty())
            continue;
        const Node& node = nodes[id];
        const Offset name = written[id] = writer.String(names[id]);
        const Integers shape(node.info.GetShape().begin(), node.info.GetShape().end());
        const Offset data = node.read ? writer.Bytes(node.read()) : Offset();
        if (node.op == Op::ConstShape)
            shapes.push_back(writer.Table({name, /*rank*/ shape[0], data}));
        else
            tensors.push_back(writer.Table({name, writer.Vector(shape), TypeNumber(node.info.GetDataType()), data}));
        if (node.op == Op::Input)
            continue;
        Offsets inputs;
        for (const std::size_t input : node.inputs)
            inputs.push_back(written[input]);
        const auto op = static_cast<std::uint8_t>(node.op);
        operators.push_back(writer.Table({std::int32_t{op}, /*which attributes*/ op, writer.Attributes(node.attributes),
                                          writer.Vector(inputs), /*outputs*/ writer.Vector(Offsets{name})}));
    }
    const auto list = [&](const std::vector<Program::IoBinding>& bindings) {
        Offsets listed;
        for (const Program::IoBinding& binding : bindings)
            listed.push_back(written[binding.node]);
        return writer.Vector(listed);
    };
    return writer.Table({writer.String("main"), writer.Vector(operators), writer.Vector(tensors),
                         list(program.GetInputs()), list(program.GetOutputs()), writer.Vector(shapes)});
}

} // namespace

std::string InputName(std::size_t index) { return "input_" + std::to_string(index); }
std::string OutputName(std::size_t index) { return "output_" + std::to_string(index); }

std::string Serialize(const Program& program)
{
    Writer writer;
    const Offset version = writer.Table({/*major*/ 1, /*minor*/ 0, /*patch*/ 0, /*draft*/ std::uint8_t{false}});
    const Offset region = writer.Table({writer.String("main"), writer.Vector(Offsets{WriteBlock(writer, program)})});
    return writer.Finish(writer.Table({version, writer.Vector(Offsets{region})}));
}

} // namespace ulna::tosa
