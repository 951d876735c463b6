// Compares a tensor with what it should be, and picks the element to show.
#pragma once

#include "runtime/verify/Estimate.hpp"

#include <ulna/Verify.hpp>

namespace ulna::verify
{

/// The finding is Agrees or Differs. The names are left for the caller to fill in.
Verdict Compare(const Estimate& found, const Estimate& expected);

/// Points the verdict at the first NaN, for a tensor that contains one but agrees with CpuRef's.
void PointAtNaN(Verdict& verdict, const Estimate& found, const Estimate& expected);

} // namespace ulna::verify
