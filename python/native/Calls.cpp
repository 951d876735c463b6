#include "Calls.hpp"

#include "base/Fork.hpp"

#include <csignal>
#include <optional>
#include <thread>

#include <unistd.h>

namespace ulna::python
{
namespace
{

// Only the main thread listens, so there is one listener at most. The handler may run on any thread.
std::atomic<Engine*> Listener = nullptr;
std::atomic<unsigned> RunningHandlers = 0;
std::atomic<bool> WasInterrupted = false;
struct sigaction Displaced = {};

void OnInterrupt(int /*signal*/)
{
    ++RunningHandlers;
    WasInterrupted = true;
    if (Engine* engine = Listener)
        engine->Cancel();
    --RunningHandlers;
}

void StopListening()
{
    sigaction(SIGINT, &Displaced, nullptr);
    Listener = nullptr;
}

/// Another thread forked while the main one listened.
void ForgetListenerInChild()
{
    if (Listener)
        StopListening();
    RunningHandlers = 0;
    WasInterrupted = false;
}

[[maybe_unused]] const bool IsRegistered = (platform::CallAroundForks(nullptr, nullptr, ForgetListenerInChild), true);

bool IsMainThread()
{
    // Python is asked once for each thread, and again after a fork, which makes the thread that forked the main one.
    thread_local std::optional<unsigned> askedAt;
    thread_local bool isMain = false;
    if (askedAt != CountForks())
    {
        const nanobind::object thread = nanobind::module_::import_("threading").attr("main_thread")();
        isMain = nanobind::cast<unsigned long>(thread.attr("ident")) == PyThread_get_thread_ident();
        askedAt = CountForks();
    }
    return isMain;
}

} // namespace

WithoutGil::~WithoutGil()
{
    try
    {
        PyEval_RestoreThread(m_Thread);
    }
    catch (...)
    {
        // Python is exiting, and ends this thread by unwinding frames that cannot be left without the GIL. From
        // version 3.14 on it parks the thread instead, as here.
        while (true)
            pause();
    }
}

CancelOnInterrupt::CancelOnInterrupt(Engine& engine) : m_IsListening(IsMainThread())
{
    if (!m_IsListening)
        return;
    struct sigaction action = {};
    action.sa_handler = OnInterrupt;
    action.sa_flags = SA_ONSTACK;
    Listener = &engine;
    sigaction(SIGINT, &action, &Displaced);
    // A program that ignores the signal, or dies of it, goes on doing so.
    if (Displaced.sa_handler == SIG_IGN || Displaced.sa_handler == SIG_DFL)
        StopListening();
}

CancelOnInterrupt::~CancelOnInterrupt()
{
    if (!m_IsListening)
        return;
    if (Listener)
        StopListening();
    while (RunningHandlers != 0)
        std::this_thread::yield();
    if (WasInterrupted.exchange(false))
        std::raise(SIGINT);
}

} // namespace ulna::python
