#include "readers/armnn/Reader.hpp"

#include "readers/armnn/file/ModelFile.hpp"
#include "readers/armnn/file/Schema.hpp"
#include "readers/armnn/ops/LowerNetwork.hpp"
#include "readers/flatbuffer/Skimmer.hpp"

namespace ulna::armnn_file
{
namespace
{

using armnn::layers::LayerGraph;

class ArmnnFrontEnd final : public FrontEnd
{
public:
    explicit ArmnnFrontEnd(const platform::Bytes& bytes) : m_Graph(std::make_shared<LayerGraph>(ParseFile(bytes)))
    {
        auto [inputs, outputs, lower] = MakeProgram(m_Graph, NameSlots(*m_Graph));
        m_Program = MakeSimpleProgram(std::move(inputs), std::move(outputs), std::move(lower));
        const std::vector<bool> needed = m_Graph->FindNeeded();
        for (std::size_t k = 0; k < needed.size(); ++k)
        {
            if (needed[k] && m_Graph->layers[k].spec.type == armnn::LayerType::StandIn)
                NoteUnsupported("StandIn (it holds the place of an operator that Arm NN lacks)",
                                m_Graph->layers[k].spec.name);
        }
    }

    const LayerGraph& GetLayers() const { return *m_Graph; }

private:
    std::shared_ptr<const LayerGraph> m_Graph;
};

} // namespace

bool Recognise(const platform::Bytes& file)
{
    // A FlatBuffer starts with the offset of its root table, and then its identifier if it has one. A builder puts the
    // root first, after at most the root's vtable and some padding.
    constexpr std::uint32_t furthestRoot = 64;
    std::array<unsigned char, 8> start = {};
    if (file.size < start.size())
        return false;
    std::memcpy(start.data(), file.data.get(), start.size());
    std::uint32_t root = 0;
    std::memcpy(&root, start.data(), sizeof root);
    const bool hasIdentifier =
        root > sizeof root && std::all_of(start.begin() + 4, start.end(), [](int c) { return c >= ' ' && c <= '~'; });
    return root >= sizeof root && root <= furthestRoot && root % sizeof root == 0 &&
           (!hasIdentifier || std::memcmp(&start[4], "ARMN", 4) == 0);
}

std::vector<platform::ByteRange> FindWeights(platform::FileImage& file)
{
    namespace schema = armnn::schema;
#define X(Type, Descriptor, member, code) {member, schema::GetConstantFields(armnn::LayerType::Type)},
    static const std::map<int, schema::ConstantFields> fields = {ARMNN_FILE_LAYERS(X)};
#undef X
    const flatbuffer::Skimmer skimmer(file);
    const auto readMember = [&](std::uint64_t table, unsigned field) {
        return skimmer.Read<std::uint8_t>(skimmer.Locate(table, field));
    };
    std::vector<platform::ByteRange> weights;
    skimmer.ForEachChild(skimmer.Child(skimmer.Follow(0), schema::graph::Layers), [&](std::uint64_t any) {
        const auto found = fields.find(readMember(any, schema::any_layer::Member));
        if (found == fields.end())
            return;
        const auto& [holder, first, order] = found->second;
        const std::uint64_t layer = skimmer.Child(any, schema::any_layer::Layer);
        const std::uint64_t tensors = holder < 0 ? layer : skimmer.Child(layer, static_cast<unsigned>(holder));
        for (std::size_t k = 0; k < order.size(); ++k)
        {
            const std::uint64_t tensor = skimmer.Child(tensors, static_cast<unsigned>(first) + k);
            const unsigned member = readMember(tensor, schema::constant::DataMember);
            if (member < 1 || member > schema::DataMembers)
                continue;
            const std::uint64_t data =
                skimmer.Child(skimmer.Child(tensor, schema::constant::Data), schema::WrappedVector);
            const platform::ByteRange range = skimmer.Elements(data, schema::GetElementSize(member));
            if (range.size >= platform::FileImage::PageBytes)
                weights.push_back(range);
        }
    });
    return weights;
}

std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file) { return std::make_unique<ArmnnFrontEnd>(file); }

const LayerGraph* GetLayers(const FrontEnd& frontEnd)
{
    const auto* own = dynamic_cast<const ArmnnFrontEnd*>(&frontEnd);
    return own ? &own->GetLayers() : nullptr;
}

} // namespace ulna::armnn_file
