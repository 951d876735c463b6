#pragma once

#include "commands/Sampling.hpp"

#include <cstddef>

namespace ulna::cli
{

/// One line on standard error, if that is a terminal, and otherwise nothing. Hide it before printing anything else.
class ProgressBar
{
public:
    explicit ProgressBar(std::size_t total);
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { Hide(); }

    void Show(std::size_t done);
    void Hide();

private:
    std::size_t m_Total;
    bool m_IsOnIoBinding;
    int m_Columns = 0; ///< Those that it covers now.
    Stopwatch m_Elapsed;
};

} // namespace ulna::cli
