#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ulna::tflite
{

/// The numbers and flags of a FlexBuffers map, in which most custom operators keep their options.
class FlexMap
{
public:
    /// Verifies the bytes. Throws ParseException, as the getters do for an option that is missing or does not suit.
    explicit FlexMap(std::string_view bytes);

    float Real(const std::string& key) const;
    /// A flag counts as 0 or 1.
    unsigned Count(const std::string& key, std::optional<unsigned> otherwise = {}) const;

private:
    double Find(const std::string& key) const;

    std::map<std::string, double> m_Numbers;
};

} // namespace ulna::tflite
