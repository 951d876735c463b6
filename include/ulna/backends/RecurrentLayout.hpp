#pragma once

#include <ulna/Export.hpp>
#include <ulna/backends/Descriptors.hpp>

namespace ulna
{

/// The index of each input and each gate of a Recurrent layer. The index of one that the layer lacks is meaningless.
struct ULNA_API RecurrentLayout
{
    explicit RecurrentLayout(const RecurrentDescriptor& layer);

    bool isLstm;
    bool isGru;

    static constexpr unsigned inputProjection = 0;
    static constexpr unsigned weights = 1;
    static constexpr unsigned state = 2;
    static constexpr unsigned cell = 3;
    static constexpr unsigned resetBias = 3;
    unsigned peepholes;
    unsigned gain;
    unsigned gainBias;
    unsigned projection;
    unsigned projectionBias;
    unsigned lengths;
    unsigned inputs;

    unsigned gates;
    static constexpr unsigned inputGate = 0;
    static constexpr unsigned updateGate = 0;
    static constexpr unsigned resetGate = 1;
    unsigned forgetGate;
    unsigned outputGate;
    unsigned candidate;

    /// What a float normalization adds to the variance, as TFLite and Arm NN do.
    static constexpr float varianceEpsilon = 1e-8F;
};

} // namespace ulna
