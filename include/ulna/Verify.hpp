// How the layers of a run compare with CpuRef's, and its rewrites with the model as written.
#pragma once

#include <ulna/Profile.hpp>

namespace ulna
{

/// It gives the first element at fault or, if there is none, the one that comes nearest to its tolerance.
struct Verdict
{
    enum class Finding
    {
        Agrees,
        Differs,
        MakesNaN,       ///< From inputs that have none. It counts even if CpuRef makes one too.
        InputChanged,   ///< An input is no longer what was written to it: something has strayed into its memory.
        RewriteDiffers, ///< A rewrite has changed the layer's result from that of the model as written.
    };

    Finding finding = Finding::Agrees;
    /// The model's own name. In a group it is the part at fault if that can be told, and otherwise the first.
    std::string layer;
    std::string tensor;
    std::vector<unsigned> element; ///< In the layout that the backend has, which for images is channels-last.
    /// These three are stored integers if the tensor is quantized, and magnitudes if it is complex.
    double found = 0;
    double expected = 0;
    double tolerance = 0;
    double share = 0;           ///< The difference over the tolerance. Above 1, the element differs.
    std::uint64_t elements = 0; ///< Of the tensor.
    std::uint64_t elementsAtFault = 0;
    std::string rule = {}; ///< The rewrite at fault, if the finding is RewriteDiffers.
};

/// One execution of one workload, or else a view or a rewrite at fault, whose guid is 0. It is valid only during the
/// callback.
struct VerifyEvent
{
    const WorkloadReport& workload;
    const Verdict& verdict;
};

} // namespace ulna
