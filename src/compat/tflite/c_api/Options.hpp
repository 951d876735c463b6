#pragma once

#include "compat/tflite/c_api/Errors.hpp"

#include <string>
#include <vector>

struct TfLiteInterpreterOptions
{
    int threads = -1;
    bool canCancel = false;
    ulna::c_api::Reporter reporter;
    std::vector<TfLiteDelegate*> delegates;
    /// The operators for which the program has given kernels.
    std::vector<int> builtinOperators;
    std::vector<std::string> customOperators;
};
