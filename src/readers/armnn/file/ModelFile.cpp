#include "readers/armnn/file/ModelFile.hpp"

#include "base/Budget.hpp"
#include "graph/ir/Constants.hpp"
#include "readers/armnn/file/Schema.hpp"
#include "readers/flatbuffer/Table.hpp"

#include <map>
#include <set>

namespace ulna::armnn_file
{
namespace
{

namespace schema = armnn::schema;
using armnn::LayerType;
using armnn::layers::GraphLayer;
using armnn::layers::LayerGraph;
using armnn::layers::LayerSpec;
using flatbuffer::Table;

template <typename... Args>
void RequireSound(bool condition, std::string_view pattern, const Args&... args)
{
    if (!condition)
        throw ParseException("the file is damaged: " + Format(pattern, args...));
}

template <typename Enum>
Enum Decode(int code)
{
    static const std::vector<Enum> codes = schema::ListCodes<Enum>();
    if (code >= std::ssize(codes))
        Throw<ParseException>("it holds the unknown enumerator {}: the file is damaged, or newer than Ulna", code);
    return codes[static_cast<std::size_t>(code)];
}

/// Counts memory against the limit. Any number of offsets may point to one table or list, so the file's size does not
/// bound the size of the parsed model.
class Allowance
{
public:
    void Spend(std::uint64_t bytes) { budget::CheckProgramBytes(m_Spent += bytes); }

    template <typename T>
    std::vector<T> Vector(const Table& table, int field)
    {
        Spend(table.Bytes(field, sizeof(T)).size());
        return table.Vector<T>(field);
    }
    std::vector<Table> Children(const Table& table, int field)
    {
        Spend(table.Count(field) * sizeof(Table));
        return table.Children(field);
    }

private:
    std::uint64_t m_Spent = 0;
};

TensorShape ToShape(const std::vector<unsigned>& sizes)
{
    budget::CheckRank("", static_cast<unsigned>(sizes.size()));
    return {static_cast<unsigned>(sizes.size()), sizes.data()};
}

/// Fills in the fields that schema::ListFields() gives it.
class FieldReader
{
public:
    FieldReader(const Table& table, Allowance& allowance) : m_Table(table), m_Allowance(allowance) {}

    template <typename... Fields>
    void operator()(Fields&&... fields)
    {
        ((Read(std::forward<Fields>(fields)), ++m_Field), ...);
    }

private:
    void Read(schema::At at) { m_Field = at.field - 1; }
    template <typename T>
    void Read(schema::Or<T> given)
    {
        if (m_Table.Has(m_Field))
            Read(given.field);
        else
            given.field = given.otherwise;
    }
    template <typename T>
    void Read(T& field)
        requires std::is_arithmetic_v<T> || std::is_enum_v<T>
    {
        if constexpr (std::is_enum_v<T>)
            field = Decode<T>(m_Table.Enum(m_Field));
        else if constexpr (std::is_same_v<T, bool>)
            field = m_Table.Flag(m_Field);
        else
            field = m_Table.Scalar<T>(m_Field);
    }
    void Read(std::vector<int>& field) { field = m_Allowance.Vector<int>(m_Table, m_Field); }
    void Read(std::vector<unsigned>& field) { field = Numbers(); }
    void Read(TensorShape& field) { field = ToShape(Numbers()); }
    void Read(armnn::PermutationVector& field)
    {
        const TensorShape axes = ToShape(Numbers());
        field = {axes.begin(), axes.GetNumDimensions()};
    }
    void Read(armnn::Margins& field)
    {
        const std::vector<unsigned> numbers = Numbers();
        RequireSound(numbers.size() % 2 == 0, "its {} margins are not in pairs", numbers.size());
        field.clear();
        for (std::size_t k = 0; k < numbers.size(); k += 2)
            field.emplace_back(numbers[k], numbers[k + 1]);
    }
    std::vector<unsigned> Numbers() { return m_Allowance.Vector<unsigned>(m_Table, m_Field); }

