#include "compat/armnn/serializer/Writer.hpp"

#include "compat/TableWriter.hpp"
#include "readers/armnn/file/Schema.hpp"

namespace armnn
{
namespace
{

using namespace layers;
using ulna::flatbuffer::TableWriter;
using Offset = TableWriter::Offset;

template <typename Enum>
std::optional<std::uint8_t> FindCode(Enum value)
{
    const std::vector<Enum> codes = schema::ListCodes<Enum>();
    const auto found = std::find(codes.rbegin(), codes.rend(), value);
    return found == codes.rend() ? std::nullopt : std::optional<std::uint8_t>(codes.rend() - found - 1);
}

/// Writes the fields that schema::ListFields() gives it.
class FieldWriter
{
public:
    explicit FieldWriter(TableWriter& table) : m_Table(table) {}

    template <typename... Fields>
    void operator()(const Fields&... fields)
    {
        ((Write(fields), ++m_Field), ...);
    }

private:
    void Write(schema::At at) { m_Field = at.field - 1; }
    template <typename T>
    void Write(const schema::Or<T>& given)
    {
        Write(given.field);
    }
    template <typename T>
    void Write(const T& field)
    {
        if constexpr (std::is_enum_v<T>)
        {
            const std::optional<std::uint8_t> code = FindCode(field);
            Require(code.has_value(), "its descriptor holds the unknown enumerator {}", static_cast<int>(field));
            m_Table.Scalar(m_Field, *code);
        }
        else if constexpr (std::is_arithmetic_v<T>)
            m_Table.Scalar(m_Field, field);
        else
            m_Table.Vector(m_Field, field);
    }
    /// Arm NN has no shapes without dimensions.
    void Write(const TensorShape& field)
    {
        m_Table.Vector(m_Field, field.GetNumDimensions() > 0 ? field : TensorShape{1});
    }
    void Write(const Margins& field)
    {
        std::vector<unsigned> numbers;
        for (const auto& [before, after] : field)
            numbers.insert(numbers.end(), {before, after});
        m_Table.Vector(m_Field, numbers);
    }

    TableWriter& m_Table;
    int m_Field = 0;
};

class FileWriter
{
public:
    std::string Write(const LayerGraph& graph)
    {
        std::vector<Offset> tables;
        for (const GraphLayer& layer : graph.layers)
            tables.push_back(
                ulna::WithContext([&] { return layer.spec.Describe(); },
                                  [&] { return WriteLayer(layer, static_cast<unsigned>(tables.size())); }));
        const auto listIds = [&](LayerType type) {
            std::vector<std::int32_t> ids;
            for (const GraphLayer* layer : graph.Find(type))
                ids.push_back(layer->binding);
            return ids;
        };
        const Offset versions = Table()
                                    .Scalar(schema::versions::BindingIds, 1U)
                                    .Scalar(schema::versions::WeightsLayout, 1U)
                                    .Scalar(schema::versions::ConstantsAsInputs, 1U)
                                    .Finish();
        RequireRoom(3 * sizeof(Offset) * tables.size());
        m_Builder.Finish(Table()
                             .Vector(schema::graph::Layers, tables)
                             .Vector(schema::graph::InputIds, listIds(LayerType::Input))
                             .Vector(schema::graph::OutputIds, listIds(LayerType::Output))
                             .Child(schema::graph::Versions, versions)
                             .Finish());
        return {reinterpret_cast<const char*>(m_Builder.GetBufferPointer()), m_Builder.GetSize()};
    }

private:
    TableWriter Table() { return TableWriter(m_Builder); }

    void RequireRoom(std::uint64_t bytes) const
    {
        constexpr std::uint64_t forOneLayer = 16 << 20;
        if (m_Builder.GetSize() + bytes + forOneLayer > FLATBUFFERS_MAX_BUFFER_SIZE)
            throw UnimplementedException("an .armnn file cannot be larger than 2 GiB");
    }

