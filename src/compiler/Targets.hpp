// The backends of one engine (its targets), with the registry of their tensor handle factories and memory spaces.
#pragma once

#include <ulna/backends/IBackend.hpp>

#include <deque>

namespace ulna
{

/// Picks one backend's entries from EngineOptions::backendOptions, and strips the backend's id from their keys.
std::map<std::string, std::string> OptionsFor(const BackendId& id, const std::map<std::string, std::string>& all);

/// One arena, which all of an engine's plans share.
struct MemorySpace
{
    std::shared_ptr<IMemoryManager> manager;
    std::uint64_t bytes = 0;
    /// Changes whenever the arena may have moved. A plan that was bound under another must be bound again.
    std::uint64_t generation = 0;

    void Grow(std::uint64_t needed);
};

struct HandleSource
{
    std::unique_ptr<ITensorHandleFactory> factory;
    MemorySpace* space; ///< Null if each handle allocates for itself.
};

struct Target
{
    std::shared_ptr<IBackend> backend;
    WorkloadContext context;
    std::unique_ptr<IWorkloadFactory> workloads;
    MemorySpace* space;                             ///< For scratch. Null if the backend has no memory manager.
    std::vector<const HandleSource*> accepted = {}; ///< Best first, and never empty.

    const std::string& Name() const { return backend->GetId().Get(); }
    bool Accepts(const HandleSource* source) const;
};

class Targets
{
public:
    /// The keys of `shared.options` still begin with a backend's id.
    Targets(Span<std::shared_ptr<IBackend>> backends, const WorkloadContext& shared);
    Targets(const Targets&) = delete;
    Targets& operator=(const Targets&) = delete;
    ~Targets() = default;

    std::size_t Count() const { return m_Targets.size(); }
    const Target& operator[](std::size_t index) const { return m_Targets[index]; }
    WeightStore& GetWeights() const { return *m_Targets.front().context.weights; }
    /// Whether every backend can resize its workloads and handles.
    bool SupportResizing() const;
    /// Null if no backend has a factory of that id.
    const HandleSource* Find(const ITensorHandleFactory::FactoryId& id) const;

private:
    MemorySpace* Share(std::shared_ptr<IMemoryManager> manager);

    std::deque<MemorySpace> m_Spaces;
    std::deque<HandleSource> m_Sources;
    std::vector<Target> m_Targets;
};

} // namespace ulna
