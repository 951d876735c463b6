// Finds the large buffers of a TFLite file before it is parsed.
#include "readers/flatbuffer/Skimmer.hpp"
#include "readers/tflite/Reader.hpp"

namespace ulna::tflite
{

std::vector<platform::ByteRange> FindWeights(platform::FileImage& file)
{
    // Fields of Model and of Buffer. A buffer has its data within the FlatBuffer, or an offset and a size after it.
    constexpr unsigned buffersField = 4, dataField = 0, offsetField = 1, sizeField = 2;
    const flatbuffer::Skimmer skimmer(file);
    std::vector<platform::ByteRange> weights;
    skimmer.ForEachChild(skimmer.Child(skimmer.Follow(0), buffersField), [&](std::uint64_t buffer) {
        platform::ByteRange range = {skimmer.Read<std::uint64_t>(skimmer.Locate(buffer, offsetField)),
                                     skimmer.Read<std::uint64_t>(skimmer.Locate(buffer, sizeField))};
        if (range.offset <= 1)
            range = skimmer.Elements(skimmer.Child(buffer, dataField), 1);
        if (range.size >= platform::FileImage::PageBytes)
            weights.push_back(range);
    });
    return weights;
}

} // namespace ulna::tflite
