// Each elementwise layer as a formula in OpenCL C.
//
// A formula works on vectors of any width `n`. Floats are `floats`, int64 is `longs`, and all other stored numbers,
// quantized ones and bools included, are `ints`. The inputs are `a`, `b` and `c`.
#pragma once

#include "generator/Kernel.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::opencl
{

/// "float", "long" or "int": what such elements are held in between steps.
const char* GetRegisterType(DataType type);

/// Unary, Binary, Compare, Select and Convert.
bool IsElementwise(LayerKind kind);
/// Empty if the elementwise layer has a formula.
std::string RefuseFormula(const Layer& layer);

/// Defines the macros that formulas use.
void AddFormulaMacros(Kernel& kernel);
/// The formula of a layer that is not refused. Its parameters become arguments whose names begin with `prefix`.
std::string WriteFormula(const Layer& layer, Kernel& kernel, const std::string& prefix);
/// The stored numbers for `steps`, which are floats that count from the offset: rounded to even, and saturated.
std::string WriteQuantize(const std::string& scaled, const TensorInfo& info, Kernel& kernel, const std::string& prefix);

} // namespace ulna::opencl
