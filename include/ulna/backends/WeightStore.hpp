#pragma once

#include <ulna/Export.hpp>
#include <ulna/Span.hpp>
#include <ulna/backends/Constant.hpp>

#include <functional>
#include <memory>
#include <string>

namespace ulna
{

/// One model's packed weights, shared by all its plans and engines. An entry lives as long as a workload holds it,
/// so weights that depend on an input's shape die with their plan. Any thread may use the store.
class ULNA_API WeightStore
{
public:
    using Packed = std::shared_ptr<const void>;

    WeightStore();
    ~WeightStore();
    WeightStore(const WeightStore&) = delete;
    WeightStore& operator=(const WeightStore&) = delete;

    /// Calls `pack` unless the result is there already. `packing` must name all else that the result depends on,
    /// such as a tile's width. Sources may be null.
    Packed Get(Span<ConstantPtr> sources, const BackendId& backend, const std::string& packing,
               const std::function<Packed()>& pack);

    /// How many times anything has been packed.
    std::size_t GetPackCount() const;

private:
    struct ULNA_LOCAL Impl;
    std::unique_ptr<Impl> m_Impl;
};

} // namespace ulna
