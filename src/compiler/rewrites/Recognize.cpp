// Rules that find a primitive in its spelled-out form.
#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

Span<Rule> RecognizingRules()
{
    static const std::vector<Rule> rules = {};
    return rules;
}

} // namespace ulna::rewrites