    const Table& m_Table;
    Allowance& m_Allowance;
    int m_Field = 0;
};

class Parser
{
public:
    explicit Parser(const platform::Bytes& bytes)
        : m_Bytes(bytes), m_Root(Table::Root(bytes.data.get(), bytes.size)),
          m_Versions(m_Root.Child(schema::graph::Versions))
    {}

    LayerGraph Parse()
    {
        for (const int feature :
             {schema::versions::BindingIds, schema::versions::WeightsLayout, schema::versions::ConstantsAsInputs})
        {
            if (const auto version = m_Versions.Scalar<std::uint32_t>(feature); version > 1)
                Throw<ParseException>("the file has version {} of a feature of the format, and Ulna reads 0 and 1",
                                      version);
        }
        budget::CheckLayers(m_Root.Count(schema::graph::Layers));
        for (const Table& any : m_Root.Children(schema::graph::Layers))
            ParseLayer(any.Enum(schema::any_layer::Member), any.Child(schema::any_layer::Layer));
        Connect();
        std::vector<std::size_t> order = OrderBindings(LayerType::Input, schema::graph::InputIds);
        for (const std::size_t place : m_Graph.FindOrder())
        {
            if (!IsBindable(m_Graph.layers[place].spec.type))
                order.push_back(place);
        }
        std::ranges::copy(OrderBindings(LayerType::Output, schema::graph::OutputIds), std::back_inserter(order));
        m_Graph.Keep(order);
        return std::move(m_Graph);
    }

private:
    void ParseLayer(int member, const Table& table)
    {
        const bool isBindable = member == GetMember(LayerType::Input) || member == GetMember(LayerType::Output);
        const Table outer = table.Child(schema::layer::Base);
        const Table base = isBindable ? outer.Child(schema::bindable::Base) : outer;
        RequireSound(static_cast<bool>(base), "layer {} is empty", m_Graph.layers.size());
        const std::string name = base.String(schema::base::Name);
        m_Allowance.Spend(sizeof(GraphLayer) + name.size());
        const auto parse = [&] {
            GraphLayer layer = {ParseSpec(member, table, name)};
            layer.binding = isBindable ? outer.Int(schema::bindable::Binding) : 0;
            ParseSlots(base, layer);
            ParseConstants(table, layer);
            const auto [inputs, outputs] = CountSlots(layer.spec);
            // Before release 22.02 this layer had no outputs for its states.
            if (layer.spec.type == LayerType::UnidirectionalSequenceLstm && layer.outputs.size() == 1)
                layer.outputs.resize(outputs);
            RequireSound(layer.inputs.size() == inputs && layer.outputs.size() == outputs,
                         "it needs {} inputs and {} outputs, but has {} and {}", inputs, outputs, layer.inputs.size(),
                         layer.outputs.size());
            return layer;
        };
        m_Graph.Add(WithContext([&] { return Format("layer '{}'", name); }, parse));
        const auto index = base.Scalar<std::uint32_t>(schema::base::Index);
        RequireSound(m_Places.emplace(index, m_Graph.layers.size() - 1).second, "two layers have the index {}", index);
    }

    static int GetMember(LayerType type)
    {
#define X(Type, Descriptor, member, code) {LayerType::Type, member},
        static const std::map<LayerType, int> members = {ARMNN_FILE_LAYERS(X)};
#undef X
        return members.at(type);
    }

