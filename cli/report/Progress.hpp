#pragma once

#include "commands/Sampling.hpp"

#include <cstddef>

namespace ulna::cli
{

/// A progress bar on standard error, shown only if that is a terminal. Hide it before printing anything else.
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
    int m_Columns = 0; ///< The width of the bar that is on the screen.
    Stopwatch m_Elapsed;
};

} // namespace ulna::cli
