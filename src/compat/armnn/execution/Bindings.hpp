#pragma once

#include <armnn/Tensor.hpp>
#include <ulna/Model.hpp>

#include <optional>
#include <type_traits>

namespace armnn
{

/// Binds a network's inputs (ConstTensor) or its outputs (Tensor). A caller gives tensors by id, in any order and
/// shape; this puts them in the order and the shapes that the engine expects.
template <typename AnyTensor>
class Bindings
{
public:
    using Given = std::vector<std::pair<LayerBindingId, AnyTensor>>;

    /// If `shapesAreKnown`, a tensor must have its spec's size. Otherwise the engine checks the size as it runs. The
    /// specs past the last id are range checks (see ConvertAtBoundary), and get memory here.
    Bindings(const std::vector<LayerBindingId>& ids, const std::vector<ulna::TensorSpec>& specs, MemorySource source,
             bool shapesAreKnown);

    const TensorInfo& GetInfo(LayerBindingId id) const { return m_Slots[IndexOf(id)].spec.info; }

    /// The result is in the model's order, and is valid until the next call. This allocates nothing.
    const std::vector<AnyTensor>& Bind(const Given& given, const std::vector<unsigned>& importedIds);

    /// Whether the engine has to copy any of the tensors that were bound last.
    bool HasMisaligned() const;

    /// After a run, throws InvalidArgumentException if a range check has failed.
    void RequireInRange() const;

    std::vector<unsigned> Import(const Given& given, MemorySource source);
    /// Adds the imported tensors of those ids to a list, in front.
    Given WithImported(const Given& given, const std::vector<unsigned>& importedIds);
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
