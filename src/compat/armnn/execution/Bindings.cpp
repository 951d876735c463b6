#include "compat/armnn/execution/Bindings.hpp"

#include "base/Format.hpp"
#include "tensor/Storage.hpp"

#include <armnn/Logging.hpp>

#include <algorithm>

namespace armnn
{
namespace
{

using ulna::Throw;

bool IsMisaligned(const ConstTensor& tensor)
{
    return tensor.GetMemorySource() == MemorySource::Malloc &&
           reinterpret_cast<std::uintptr_t>(tensor.GetMemoryArea()) % GetDataTypeSize(tensor.GetDataType()) != 0;
}

} // namespace

template <typename AnyTensor>
Bindings<AnyTensor>::Bindings(const std::vector<LayerBindingId>& ids, const std::vector<ulna::TensorSpec>& specs,
                              MemorySource source, bool shapesAreKnown)
    : m_Tensors(ids.size()), m_Source(source), m_ShapesAreKnown(shapesAreKnown)
{
    for (std::size_t k = 0; k < ids.size(); ++k)
        m_Slots.push_back({ids[k], specs[k]});
    for (std::size_t k = ids.size(); k < specs.size(); ++k)
    {
        m_Checks.push_back({specs[k].name, ulna::OwnedTensor(specs[k].info)});
        m_Tensors.emplace_back(specs[k].info, m_Checks.back().hasFailed.GetMemoryArea());
    }
}

template <typename AnyTensor>
void Bindings<AnyTensor>::RequireInRange() const
{
    for (const RangeCheck& check : m_Checks)
    {
        if (*static_cast<const std::uint8_t*>(check.hasFailed.GetMemoryArea()) != 0)
            Throw<InvalidArgumentException>("output '{}' is int64 in the model, and has a value that does not fit the "
                                            "Signed32 that Arm NN binds it as: run the model with ulna::Engine",
                                            check.output);
    }
}

template <typename AnyTensor>
std::string Bindings<AnyTensor>::Describe(const Slot& slot)
{
    return ulna::Format("{} {} ('{}')", side, slot.id, slot.spec.name);
}

/// Returns the number of slots if no slot has that id.
template <typename AnyTensor>
std::size_t Bindings<AnyTensor>::Find(LayerBindingId id) const
{
    return static_cast<std::size_t>(std::ranges::find(m_Slots, id, &Slot::id) - m_Slots.begin());
}

template <typename AnyTensor>
std::size_t Bindings<AnyTensor>::IndexOf(LayerBindingId id) const
{
    if (const std::size_t index = Find(id); index < m_Slots.size())
        return index;
    std::vector<std::string> known;
    for (const Slot& slot : m_Slots)
        known.push_back(Describe(slot));
    Throw<InvalidArgumentException>("no {} has the binding id {}; the network has {}", side, id,
                                    known.empty() ? "none" : ulna::Join(known));
}

template <typename AnyTensor>
typename Bindings<AnyTensor>::Slot& Bindings<AnyTensor>::GetImported(unsigned importedId)
{
    if (importedId >= m_Slots.size() || !m_Slots[importedId].imported)
        Throw<InvalidArgumentException>("no {} is imported under the id {}", side, importedId);
    return m_Slots[importedId];
}

template <typename AnyTensor>
AnyTensor Bindings<AnyTensor>::Adapt(const Slot& slot, const AnyTensor& tensor, MemorySource source) const
{
    const TensorInfo& expected = slot.spec.info;
    const bool hasItsSize = tensor.GetNumElements() == expected.GetNumElements();
    if (!ulna::HaveSameStorage(tensor.GetInfo(), expected) || (m_ShapesAreKnown && !hasItsSize))
        Throw<InvalidArgumentException>("{} is {}, but its tensor is {}", Describe(slot), expected, tensor.GetInfo());
    AnyTensor adapted = tensor;
    if (hasItsSize)
        adapted.GetInfo().SetShape(expected.GetShape());
    if (source != MemorySource::Undefined)
        adapted.SetMemorySource(source);
    return adapted;
}

template <typename AnyTensor>
const std::vector<AnyTensor>& Bindings<AnyTensor>::Bind(const Given& given, const std::vector<unsigned>& importedIds)
{
    for (Slot& slot : m_Slots)
        slot.isBound = false;
    for (const unsigned importedId : importedIds)
    {
        Slot& slot = GetImported(importedId);
        m_Tensors[importedId] = *slot.imported;
        slot.isBound = true;
    }
    for (const auto& [id, tensor] : given)
    {
        // Arm NN ignores an output that the network lacks, so working programs may pass one.
        const std::size_t index = isInput ? IndexOf(id) : Find(id);
        if (index == m_Slots.size() || m_Slots[index].isBound)
            continue;
        m_Tensors[index] = Adapt(m_Slots[index], tensor, m_Source);
        if (m_Source != MemorySource::Undefined && IsMisaligned(m_Tensors[index]))
            Throw<std::conditional_t<isInput, MemoryImportException, MemoryExportException>>(
                "the memory of {} is not aligned to its elements, so it cannot be used in place",
                Describe(m_Slots[index]));
        m_Slots[index].isBound = true;
    }
    if (const auto missing = std::ranges::find(m_Slots, false, &Slot::isBound); missing != m_Slots.end())
        Throw<InvalidArgumentException>("no tensor is given for {}", Describe(*missing));
    return m_Tensors;
}

template <typename AnyTensor>
bool Bindings<AnyTensor>::HasMisaligned() const
{
    return std::ranges::any_of(m_Tensors, [](const AnyTensor& tensor) { return IsMisaligned(tensor); });
}

template <typename AnyTensor>
std::vector<unsigned> Bindings<AnyTensor>::Import(const Given& given, MemorySource source)
{
    source = source == MemorySource::Undefined ? m_Source : source;
    if (source != MemorySource::Malloc && source != MemorySource::DmaBuf)
        Throw<MemoryImportException>("importing an {} needs the memory source Malloc or DmaBuf", side);
    std::vector<unsigned> importedIds;
    for (const auto& [id, tensor] : given)
    {
        const std::size_t index = Find(id);
        if (index == m_Slots.size())
            Throw<MemoryImportException>("no {} has the binding id {}", side, id);
        Slot& slot = m_Slots[index];
        const AnyTensor adapted = Adapt(slot, tensor, source);
        if (IsMisaligned(adapted))
        {
            ARMNN_LOG(warning) << Describe(slot) << " is not imported: its memory is not aligned to its elements";
            continue;
        }
        slot.imported = adapted;
        importedIds.push_back(static_cast<unsigned>(index));
    }
    return importedIds;
}

template <typename AnyTensor>
typename Bindings<AnyTensor>::Given Bindings<AnyTensor>::WithImported(const Given& given,
                                                                      const std::vector<unsigned>& importedIds)
{
    Given all;
    for (const unsigned importedId : importedIds)
        all.emplace_back(GetImported(importedId).id, *GetImported(importedId).imported);
    all.insert(all.end(), given.begin(), given.end());
    return all;
}

template <typename AnyTensor>
void Bindings<AnyTensor>::ClearImported(const std::vector<unsigned>& importedIds)
{
    for (const unsigned importedId : importedIds)
        GetImported(importedId).imported.reset();
}

template class Bindings<ConstTensor>;
template class Bindings<Tensor>;

} // namespace armnn
