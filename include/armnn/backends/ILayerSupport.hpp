#pragma once

#include <armnn/backends/LayerQueries.hpp>

#include <cctype>
#include <memory>

namespace armnn
{

/// Says which layers a backend runs. A subclass overrides IsLayerSupported(), as since release 22.02, or the
/// Is<Name>Supported functions, as before it. What it does not override is unsupported.
class ULNA_API ILayerSupport : public LayerQueries
{
public:
    /// `infos` are in the order of the arguments of the type's Is<Name>Supported, which this calls by default. A bias
    /// that is left out is a default TensorInfo.
    virtual bool IsLayerSupported(const LayerType& type, const std::vector<TensorInfo>& infos,
                                  const BaseDescriptor& descriptor,
                                  const Optional<LstmInputParamsInfo>& lstmParams = EmptyOptional(),
                                  const Optional<QuantizedLstmInputParamsInfo>& quantizedLstmParams = EmptyOptional(),
                                  Optional<std::string&> reason = EmptyOptional()) const;

protected:
    bool Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs, const Infos& constants,
             const Infos& outputs, Reason reason) const override;
};
using ILayerSupportSharedPtr = std::shared_ptr<ILayerSupport>;

} // namespace armnn
