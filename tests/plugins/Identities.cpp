// A plug-in that refuses every layer, and gives the identities of the layer's constants as the reason.
#include <ulna/backends/Plugin.hpp>

namespace
{

const ulna::BackendId Id = "Identities";

class Factory final : public ulna::IWorkloadFactory
{
public:
    const ulna::BackendId& GetBackendId() const override { return Id; }

protected:
    Selection Select(const ulna::Layer& layer) const override
    {
        std::string identities;
        for (const ulna::Port& port : layer.GetInputs())
        {
            if (!port.constant)
                continue;
            const ulna::ConstantId identity = port.constant->GetIdentity();
            identities += "<" + std::to_string(identity[0]) + "." + std::to_string(identity[1]) + ">";
        }
        return Selection::Refuse(identities);
    }
};

class Backend final : public ulna::IBackend
{
public:
    const ulna::BackendId& GetId() const override { return Id; }
    std::unique_ptr<ulna::IWorkloadFactory> CreateWorkloadFactory(const ulna::WorkloadContext&) const override
    {
        return std::make_unique<Factory>();
    }
};

} // namespace

const char* GetBackendId() { return Id.Get().c_str(); }

void GetVersion(std::uint32_t* major, std::uint32_t* minor)
{
    *major = ulna::BackendApiMajor;
    *minor = ulna::BackendApiMinor;
}

void* BackendFactory() { return static_cast<ulna::IBackend*>(new Backend); }
