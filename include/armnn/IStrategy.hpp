#pragma once

#include <armnn/Descriptors.hpp>
#include <ulna/Export.hpp>

#include <vector>

namespace armnn
{

class IConnectableLayer;

/// A visitor of layers.
class ULNA_API IStrategy
{
public:
    /// `id` is the binding of an Input or Output layer.
    virtual void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& descriptor,
                                 const std::vector<ConstTensor>& constants, const char* name,
                                 LayerBindingId id = 0) = 0;
    virtual void FinishStrategy() {}

protected:
    virtual ~IStrategy() = default;
};

} // namespace armnn
