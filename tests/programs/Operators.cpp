// Prints a reader's table, from which docs/operators.md is made: ulna_operators [onnx]
#include "readers/onnx/ops/Operators.hpp"

#include "readers/onnx/Translator.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <cstdio>

namespace
{

/// Operator, kind and form on each line.
void PrintTfLite()
{
    using namespace ulna::tflite;
    for (const ulna::Span<OperatorEntry> family : ListFamilies())
    {
        for (const OperatorEntry& entry : family)
        {
            const char* kind = !entry.lower ? "control" : entry.optionsType == CustomOperator ? "custom" : "builtin";
            for (auto bit = 1U; bit <= static_cast<unsigned>(Takes::Int4Weights); bit *= 2)
            {
                if (Includes(entry.GetForms(), static_cast<Takes>(bit)))
                    std::printf("%s,%s,%s\n", entry.name, kind, GetFormName(static_cast<Takes>(bit)));
            }
        }
    }
}

/// Operator and gaps on each line.
template <typename Entry>
void PrintOnnx(const std::vector<ulna::Span<Entry>>& families)
{
    for (const ulna::Span<Entry> family : families)
    {
        for (const Entry& entry : family)
            std::printf("%s,%s\n", entry.name, entry.limitations);
    }
}

} // namespace

int main(int argc, char** argv)
{
    if (argc > 1 && std::string_view(argv[1]) == "onnx")
    {
        PrintOnnx(ulna::onnx::ListFamilies());
        PrintOnnx(ulna::onnx::ListStructureFamilies());
    }
    else
        PrintTfLite();
}
