#pragma once

#include "compiler/Schedule.hpp"
#include "runtime/verify/Estimate.hpp"

#include <ulna/Verify.hpp>

namespace ulna::verify
{

/// Follows one run of a plan, and checks each node against CpuRef. It keeps a copy of every live tensor as it was
/// written, so it does not matter if a layer runs in place, or where its backend keeps its memory.
class Verifier
{
public:
    /// Gives a dense copy of what a value's handle now holds.
    using Reader = std::function<OwnedTensor(ValueId)>;

    Verifier(const Schedule& schedule, const Targets& targets, Reader read);

    /// Call Before() and After() around each node's execution, in execution order.
    void Before(NodeId id);
    /// `workload` is null for a view.
    Verdict After(NodeId id, const IWorkload* workload);

private:
    using Values = std::unordered_map<ValueId, Estimate>;

    Verdict Judge(const Node& node, const Precision& precision);
    std::optional<Verdict> JudgeAlone(const Layer& part, const Values& values, std::size_t backend);
    Verdict Compare(const Estimate& found, const Estimate& expected, ValueId value) const;

    const Schedule& m_Schedule;
    const Targets& m_Targets;
    const Reader m_Read;
    const Uses m_Uses;
    Values m_Written;
    std::optional<Verdict> m_ChangedInput; ///< Of the present node.
    /// Second instances of the backends, by index, for rerunning single layers. Their arenas can grow while the plan's
    /// are in use.
    std::unordered_map<std::size_t, Targets> m_Spares;
};

} // namespace ulna::verify
