// The results of verification, which compares each layer of a run with CpuRef, and each rewrite with the original
// model.
//
//     engine.SetVerifyCallback([](const ulna::VerifyEvent& event) {
//         if (event.verdict.finding != ulna::Verdict::Finding::Agrees)
//             std::cout << event.verdict.layer << " differs\n";
//     });
#pragma once

#include <ulna/Profile.hpp>

namespace ulna
{

/// The result of checking one layer. It describes the first wrong element or, if there is none, the element that came
/// closest to its tolerance.
struct Verdict
{
    enum class Finding
    {
        Agrees,
        Differs,
        MakesNaN, ///< It made a NaN from inputs that have none. This is reported even if CpuRef does the same.
        /// An input has changed since it was written, so some other layer has overwritten its memory.
        InputChanged,
        RewriteDiffers, ///< A rewrite has changed the layer's result from that of the model as written.
    };

    Finding finding = Finding::Agrees;
    /// The layer's name in the model. For a fused group it is the part at fault if that is known, and otherwise the
    /// first part.
    std::string layer;
    std::string tensor;
    std::vector<unsigned> element; ///< In the layout that the backend has, which for images is channels-last.
    /// These three are stored integers if the tensor is quantized, and magnitudes if it is complex.
    double found = 0;
    double expected = 0;
    double tolerance = 0;
    double share = 0;           ///< The difference divided by the tolerance. Above 1, the element is wrong.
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
