#pragma once

#include <armnn/INetwork.hpp>
#include <armnn/IStrategy.hpp>
#include <armnn/utility/IgnoreUnused.hpp>

namespace armnn
{

struct ThrowingStrategy
{
    void Apply(const std::string& message = "") { throw UnimplementedException(message); }
};

struct NoThrowStrategy
{
    void Apply(const std::string& /*message*/) {}
};

/// A visitor that passes the name of each layer's type to one of the two above, unless a subclass handles the layer.
template <typename DefaultStrategy>
class StrategyBase : public IStrategy
{
public:
    void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& /*descriptor*/,
                         const std::vector<ConstTensor>& /*constants*/, const char* /*name*/,
                         LayerBindingId /*id*/ = 0) override
    {
        m_DefaultStrategy.Apply(GetLayerTypeAsCString(layer->GetType()));
    }

protected:
    ~StrategyBase() override = default;

    DefaultStrategy m_DefaultStrategy;
};

} // namespace armnn
