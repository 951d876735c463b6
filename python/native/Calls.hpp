// How Python calls into the library: without the GIL, and so that Ctrl-C is heard.
#pragma once

#include <ulna/Engine.hpp>

#include <nanobind/nanobind.h>

#include <atomic>

namespace ulna::python
{

/// Releases the GIL. Unlike nanobind's, it does not abort the process if a daemon thread outlives the interpreter.
class WithoutGil
{
public:
    WithoutGil() : m_Thread(PyEval_SaveThread()) {}
    ~WithoutGil();
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;

private:
    PyThreadState* m_Thread;
};

/// While it lives on Python's main thread, SIGINT cancels the engine's calls, and is then passed on to its own handler.
/// Asking Python during the run would need the GIL, which a thread that waits in fork() for the run may hold.
class CancelOnInterrupt
{
public:
    explicit CancelOnInterrupt(Engine& engine);
    ~CancelOnInterrupt();
    CancelOnInterrupt(const CancelOnInterrupt&) = delete;
    CancelOnInterrupt& operator=(const CancelOnInterrupt&) = delete;

private:
    bool m_IsListening = false;
};

/// An engine that Python's threads share.
class SharedEngine
{
public:
    explicit SharedEngine(Engine engine) : m_Engine(std::move(engine)) {}

    /// For what neither waits nor takes long.
    const Engine& Get() const { return m_Engine; }

    /// `action(engine)` must not touch Python. An interrupt that raises nothing in this thread makes it start again,
    /// which is sound because a cancelled run leaves the state as it was.
    template <typename Action>
    auto Call(const Action& action)
    {
        for (const unsigned cancels = m_Cancels;;)
        {
            try
            {
                const CancelOnInterrupt listen(m_Engine);
                const WithoutGil release;
                return action(m_Engine);
            }
            catch (const CancelledException&)
            {
                if (m_Cancels != cancels)
                    throw;
            }
            if (PyErr_CheckSignals() < 0)
                throw nanobind::python_error();
        }
    }

    void Cancel()
    {
        ++m_Cancels;
        m_Engine.Cancel();
    }

private:
    Engine m_Engine;
    std::atomic<unsigned> m_Cancels = 0; ///< Those that the program asked for.
};

} // namespace ulna::python
