// Packing copies each weight from the file into a block that lives for a moment, and the system takes about as long to
// clear fresh pages for that block as the copy takes. So such a block hands its pages on to the next one, which is
// usually the next packed weight. Pages that the next does not need are given back then, so the peak does not rise.
#pragma once

#include <cstdint>
#include <memory>

namespace ulna::platform
{

/// Pages are handed on only on a thread where one of these lives. They may nest.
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
