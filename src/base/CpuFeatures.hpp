// The optional instruction sets that this CPU has, and that the operating system lets a program use.
#pragma once

namespace ulna::platform
{

/// Each flag implies the sets that it extends. Those of another architecture are false.
struct CpuFeatures
{
    bool x86V2 = false;
    bool avx2 = false; ///< With FMA and BMI2.
    bool avxVnni = false;
    bool avx512 = false; ///< F, VL, BW and DQ.
    bool avx512Vnni = false;
    bool amxInt8 = false; ///< With AVX-512 VNNI. It also takes RequestAmx().
    bool neonDot = false;
    bool neonI8mm = false;
    bool neonFloat16 = false;
};

CpuFeatures ReadCpuFeatures();

/// Asks Linux to let this process use AMX's registers, and returns whether it may. Each signal's frame then needs 8 KiB
/// more, so this fails if a thread has a small alternate signal stack, and afterwards none can be given one.
bool RequestAmx();

} // namespace ulna::platform
