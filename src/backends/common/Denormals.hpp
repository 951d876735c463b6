// How a thread treats denormal floats. They slow some CPUs a hundredfold, so the kernels that mostly multiply flush
// them to zero. Everything else keeps them, whatever mode the program that calls Ulna is in.
#pragma once

#include <cstdint>

namespace ulna
{

/// Sets the calling thread's denormal mode for the lifetime of this object, and then restores the previous mode.
class DenormalMode
{
public:
    explicit DenormalMode(bool flushes) : m_Saved(Read()), m_Current(m_Saved & Bits) { Set(flushes); }
    ~DenormalMode() { Change(m_Saved & Bits); }
    DenormalMode(const DenormalMode&) = delete;
    DenormalMode& operator=(const DenormalMode&) = delete;

    void Set(bool flushes) { Change(flushes ? Bits : 0); }

    static bool IsFlushing() { return (Read() & Bits) != 0; }

private:
    void Change(std::uint64_t bits)
    {
        if (bits != m_Current)
            Write((m_Saved & ~Bits) | bits);
        m_Current = bits;
    }

#if defined(__x86_64__)
    static constexpr std::uint64_t Bits = 0x8040; // Flush to zero, and denormals are zero.
    static std::uint64_t Read() { return __builtin_ia32_stmxcsr(); }
    static void Write(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
    static constexpr std::uint64_t Bits = 1U << 24;
    static std::uint64_t Read()
    {
        std::uint64_t mode = 0;
        asm volatile("mrs %0, fpcr" : "=r"(mode));
        return mode;
    }
    static void Write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
    static constexpr std::uint64_t Bits = 0;
    static std::uint64_t Read() { return 0; }
    static void Write(std::uint64_t /*mode*/) {}
#endif
    /// The whole register as it was. Reading it takes tens of cycles on some CPUs, so it is read only once.
    const std::uint64_t m_Saved;
    std::uint64_t m_Current;
};

} // namespace ulna
