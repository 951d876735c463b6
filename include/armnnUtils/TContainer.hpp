// TContainer: the elements of one tensor, as a vector of one of four types.
#pragma once

#include <armnn/TypesUtils.hpp>

#include <cstdint>
#include <tuple>
#include <vector>

// Arm NN's is a variant of the "mapbox" library, which a program that has that library may count on.
#if __has_include(<mapbox/variant.hpp>)
#include <mapbox/variant.hpp>

namespace armnnUtils
{
using TContainer =
    mapbox::util::variant<std::vector<float>, std::vector<int>, std::vector<unsigned char>, std::vector<std::int8_t>>;
}
#else
namespace armnnUtils
{

/// It has the members of that variant that programs use.
class TContainer
{
public:
    TContainer(std::vector<float> elements = {}) : m_Which(0) { get<decltype(elements)>().swap(elements); }
    TContainer(std::vector<int> elements) : m_Which(1) { get<decltype(elements)>().swap(elements); }
    TContainer(std::vector<unsigned char> elements) : m_Which(2) { get<decltype(elements)>().swap(elements); }
    TContainer(std::vector<std::int8_t> elements) : m_Which(3) { get<decltype(elements)>().swap(elements); }

    int which() const { return m_Which; }
    template <typename Vector>
    bool is() const
    {
        return Visit(*this, [](const auto& held) { return std::is_same<decltype(held), const Vector&>::value; });
    }
    /// Throws InvalidArgumentException if it holds another type.
    template <typename Vector>
    const Vector& get() const
    {
        armnn::ConditionalThrow<armnn::InvalidArgumentException>(is<Vector>(), "the container holds another type");
        return std::get<Vector>(m_Vectors);
    }
    template <typename Vector>
    Vector& get()
    {
        return const_cast<Vector&>(static_cast<const TContainer&>(*this).get<Vector>());
    }

private:
    std::tuple<std::vector<float>, std::vector<int>, std::vector<unsigned char>, std::vector<std::int8_t>> m_Vectors;
    int m_Which;

public:
    /// Calls `visit` on the vector that the container holds.
    template <typename Container, typename Visitor>
    static auto Visit(Container& container, Visitor&& visit) -> decltype(visit(std::get<0>(container.m_Vectors)))
    {
        switch (container.m_Which)
        {
            case 0: return visit(std::get<0>(container.m_Vectors));
            case 1: return visit(std::get<1>(container.m_Vectors));
            case 2: return visit(std::get<2>(container.m_Vectors));
            default: return visit(std::get<3>(container.m_Vectors));
        }
    }
};

} // namespace armnnUtils

namespace mapbox
{
namespace util
{

template <typename Vector, typename Container>
decltype(auto) get(Container& container)
{
    return container.template get<Vector>();
}

template <typename Visitor, typename Container>
decltype(auto) apply_visitor(Visitor&& visit, Container&& container)
{
    return armnnUtils::TContainer::Visit(container, visit);
}

} // namespace util
} // namespace mapbox
#endif
