#pragma once

#include <armnn/BackendId.hpp>
#include <armnn/Exceptions.hpp>

#include <cassert>
#include <initializer_list>
#include <string>
#include <utility>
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
        explicit Var(bool value) : m_Type(Type::Bool), m_Number(value ? 1 : 0) {}
        explicit Var(int value) : m_Type(Type::Int), m_Number(value) {}
        explicit Var(unsigned value) : m_Type(Type::Unsigned), m_Number(value) {}
        explicit Var(float value) : m_Type(Type::Float), m_Number(static_cast<double>(value)) {}
        explicit Var(std::string value) : m_Type(Type::String), m_Text(std::move(value)) {}
        explicit Var(const char* value) : Var(std::string(value ? value : "")) {}

        bool IsBool() const { return m_Type == Type::Bool; }
        bool IsInt() const { return m_Type == Type::Int; }
        bool IsUnsignedInt() const { return m_Type == Type::Unsigned; }
        bool IsFloat() const { return m_Type == Type::Float; }
        bool IsString() const { return m_Type == Type::String; }

        /// These throw InvalidArgumentException if it holds another type.
        bool AsBool() const { return Expect(Type::Bool).m_Number > 0; }
        int AsInt() const { return static_cast<int>(Expect(Type::Int).m_Number); }
        unsigned AsUnsignedInt() const { return static_cast<unsigned>(Expect(Type::Unsigned).m_Number); }
        float AsFloat() const { return static_cast<float>(Expect(Type::Float).m_Number); }
        std::string AsString() const { return Expect(Type::String).m_Text; }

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
        enum class Type
        {
            Bool,
            Int,
            Unsigned,
            Float,
            String,
        };

        const Var& Expect(Type type) const
        {
            ConditionalThrow<InvalidArgumentException>(m_Type == type, "the option holds a value of another type");
            return *this;
        }

        Type m_Type;
        double m_Number = 0; ///< It holds each of the four kinds of number exactly.
        std::string m_Text;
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

/// These three give `otherwise` for an option of another type.
inline bool ParseBooleanBackendOption(const BackendOptions::Var& value, bool otherwise)
{
    return value.IsBool() ? value.AsBool() : otherwise;
}
inline int ParseIntBackendOption(const BackendOptions::Var& value, int otherwise)
{
    return value.IsInt() ? value.AsInt() : otherwise;
}
inline std::string ParseStringBackendOption(const BackendOptions::Var& value, const std::string& otherwise)
{
    return value.IsString() ? value.AsString() : otherwise;
}

} // namespace armnn
