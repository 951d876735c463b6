// A plug-in that is built once and copied: the file Test_NAME_backend.so has the id NAME, and the fault of that name.
#include <ulna/backends/Plugin.hpp>

#include <stdexcept>

#include <dlfcn.h>

namespace
{

const std::string& Name()
{
    static const std::string name = [] {
        Dl_info library = {};
        dladdr(&name, &library);
        const std::string path = library.dli_fname;
        const std::size_t begin = path.rfind("/Test_") + 6;
        return path.substr(begin, path.find('_', begin) - begin);
    }();
    return name;
}

class Backend final : public ulna::IBackend
{
public:
    const ulna::BackendId& GetId() const override { return m_Id; }
    std::string GetUnavailableReason(const std::map<std::string, std::string>&) const override
    {
        return "it has no device";
    }
    std::unique_ptr<ulna::IWorkloadFactory> CreateWorkloadFactory(const ulna::WorkloadContext&) const override
    {
        return nullptr;
    }

private:
    ulna::BackendId m_Id = Name() == "WrongId" ? "Another" : Name();
};

} // namespace

const char* GetBackendId() { return Name() == "NoId" ? nullptr : Name().c_str(); }

void GetVersion(std::uint32_t* major, std::uint32_t* minor)
{
    *major = ulna::BackendApiMajor + (Name() == "NewerMajor") - (Name() == "OlderMajor");
    *minor = Name() == "OldestMinor" ? 0 : ulna::BackendApiMinor + (Name() == "NewerMinor");
}

#ifndef WITHOUT_FACTORY
void* BackendFactory()
{
    if (Name() == "Throws")
        throw std::runtime_error("the driver is missing");
    if (Name() == "ThrowsInt")
        throw 1;
    return Name() == "Null" ? nullptr : static_cast<ulna::IBackend*>(new Backend);
}
#endif
