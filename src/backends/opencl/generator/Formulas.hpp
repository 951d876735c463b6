// Each elementwise layer as a formula in OpenCL C.
//
// A formula works on vectors of any width `n`. Floats are `floats`, int64 is `longs`, and all other stored numbers,
// quantized ones and bools included, are `ints`. The inputs are `a`, `b` and `c`.
#pragma once

#include "generator/Kernel.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::opencl
{

/// The type in which such elements are held between fused layers: "float", "long" or "int".
const char* GetRegisterType(DataType type);

/// Unary, Binary, Compare, Select and Convert.
bool IsElementwise(LayerKind kind);
/// Returns why the elementwise layer has no formula, or an empty string if it has one.
std::string RefuseFormula(const Layer& layer);

/// Defines the macros that formulas use.
void AddFormulaMacros(Kernel& kernel);
/// The formula of a layer that is not refused. Its parameters become arguments whose names begin with `prefix`.
std::string WriteFormula(const Layer& layer, Kernel& kernel, const std::string& prefix);
/// Generates the code that quantizes `scaled`, which is floats already divided by the scale: it rounds to even, adds
/// the zero point and saturates.
std::string WriteQuantize(const std::string& scaled, const TensorInfo& info, Kernel& kernel, const std::string& prefix);

} // namespace ulna::opencl
