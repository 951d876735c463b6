#pragma once

#include <armnn/backends/ITensorHandleFactory.hpp>

#include <map>
#include <memory>
#include <vector>

namespace armnn
{

/// Where a backend leaves its handle factories and their memory managers.
class ULNA_API TensorHandleFactoryRegistry
{
public:
    using FactoryId = ITensorHandleFactory::FactoryId;

    /// Of two with one id, the first stays.
    void RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory);
    void RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager) { m_Managers.push_back(std::move(manager)); }
    /// These give null if there is none. The second wants one that imports exactly that source.
    ITensorHandleFactory* GetFactory(const FactoryId& id) const;
    ITensorHandleFactory* GetFactory(const FactoryId& id, MemorySource source) const;

    /// Names the factory that imports for one that copies.
    void RegisterCopyAndImportFactoryPair(const FactoryId& copying, const FactoryId& importing)
    {
        m_Importers[copying] = importing;
    }
    /// Empty if there is none.
    FactoryId GetMatchingImportFactoryId(const FactoryId& copying) const;

    std::vector<std::shared_ptr<IMemoryManager>>& GetMemoryManagers() { return m_Managers; }
    /// Of every manager. The spelling is Arm NN's.
    void AquireMemory();
    void ReleaseMemory();

private:
    std::vector<std::shared_ptr<IMemoryManager>> m_Managers;
    std::map<FactoryId, std::unique_ptr<ITensorHandleFactory>> m_Factories;
    std::map<FactoryId, FactoryId> m_Importers;
};

} // namespace armnn
