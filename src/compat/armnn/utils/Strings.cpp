#include <armnn/utility/StringUtils.hpp>

#include <cctype>
#include <utility>

namespace armnn::stringUtils
{

std::vector<std::string> StringTokenizer(const std::string& text, const char* delimiters, bool tokenCompression)
{
    std::vector<std::string> tokens;
    std::string token;
    for (const char letter : text + '\n')
    {
        const bool endsLine = letter == '\n';
        if (!endsLine && std::string_view(delimiters).find(letter) == std::string_view::npos)
            token += letter;
        else if (!token.empty() || (!tokenCompression && !endsLine))
            tokens.push_back(std::exchange(token, {}));
    }
    return tokens;
}

std::string StringConcat(const std::vector<std::string>& parts, const std::string& separator)
{
    std::string text;
    for (const std::string& part : parts)
        text.append(part).append(separator);
    return text;
}

void StringReplaceAll(std::string& text, const std::string& from, const std::string& to)
{
    for (std::size_t at = 0; !from.empty() && (at = text.find(from, at)) != std::string::npos; at += to.size())
        text.replace(at, from.size(), to);
}

bool StringToBool(const std::string& text, bool throwOnError)
{
    std::string word = StringTrimCopy(text);
    std::ranges::transform(word, word.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const bool isTrue = word == "1" || word == "true";
    if (!isTrue && word != "0" && word != "false" && throwOnError)
        throw InvalidArgumentException("'" + text + "' is not true, false, 1 or 0");
    return isTrue;
}

} // namespace armnn::stringUtils
