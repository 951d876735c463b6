// Prints the TFLite reader's table, from which docs/operators.md is made: operator, kind and form on each line.
#include "readers/tflite/Operators.hpp"

#include <cstdio>

int main()
{
    using namespace ulna::tflite;
    for (const ulna::Span<OperatorEntry> family : ListFamilies())
    {
        for (const OperatorEntry& entry : family)
        {
            const char* kind = !entry.lower ? "control" : entry.optionsType == CustomOperator ? "custom" : "builtin";
            for (auto bit = 1U; bit <= static_cast<unsigned>(Takes::Int4Weights); bit *= 2)
            {
                if (Includes(entry.takes, static_cast<Takes>(bit)))
                    std::printf("%s,%s,%s\n", entry.name, kind, GetFormName(static_cast<Takes>(bit)));
            }
        }
    }
}
