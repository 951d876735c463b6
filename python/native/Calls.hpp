// How Python calls into the library: with the GIL released, and with Ctrl-C still able to stop the call.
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

/// While this object lives on Python's main thread, SIGINT cancels the engine's calls. The signal is raised again
/// afterwards, for the program's own handler. Polling Python for signals instead could deadlock: it needs the GIL,
/// which another thread may hold while its fork() waits for the run to end.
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

/// An entry is a function that Python can call: the main graph, whose key is empty, and then each signature. Python
/// names an entry by its position in this list, because a key need not be valid UTF-8.
std::vector<std::string> ListEntryKeys(const Model& model);

/// An engine that Python's threads share.
class SharedEngine
{
public:
    explicit SharedEngine(Engine engine) : m_Engine(std::move(engine)), m_EntryKeys(ListEntryKeys(m_Engine.GetModel()))
    {}

    const std::string& GetEntryKey(std::size_t entry) const { return m_EntryKeys.at(entry); }

    /// For quick calls that never block, and so can keep the GIL.
    const Engine& Get() const { return m_Engine; }

    /// Runs `action(engine)` without the GIL, so it must not touch Python. If SIGINT cancels it and Python's handler
    /// raises no exception, the action runs again. That is safe because a cancelled run leaves the state as it was.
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
    std::vector<std::string> m_EntryKeys;
    std::atomic<unsigned> m_Cancels = 0; ///< Counts calls of Cancel(), to tell them from SIGINT.
};

} // namespace ulna::python
