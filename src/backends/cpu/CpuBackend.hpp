#pragma once

#include <ulna/backends/IBackend.hpp>

namespace ulna::cpu
{

struct IntegerKernels;
struct Kernels;

/// With the best kernels that the CPU and ULNA_ISA allow.
std::shared_ptr<IBackend> CreateBackend();
/// With the kernels of one level, which must outlive it.
std::shared_ptr<IBackend> CreateBackend(const Kernels& kernels, const IntegerKernels& integers);

const char* GetLevelName();

} // namespace ulna::cpu
