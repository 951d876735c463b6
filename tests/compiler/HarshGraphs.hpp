// Random chains of layers with harsh constants, and what they give in float64.
#pragma once

#include "support/Models.hpp"

namespace ulna::test
{

/// Scalers, dense layers, norms and activations as models spell them. The constants are fitted to the data as training
/// fits them, so large means cancel, and tiny scales and epsilons matter.
struct HarshCase
{
    std::string description;
    SymGraph graph; ///< In float32, with one input and one output.
    Floats input;
    /// The same layers' results in float64, and how far float32's roundings may move each. A chain that ends in a step
    /// has the results of its float32 layers instead, and no tolerance.
    std::vector<double> expected;
    std::vector<double> tolerances;

    /// Empty if all the results are right.
    std::string FindFault(const Floats& results) const;
};

HarshCase MakeHarshCase(unsigned seed);

} // namespace ulna::test
