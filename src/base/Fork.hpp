// What lets a forked child go on using the library. It has only the thread that called fork(), so a lock that another
// thread held would stay held, over data that is half changed.
#pragma once

namespace ulna
{

/// While one lives, a fork() on any other thread waits. Make it before taking a lock. They may nest, and take no lock
/// themselves; a new outermost one waits only while a fork is under way, so that busy threads cannot starve that.
class DelayForks
{
public:
    DelayForks();
    ~DelayForks();
    DelayForks(const DelayForks&) = delete;
    DelayForks& operator=(const DelayForks&) = delete;
};

/// How many forks lie between the process that loaded the library and this one. Threads that were started at another
/// count do not exist.
unsigned CountForks();

namespace platform
{
/// `before` runs in the thread that forks, and then one of the others in each process.
void CallAroundForks(void (*before)(), void (*inParent)(), void (*inChild)());
} // namespace platform

} // namespace ulna
