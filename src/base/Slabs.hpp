#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ulna::platform
{

/// Allocates a model's packed weights side by side, so that they share huge pages. Most layers' weights are smaller
/// than one huge page, and a run reads each of them once, so on ordinary pages it would miss the TLB every 4 KiB. That
/// costs a decoder a sixth of its time.
///
/// A block's pages go back to the system when it is freed, although its addresses are not used again. The unused end of
/// the last huge page is resident too, so the first few megabytes come from AllocatePages(), and a small model pays
/// nothing. One thread at a time may allocate. Any thread may free a block, even after this object is gone.
class Slabs
{
public:
    /// As AllocatePages().
    std::shared_ptr<void> Allocate(std::uint64_t bytes);

private:
    std::uint64_t m_TotalBytes = 0; ///< Of all blocks so far.
    /// The slab that is being filled. Its blocks own it.
    std::weak_ptr<void> m_Slab;
    std::byte* m_Next = nullptr;
    std::byte* m_End = nullptr;
};

} // namespace ulna::platform
