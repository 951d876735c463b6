// From a network to one that a runtime can load. INetwork.hpp brings all this, as it does in Arm NN.
#pragma once

#include <armnn/BackendOptions.hpp>
#include <armnn/Optional.hpp>
#include <armnn/Types.hpp>
#include <ulna/Export.hpp>

#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace armnn
{

class INetwork;
class IProfiler;
class IStrategy;

/// docs/armnn.md lists the ones that change nothing here.
struct ULNA_API OptimizerOptions
{
    OptimizerOptions() = default;
    OptimizerOptions(bool reduceFp32ToFp16, bool debug, bool reduceFp32ToBf16 = false,
                     ShapeInferenceMethod shapeInferenceMethod = ShapeInferenceMethod::ValidateOnly,
                     bool importEnabled = false, ModelOptions modelOptions = {}, bool exportEnabled = false,
                     bool debugToFile = false, bool allowExpandedDims = false)
        : m_ReduceFp32ToFp16(reduceFp32ToFp16), m_Debug(debug), m_DebugToFile(debugToFile),
          m_ReduceFp32ToBf16(reduceFp32ToBf16), m_shapeInferenceMethod(shapeInferenceMethod),
          m_ImportEnabled(importEnabled), m_ModelOptions(std::move(modelOptions)), m_ExportEnabled(exportEnabled),
          m_AllowExpandedDims(allowExpandedDims)
    {}
    OptimizerOptions(bool reduceFp32ToFp16, bool debug, bool reduceFp32ToBf16, bool importEnabled,
                     ModelOptions modelOptions = {}, bool exportEnabled = false, bool debugToFile = false)
        : OptimizerOptions(reduceFp32ToFp16, debug, reduceFp32ToBf16, ShapeInferenceMethod::ValidateOnly, importEnabled,
                           std::move(modelOptions), exportEnabled, debugToFile)
    {}

    std::string ToString() const;

    bool m_ReduceFp32ToFp16 = false;
    /// Each run shows every layer's outputs to the debug callback or, without one, on standard output.
    bool m_Debug = false;
    /// The same, but each tensor goes to a file in ArmNNIntermediateLayerOutputs, in the temporary folder.
    bool m_DebugToFile = false;
    bool m_ReduceFp32ToBf16 = false;
    ShapeInferenceMethod m_shapeInferenceMethod = ShapeInferenceMethod::ValidateOnly;
    bool m_ImportEnabled = false;
    ModelOptions m_ModelOptions;
    bool m_ProfilingEnabled = false;
    bool m_ExportEnabled = false;
    bool m_AllowExpandedDims = false;
};

/// The same options, as releases since 23.05 spell them.
class OptimizerOptionsOpaque
{
public:
    OptimizerOptionsOpaque() = default;
    OptimizerOptionsOpaque(OptimizerOptions options) : m_Options(std::move(options)) {}
    OptimizerOptionsOpaque(bool reduceFp32ToFp16, bool debug, bool reduceFp32ToBf16 = false,
                           ShapeInferenceMethod shapeInferenceMethod = ShapeInferenceMethod::ValidateOnly,
                           bool importEnabled = false, ModelOptions modelOptions = {}, bool exportEnabled = false,
                           bool debugToFile = false, bool allowExpandedDims = false)
        : m_Options(reduceFp32ToFp16, debug, reduceFp32ToBf16, shapeInferenceMethod, importEnabled,
                    std::move(modelOptions), exportEnabled, debugToFile, allowExpandedDims)
    {}
    OptimizerOptionsOpaque(bool reduceFp32ToFp16, bool debug, bool reduceFp32ToBf16, bool importEnabled,
                           ModelOptions modelOptions = {}, bool exportEnabled = false, bool debugToFile = false)
        : m_Options(reduceFp32ToFp16, debug, reduceFp32ToBf16, importEnabled, std::move(modelOptions), exportEnabled,
                    debugToFile)
    {}

    std::string ToString() const { return m_Options.ToString(); }

    bool GetReduceFp32ToFp16() const { return m_Options.m_ReduceFp32ToFp16; }
    bool GetReduceFp32ToBf16() const { return m_Options.m_ReduceFp32ToBf16; }
    bool GetDebugEnabled() const { return m_Options.m_Debug; }
    bool GetDebugToFileEnabled() const { return m_Options.m_DebugToFile; }
    bool GetImportEnabled() const { return m_Options.m_ImportEnabled; }
    bool GetExportEnabled() const { return m_Options.m_ExportEnabled; }
    bool GetProfilingEnabled() const { return m_Options.m_ProfilingEnabled; }
    bool GetAllowExpandedDims() const { return m_Options.m_AllowExpandedDims; }
    ShapeInferenceMethod GetShapeInferenceMethod() const { return m_Options.m_shapeInferenceMethod; }
    ModelOptions GetModelOptions() const { return m_Options.m_ModelOptions; }

    void SetReduceFp32ToFp16(bool enabled) { m_Options.m_ReduceFp32ToFp16 = enabled; }
    void SetDebugEnabled(bool enabled) { m_Options.m_Debug = enabled; }
    void SetDebugToFileEnabled(bool enabled) { m_Options.m_DebugToFile = enabled; }
    void SetImportEnabled(bool enabled) { m_Options.m_ImportEnabled = enabled; }
    void SetExportEnabled(bool enabled) { m_Options.m_ExportEnabled = enabled; }
    void SetProfilingEnabled(bool enabled) { m_Options.m_ProfilingEnabled = enabled; }
    void SetAllowExpandedDims(bool allowed) { m_Options.m_AllowExpandedDims = allowed; }
    void SetShapeInferenceMethod(ShapeInferenceMethod method) { m_Options.m_shapeInferenceMethod = method; }
    void AddModelOption(BackendOptions options) { m_Options.m_ModelOptions.push_back(std::move(options)); }

private:
    OptimizerOptions m_Options;
};

/// It does not depend on the life of the network that it was made from.
class ULNA_API IOptimizedNetwork
{
public:
    virtual ~IOptimizedNetwork() = default;
    static void Destroy(IOptimizedNetwork* network) { delete network; }

    virtual LayerGuid GetGuid() const = 0;
    virtual std::size_t GetNumInputs() const = 0;
    virtual std::size_t GetNumOutputs() const = 0;
    /// The one that the runtime gives once the network is loaded.
    virtual const std::shared_ptr<IProfiler>& GetProfiler() const = 0;

    /// Visits the network's own layers, with every slot's info known, and its inputs and outputs in their order.
    virtual void ExecuteStrategy(IStrategy& strategy) const = 0;
    /// These two show the plan that will run: one logs it, and the other draws it for Graphviz.
    virtual Status PrintGraph() const = 0;
    virtual Status SerializeToDot(std::ostream& stream) const = 0;
};

using IOptimizedNetworkPtr = std::unique_ptr<IOptimizedNetwork, void (*)(IOptimizedNetwork*)>;

/// Checks the network and compiles it for the first backends in the list that take its layers. CpuRef follows CpuAcc,
/// whether or not it is listed. It never returns null: it throws, and `messages` gets the reason as well as any
/// warnings. InvalidArgumentException means that no listed backend is available, or that none takes some layer.
ULNA_API IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& backendPreferences,
                                       const IDeviceSpec& deviceSpec, const OptimizerOptionsOpaque& options = {},
                                       Optional<std::vector<std::string>&> messages = EmptyOptional());

} // namespace armnn
