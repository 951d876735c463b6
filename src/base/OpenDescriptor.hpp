#pragma once

#include <string>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ulna::platform
{

/// Owns a file descriptor, which is negative if the file could not be opened.
class OpenDescriptor
{
public:
    /// Without O_NONBLOCK, opening a named pipe would wait for a writer. A file that it creates is private.
    explicit OpenDescriptor(const std::string& path, int flags = O_RDONLY)
        : m_Number(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR))
    {}
    ~OpenDescriptor()
    {
        if (m_Number >= 0)
            close(m_Number);
    }
    OpenDescriptor(const OpenDescriptor&) = delete;
    OpenDescriptor& operator=(const OpenDescriptor&) = delete;

    int Get() const { return m_Number; }
    int Release() { return std::exchange(m_Number, -1); }

private:
    int m_Number;
};

} // namespace ulna::platform
