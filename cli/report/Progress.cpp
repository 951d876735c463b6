#include "report/Progress.hpp"

#include "report/Text.hpp"

#include <cmath>

#include <unistd.h>

namespace ulna::cli
{

ProgressBar::ProgressBar(std::size_t total) : m_Total(total), m_IsOnIoBinding(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::Show(std::size_t done)
{
    if (!m_IsOnIoBinding)
        return;
    constexpr std::size_t width = 20;
    std::string line = Format("[{:<{}}] {}/{}", std::string(width * done / m_Total, '#'), width, done, m_Total);
    if (done > 0)
    {
        const double msEach = m_Elapsed.GetMs() / static_cast<double>(done);
        const long seconds = std::lround(msEach * static_cast<double>(m_Total - done) / 1000);
        line += Format(", {}:{:02} left", seconds / 60, seconds % 60);
    }
    Hide();
    m_Columns = std::fprintf(stderr, "%s", line.c_str());
}

void ProgressBar::Hide()
{
    // The bar is erased with spaces, since not every terminal knows the escape sequence for that.
    if (m_Columns > 0)
        std::fprintf(stderr, "\r%*s\r", m_Columns, "");
    m_Columns = 0;
}

} // namespace ulna::cli
