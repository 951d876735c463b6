#pragma once

#include <ulna/Types.hpp>

#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

namespace std
{
template <>
struct hash<ulna::BackendId>
{
    size_t operator()(const ulna::BackendId& id) const noexcept { return hash<string>()(id.Get()); }
};
} // namespace std

// Operators are looked up in the namespace of their operands.
namespace ulna
{

inline std::ostream& operator<<(std::ostream& stream, const BackendId& id) { return stream << id.Get(); }
inline std::ostream& operator<<(std::ostream& stream, Compute device) { return stream << BackendId(device); }

template <template <typename...> class Container, typename... Rest>
std::ostream& operator<<(std::ostream& stream, const Container<Compute, Rest...>& devices)
{
    for (const Compute device : devices)
        stream << device << ' ';
    return stream;
}

template <template <typename...> class Container, typename... Rest>
std::ostream& operator<<(std::ostream& stream, const Container<BackendId, Rest...>& ids)
{
    stream << '[';
    for (const BackendId& id : ids)
        stream << id << ' ';
    return stream << ']';
}

} // namespace ulna

namespace armnn
{

using ulna::BackendId;
using ulna::Compute;
using ulna::GetComputeDeviceAsCString;

using BackendIdVector = std::vector<BackendId>;
using BackendIdSet = std::unordered_set<BackendId>;

} // namespace armnn
