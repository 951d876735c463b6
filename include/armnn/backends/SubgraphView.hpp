#pragma once

#include <armnn/INetwork.hpp>

#include <iterator>
#include <list>
#include <memory>
#include <vector>

namespace armnn
{

/// Some layers of a network, with the slots through which they meet the rest. It does not own the layers, unless it is
/// a working copy.
class ULNA_API SubgraphView final : public std::enable_shared_from_this<SubgraphView>
{
public:
    using SubgraphViewPtr = std::shared_ptr<SubgraphView>;
    using IInputSlots = std::vector<IInputSlot*>;
    using IOutputSlots = std::vector<IOutputSlot*>;
    using IConnectableLayers = std::list<IConnectableLayer*>;
    using IConnectableLayerIterator = IConnectableLayers::iterator;
    using ConstIConnectableIterator = IConnectableLayers::const_iterator;

    /// Puts each layer after those that it reads. Throws InvalidArgumentException for a null or a repeated entry.
    SubgraphView(IConnectableLayers&& layers, IInputSlots&& inputs, IOutputSlots&& outputs);
    /// One layer, with all of its slots.
    SubgraphView(IConnectableLayer* layer);

    const IConnectableLayers& GetIConnectableLayers() const { return m_Layers; }
    const IInputSlots& GetIInputSlots() const { return m_Inputs; }
    const IOutputSlots& GetIOutputSlots() const { return m_Outputs; }
    unsigned GetNumInputSlots() const { return static_cast<unsigned>(m_Inputs.size()); }
    unsigned GetNumOutputSlots() const { return static_cast<unsigned>(m_Outputs.size()); }
    IInputSlot* GetIInputSlot(unsigned index) const { return m_Inputs.at(index); }
    IOutputSlot* GetIOutputSlot(unsigned index) const { return m_Outputs.at(index); }

    IConnectableLayerIterator begin() { return m_Layers.begin(); }
    IConnectableLayerIterator end() { return m_Layers.end(); }
    ConstIConnectableIterator begin() const { return m_Layers.begin(); }
    ConstIConnectableIterator end() const { return m_Layers.end(); }
    ConstIConnectableIterator cbegin() const { return begin(); }
    ConstIConnectableIterator cend() const { return end(); }
    IConnectableLayerIterator beginIConnectable() { return begin(); }
    IConnectableLayerIterator endIConnectable() { return end(); }
    ConstIConnectableIterator beginIConnectable() const { return begin(); }
    ConstIConnectableIterator endIConnectable() const { return end(); }
    ConstIConnectableIterator cbeginIConnectable() const { return begin(); }
    ConstIConnectableIterator cendIConnectable() const { return end(); }

    /// `visit` may take the layer that it is given out of the view.
    template <typename Visit>
    void ForEachIConnectableLayer(Visit visit) const
    {
        for (auto next = begin(); next != end();)
            visit(*next++);
    }

    void Clear();

    /// A copy of the layers that can be edited, and then be the replacement for this view. Its input slots read the
    /// same infos as the original's.
    SubgraphView GetWorkingCopy() const;
    /// Rewires a working copy, so that `replacement` takes the place of `part`, slot for slot. Throws
    /// InvalidArgumentException if this is no working copy, or the two have different numbers of slots.
    void SubstituteSubgraph(SubgraphView& part, const SubgraphView& replacement);
    void SubstituteSubgraph(SubgraphView& part, IConnectableLayer* replacement)
    {
        SubstituteSubgraph(part, SubgraphView(replacement));
    }
    /// The slots of the view that a working copy was made from, or else this view's own.
    const IInputSlots& GetOriginalInputSlots() const { return (m_Original ? *m_Original : *this).m_Inputs; }
    const IOutputSlots& GetOriginalOutputSlots() const { return (m_Original ? *m_Original : *this).m_Outputs; }

private:
    IConnectableLayers m_Layers;
    IInputSlots m_Inputs;
    IOutputSlots m_Outputs;
    // Only a working copy has these.
    std::shared_ptr<INetwork> m_Copies;
    std::shared_ptr<const SubgraphView> m_Original;
};

/// For a backend's own compiler.
class ULNA_API ISubgraphViewConverter
{
public:
    virtual ~ISubgraphViewConverter() = default;
    virtual std::vector<CompiledBlobPtr> CompileNetwork() = 0;
};

} // namespace armnn
