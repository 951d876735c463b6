// Arm NN keeps this header in its source tree, but backends and tools include it by name.
#pragma once

#include <armnn/backends/ILayerSupport.hpp>

namespace armnn
{

/// Supports only the copies between backends, which the engine makes.
class ULNA_API LayerSupportBase : public ILayerSupport
{
public:
    bool IsMemCopySupported(Info /*input*/, Info /*output*/, Reason /*reason*/ = {}) const override { return true; }
    bool IsMemImportSupported(Info /*input*/, Info /*output*/, Reason /*reason*/ = {}) const override { return true; }
};

} // namespace armnn
