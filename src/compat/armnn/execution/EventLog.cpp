#include "compat/armnn/execution/EventLog.hpp"

#include "compat/armnn/execution/EventNames.hpp"
#include "compat/armnn/execution/Json.hpp"

#include <algorithm>
#include <chrono>
#include <limits>

namespace armnn
{

using ulna::Format;

std::int64_t EventLog::Now()
{
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool EventLog::IsEmpty() const
{
    const std::scoped_lock lock(m_Mutex);
    return m_Calls.occurrences.empty();
}

void EventLog::AddOnce(Event& event, Interval call)
{
    const std::scoped_lock lock(m_Mutex);
    if (m_Enabled)
        event.occurrences = {call};
}

void EventLog::AddWorkload(const ulna::ProfileEvent& event)
{
    const std::scoped_lock lock(m_Mutex);
    const auto [entry, isNew] = m_Indices.try_emplace(event.workload.guid, m_Workloads.size());
    if (isNew)
        m_Workloads.push_back({NameEvent(event.workload), event.workload.guid});
    m_Workloads[entry->second].occurrences.push_back({event.startNs, event.startNs + event.durationNs});
}

void EventLog::AddRun(Interval call, Interval execution, Transfers transfers)
{
    const std::scoped_lock lock(m_Mutex);
    m_Calls.occurrences.push_back(call);
    m_Executions.occurrences.push_back(execution);
    Interval work = {execution.stopNs, execution.startNs};
    for (const Event& workload : m_Workloads)
    {
        if (const Interval last = workload.occurrences.back();
            last.startNs >= execution.startNs && last.stopNs <= execution.stopNs)
            work = {std::min(work.startNs, last.startNs), std::max(work.stopNs, last.stopNs)};
    }
    if (transfers.copiesInputs)
        m_InputCopies.occurrences.push_back({execution.startNs, work.startNs});
    if (transfers.copiesOutputs || transfers.exports)
        (transfers.copiesOutputs ? m_OutputCopies : m_Exports).occurrences.push_back({work.stopNs, execution.stopNs});
}

std::vector<const EventLog::Event*> EventLog::ListSteps() const
{
    std::vector<const Event*> steps = {&m_InputCopies};
    for (const Event& workload : m_Workloads)
        steps.push_back(&workload);
    steps.insert(steps.end(), {&m_OutputCopies, &m_Exports});
    std::erase_if(steps, [](const Event* step) { return step->occurrences.empty(); });
    return steps;
}

/// The start of the event's JSON object, without its children and its closing brace. Each key ends in a number that
/// makes it unique.
std::string EventLog::OpenObject(const std::string& key, const Event& event, std::size_t number, std::size_t depth)
{
    const std::string indent(depth, '\t');
    std::string text = Format("{0}{1}: {{\n{0}\t\"type\": \"Event\"", indent, Quote(Format("{}_#{}", key, number)));
    if (event.guid != 0)
        text += Format(",\n{}\t\"GUID\": \"{}\"", indent, event.guid);
    const auto addMeasurement = [&](const char* suffix, std::int64_t (*nanoseconds)(Interval)) {
        std::vector<std::string> values;
        for (const Interval occurrence : event.occurrences)
            values.push_back(Format("{}\t\t\t{:.6f}", indent, static_cast<double>(nanoseconds(occurrence)) / 1000));
        text += Format(",\n{0}\t\"Wall clock time{1}_#{2}\": {{\n{0}\t\t\"type\": \"Measurement\",\n"
                       "{0}\t\t\"raw\": [\n{3}\n{0}\t\t],\n{0}\t\t\"unit\": \"us\"\n{0}\t}}",
                       indent, suffix, number, ulna::Join(values, ",\n"));
    };
    addMeasurement("", [](Interval one) { return one.stopNs - one.startNs; });
    addMeasurement(" (Start)", [](Interval one) { return one.startNs; });
    addMeasurement(" (Stop)", [](Interval one) { return one.stopNs; });
    return text;
}

void EventLog::WriteJson(std::ostream& stream) const
{
    const std::scoped_lock lock(m_Mutex);
    // The runs have the first numbers, whether or not the other two events were recorded.
    std::vector<std::string> sections;
    const std::vector<const Event*> steps = ListSteps();
    std::size_t number = 2 + steps.size();
    for (const auto& [key, event] :
         {std::pair("optimize_measurements", &m_Optimizing), std::pair("loaded_network_measurements", &m_Loading)})
    {
        if (!event->occurrences.empty())
            sections.push_back(OpenObject(key, *event, ++number, 2) + "\n\t\t}");
    }
    if (!m_Calls.occurrences.empty())
    {
        std::string& runs = sections.emplace_back(OpenObject("inference_measurements", m_Calls, 1, 2) + ",\n" +
                                                  OpenObject(m_Executions.name, m_Executions, 2, 3));
        for (std::size_t k = 0; k < steps.size(); ++k)
            runs += ",\n" + OpenObject(steps[k]->name, *steps[k], 3 + k, 4) + "\n\t\t\t\t}";
        runs += "\n\t\t\t}\n\t\t}";
    }
    stream << "{\n\t\"ArmNN\": {\n" << ulna::Join(sections, ",\n") << (sections.empty() ? "" : "\n") << "\t}\n}\n";
}

void EventLog::WriteTable(std::ostream& stream) const
{
    const auto writeRow = [&](const Event& event) {
        double least = std::numeric_limits<double>::infinity();
        double most = 0;
        double total = 0;
        for (const Interval occurrence : event.occurrences)
        {
            const double ms = static_cast<double>(occurrence.stopNs - occurrence.startNs) / 1e6;
            least = std::min(least, ms);
            most = std::max(most, ms);
            total += ms;
        }
        const std::size_t count = event.occurrences.size();
        const std::string quoted = Quote(event.name);
        if (count > 0)
            stream << Format("\t{:>50} {:11.6f} {:11.6f} {:11.6f} {:11.6f} {:9}\n", quoted.substr(1, quoted.size() - 2),
                             total / static_cast<double>(count), least, most, total, count);
    };
    const std::scoped_lock lock(m_Mutex);
    stream << "Event Stats - Name | Avg (ms) | Min (ms) | Max (ms) | Total (ms) | Count\n";
    for (const Event* event : {&m_Optimizing, &m_Loading, &m_Calls, &m_Executions})
        writeRow(*event);
    for (const Event* step : ListSteps())
        writeRow(*step);
}

} // namespace armnn
