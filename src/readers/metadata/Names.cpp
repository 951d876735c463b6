#include <ulna/Metadata.hpp>

namespace ulna
{

const char* ToString(TensorRole role)
{
    return std::array{"unknown", "image", "boxes", "classes", "scores", "count"}.at(static_cast<std::size_t>(role));
}

const char* ToString(BoxFormat::Kind kind)
{
    return std::array{"corners", "upper_left", "center"}.at(static_cast<std::size_t>(kind));
}

} // namespace ulna
