// Fourier transforms, and the windows and filter banks that go with them. ONNX represents a complex number as an
// innermost axis of size 2, and a real number as one of size 1.
#include "base/Budget.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Term.hpp"
#include "graph/ir/Constants.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Windows.hpp"

#include <cmath>
#include <numbers>

namespace ulna::onnx
{
namespace
{

using namespace compose;
using BinaryFunction::Add, BinaryFunction::Mul;
using rules::Require;

ValueId AsSignal(const Call& call, ValueId value)
{
    const SymShape shape = call.builder.Shape(value);
    const unsigned rank = shape.GetNumDimensions();
    Require(rank >= 2 && (shape[rank - 1] == 1 || shape[rank - 1] == 2),
            "expects a signal whose last axis has 1 or 2 elements, not {}", shape);
    return AsWorkingFloats(call, value);
}

Dim ToLength(const Dim& length)
{
    Require(length > 0, "a length must be positive, but is {}", length);
    return MakeShape({length})[0];
}

unsigned ReadFixedLength(const Call& call, std::size_t input)
{
    return static_cast<unsigned>(ToLength(call.Integer(input)).Pin());
}

bool IsComplex(const GraphBuilder& builder, ValueId signal)
{
    return builder.Shape(signal)[builder.Rank(signal) - 1] == 2;
}

ValueId Transform(GraphBuilder& builder, ValueId signal, const FourierDescriptor& fourier)
{
    // There is no complex type of doubles, so the primitive takes those as pairs.
    if (builder.Type(signal) == DataType::Float64)
        return builder.Add(fourier, {CropOrPad(builder, signal, {2})});
    PerAxis<bool> innermost = {};
    innermost[builder.Rank(signal) - 1] = true;
    signal = IsComplex(builder, signal) ? Bitcast(builder, signal, {{}, DataType::Complex64})
                                        : RemoveAxes(builder, signal, innermost);
    return Bitcast(builder, builder.Add(fourier, {signal}), {{}, DataType::Float32});
}

ValueId Conjugate(GraphBuilder& builder, ValueId signal, const Dim& divisor)
{
    constexpr double signs[] = {1, -1};
    const Term wide(builder, builder.AddConstant({{2}, DataType::Float64}, signs));
    return Binary(builder, Mul, signal, (wide / wide.FromSize(divisor)).As(builder.Type(signal)).Id());
}

ValueId TransformBack(GraphBuilder& builder, ValueId spectrum, unsigned axis)
{
    const ValueId mirrored = IsComplex(builder, spectrum) ? Conjugate(builder, spectrum, 1) : spectrum;
    return Conjugate(builder, Transform(builder, mirrored, {axis}), builder.Shape(spectrum)[axis]);
}

/// Cuts the axis, or pads it with zeros.
ValueId FitAxis(GraphBuilder& builder, ValueId signal, unsigned axis, const Dim& length)
{
    SymShape shape = builder.Shape(signal);
    shape[axis] = length;
    return CropOrPad(builder, signal, shape);
}

/// The inverse transform of a one-sided spectrum. A frequency and its omitted mirror image add up to twice its real
/// part.
ValueId TransformBackToReal(GraphBuilder& builder, ValueId spectrum, unsigned axis, unsigned length)
{
    const unsigned rank = builder.Rank(spectrum);
    budget::CheckConstant({{length / 2 + 1}, DataType::Signed64});
    std::vector<std::int64_t> counts(length / 2 + 1, 2);
    counts.front() = 1;
    counts.back() = length % 2 == 0 ? 1 : counts.back();
    std::vector<std::int64_t> sizes(rank, 1);
    sizes[axis] = std::ssize(counts);
    const ValueId factors =
        Convert(builder, Integers(builder, counts, MakeShape(sizes), DataType::Signed64), builder.Type(spectrum));
    spectrum = Binary(builder, Mul, FitAxis(builder, spectrum, axis, length / 2 + 1), factors);
    return Narrow(builder, TransformBack(builder, FitAxis(builder, spectrum, axis, length), axis), rank - 1, 0, 1);
}

Results Dft(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId signal = AsSignal(call, call.Input(0));
    const unsigned rank = builder.Rank(signal);
    const unsigned axis =
        NormalizeAxis(call.Has(2) ? call.Integer(2) : call.Int("axis", call.opset < 20 ? 1 : -2), rank);
    Require(axis + 1 < rank, "the last axis holds the parts of a number, and cannot be transformed");
    const bool inverse = call.Flag("inverse");
    const bool oneSided = call.Flag("onesided");
    const Dim size = builder.Shape(signal)[axis];
    const Dim length = ToLength(call.Has(1) ? call.Size(1) : (inverse && oneSided ? 2 * (size - 1) : size));
    ValueId result = 0;
    if (!inverse)
        result = Transform(builder, FitAxis(builder, signal, axis, length), {axis, oneSided});
    else if (oneSided)
        result = TransformBackToReal(builder, signal, axis, static_cast<unsigned>(length.Pin()));
    else
        result = TransformBack(builder, FitAxis(builder, signal, axis, length), axis);
    return {Convert(builder, result, builder.Type(call.Input(0)))};
}

/// From [batch, samples, parts] to [batch, frames, length, parts]. It gathers whole hops and not single samples, since
/// an index for each sample of each frame would take more memory than the frames.
ValueId CutFrames(GraphBuilder& builder, ValueId signal, const Dim& length, const Dim& hop)
{
    const SymShape shape = builder.Shape(signal);
    const Dim frames = (shape[1] - length) / hop + 1;
    const Dim hopsPerFrame = (length - 1) / hop + 1;
    const Dim hops = frames - 1 + hopsPerFrame;
    // Without the samples that no frame reads, whether to pad does not depend on their number.
    if (!shape[1].IsConstant())
        signal = Narrow(builder, signal, 1, 0, (frames - 1) * hop + length);
    const ValueId rows = Reshape(builder, CropOrPad(builder, signal, MakeShape({hops * hop, shape[2]})),
                                 MakeShape({shape[0], hops, hop, shape[2]}));
    const ValueId table = Binary(builder, Add, Iota(builder, {frames, 1}, DataType::Signed64),
                                 Iota(builder, {hopsPerFrame}, DataType::Signed64));
    const SymShape whole = MakeShape({shape[0], frames, hopsPerFrame * hop, shape[2]});
    return Narrow(builder, Reshape(builder, Take(builder, rows, table, {1}), whole), 2, 0, length);
}

Results Stft(const Call& call)
{
    GraphBuilder& builder = call.builder;
    // PyTorch leaves out the axis of a real signal's one part.
    const ValueId given = call.Input(0);
    const ValueId signal = AsSignal(call, builder.Rank(given) == 2 ? InsertAxis(builder, given, 2) : given);
    const SymShape shape = builder.Shape(signal);
    Require(shape.GetNumDimensions() == 3, "expects a signal [batch, length, parts], not {}", shape);
    const std::optional<ValueId> window =
        call.Has(2) ? std::optional(Flatten(builder, AsWorkingFloats(call, call.Input(2)))) : std::nullopt;
    const unsigned step = ReadFixedLength(call, 1);
    const Dim length = ToLength(call.Has(3) ? call.Size(3) : (window ? builder.Shape(*window)[0] : shape[1]));
    Require(length <= shape[1], "a signal of {} has no frame of {}", shape[1], length);

    ValueId frames = CutFrames(builder, signal, length, step <= shape[1] ? step : shape[1]);
    if (window)
        frames = Binary(builder, Mul, frames, Reshape(builder, *window, {length, 1}));
    return {
        Convert(builder, Transform(builder, frames, {2, call.Flag("onesided", true)}), builder.Type(call.Input(0)))};
}

/// The sum of terms[k] * cos(k * phase), over one turn of the phase.
Results CosineWindow(const Call& call, Span<double> terms)
{
    GraphBuilder& builder = call.builder;
    const TensorShape shape = MakeShape({call.Integer(0)});
    const double period = std::max(shape[0] - (call.Flag("periodic", true) ? 0.0 : 1.0), 1.0);
    const ValueId places = Iota(builder, shape, DataType::Float64);
    const auto times = [&](ValueId value, double factor) {
        return Binary(builder, Mul, value, Scalar(builder, builder.Info(value), factor));
    };
    ValueId sum = Scalar(builder, builder.Info(places), terms[0]);
    for (unsigned k = 1; k < terms.size(); ++k)
        sum = Binary(
            builder, Add, sum,
            times(Unary(builder, UnaryFunction::Cos, times(places, 2 * std::numbers::pi * k / period)), terms[k]));
    return {Convert(builder, sum, call.Type("output_datatype", DataType::Float32))};
}

Results HannWindow(const Call& call) { return CosineWindow(call, {0.5, -0.5}); }

Results BlackmanWindow(const Call& call) { return CosineWindow(call, {0.42, -0.5, 0.08}); }

Results HammingWindow(const Call& call)
{
    if (call.opset < 29)
        return CosineWindow(call, {25.0 / 46, -21.0 / 46});
    return CosineWindow(call, {call.Float("alpha", 0.54F), -call.Float("beta", 0.46F)});
}

/// Triangles whose corners are evenly spaced in mels, and then moved down to whole bins of the spectrum.
Results MelWeightMatrix(const Call& call)
{
    const unsigned bands = ReadFixedLength(call, 0);
    const unsigned length = ReadFixedLength(call, 1);
    const unsigned rate = ReadFixedLength(call, 2);
    const double low = call.Real(3);
    const double high = call.Real(4);
    const TensorInfo info({length / 2 + 1, bands}, DataType::Float64);
    const auto binOf = [=](double hertz) { return std::floor((length + 1.0) * hertz / rate); };
    Require(low >= 0 && low <= high && binOf(high) < info.GetShape()[0],
            "a spectrum of {} samples a second has no band from {} to {} Hz", rate, low, high);

    const auto fill = [=](void* memory) {
        // Mels are a multiple of log(1 + hertz / 700).
        const double first = std::log1p(low / 700);
        const double step = (std::log1p(high / 700) - first) / (bands + 2.0);
        const auto corner = [&](double index) { return binOf(700 * std::expm1(first + index * step)); };
        for (unsigned band = 0; band < bands; ++band)
        {
            const double left = corner(band);
            const double peak = corner(band + 1.0);
            const double right = corner(band + 2.0);
            for (unsigned bin = 0; bin <= length / 2; ++bin)
            {
                const double weight = bin == peak ? 1 : 1 - (bin - peak) / ((bin < peak ? left : right) - peak);
                const bool isInside = bin == peak || (bin > left && bin < right);
                static_cast<double*>(memory)[std::size_t{bin} * bands + band] = isInside ? weight : 0;
            }
        }
    };
    Fingerprint print;
    print.AddBytes(call.type.data(), call.type.size())
        .Add(info)
        .Add(length)
        .Add(rate)
        .AddBytes(&low, sizeof low)
        .AddBytes(&high, sizeof high);
    const ValueId matrix = call.builder.AddConstant(MakeGeneratedConstant(info, print.Get(), fill));
    return {Convert(call.builder, matrix, call.Type("output_datatype", DataType::Float32))};
}

} // namespace

Span<OperatorEntry> SignalOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"DFT", Dft},
        {"STFT", Stft},
        {"HannWindow", HannWindow},
        {"HammingWindow", HammingWindow},
        {"BlackmanWindow", BlackmanWindow},
        {"MelWeightMatrix", MelWeightMatrix},
    };
    return entries;
}

} // namespace ulna::onnx
