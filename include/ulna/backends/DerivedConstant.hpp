#pragma once

#include <ulna/Export.hpp>
#include <ulna/Span.hpp>
#include <ulna/backends/Constant.hpp>

#include <functional>
#include <string>

namespace ulna
{

/// A lazy constant that a backend computes from others. Each Read() calls `fill` on uninitialised memory of the size of
/// `info`. Its identity comes from the sources, `info` and `name`, so the name must tell what `fill` does.
///
///     DeriveConstant({weights}, "negated", weights->GetInfo(), [weights](void* to) { Negate(*weights, to); });
ULNA_API ConstantPtr DeriveConstant(Span<ConstantPtr> sources, const std::string& name, const TensorInfo& info,
                                    std::function<void(void*)> fill);

} // namespace ulna
