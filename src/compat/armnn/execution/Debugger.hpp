#pragma once

#include "compat/armnn/Resolve.hpp"

#include <ulna/Engine.hpp>

#include <set>

namespace armnn
{

/// As one line of JSON, on standard output.
void PrintTensor(const std::string& layerName, SlotId slot, const ConstTensor& tensor);

/// Shows a run's tensors under the guids and slots of the program's own layers: to its callback or, without one, as a
/// line of JSON each on standard output.
class Debugger
{
public:
    /// Unless `showsEveryTensor`, it shows those of Debug layers.
    Debugger(const ResolvedNetwork& network, bool showsEveryTensor);

    void SetCallback(DebugCallbackFunction callback) { m_Callback = std::move(callback); }

    /// Shows the inputs, which the engine does not report since no workload makes them.
    void BeginRun(const std::vector<ConstTensor>& inputs);
    void Show(const ulna::DebugEvent& event);

private:
    const ResolvedNetwork& m_Network;
    bool m_ShowsEveryTensor;
    DebugCallbackFunction m_Callback;
    /// In this run. A tensor that is copied to an output is reported twice under its name.
    std::set<std::string> m_Shown;
};

} // namespace armnn
