#include <ulna/backends/DerivedConstant.hpp>

#include "graph/ir/Constants.hpp"
#include "graph/ir/Fingerprint.hpp"

namespace ulna
{

ConstantPtr DeriveConstant(Span<ConstantPtr> sources, const std::string& name, const TensorInfo& info,
                           std::function<void(void*)> fill)
{
    Fingerprint identity;
    identity.Add(name.size()).AddBytes(name.data(), name.size()).Add(info);
    for (const ConstantPtr& source : sources)
        identity.Add(source->GetIdentity());
    return MakeGeneratedConstant(info, identity.Get(), std::move(fill));
}

} // namespace ulna
