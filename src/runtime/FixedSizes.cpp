#include "runtime/FixedSizes.hpp"

#include "base/Fork.hpp"
#include "base/Format.hpp"
#include "tensor/Storage.hpp"

#include <algorithm>

namespace ulna
{

void FixedSizes::Allow(const Entry& entry, Span<TensorInfo> inputs)
{
    const std::scoped_lock lock(m_Mutex);
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        const Resized resized = {&entry.inputs[k], inputs[k].GetShape()};
        if (!resized.input->Declares(resized.shape) && std::ranges::count(m_Allowed, resized) == 0)
            m_Allowed.push_back(resized);
    }
}

void FixedSizes::Inherit(const FixedSizes& other)
{
    const DelayForks delay;
    const std::scoped_lock lock(m_Mutex, other.m_Mutex);
    m_Allowed = other.m_Allowed;
}

void FixedSizes::Check(const TensorSpec& spec, const TensorInfo& given) const
{
    if (spec.Declares(given.GetShape()) || given.GetNumDimensions() != spec.info.GetNumDimensions() ||
        !HaveSameStorage(spec.info, given))
        return;
    const std::scoped_lock lock(m_Mutex);
    if (std::ranges::count(m_Allowed, Resized{&spec, given.GetShape()}) == 0)
        ThrowWithAdvice<InvalidArgumentException>(
            Format("input '{}' expects {}, but got {}; the file fixes its size, so to resize it, ", spec.name,
                   ToString(spec), given),
            "allowResize", "set EngineOptions::allowResize, or give the shapes to Engine::Inspect() first");
}

} // namespace ulna
