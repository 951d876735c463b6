#pragma once

#include <armnn/Exceptions.hpp>
#include <armnn/utility/Assert.hpp>

#include <memory>

namespace armnn
{

/// These two are unchecked, as they are in Arm NN's release builds.
template <typename DerivedPointer, typename Base>
DerivedPointer PolymorphicDowncast(Base* object)
{
    return static_cast<DerivedPointer>(object);
}

template <typename Derived, typename Base>
std::shared_ptr<Derived> PolymorphicPointerDowncast(const std::shared_ptr<Base>& object)
{
    return std::static_pointer_cast<Derived>(object);
}

} // namespace armnn
