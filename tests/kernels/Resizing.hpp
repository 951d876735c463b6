// Holds a workload to CpuRef while it is resized. It drives the workload and its handles directly, as an engine does.
#pragma once

#include "kernels/Differential.hpp"

#include <utility>

namespace ulna::test
{

/// A few layers at one of their sizes. If there are several, they run as one fused layer.
///
/// A case is drawn many times. `fixed` gives the same numbers each time, so it chooses types, functions and weights.
/// `varying` gives new ones, for the sizes and padding that a resize may change.
class SizedCase
{
public:
    SizedCase(unsigned seed, unsigned round) : fixed(seed), varying(seed * 1000 + round + 1), m_Variant(seed) {}

    /// One of so many variants. Consecutive seeds go through every combination of them.
    unsigned Pick(unsigned variants) { return std::exchange(m_Variant, m_Variant / variants) % variants; }

    /// A size that is new in each round. In a few cases it is always 1.
    unsigned Open(unsigned most) { return fixed.OneIn(6) ? 1 : varying.Between(2, most); }

    Port Input(const TensorInfo& info) { return {m_Values++, info}; }
    /// Floats are within `range` of 0, and int32 elements are from 0 to `range`.
    Port Constant(const TensorInfo& info, float range = 1);
    Port Constant(const TensorInfo& info, const void* elements);
    /// Returns the first output. If that is quantized, it takes its type and quantization from `like`, if given.
    Port Add(const Operation& operation, std::vector<Port> inputs, const std::optional<TensorInfo>& like = {});

    Random fixed;
    Random varying;
    std::vector<Layer> layers;
    /// Whether the workload may refuse other sizes, or keep a kernel that a new one would not choose.
    bool mayDiffer = false;

private:
    unsigned m_Variant;
    ValueId m_Values = 0;
};

/// Makes a workload for each case, and resizes it through several others and back to its first sizes. Each time, it
/// must give CpuRef's results, pack no weights, and choose the kernel and the scratch that a new workload does. Sizes
/// that it has had before must take no allocation. Each of the `kernels`, which are parts of names with | between them,
/// must accept some resizes. ULNA_TEST_SEED moves the seeds.
void CheckResizing(const Subject& subject, unsigned cases, const char* kernels,
                   const std::function<void(SizedCase&)>& draw);

/// Whether a workload that is made for the first layers accepts the sizes of the second.
bool AcceptsResize(const Subject& subject, const SizedCase& first, const SizedCase& second);

} // namespace ulna::test
