#include "io/Elements.hpp"

#include <ulna/Npy.hpp>
#include <ulna/Ulna.hpp>

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

namespace
{

using namespace ulna;

/// An ONNX model that reverses the axes of a tensor of any shape. The numbers are those of onnx.proto.
Model MakeTransposer(DataType type)
{
    using enum DataType;
    constexpr std::array types = {Float32, Unsigned8, Signed8, Unsigned16, Signed16,   Signed32,  Signed64, QSymmS4,
                                  Boolean, Float16,   Float64, Unsigned32, Unsigned64, Complex64, QSymmS4,  BFloat16};
    const auto code = static_cast<std::int32_t>(std::ranges::find(types, type) - types.begin()) + 1;
    std::string file;
    protozero::pbf_writer model(file);
    model.add_int32(1, 10);
    protozero::pbf_writer(model, 8).add_int32(2, 21);
    {
        protozero::pbf_writer graph(model, 7);
        protozero::pbf_writer(graph, 12).add_string(1, "y");
        {
            protozero::pbf_writer node(graph, 1);
            node.add_string(1, "x");
            node.add_string(2, "y");
            node.add_string(4, "Transpose");
        }
        protozero::pbf_writer input(graph, 11);
        input.add_string(1, "x");
        protozero::pbf_writer declared(input, 2);
        protozero::pbf_writer(declared, 1).add_int32(1, code);
    }
    return Model::FromBytes(file.data(), file.size());
}

/// Any array that the reader accepts must come back from two transposes as it was.
void TransposeTwice(const OwnedTensor& array)
{
    const Model model = MakeTransposer(array.GetDataType());
    const OwnedTensor once = Engine(model, {.threads = 1, .allowResize = true}).Run({array})[0];
    const OwnedTensor twice =
        Engine(model, {.threads = 1, .backends = {Compute::CpuRef}, .allowResize = true}).Run({once})[0];
    if (twice.GetShape() != array.GetShape() ||
        std::memcmp(twice.GetMemoryArea(), array.GetMemoryArea(), array.GetNumBytes()) != 0)
        throw std::logic_error("the array has changed");
}

/// What the tool does to fit an array to an input, and to print one.
void Convert(const OwnedTensor& array)
{
    if (IsFloatType(array.GetDataType()))
    {
        cli::ToFloat32(array);
        cli::Quantize(array, TensorInfo(array.GetShape(), DataType::QAsymmS8, 0.5F, -3));
    }
    if (array.GetNumElements() > 0)
        cli::DescribeElement(array, array.GetNumElements() - 1);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size)
{
    OwnedTensor array;
    try
    {
        array = DecodeNpy({reinterpret_cast<const char*>(data), size});
    }
    catch (const Exception&)
    {
        return 0;
    }
    Convert(array);
    TransposeTwice(array);
    return 0;
}
