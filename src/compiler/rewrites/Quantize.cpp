// Rules that make integer layers of float ones between dequantizing and quantizing.
#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

Span<Rule> QuantizingRules()
{
    static const std::vector<Rule> rules = {};
    return rules;
}

} // namespace ulna::rewrites
