#pragma once

#include "support/Models.hpp"

#include <stdexcept>

#include <sys/mman.h>
#include <unistd.h>

namespace ulna::test
{

/// A descriptor that maps as a DmaBuf does.
class MemoryFile
{
public:
    explicit MemoryFile(const Floats& elements) : m_Count(elements.size())
    {
        if (write(descriptor, elements.data(), m_Count * sizeof(float)) < 0)
            throw std::runtime_error("cannot fill a memfd");
    }
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;
    ~MemoryFile() { close(descriptor); }

    Tensor As(const TensorShape& shape)
    {
        Tensor tensor(F32(shape), &descriptor);
        tensor.SetMemorySource(MemorySource::DmaBuf);
        return tensor;
    }

    Floats Read() const
    {
        Floats elements(m_Count);
        if (pread(descriptor, elements.data(), m_Count * sizeof(float), 0) < 0)
            throw std::runtime_error("cannot read a memfd");
        return elements;
    }

    int descriptor = memfd_create("ulna-test", MFD_CLOEXEC);

private:
    std::size_t m_Count;
};

} // namespace ulna::test
