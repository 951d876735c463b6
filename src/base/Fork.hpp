// Keeps the library usable in a forked child. The child has only the thread that called fork(), so a lock that another
// thread held at that moment would stay locked forever, over half-updated data.
#pragma once

namespace ulna
{

/// While an object of this class exists, a fork() on any other thread waits. Create one before taking a lock.
///
/// These objects may nest, and take no lock themselves. A new outermost one waits while a fork is pending, so that busy
/// threads cannot starve the fork.
class DelayForks
{
public:
    DelayForks();
    ~DelayForks();
    DelayForks(const DelayForks&) = delete;
    DelayForks& operator=(const DelayForks&) = delete;
};

/// Counts the forks between the process that loaded the library and this one. A thread that was started when the count
/// was different does not exist in this process.
unsigned CountForks();

namespace platform
{
/// Registers fork handlers. `before` runs in the forking thread, and then `inParent` or `inChild` runs in each process.
void CallAroundForks(void (*before)(), void (*inParent)(), void (*inChild)());
} // namespace platform

} // namespace ulna
