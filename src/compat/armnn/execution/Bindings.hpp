#pragma once

#include <armnn/Tensor.hpp>
#include <ulna/Model.hpp>

#include <optional>
#include <type_traits>

namespace armnn
{

/// A network's inputs, as ConstTensor, or its outputs, as Tensor. It turns a caller's tensors, which come by id and in
/// any shape, into those that the engine takes.
template <typename AnyTensor>
class Bindings
{
public:
    using Given = std::vector<std::pair<LayerBindingId, AnyTensor>>;

    /// Unless `shapesAreKnown`, a tensor of another size than its spec's is left for the engine to judge.
    /// The specs past the last id are range checks (see ConvertAtBoundary), and get memory here.
    Bindings(const std::vector<LayerBindingId>& ids, const std::vector<ulna::TensorSpec>& specs, MemorySource source,
             bool shapesAreKnown);

    const TensorInfo& GetInfo(LayerBindingId id) const { return m_Slots[IndexOf(id)].spec.info; }

    /// In the model's order, and valid until the next call. It allocates nothing.
    const std::vector<AnyTensor>& Bind(const Given& given, const std::vector<unsigned>& importedIds);

    /// After a run, throws InvalidArgumentException if a range check has failed.
    void RequireInRange() const;

    std::vector<unsigned> Import(const Given& given, MemorySource source);
    void ClearImported(const std::vector<unsigned>& importedIds);

private:
    static constexpr bool isInput = std::is_same_v<AnyTensor, ConstTensor>;
    static constexpr const char* side = isInput ? "input" : "output";

    struct Slot
    {
        LayerBindingId id;
        ulna::TensorSpec spec;
        std::optional<AnyTensor> imported = {};
        bool isBound = false;
    };

    std::size_t Find(LayerBindingId id) const;
    std::size_t IndexOf(LayerBindingId id) const;
    Slot& GetImported(unsigned importedId);
    AnyTensor Adapt(const Slot& slot, const AnyTensor& tensor, MemorySource source) const;
    static std::string Describe(const Slot& slot);

    struct RangeCheck
    {
        std::string output;
        ulna::OwnedTensor hasFailed;
    };

    std::vector<Slot> m_Slots;
    std::vector<RangeCheck> m_Checks;
    std::vector<AnyTensor> m_Tensors;
    MemorySource m_Source;
    bool m_ShapesAreKnown;
};

} // namespace armnn