    Offset WriteInfo(const TensorInfo& info)
    {
        const std::optional<std::uint8_t> type = FindCode(info.GetDataType());
        if (!type)
            Throw<UnimplementedException>("an .armnn file cannot hold {} tensors", info.GetDataType());
        const Dimensionality kind = info.GetShape().GetDimensionality();
        const TensorShape shape = kind == Dimensionality::Scalar ? TensorShape{1} : info.GetShape();
        TableWriter table = Table();
        table.Vector(schema::info::Sizes, shape)
            .Scalar(schema::info::Type, *type)
            .Scalar(schema::info::Scale, info.GetQuantizationScale())
            .Scalar(schema::info::Offset, info.GetQuantizationOffset())
            .Scalar(schema::info::Dimensionality, static_cast<unsigned>(kind))
            .Scalar(schema::info::IsConstant, info.IsConstant());
        if (info.HasPerAxisQuantization())
            table.Vector(schema::info::Scales, info.GetQuantizationScales())
                .Scalar(schema::info::QuantizationDim, info.GetQuantizationDim().value_or(0));
        if (!shape.AreAllDimensionsSpecified())
        {
            std::vector<std::uint8_t> specified;
            for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
                specified.push_back(shape.GetDimensionSpecificity(axis) ? 1 : 0);
            table.Vector(schema::info::Specificity, specified);
        }
        return table.Finish();
    }

    Offset WriteConstant(const ulna::ConstantPtr& constant)
    {
        if (!constant)
            return {};
        const TensorInfo& info = constant->GetInfo();
        const Offset described = WriteInfo(info);
        RequireRoom(info.GetNumBytes());
        const std::shared_ptr<const void> bytes = constant->Read();
        const auto wrap = [&]<typename Element>(Element /*type*/) {
            const std::span elements(static_cast<const Element*>(bytes.get()), info.GetNumElements());
            return Table().Vector(schema::WrappedVector, elements).Finish();
        };
        const auto member = static_cast<std::uint8_t>(std::bit_width(GetDataTypeSize(info.GetDataType())));
        const Offset data = member == 1   ? wrap(std::int8_t{})
                            : member == 2 ? wrap(std::int16_t{})
                            : member == 3 ? wrap(std::int32_t{})
                                          : wrap(std::int64_t{});
        return Table()
            .Child(schema::constant::Info, described)
            .Scalar(schema::constant::DataMember, member)
            .Child(schema::constant::Data, data)
            .Finish();
    }

    void WriteConstants(const LayerSpec& layer, TableWriter& table)
    {
        const auto& [holder, first, order] = schema::GetConstantFields(layer.type);
        TableWriter own = Table();
        for (std::size_t k = 0; k < order.size() && !layer.constants.empty(); ++k)
            (holder < 0 ? table : own).Child(first + static_cast<int>(k), WriteConstant(layer.constants[order[k]]));
        if (holder >= 0)
            table.Child(holder, own.Finish());
    }

    template <typename Descriptor>
    Offset WriteFields(LayerType type, Descriptor descriptor)
    {
        TableWriter table = Table();
        FieldWriter writer(table);
        schema::ListFields(writer, type, descriptor);
        return table.Finish();
    }

    template <typename GetView>
    std::vector<Offset> WriteViews(const OriginsDescriptor& origins, const GetView& getView)
    {
        std::vector<Offset> views;
        for (unsigned view = 0; view < origins.GetNumViews(); ++view)
            views.push_back(
                Table().Vector(schema::WrappedVector, std::span(getView(view), origins.GetNumDimensions())).Finish());
        return views;
    }

    Offset WriteFields(LayerType /*type*/, const OriginsDescriptor& origins)
    {
        return Table()
            .Scalar(schema::origins::ConcatAxis, origins.GetConcatAxis())
            .Scalar(schema::origins::Views, origins.GetNumViews())
            .Scalar(schema::origins::Rank, origins.GetNumDimensions())
            .Vector(schema::origins::Origins, WriteViews(origins, [&](unsigned k) { return origins.GetViewOrigin(k); }))
            .Finish();
    }

