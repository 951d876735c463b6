#include "base/CpuFeatures.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace ulna::platform
{

CpuFeatures ReadCpuFeatures()
{
    CpuFeatures has;
#if defined(__x86_64__)
    // The builtin also checks that the system saves the registers. A static initialiser may get here before the
    // compiler's runtime has read the CPU.
    __builtin_cpu_init();
    has.x86V2 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
    has.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                 __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    has.avx512Vnni = has.avx512 && __builtin_cpu_supports("avx512vnni");
    // Older releases of Clang's builtin do not know AVX-VNNI.
    unsigned eax = 0;
    unsigned unused = 0;
    has.avxVnni = has.avx2 && __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
    constexpr unsigned tileAndInt8 = 3U << 24;
    unsigned edx = 0;
    has.amxInt8 = has.avx512Vnni && __get_cpuid_count(7, 0, &unused, &unused, &unused, &edx) != 0 &&
                  (edx & tileAndInt8) == tileAndInt8;
#elif defined(__aarch64__)
    has.neonFloat16 = (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
    has.neonDot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
    has.neonI8mm = has.neonDot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
#endif
    return has;
}

bool RequestAmx()
{
#if defined(__x86_64__)
    constexpr int requestPermission = 0x1023; // ARCH_REQ_XCOMP_PERM, which older headers lack.
    constexpr int tileData = 18;              // XFEATURE_XTILEDATA
    return syscall(SYS_arch_prctl, requestPermission, tileData) == 0;
#else
    return false;
#endif
}

} // namespace ulna::platform
