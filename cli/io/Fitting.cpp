#include "io/Fitting.hpp"

#include "io/Elements.hpp"
#include "io/Files.hpp"
#include "io/images/Image.hpp"
#include "report/Text.hpp"

#include <ulna/Npy.hpp>

#include <algorithm>
#include <climits>
#include <cstring>

namespace ulna::cli
{
namespace
{

bool IsRaw(const std::string& path) { return HasExtension(path, {".bin", ".raw"}); }

/// The innermost sizes must agree, or [1,28,28] would pass for one item of [1,28,28,1].
bool LacksBatch(const TensorShape& given, const TensorSpec& spec)
{
    const unsigned rank = given.GetNumDimensions();
    return rank + 1 == spec.info.GetNumDimensions() &&
           (rank == 0 || spec.IsOpen(rank) || given[rank - 1] == spec.info.GetShape()[rank]);
}

TensorShape AddBatch(const TensorShape& shape)
{
    TensorShape batched = {1};
    for (const unsigned size : shape)
        batched.Append(size);
    return batched;
}

/// The last kind of file that is tried, so its errors say what the tool can read.
OwnedTensor DecodeArray(std::string_view file)
{
    if (file.empty())
        Fail("the file is empty");
    if (file.starts_with("PK\x03\x04"))
        Fail("this is a .npz or zip archive, not a .npy file: save one array with numpy.save");
    if (!file.starts_with('\x93'))
        Fail("this is not a .npy file, a JPEG, a PNG or a WebP: save an array with numpy.save, convert a picture, or "
             "end the name of raw elements with .bin");
    return DecodeNpy(file);
}

Fitted FitArray(const Target& target, const OwnedTensor& array, const std::string& path)
{
    const TensorSpec& spec = target.spec;
    Fitted fitted = {array, Format("{} holds {}", path, ToString(array.GetInfo()))};
    OwnedTensor& tensor = fitted.tensor;
    if (LacksBatch(tensor.GetShape(), spec))
    {
        tensor.GetInfo().SetShape(AddBatch(tensor.GetShape()));
        fitted.changes.emplace_back("added a batch dimension");
    }
    if (spec.hasRank && tensor.GetNumDimensions() != spec.info.GetNumDimensions())
        target.Refuse(fitted.source);

    TensorInfo info = spec.info;
    info.SetShape(tensor.GetShape());
    if (tensor.GetDataType() == DataType::Float64 && info.GetDataType() == DataType::Float32)
    {
        tensor = ToFloat32(tensor);
        fitted.changes.emplace_back("converted float64 to float32");
    }
    else if (IsFloatType(tensor.GetDataType()) && info.IsQuantized())
    {
        fitted.changes.push_back(Format("quantized it to {}", DescribeTensor(info)));
        const auto [quantized, clipped, hasNan] = Quantize(tensor, info);
        if (hasNan)
            target.Refuse(fitted.source + " with a NaN, which cannot be quantized");
        tensor = quantized;
        if (clipped > 0)
            fitted.changes.push_back(Format("clipped {} of {}", clipped, Count(info.GetNumElements(), "value")));
    }
    else if (std::strcmp(GetStorageName(tensor.GetDataType()), GetStorageName(info.GetDataType())) != 0)
        target.Refuse(fitted.source);
    tensor.GetInfo() = info;
    return fitted;
}

/// The file has no header, so its length must be that of the input, or settle the one size that is open.
Fitted FitRaw(const Target& target, std::string_view file, const std::string& path)
{
    const TensorSpec& spec = target.spec;
    const std::string source = Format("{} holds {}", path, Count(file.size(), "raw byte"));
    TensorInfo info = spec.info;
    std::vector<unsigned> open;
    for (unsigned axis = 0; axis < info.GetNumDimensions(); ++axis)
    {
        if (spec.IsOpen(axis))
            open.push_back(axis);
    }
    if (target.shape)
        info.SetShape(*target.shape);
    else if (open.size() > 1 || !spec.hasRank)
        target.Refuse(source + ", which do not tell its sizes: give them with --shape");
    else if (open.size() == 1 && info.GetNumBytes() > 0)
        info.GetShape()[open[0]] =
            static_cast<unsigned>(std::clamp<std::uint64_t>(file.size() / info.GetNumBytes(), 1, UINT_MAX));
    if (file.size() != info.GetNumBytes())
        target.Refuse(Format("{}, and {} takes {}", source, ToString(info), info.GetNumBytes()));

    Fitted fitted = {OwnedTensor(info), source, {Format("read them as {}", ToString(info))}};
    std::memcpy(fitted.tensor.GetMemoryArea(), file.data(), file.size());
    return fitted;
}

} // namespace

void Target::Refuse(const std::string& found) const
{
    Fail("{}: input '{}' expects {}, but {}", modelName, Escape(spec.name), ToString(spec), found);
}

bool HasInputExtension(const std::string& path)
{
    return IsRaw(path) || HasExtension(path, {".npy", ".jpg", ".jpeg", ".png", ".webp"});
}

Fitted FitFile(const Target& target, const std::string& path)
{
    const std::string file = ReadFile(path);
    if (IsRaw(path))
        return FitRaw(target, file, path);
    if (!Image::Recognises(file))
        return FitArray(target, NamingFile(path, [&] { return DecodeArray(file); }), path);
    return FitImage(target, std::make_shared<Image>(path, file), path);
}

} // namespace ulna::cli