    LayerSpec ParseSpec(int member, const Table& table, const std::string& name)
    {
        using enum schema::OldMember;
        using Unary = armnn::ElementwiseUnaryDescriptor;
        using Comparison = armnn::ComparisonDescriptor;
        switch (member)
        {
#define X(Type, Name, number, code)                                                                                    \
    case number: return {LayerType::Type, ParseDescriptor<armnn::Name##Descriptor>(LayerType::Type, table), name};
            ARMNN_FILE_LAYERS(X)
#undef X
            case int(Abs): return {LayerType::ElementwiseUnary, Unary(armnn::UnaryOperation::Abs), name};
            case int(Rsqrt): return {LayerType::ElementwiseUnary, Unary(armnn::UnaryOperation::Rsqrt), name};
            case int(Equal): return {LayerType::Comparison, Comparison(armnn::ComparisonOperation::Equal), name};
            case int(Greater): return {LayerType::Comparison, Comparison(armnn::ComparisonOperation::Greater), name};
            case int(Merger): return ParseSpec(GetMember(LayerType::Concat), table, name);
            case int(ResizeBilinear):
                return {LayerType::Resize, ParseDescriptor<armnn::ResizeBilinearDescriptor>(LayerType::Resize, table),
                        name};
            default:
                Throw<ParseException>("it has the unknown type {}: the file is damaged, or newer than Ulna", member);
        }
    }

    template <typename Descriptor>
    Descriptor ParseDescriptor(LayerType type, const Table& layer)
    {
        Descriptor descriptor;
        if constexpr (!std::is_same_v<Descriptor, armnn::NullDescriptor>)
            ParseFields(type, layer.Child(schema::layer::Descriptor), descriptor);
        return descriptor;
    }

    template <typename Descriptor>
    void ParseFields(LayerType type, const Table& table, Descriptor& descriptor)
    {
        FieldReader reader(table, m_Allowance);
        schema::ListFields(reader, type, descriptor);
    }

    /// Calls set(view, axis, number) for each number of a list of lists.
    template <typename Set>
    void ParseViews(const Table& table, int field, std::size_t views, unsigned rank, const Set& set)
    {
        const std::vector<Table> lists = m_Allowance.Children(table, field);
        RequireSound(lists.size() == views, "it describes {} of its {} views", lists.size(), views);
        for (unsigned view = 0; view < views; ++view)
        {
            const std::vector<unsigned> numbers = m_Allowance.Vector<unsigned>(lists[view], schema::WrappedVector);
            RequireSound(numbers.size() == rank, "a view has {} dimensions, not {}", numbers.size(), rank);
            for (unsigned axis = 0; axis < rank; ++axis)
                set(view, axis, numbers[axis]);
        }
    }

    template <typename Descriptor>
    void ParseOrigins(const Table& table, Descriptor& descriptor)
    {
        const auto views = table.Scalar<std::uint32_t>(schema::origins::Views);
        const auto rank = table.Scalar<std::uint32_t>(schema::origins::Rank);
        budget::CheckRank("a view", rank);
        m_Allowance.Spend(views * sizeof(TensorInfo));
        descriptor = {views, rank};
        ParseViews(table, schema::origins::Origins, views, rank,
                   [&](auto... place) { descriptor.SetViewOriginCoord(place...); });
    }

    void ParseFields(LayerType /*type*/, const Table& table, armnn::OriginsDescriptor& descriptor)
    {
        ParseOrigins(table, descriptor);
        descriptor.SetConcatAxis(table.Scalar<std::uint32_t>(schema::origins::ConcatAxis));
    }

    void ParseFields(LayerType /*type*/, const Table& table, armnn::ViewsDescriptor& descriptor)
    {
        ParseOrigins(table.Child(schema::views::Origins), descriptor);
        ParseViews(table, schema::views::Sizes, descriptor.GetNumViews(), descriptor.GetNumDimensions(),
                   [&](auto... place) { descriptor.SetViewSize(place...); });
        if (table.Flag(schema::views::HasAxis))
            descriptor.SetAxis(table.Int(schema::views::Axis));
    }

    static Dimensionality ParseDimensionality(const Table& table)
    {
        const auto code = table.Scalar<std::uint32_t>(schema::info::Dimensionality, 1);
        RequireSound(code <= static_cast<unsigned>(Dimensionality::Scalar), "a shape is of the unknown kind {}", code);
        return static_cast<Dimensionality>(code);
    }

    TensorShape ParseShape(const Table& table)
    {
        if (const Dimensionality kind = ParseDimensionality(table); kind != Dimensionality::Specified)
            return TensorShape(kind);
        const TensorShape sizes = ToShape(m_Allowance.Vector<unsigned>(table, schema::info::Sizes));
        const std::string_view specified = table.Bytes(schema::info::Specificity);
        TensorShape shape(sizes.GetNumDimensions(), false);
        for (unsigned axis = 0; axis < sizes.GetNumDimensions(); ++axis)
        {
            if (axis >= specified.size() || specified[axis] != 0)
                shape.SetDimensionSize(axis, sizes[axis]);
        }
        return shape;
    }

    TensorInfo ParseInfo(const Table& table, bool isOldDepthwise = false)
    {
        TensorInfo info(ParseShape(table), Decode<DataType>(table.Enum(schema::info::Type)),
                        table.Scalar<float>(schema::info::Scale, 1), table.Int(schema::info::Offset),
                        table.Flag(schema::info::IsConstant));
        const std::vector<float> scales = m_Allowance.Vector<float>(table, schema::info::Scales);
        if (scales.empty())
            return info;
        const auto axis = table.Scalar<std::uint32_t>(schema::info::QuantizationDim);
        // Weights [M, I, H, W] name axis 0, but have a scale for each of the M * I output channels.
        const TensorShape& shape = info.GetShape();
        const bool spansTwoAxes =
            isOldDepthwise && shape.GetNumDimensions() == 4 && std::uint64_t{shape[0]} * shape[1] == scales.size();
        // The scales of a bias mean nothing, and some files give them the axis of the weights.
        RequireSound(scales.size() == 1 || !info.IsQuantized() || spansTwoAxes ||
                         (axis < info.GetNumDimensions() && shape[axis] == scales.size()),
                     "{} has {} scales along axis {}", info, scales.size(), axis);
        info.SetQuantizationScales(scales);
        info.SetQuantizationDim(axis);
        return info;
    }

    /// The sources of the inputs hold the file's indices until Connect().
    void ParseSlots(const Table& base, GraphLayer& layer)
    {
        const auto place = [&](auto& slots, const std::vector<Table>& tables, const auto& parse) {
            m_Allowance.Spend(tables.size() * (sizeof slots[0] + layer.spec.name.size()));
            slots.resize(tables.size());
            for (const Table& table : tables)
            {
                // Both kinds of slot have their index in the same field.
                const auto index = table.Scalar<std::uint32_t>(schema::input_slot::Index);
                RequireSound(index < slots.size(), "it has no slot {}", index);
                parse(table, slots[index]);
            }
        };
        place(layer.inputs, m_Allowance.Children(base, schema::base::InputSlots),
              [&](const Table& table, armnn::layers::Connection& input) {
                  const auto source = table.Scalar<schema::Connection>(schema::input_slot::Connection);
                  if (table.Has(schema::input_slot::Connection))
                      input.source = {source.layer, source.slot};
                  if (table.Flag(schema::input_slot::IsOverridden))
                      input.info = ParseInfo(table.Child(schema::input_slot::Info));
              });
        place(layer.outputs, m_Allowance.Children(base, schema::base::OutputSlots),
              [&](const Table& table, std::optional<TensorInfo>& output) {
                  // Arm NN writes a slot that has no info as an empty float32 tensor, with no dimensions.
                  const Table info = table.Child(schema::output_slot::Info);
                  if (ParseDimensionality(info) != Dimensionality::Specified || info.Count(schema::info::Sizes) > 0)
                      output = ParseInfo(info);
              });
    }

    ConstantPtr ParseConstant(const Table& table, bool isOldDepthwise)
    {
        if (!table)
            return nullptr;
        TensorInfo info = ParseInfo(table.Child(schema::constant::Info), isOldDepthwise);
        info.SetConstant(!isOldDepthwise); // See HasChannelsFirstWeights().
        auto member = static_cast<unsigned>(table.Enum(schema::constant::DataMember));
        // Release 20.08 stores the bytes of a QAsymmS8 tensor, but leaves the union's member unset.
        if (member == 0 && info.GetDataType() == DataType::QAsymmS8)
            member = 1;
        RequireSound(member >= 1 && member <= schema::DataMembers, "its constant {} has no data", info);
        const std::string_view data =
            table.Child(schema::constant::Data).Bytes(schema::WrappedVector, schema::GetElementSize(member));
        RequireSound(info.GetShape().AreAllDimensionsSpecified() && data.size() == info.GetNumBytes(),
                     "its constant is {}, but has {} bytes", info, data.size());
        const auto offset = data.empty() ? 0 : reinterpret_cast<const std::byte*>(data.data()) - m_Bytes.data.get();
        // A model's constants all have the flag, so we take it off again where it tells the order of weights.
        return armnn::layers::WithInfo(MakeModelConstant(info, m_Bytes, static_cast<std::uint64_t>(offset)), info);
    }

    void ParseConstants(const Table& table, GraphLayer& layer)
    {
        const auto& [holder, first, order] = schema::GetConstantFields(layer.spec.type);
        // Releases moved the weights of one product after another to input slots, under one version flag. So only the
        // slots tell where a layer has them.
        const bool isProduct = order.size() == 2;
        if (isProduct && layer.inputs.size() > 1)
            return;
        const bool isOldDepthwise = layer.spec.type == LayerType::DepthwiseConvolution2d &&
                                    m_Versions.Int(schema::versions::WeightsLayout) == 0;
        const Table tensors = holder < 0 ? table : table.Child(holder);
        layer.spec.constants.resize(order.size());
        for (std::size_t k = 0; k < order.size(); ++k)
            layer.spec.constants[order[k]] = ParseConstant(tensors.Child(first + static_cast<int>(k)), isOldDepthwise);
        RequireSound(holder >= 0 || order.empty() || layer.spec.constants[0], "its constant is missing");
    }

    void Connect()
    {
        m_Graph.RequireConnected();
        for (GraphLayer& layer : m_Graph.layers)
        {
            for (auto& [source, info] : layer.inputs)
            {
                const auto place = m_Places.find(static_cast<std::uint32_t>(source.layer));
                RequireSound(place != m_Places.end() && source.slot < m_Graph.layers[place->second].outputs.size(),
                             "{} reads slot {} of layer {}, and there is none", layer.spec.Describe(), source.slot,
                             source.layer);
                source.layer = place->second;
            }
        }
    }

    static bool IsBindable(LayerType type) { return type == LayerType::Input || type == LayerType::Output; }

    /// The places of the Input or the Output layers, in the order of the file's list. That list has their binding ids
    /// or, in the oldest files, their indices.
    std::vector<std::size_t> OrderBindings(LayerType type, int field)
    {
        const bool listsIndices = m_Versions.Int(schema::versions::BindingIds) == 0;
        std::map<std::int64_t, std::size_t> ranks;
        for (const std::int32_t id : m_Root.Vector<std::int32_t>(field))
            ranks.emplace(id, ranks.size());
        std::set<armnn::LayerBindingId> ids;
        std::vector<std::pair<std::size_t, std::size_t>> ranked;
        for (const auto& [index, place] : m_Places)
        {
            const GraphLayer& layer = m_Graph.layers[place];
            if (layer.spec.type != type)
                continue;
            RequireSound(ids.insert(layer.binding).second, "{} has the binding id {} of another", layer.spec.Describe(),
                         layer.binding);
            const auto rank = ranks.find(listsIndices ? std::int64_t{index} : layer.binding);
            ranked.emplace_back(rank == ranks.end() ? ranks.size() : rank->second, place);
        }
        std::ranges::sort(ranked);
        std::vector<std::size_t> order;
        for (const auto& [rank, place] : ranked)
            order.push_back(place);
        return order;
    }

    const platform::Bytes& m_Bytes;
    Table m_Root;
    Table m_Versions;
    Allowance m_Allowance;
    LayerGraph m_Graph;
    std::map<std::uint32_t, std::size_t> m_Places; ///< Of the layers in m_Graph, by their indices in the file.
};

} // namespace

LayerGraph ParseFile(const platform::Bytes& bytes)
{
    // The layers' own checks know nothing of files.
    try
    {
        return Parser(bytes).Parse();
    }
    catch (const InvalidArgumentException& error)
    {
        Throw<ParseException>("the file is damaged: {}", error.what());
    }
    catch (const armnn::GraphValidationException& error)
    {
        Throw<ParseException>("the file is damaged: {}", error.what());
    }
}

} // namespace ulna::armnn_file
