#include "Calls.hpp"

#include <csignal>
#include <optional>
#include <thread>

#include <pthread.h>
#include <unistd.h>

namespace ulna::python
{
namespace
{

// Only the main thread listens for SIGINT, so there is at most one engine to cancel. The handler may run on any thread.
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

/// Whether this is Python's main thread. Python is asked only once for each thread.
thread_local std::optional<bool> IsMain;

/// Runs in a forked child, on the thread that called fork(). That thread becomes the main one, and the call that the
/// old main thread may have been listening for does not exist here.
void ResetInChild()
{
    IsMain.reset();
    if (Listener)
        StopListening();
    RunningHandlers = 0;
    WasInterrupted = false;
}

[[maybe_unused]] const int ForkRegistration = pthread_atfork(nullptr, nullptr, ResetInChild);

bool IsMainThread()
{
    if (!IsMain)
    {
        const nanobind::object thread = nanobind::module_::import_("threading").attr("main_thread")();
        IsMain = nanobind::cast<unsigned long>(thread.attr("ident")) == PyThread_get_thread_ident();
    }
    return *IsMain;
}

} // namespace

std::vector<std::string> ListEntryKeys(const Model& model)
{
    std::vector<std::string> keys = model.GetSignatures();
    keys.emplace(keys.begin());
    return keys;
}

WithoutGil::~WithoutGil()
{
    try
    {
        PyEval_RestoreThread(m_Thread);
    }
    catch (...)
    {
        // Python is exiting, and tries to end this thread by unwinding its stack. The destructors on that stack need
        // the GIL, so we block the thread forever instead, as Python itself does from version 3.14.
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
    // If the program ignores SIGINT, or leaves it to kill the process, we do not interfere.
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
