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
    bool neonDot = false;
    bool neonI8mm = false;
};

CpuFeatures ReadCpuFeatures();

} // namespace ulna::platform
