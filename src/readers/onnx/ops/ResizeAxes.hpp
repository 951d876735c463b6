// What a Resize or an Upsample asks of each axis: its new size, and where each of its elements lies in the input.
#pragma once

#include "base/Budget.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Term.hpp"
#include "readers/onnx/ops/Operators.hpp"

#include <cmath>
#include <functional>
#include <utility>

namespace ulna::onnx::resize
{

using compose::Term;

constexpr std::int32_t MaxResizedSize = std::numeric_limits<std::int32_t>::max();
/// Up to this, float32 holds every integer and every half of one.
constexpr std::int64_t ExactInFloat = 1 << 23;
/// What ONNX Runtime still takes for a tie between two nearest pixels.
constexpr float TieTolerance = 1e-6F;

enum class Transformation
{
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    CropAndResize,
    TfHalfPixel,
};

enum class Rounding
{
    HalfDown,
    HalfUp,
    Down,
    Up,
};

/// Where the output's elements lie in the input, along one axis. A method that returns a position or an index needs a
/// pinned scale, and pins the sizes only if its result depends on them.
struct Axis
{
    Dim from = 0; ///< The sizes.
    Dim to = 0;
    float scale = 1;
    float start = 0; ///< Of the region to crop, as fractions of the input.
    float end = 1;
    Transformation transformation = Transformation::Asymmetric;
    Rounding rounding = Rounding::Down;

    /// The scale and the region before they were rounded to float32.
    struct
    {
        double scale = 1;
        double start = 0;
        double end = 1;
        bool isUsed = false; ///< Whether the tensor is float64, and so is interpolated by them.
    } precise = {};

    /// Whether the scale is to / from, and differs from run to run. Both `scale` fields then stay 1, until PinScale().
    bool hasOpenScale = false;

    void PinScale()
    {
        if (std::exchange(hasOpenScale, false))
            SetScale(to.Pin(), from.Pin());
    }

    void SetScale(std::int64_t numerator, std::int64_t denominator)
    {
        scale = static_cast<float>(numerator) / static_cast<float>(denominator);
        precise.scale = static_cast<double>(numerator) / static_cast<double>(denominator);
    }

    bool Changes() const
    {
        return scale != 1 || start != 0 || end != 1 || from != to ||
               (precise.isUsed && (precise.start != 0 || precise.end != 1));
    }

    /// Like Changes(), but does not ask whether open sizes happen to be equal, if resizing would then be a copy anyway.
    bool MayChange(bool isNearest) const
    {
        using enum Transformation;
        // For AlignCorners, x * n / n may round to just below x.
        const bool copies = transformation == AlignCorners ? !isNearest : transformation != TfHalfPixel;
        return (hasOpenScale && FollowsOpenSizes() && copies && to <= ExactInFloat) || Changes();
    }

    /// Whether the sizes are open, and the transformation is one that can leave them so.
    bool FollowsOpenSizes() const
    {
        return !(from.IsConstant() && to.IsConstant()) &&
               (IsSizeIndependent() || transformation == Transformation::AlignCorners);
    }

    /// Whether a single output element is taken from position 0, whatever the scale is.
    bool TakesFirstAlone() const
    {
        using enum Transformation;
        return (transformation == PytorchHalfPixel || transformation == AlignCorners) && to <= 1;
    }

    /// Whether the position of an index depends on the scale alone, and not on the sizes.
    bool IsSizeIndependent() const
    {
        using enum Transformation;
        return transformation != HalfPixelSymmetric && transformation != AlignCorners &&
               transformation != CropAndResize;
    }

    /// Each operation is in `Real`, and in ONNX Runtime's order.
    template <typename Real>
    Real Locate(unsigned index, Real factor, Real first, Real last) const
    {
        const auto x = static_cast<Real>(index);
        const auto input = static_cast<Real>(IsSizeIndependent() ? 0 : from.Pin());
        const auto output = static_cast<Real>(IsSizeIndependent() ? 0 : to.Pin());
        switch (transformation)
        {
            case Transformation::HalfPixel: break;
            case Transformation::HalfPixelSymmetric:
                return static_cast<Real>(input / 2 * (1 - output / (factor * input)) + (x + 0.5) / factor - 0.5);
            case Transformation::PytorchHalfPixel: return to > 1 ? (x + 0.5F) / factor - 0.5F : 0;
            case Transformation::AlignCorners: return to > 1 ? x * (input - 1) / (output - 1) : 0;
            case Transformation::Asymmetric: return x / factor;
            case Transformation::CropAndResize:
                return to > 1 ? first * (input - 1) + x * (last - first) * (input - 1) / (output - 1)
                              : (first + last) / 2 * (input - 1);
            case Transformation::TfHalfPixel: return (x + 0.5F) / factor;
        }
        return (x + 0.5F) / factor - 0.5F;
    }

