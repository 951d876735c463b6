// What only C++ can ask of FrameConverter. tests/python/test_frames.py holds its numbers to OpenCV's.
#include "support/Expect.hpp"

#include <ulna/Frame.hpp>

#include <array>

namespace ulna::test
{

TEST(FrameConverter, TakesItsInputFromAModel)
{
    const FrameConverter converter(Model::Load(ULNA_DEMO_MODEL), {.fit = Fit::Letterbox, .padding = 0});
    ASSERT_EQ(converter.GetInfo(), TensorInfo({1, 28, 28, 1}, DataType::Float32));
    const std::vector<std::uint8_t> white(std::size_t{56} * 28, 255);
    const OwnedTensor input(converter.GetInfo());
    const FrameMapping mapping = converter.Convert({white.data(), 56, 28, PixelFormat::Grey}, input);
    const auto* values = static_cast<const float*>(input.GetMemoryArea());
    for (std::size_t row = 0; row < 28; ++row)
        EXPECT_EQ(values[row * 28], row >= 7 && row < 21 ? 1 : 0) << row;
    EXPECT_EQ(mapping.ToFrameX(28), 56);
    EXPECT_EQ(mapping.ToFrameY(7), 0);
    EXPECT_EQ(mapping.ToFrameY(21), 28);
}

TEST(FrameConverter, GivesEachChannelItsOwnScale)
{
    const FrameConverter converter({{1, 1, 1, 3}, DataType::QSymmS8, {1.0F, 2.0F, 4.0F}, 3},
                                   {.normalization = Normalization(), .layout = "NHWC"});
    const std::array<std::uint8_t, 3> pixel = {200, 200, 200};
    std::array<std::int8_t, 3> stored = {};
    converter.Convert({pixel.data(), 1, 1}, {converter.GetInfo(), stored.data()});
    EXPECT_EQ(stored, (std::array<std::int8_t, 3>{127, 100, 50}));
    EXPECT_EQ(converter.CountClippedLevels(), 128U);
}

TEST(FrameConverter, RefusesAnUnsoundCallAndWritesNothing)
{
    const FrameConverter converter(TensorInfo({1, 2, 2, 3}, DataType::Unsigned8));
    const std::vector<std::uint8_t> pixels(64);
    std::vector<std::uint8_t> stored(12, 7);
    const Tensor input(converter.GetInfo(), stored.data());
    const auto refuses = [&](const char* cause, const Frame& frame) {
        EXPECT_REFUSAL(InvalidArgumentException, cause, converter.Convert(frame, input));
    };
    refuses("null pointer", {nullptr, 4, 4});
    refuses("has no pixels", {pixels.data(), 0, 4});
    refuses("takes 12 bytes, but the frame's pitch is 4", {pixels.data(), 4, 4, PixelFormat::Rgb, 4});
    refuses("negative", {pixels.data(), 4, 4, PixelFormat::Rgb, static_cast<std::size_t>(-12)});
    refuses("pitch is 2", {pixels.data(), 4, 4, PixelFormat::Nv12, 4, pixels.data(), 2});
    refuses("even width", {pixels.data(), 3, 4, PixelFormat::Yuyv});
    refuses("even height", {pixels.data(), 4, 3, PixelFormat::Nv21});
    const Frame frame = {pixels.data(), 4, 4};
    EXPECT_REFUSAL(InvalidArgumentException, "no item 1", converter.Convert(frame, input, 1));
    EXPECT_REFUSAL(InvalidArgumentException, "the tensor is uint8 [12]",
                   converter.Convert(frame, {{{12}, DataType::Unsigned8}, stored.data()}));
    EXPECT_REFUSAL(InvalidArgumentException, "dense host memory",
                   converter.Convert(frame, {converter.GetInfo(), nullptr}));
    EXPECT_EQ(stored, std::vector<std::uint8_t>(12, 7));
}

} // namespace ulna::test
