// An operation whose descriptor may hold sizes that differ from run to run.
#pragma once

#include "internal/SmallVector.hpp"
#include "internal/SymInfo.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::internal
{

// The descriptors that hold such sizes, each with the fields of its namesake in Descriptors.hpp. They name their kind
// differently from those, so that an Operation cannot be made of one by mistake.

struct SymWindow
{
    PerSpatialAxis stride = {1, 1, 1};
    PerSpatialAxis dilation = {1, 1, 1};
    std::array<Dim, 3> padBefore = {};
    std::array<Dim, 3> padAfter = {};
};

struct SymConvolution
{
    static constexpr LayerKind symbolicKind = LayerKind::Convolution;
    SymWindow window = {};
    unsigned groups = 1;
};

struct SymTransposedConvolution
{
    static constexpr LayerKind symbolicKind = LayerKind::TransposedConvolution;
    SymWindow window = {};
    unsigned groups = 1;
    std::array<Dim, 3> size = {};
};

struct SymPooling
{
    static constexpr LayerKind symbolicKind = LayerKind::Pooling;
    PoolingFunction function = PoolingFunction::Max;
    PerSpatialAxis size = {1, 1, 1};
    SymWindow window = {};
};

/// A float that may depend on the ratio of two sizes: factor * (float(numerator) / float(denominator)) + addend, with
/// each operation in float32. So `{0.5F}` is a plain number, and `{.numerator = a, .denominator = b}` is a / b.
struct SymRatio
{
    float factor = 1;
    Dim numerator = 1;
    Dim denominator = 1;
    /// Divides the factor by the ratio instead, which rounds differently from multiplying it by the opposite ratio.
    bool divides = false;
    float addend = 0;
};

struct SymResize
{
    static constexpr LayerKind symbolicKind = LayerKind::Resize;
    ResizeMethod method = ResizeMethod::Nearest;
    std::array<Dim, 3> size = {1, 1, 1};
    std::array<float, 3> shift = {};
    std::array<SymRatio, 3> scale = {};
    std::array<SymRatio, 3> offset = {SymRatio{0}, SymRatio{0}, SymRatio{0}};
};

struct SymReshape
{
    static constexpr LayerKind symbolicKind = LayerKind::Reshape;
    SymShape shape;
};

struct SymSlice
{
    static constexpr LayerKind symbolicKind = LayerKind::Slice;
    SymShape shape;
    PerAxis<Dim> begin = {};
    PerAxis<std::int64_t> step = {1, 1, 1, 1, 1, 1, 1, 1};
};

struct SymPad
{
    static constexpr LayerKind symbolicKind = LayerKind::Pad;
    PerAxis<Dim> before = {};
    PerAxis<Dim> after = {};
};

struct SymTopK
{
    static constexpr LayerKind symbolicKind = LayerKind::TopK;
    Dim k = 1;
};

struct SymNonMaxSuppression
{
    static constexpr LayerKind symbolicKind = LayerKind::NonMaxSuppression;
    Dim limit = 0;
    bool keepsEqualScore = false;
    bool keepsEqualOverlap = true;
};

// clang-format off
#define ULNA_SIZED_PRIMITIVES(X) \
    X(Convolution) X(TransposedConvolution) X(Pooling) X(Resize) X(Reshape) X(Slice) X(Pad) X(TopK) X(NonMaxSuppression)
// clang-format on

/// `Type` is what a SymOperation holds in place of the descriptor.
template <typename Descriptor>
struct Symbolic
{
    using Type = Descriptor;
};
#define ULNA_SPECIALISE(Name)                                                                                          \
    template <>                                                                                                        \
    struct Symbolic<Name##Descriptor>                                                                                  \
    {                                                                                                                  \
        using Type = Sym##Name;                                                                                        \
    };
ULNA_SIZED_PRIMITIVES(ULNA_SPECIALISE)
#undef ULNA_SPECIALISE

/// The inputs or the outputs of a layer.
using ValueIds = SmallVector<ValueId, 4>;
/// The inputs of a model's layer, of which some may be left out.
using OptionalValues = SmallVector<std::optional<ValueId>, 6>;
using SymInfos = SmallVector<SymInfo, 1>;

/// Like Operation, and made from one, from a descriptor, or from one of the structs above.
class ULNA_API SymOperation
{
public:
    SymOperation(const Operation& operation);
    template <typename Descriptor, LayerKind = Descriptor::kind>
    SymOperation(Descriptor descriptor) : SymOperation(Operation(std::move(descriptor)))
    {}
    template <typename Descriptor>
        requires requires { Descriptor::symbolicKind; }
    SymOperation(Descriptor descriptor)
        : m_Kind(Descriptor::symbolicKind), m_Sized(std::make_shared<Descriptor>(std::move(descriptor)))
    {}

    LayerKind GetKind() const { return m_Kind; }

    /// Null if the operation is of another kind. A descriptor that holds sizes is read in its symbolic form only.
    template <typename Descriptor>
    const Descriptor* As() const
    {
        static_assert(std::is_same_v<typename Symbolic<Descriptor>::Type, Descriptor>);
        if constexpr (requires { Descriptor::symbolicKind; })
            return m_Kind == Descriptor::symbolicKind ? static_cast<const Descriptor*>(m_Sized.get()) : nullptr;
        else
            return m_Plain ? m_Plain->As<Descriptor>() : nullptr;
    }

    /// Whether every size in the descriptor is constant.
    bool IsConstant() const;
    /// The concrete operation, with its sizes pinned or, as in Dim::Hint(), with no guard.
    Operation Pin() const;
    Operation Hint() const;

    /// As Operation's. It guards all that the layer's rule requires of the sizes.
    SymInfos InferOutputs(Span<SymInfo> inputs) const;

private:
    LayerKind m_Kind;
    // Exactly one of these is set.
    std::optional<Operation> m_Plain;
    std::shared_ptr<const void> m_Sized;
};

} // namespace ulna::internal

namespace ulna
{
#define ULNA_USING(Name) using internal::Sym##Name;
ULNA_SIZED_PRIMITIVES(ULNA_USING)
#undef ULNA_USING
using internal::OptionalValues;
using internal::SymInfos;
using internal::SymOperation;
using internal::SymRatio;
using internal::SymWindow;
using internal::ValueIds;
} // namespace ulna