    Offset WriteFields(LayerType type, const ViewsDescriptor& views)
    {
        return Table()
            .Child(schema::views::Origins, WriteFields(type, views.GetOrigins()))
            .Vector(schema::views::Sizes,
                    WriteViews(views.GetOrigins(), [&](unsigned k) { return views.GetViewSizes(k); }))
            .Scalar(schema::views::HasAxis, views.HasAxis())
            .Scalar(schema::views::Axis, views.GetAxis())
            .Finish();
    }

    Offset WriteBase(const GraphLayer& layer, unsigned index, unsigned code)
    {
        std::vector<Offset> inputs;
        for (const auto& [source, info] : layer.inputs)
            inputs.push_back(Table()
                                 .Scalar(schema::input_slot::Index, static_cast<unsigned>(inputs.size()))
                                 .Struct(schema::input_slot::Connection,
                                         schema::Connection{static_cast<std::uint32_t>(source.layer), source.slot})
                                 .Scalar(schema::input_slot::IsOverridden, info.has_value())
                                 .Child(schema::input_slot::Info, info ? WriteInfo(*info) : Offset())
                                 .Finish());
        const TensorInfo unset(TensorShape(Dimensionality::NotSpecified), DataType::Float32);
        std::vector<Offset> outputs;
        for (const std::optional<TensorInfo>& info : layer.outputs)
            outputs.push_back(Table()
                                  .Scalar(schema::output_slot::Index, static_cast<unsigned>(outputs.size()))
                                  .Child(schema::output_slot::Info, WriteInfo(info.value_or(unset)))
                                  .Finish());
        const Offset base = Table()
                                .Scalar(schema::base::Index, index)
                                .String(schema::base::Name, layer.spec.name)
                                .Scalar(schema::base::Type, code)
                                .Vector(schema::base::InputSlots, inputs)
                                .Vector(schema::base::OutputSlots, outputs)
                                .Finish();
        if (layer.spec.type != LayerType::Input && layer.spec.type != LayerType::Output)
            return base;
        return Table().Child(schema::bindable::Base, base).Scalar(schema::bindable::Binding, layer.binding).Finish();
    }

    Offset WriteLayer(const GraphLayer& layer, unsigned index)
    {
        const LayerSpec& spec = layer.spec;
        RequireRoom(spec.name.size());
        const auto write = [&](std::uint8_t member, unsigned code, Offset descriptor) {
            TableWriter table = Table();
            table.Child(schema::layer::Base, WriteBase(layer, index, code));
            if (!spec.parameters->IsNull())
                table.Child(schema::layer::Descriptor, descriptor);
            WriteConstants(spec, table);
            return Table()
                .Scalar(schema::any_layer::Member, member)
                .Child(schema::any_layer::Layer, table.Finish())
                .Finish();
        };
        switch (spec.type)
        {
#define X(Type, Name, member, code)                                                                                    \
    case LayerType::Type: return write(member, code, WriteFields(spec.type, spec.Get<Name##Descriptor>()));
            ARMNN_FILE_LAYERS(X)
#undef X
            default: throw UnimplementedException("an .armnn file has no table for it");
        }
    }

    Offset WriteFields(LayerType /*type*/, const NullDescriptor& /*descriptor*/) { return {}; }

    flatbuffers::FlatBufferBuilder m_Builder;
};

} // namespace

bool HasTable(LayerType type)
{
#define X(Type, Name, member, code) type == LayerType::Type ||
    return ARMNN_FILE_LAYERS(X) false;
#undef X
}

std::string WriteFile(const LayerGraph& graph) { return FileWriter().Write(graph); }

} // namespace armnn
