// Reuses the pages of temporary blocks while weights are being packed.
//
// Packing first copies each weight from the file into a short-lived block, and the system takes about as long to zero
// fresh pages for that block as the copy itself takes. So when such a block is freed, its pages go to the next large
// allocation, which is usually the next packed weight. Any pages that the next allocation does not need are released
// then, so peak memory does not rise.
#pragma once

#include <cstdint>
#include <memory>

namespace ulna::platform
{

/// Turns page recycling on for this thread during the lifetime of this object. These objects may nest.
class PageRecycling
{
public:
    PageRecycling();
    ~PageRecycling();
    PageRecycling(const PageRecycling&) = delete;
    PageRecycling& operator=(const PageRecycling&) = delete;
};

/// As AllocatePages(), for a block that is likely to be freed soon.
std::shared_ptr<void> AllocateTemporaryPages(std::uint64_t bytes);

} // namespace ulna::platform
