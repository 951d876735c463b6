#include <armnn/backends/OptimizationViews.hpp>

#include "compat/armnn/Network.hpp"
#include "compat/armnn/backends/Rewire.hpp"

#include <map>

namespace armnn
{
namespace
{

template <typename List>
void RequireDistinct(const List& list, const char* what)
{
    const std::set entries(list.begin(), list.end());
    if (entries.size() != list.size() || entries.contains(nullptr))
        ulna::Throw<InvalidArgumentException>("the {} of a subgraph must be distinct, and not null", what);
}

std::vector<const NetworkLayer*> ListLayers(const SubgraphView& view)
{
    std::vector<const NetworkLayer*> list;
    for (const IConnectableLayer* layer : view)
        list.push_back(static_cast<const NetworkLayer*>(layer));
    return list;
}

bool HaveSameSlotCounts(const SubgraphView& a, const SubgraphView& b)
{
    return a.GetNumInputSlots() == b.GetNumInputSlots() && a.GetNumOutputSlots() == b.GetNumOutputSlots();
}

} // namespace

void Rewire(const SubgraphView& part, const SubgraphView& replacement)
{
    if (!HaveSameSlotCounts(part, replacement))
        ulna::Throw<InvalidArgumentException>(
            "a subgraph with {} inputs and {} outputs cannot replace one with {} and {}",
            replacement.GetNumInputSlots(), replacement.GetNumOutputSlots(), part.GetNumInputSlots(),
            part.GetNumOutputSlots());
    for (unsigned k = 0; k < part.GetNumInputSlots(); ++k)
    {
        const auto& old = static_cast<const InputSlot&>(*part.GetIInputSlot(k));
        auto& fresh = static_cast<InputSlot&>(*replacement.GetIInputSlot(k));
        fresh.Reconnect(old.source);
        fresh.info = fresh.info ? fresh.info : old.info;
    }
    const std::set<const IConnectableLayer*> inside(part.begin(), part.end());
    for (unsigned k = 0; k < part.GetNumOutputSlots(); ++k)
    {
        const auto& old = static_cast<const OutputSlot&>(*part.GetIOutputSlot(k));
        auto& fresh = static_cast<OutputSlot&>(*replacement.GetIOutputSlot(k));
        fresh.info = fresh.info ? fresh.info : old.info;
        for (InputSlot* reader : std::vector(old.readers))
        {
            if (!inside.contains(&reader->owner))
                reader->Reconnect(&fresh);
        }
    }
}

SubgraphView::SubgraphView(IConnectableLayers&& layers, IInputSlots&& inputs, IOutputSlots&& outputs)
    : m_Layers(std::move(layers)), m_Inputs(std::move(inputs)), m_Outputs(std::move(outputs))
{
    RequireDistinct(m_Layers, "layers");
    RequireDistinct(m_Inputs, "input slots");
    RequireDistinct(m_Outputs, "output slots");
    const std::vector given(begin(), end());
    std::ranges::transform(DescribeLayers(ListLayers(*this)).FindOrder(), begin(),
                           [&](std::size_t k) { return given[k]; });
}

SubgraphView::SubgraphView(IConnectableLayer* layer) : SubgraphView({layer}, {}, {})
{
    for (unsigned k = 0; k < layer->GetNumInputSlots(); ++k)
        m_Inputs.push_back(&layer->GetInputSlot(k));
    for (unsigned k = 0; k < layer->GetNumOutputSlots(); ++k)
        m_Outputs.push_back(&layer->GetOutputSlot(k));
}

void SubgraphView::Clear() { *this = SubgraphView({}, {}, {}); }

SubgraphView SubgraphView::GetWorkingCopy() const
{
    const auto network = std::make_shared<NetworkImpl>();
    network->AddLayers(DescribeLayers(ListLayers(*this)));
    SubgraphView copy({}, {}, {});
    std::map<const IConnectableLayer*, NetworkLayer*> twins;
    for (const IConnectableLayer* layer : m_Layers)
        copy.m_Layers.push_back(twins[layer] = network->layers[copy.m_Layers.size()].get());
    // Input and Output layers stand for the rest of the original network.
    for (const IInputSlot* input : m_Inputs)
    {
        InputSlot& twin = twins.at(&input->GetOwningIConnectableLayer())->inputs[input->GetSlotIndex()];
        OutputSlot& source = network->AddLayer({LayerType::Input, NullDescriptor(), ""}).outputs[0];
        if (const IOutputSlot* original = input->GetConnection())
            source.info = original->GetTensorInfo();
        twin.Reconnect(&source);
        copy.m_Inputs.push_back(&twin);
    }
    for (const IOutputSlot* output : m_Outputs)
    {
        OutputSlot& twin = twins.at(&output->GetOwningIConnectableLayer())->outputs[output->CalculateIndexOnOwner()];
        network->AddLayer({LayerType::Output, NullDescriptor(), ""}).inputs[0].Reconnect(&twin);
        copy.m_Outputs.push_back(&twin);
    }
    copy.m_Copies = network;
    copy.m_Original = std::make_shared<SubgraphView>(*this);
    return copy;
}

void SubgraphView::SubstituteSubgraph(SubgraphView& part, const SubgraphView& replacement)
{
    ConditionalThrow<InvalidArgumentException>(m_Copies != nullptr,
                                               "only the result of GetWorkingCopy() can have a part substituted");
    Rewire(part, replacement);
    IInputSlots inputs = m_Inputs;
    IOutputSlots outputs = m_Outputs;
    for (unsigned k = 0; k < part.GetNumInputSlots(); ++k)
        std::ranges::replace(inputs, part.GetIInputSlot(k), replacement.GetIInputSlot(k));
    for (unsigned k = 0; k < part.GetNumOutputSlots(); ++k)
        std::ranges::replace(outputs, part.GetIOutputSlot(k), replacement.GetIOutputSlot(k));
    IConnectableLayers kept = m_Layers;
    for (IConnectableLayer* layer : part)
        kept.remove(layer);
    kept.insert(kept.end(), replacement.begin(), replacement.end());

    SubgraphView edited(std::move(kept), std::move(inputs), std::move(outputs));
    edited.m_Copies = m_Copies;
    edited.m_Original = m_Original;
    if (&part != this)
        part.Clear();
    *this = edited;
}

bool OptimizationViews::Validate(const SubgraphView& original) const
{
    std::multiset<const IConnectableLayer*> mentioned;
    for (const Subgraphs* list : {&m_Failed, &m_Untouched})
    {
        for (const SubgraphView& view : *list)
            mentioned.insert(view.begin(), view.end());
    }
    for (const auto& [part, replacement] : m_Substitutions)
    {
        mentioned.insert(part.begin(), part.end());
        if (!HaveSameSlotCounts(part, replacement))
            return false;
    }
    for (const SubgraphView& view : m_Deleted)
    {
        for (const IConnectableLayer* layer : view)
        {
            if (!mentioned.contains(layer))
                mentioned.insert(layer);
        }
    }
    return mentioned == std::multiset<const IConnectableLayer*>(original.begin(), original.end());
}

} // namespace armnn
