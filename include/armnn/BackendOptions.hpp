#pragma once

#include <armnn/BackendId.hpp>
#include <armnn/Exceptions.hpp>

#include <cassert>
#include <initializer_list>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace armnn
{

/// Named settings for one backend.
class BackendOptions
{
public:
    /// A bool, an int, an unsigned, a float or a string.
    class Var
    {
    public:
        explicit Var(bool value) : m_Value(value) {}
        explicit Var(int value) : m_Value(value) {}
        explicit Var(unsigned value) : m_Value(value) {}
        explicit Var(float value) : m_Value(value) {}
        explicit Var(std::string value) : m_Value(std::move(value)) {}
        explicit Var(const char* value) : Var(std::string(value ? value : "")) {}

        bool IsBool() const { return std::holds_alternative<bool>(m_Value); }
        bool IsInt() const { return std::holds_alternative<int>(m_Value); }
        bool IsUnsignedInt() const { return std::holds_alternative<unsigned>(m_Value); }
        bool IsFloat() const { return std::holds_alternative<float>(m_Value); }
        bool IsString() const { return std::holds_alternative<std::string>(m_Value); }

        /// These throw InvalidArgumentException if it holds another type.
        bool AsBool() const { return As<bool>(); }
        int AsInt() const { return As<int>(); }
        unsigned AsUnsignedInt() const { return As<unsigned>(); }
        float AsFloat() const { return As<float>(); }
        std::string AsString() const { return As<std::string>(); }

        std::string ToString() const
        {
            if (IsBool())
                return AsBool() ? "true" : "false";
            if (IsFloat())
                return std::to_string(AsFloat());
            if (IsString())
                return AsString();
            return IsInt() ? std::to_string(AsInt()) : std::to_string(AsUnsignedInt());
        }

    private:
        template <typename T>
        const T& As() const
        {
            if (const T* value = std::get_if<T>(&m_Value))
                return *value;
            throw InvalidArgumentException("the option holds a value of another type");
        }

        std::variant<bool, int, unsigned, float, std::string> m_Value;
    };

    class BackendOption
    {
    public:
        /// The value is anything that makes a Var.
        template <typename T>
        BackendOption(std::string name, const T& value) : m_Name(std::move(name)), m_Value(value)
        {}

        const std::string& GetName() const { return m_Name; }
        const Var& GetValue() const { return m_Value; }

    private:
        std::string m_Name;
        Var m_Value;
    };

    explicit BackendOptions(BackendId backend) : m_Backend(std::move(backend)) {}
    BackendOptions(BackendId backend, std::initializer_list<BackendOption> options)
        : m_Backend(std::move(backend)), m_Options(options)
    {}

    void AddOption(BackendOption option) { m_Options.push_back(std::move(option)); }

    const BackendId& GetBackendId() const noexcept { return m_Backend; }
    std::size_t GetOptionCount() const noexcept { return m_Options.size(); }
    const BackendOption& GetOption(std::size_t index) const { return m_Options.at(index); }

private:
    BackendId m_Backend;
    std::vector<BackendOption> m_Options;
};

using NetworkOptions = std::vector<BackendOptions>;
using ModelOptions = std::vector<BackendOptions>;
using BackendCapabilities = BackendOptions;

/// Calls visit(name, value) for each option of that backend.
template <typename Visit>
void ParseOptions(const std::vector<BackendOptions>& groups, const BackendId& backend, Visit visit)
{
    for (const BackendOptions& group : groups)
    {
        for (std::size_t k = 0; group.GetBackendId() == backend && k < group.GetOptionCount(); ++k)
            visit(group.GetOption(k).GetName(), group.GetOption(k).GetValue());
    }
}

} // namespace armnn
