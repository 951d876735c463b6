// Plug-ins that are written for Arm NN. libulna's loader finds them, and hands them to UlnaAdaptArmnnPlugin.
#include <armnn/backends/DynamicBackend.hpp>

#include "compat/armnn/backends/AdaptedBackend.hpp"
#include "compat/armnn/backends/Registry.hpp"

#include <dlfcn.h>

namespace armnn
{
namespace
{

using PluginFunction = void* (*)();

/// While a plug-in's BackendFactory runs on this thread, the backends that it has constructed.
thread_local std::vector<const void*>* constructed = nullptr;

/// BackendFactory gives a bare pointer, which a stale or foreign plug-in would also give under version 1.0. So we take
/// only an object that has been through this library's constructor. Any other is leaked, as we cannot delete it.
IBackendInternalUniquePtr CallFactory(PluginFunction factory)
{
    std::vector<const void*> backends;
    struct Restore
    {
        std::vector<const void*>* outer;
        ~Restore() { constructed = outer; }
    } const restore = {std::exchange(constructed, &backends)};
    void* object = factory();
    return IBackendInternalUniquePtr(std::ranges::count(backends, object) > 0 ? static_cast<IBackendInternal*>(object)
                                                                              : nullptr);
}

template <typename Function>
Function FindFunction(const std::shared_ptr<void>& library, const char* name)
{
    void* symbol = dlsym(library.get(), name);
    if (!symbol)
        ulna::Throw<RuntimeException>("the plug-in does not export {}", name);
    return reinterpret_cast<Function>(symbol);
}

} // namespace

IBackendInternal::IBackendInternal()
{
    if (constructed)
        constructed->push_back(this);
}

DynamicBackend::DynamicBackend(const void* library)
{
    ConditionalThrow<InvalidArgumentException>(library != nullptr, "the plug-in's handle is null");
    m_Library = {const_cast<void*>(library), dlclose};
    for (const char* name : {"GetBackendId", "GetVersion", "BackendFactory"})
        FindFunction<PluginFunction>(m_Library, name);
}

BackendId DynamicBackend::GetBackendId() const
{
    const char* id = FindFunction<const char* (*)()>(m_Library, "GetBackendId")();
    ConditionalThrow<RuntimeException>(id != nullptr, "the plug-in's GetBackendId gives no id");
    return id;
}

BackendVersion DynamicBackend::GetBackendVersion() const
{
    BackendVersion version;
    FindFunction<void (*)(std::uint32_t*, std::uint32_t*)>(m_Library, "GetVersion")(&version.m_Major, &version.m_Minor);
    return version;
}

IBackendInternalUniquePtr DynamicBackend::GetBackend() const
{
    IBackendInternalUniquePtr backend = CallFactory(FindFunction<PluginFunction>(m_Library, "BackendFactory"));
    ConditionalThrow<RuntimeException>(backend != nullptr,
                                       "the plug-in makes no backend, or was not built against Ulna's headers");
    return backend;
}

BackendRegistry::FactoryFunction DynamicBackend::GetFactoryFunction() const
{
    return [self = *this] { return self.GetBackend(); };
}

} // namespace armnn

extern "C" ULNA_API ulna::internal::AdaptPlugin UlnaAdaptArmnnPlugin;

ulna::IBackend* UlnaAdaptArmnnPlugin(void* (*factory)())
{
    using namespace armnn;
    IBackendInternalUniquePtr backend = CallFactory(factory);
    if (!backend)
        return nullptr;
    RegisterPlugin(backend->GetId(), [factory] { return CallFactory(factory); });
    return new AdaptedBackend(std::move(backend), {});
}
