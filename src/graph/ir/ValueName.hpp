#pragma once

#include <memory>
#include <string>

namespace ulna
{

/// A name that is cheap to copy. Exporters give long names to thousands of values, and few of those are ever read.
class ValueName
{
public:
    ValueName() = default;
    ValueName(std::string text) : m_Text(text.empty() ? nullptr : std::make_shared<std::string>(std::move(text))) {}
    /// Refers to the text, which must outlive the name and its copies.
    static ValueName Borrow(const std::string& text)
    {
        ValueName name;
        name.m_Text = {std::shared_ptr<void>(), text.empty() ? nullptr : &text};
        return name;
    }

    bool IsEmpty() const { return !m_Text; }
    const std::string& Get() const
    {
        static const std::string none;
        return m_Text ? *m_Text : none;
    }

private:
    std::shared_ptr<const std::string> m_Text;
};

} // namespace ulna
