#include "compat/armnn/execution/Debugger.hpp"

#include "backends/reference/Elements.hpp"
#include "compat/armnn/execution/Json.hpp"

#include <algorithm>
#include <iostream>

namespace armnn
{
namespace
{

using ulna::Format;

/// Quantized elements are as they are stored, and complex ones are left out.
std::vector<double> ReadElements(const ConstTensor& tensor)
{
    std::vector<double> elements(tensor.GetDataType() == DataType::Complex64 ? 0 : tensor.GetNumElements());
    for (std::size_t k = 0; k < elements.size(); ++k)
        elements[k] = tensor.GetInfo().IsQuantized() ? static_cast<double>(ulna::reference::LoadInteger(tensor, k))
                                                     : ulna::reference::LoadReal(tensor, k);
    return elements;
}

/// "[[1, 2], [3, 4]]"
std::string Nest(const std::vector<double>& elements, const TensorShape& shape)
{
    const auto countListsStartingAt = [&](std::size_t index) {
        std::size_t lists = 0;
        for (unsigned axis = shape.GetNumDimensions(); axis > 0 && index % shape[axis - 1] == 0; ++lists)
            index /= shape[--axis];
        return lists;
    };
    std::string text;
    for (std::size_t k = 0; k < elements.size(); ++k)
        text += Format("{}{}{:g}{}", k > 0 ? ", " : "", std::string(countListsStartingAt(k), '['), elements[k],
                       std::string(countListsStartingAt(k + 1), ']'));
    return elements.empty() ? "[]" : text;
}

} // namespace

void PrintTensor(const std::string& layerName, SlotId slot, const ConstTensor& tensor)
{
    const std::vector<double> elements = ReadElements(tensor);
    const auto [low, high] = elements.empty() ? std::ranges::minmax_result<double>{} : std::ranges::minmax(elements);
    std::cout << Format("{{ \"layerGuid\": {}, \"layerName\": {}, \"outputSlot\": {}, \"shape\": [{}], \"min\": {:g}, "
                        "\"max\": {:g}, \"data\": {} }}\n",
                        slot.layer, Quote(layerName), slot.slot, ulna::Join(tensor.GetShape()), low, high,
                        Nest(elements, tensor.GetShape()));
}

Debugger::Debugger(const ResolvedNetwork& network, bool showsEveryTensor)
    : m_Network(network), m_ShowsEveryTensor(showsEveryTensor)
{}

void Debugger::BeginRun(const std::vector<ConstTensor>& inputs)
{
    m_Shown.clear();
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        const ulna::TensorSpec& spec = m_Network.model.GetInputs()[k];
        const ConstTensor& input = inputs[k];
        if (input.GetMemoryArea() && input.GetMemorySource() == MemorySource::Malloc && !input.GetLayout())
            Show({spec.name, spec.name, 0, 0, ConstTensor(spec.info, input.GetMemoryArea())});
    }
}

void Debugger::Show(const ulna::DebugEvent& event)
{
    if (!m_ShowsEveryTensor && std::ranges::count(m_Network.watched, event.tensorName) == 0)
        return;
    // The program has not seen the layers of a parsed network, so those go by their workloads.
    SlotId slot = {event.guid, event.slot};
    if (!m_Network.slots.empty())
    {
        const auto found = m_Network.slots.find(event.tensorName);
        if (found == m_Network.slots.end() || !m_Shown.insert(event.tensorName).second)
            return;
        slot = found->second;
    }
    // The callback may write to what it maps, and an input's memory is the caller's, which may also be misaligned.
    ScopedTensorHandle copy(event.tensor);
    if (m_Callback)
        m_Callback(slot.layer, slot.slot, &copy);
    else
        PrintTensor(event.layerName, slot, ConstTensor(copy.GetTensorInfo(), copy.Map()));
}

} // namespace armnn
