#pragma once

#include "compat/armnn/Resolve.hpp"

#include <ulna/Engine.hpp>

#include <set>

namespace armnn
{

/// Prints the tensor as one line of JSON: to standard output or, given a stem, to the file
/// ArmNNIntermediateLayerOutputs/<stem>.numpy in the temporary folder. Throws RuntimeException if it cannot write that.
void PrintTensor(const std::string& layerName, SlotId slot, const ConstTensor& tensor,
                 const std::optional<std::string>& stem);

/// Reports a run's tensors under the guids and slots of the program's own layers. They go to the debug callback or, if
/// there is none, to PrintTensor().
class Debugger
{
public:
    /// Unless `showsEveryTensor`, it shows only the tensors of Debug layers.
    Debugger(const ResolvedNetwork& network, bool showsEveryTensor, bool writesFiles);

    void SetCallback(DebugCallbackFunction callback) { m_Callback = std::move(callback); }

    /// Shows the inputs, which the engine does not report since no workload makes them.
    void BeginRun(const std::vector<ConstTensor>& inputs);
    void Show(const ulna::DebugEvent& event);

private:
    const ResolvedNetwork& m_Network;
    bool m_ShowsEveryTensor;
    bool m_WritesFiles;
    DebugCallbackFunction m_Callback;
    /// The tensors already shown in this run. The engine reports a tensor twice if it is copied to an output.
    std::set<std::string> m_Shown;
};

} // namespace armnn