    /// In float32 as in ONNX Runtime, since a last bit may decide which pixel is nearest.
    float Position(unsigned index) const { return Locate(index, scale, start, end); }

    /// The position from which the weights of an interpolation are found.
    double BlendPosition(unsigned index) const
    {
        return precise.isUsed ? Locate(index, precise.scale, precise.start, precise.end) : Position(index);
    }

    double BlendScale() const { return precise.isUsed ? precise.scale : scale; }

    /// From one position to the next.
    float Step() const
    {
        if (transformation != Transformation::AlignCorners && transformation != Transformation::CropAndResize)
            return 1 / scale;
        return to > 1 ? (end - start) * static_cast<float>(from.Pin() - 1) / static_cast<float>(to.Pin() - 1) : 0;
    }

    unsigned Nearest(unsigned index) const
    {
        const float position = Position(index);
        const float low = std::floor(position);
        const float excess = position - low - 0.5F;
        const bool isUp = (rounding == Rounding::HalfDown && excess > TieTolerance) ||
                          (rounding == Rounding::HalfUp && excess >= -TieTolerance) ||
                          (rounding == Rounding::Up && position > low);
        return static_cast<unsigned>(
            std::clamp<double>(low + (isUp ? 1.0 : 0.0), 0, static_cast<double>(from.Pin() - 1)));
    }

    /// Locate() of every index, as layers that do the same operations in each run. It needs FollowsOpenSizes().
    Term ComputePositions(GraphBuilder& builder, DataType type) const
    {
        const Term x(builder, compose::Iota(builder, {to}, type));
        if (TakesFirstAlone())
            return x;
        if (transformation == Transformation::AlignCorners)
            return x * (x.FromSize(from) - 1) / (x.FromSize(to) - 1);
        if (transformation == Transformation::Asymmetric)
            return x / ComputeScale(x);
        return (x + 0.5) / ComputeScale(x) - (transformation == Transformation::TfHalfPixel ? 0 : 0.5);
    }

    /// A scalar of `like`'s type.
    Term ComputeScale(const Term& like) const
    {
        return hasOpenScale ? like.FromSize(to) / like.FromSize(from)
                            : like.Number(like.Type() == DataType::Float64 ? precise.scale : scale);
    }

    /// Nearest() of every index, likewise.
    ValueId ComputeNearest(GraphBuilder& builder) const
    {
        const Term position = ComputePositions(builder, DataType::Float32);
        Term whole = position.Apply(rounding == Rounding::Up ? UnaryFunction::Ceil : UnaryFunction::Floor);
        if (rounding == Rounding::HalfDown || rounding == Rounding::HalfUp)
        {
            const Term excess = position - whole - 0.5;
            const Term isUp = rounding == Rounding::HalfDown ? excess.Is(CompareFunction::Greater, TieTolerance)
                                                             : excess.Is(CompareFunction::GreaterEqual, -TieTolerance);
            whole = whole + isUp.As(DataType::Float32);
        }
        const Term indices = whole.Apply(BinaryFunction::Max, 0).As(DataType::Signed64);
        return indices.Apply(BinaryFunction::Min, indices.FromSize(from - 1)).Id();
    }

    /// What `function` gives for each index of the output.
    template <typename T, typename Function>
    std::vector<T> List(Function function) const
    {
        const auto count = static_cast<unsigned>(to.Pin());
        budget::CheckConstant({{count}, DataType::Signed64});
        budget::CheckMemory(2 * sizeof(T) * count); // The list, and the constant that is made of it.
        std::vector<T> list(count);
        for (unsigned index = 0; index < count; ++index)
            list[index] = std::invoke(function, *this, index);
        return list;
    }

    bool IsOutside(unsigned index) const
    {
        return Position(index) < 0 || Position(index) > static_cast<float>(from.Pin() - 1);
    }
};

/// One for each axis of the input.
std::vector<Axis> ReadAxes(const Call& call);

} // namespace ulna::onnx::resize
