#pragma once

#include "compat/tflite/c_api/Options.hpp"
#include "compat/tflite/c_api/Subgraph.hpp"

#include <map>

namespace ulna::c_api
{

/// One engine, and the subgraphs through which a program runs it.
class Interpreter
{
public:
    Interpreter(TfLiteModel model, const TfLiteInterpreterOptions& options);
    Interpreter(const Interpreter&) = delete;
    Interpreter& operator=(const Interpreter&) = delete;

    const Reporter& GetReporter() const { return m_Reporter; }
    const std::vector<internal::TfLiteFile::Signature>& GetSignatures() const { return m_Model.file->signatures; }
    Subgraph& GetMain() { return m_Subgraphs.at(0); }
    Subgraph& GetSubgraph(const internal::TfLiteFile::Signature& signature);

    /// Throws UnresolvedOperatorsException if the model needs a custom operator. As in TensorFlow Lite, such a model
    /// still has an interpreter, whose tensors a program can look at.
    Engine& GetEngine();
    /// Moves the state to a new engine, if the delegate's settings need one.
    void AddDelegate(const TfLiteDelegate* delegate);
    void Cancel();

private:
    EngineOptions WithSettingsOf(const TfLiteDelegate* delegate) const;
    void RefuseOrWarnOfKernels(const TfLiteInterpreterOptions& options) const;

    const TfLiteModel m_Model;
    const Reporter m_Reporter;
    const bool m_CanCancel;
    EngineOptions m_Options;
    std::optional<Engine> m_Engine;
    std::string m_WhyNoEngine;
    std::map<std::size_t, Subgraph> m_Subgraphs; ///< By their indices in the file.
};

} // namespace ulna::c_api

/// Signature runners share the interpreter, so a garbage collector may delete them in any order.
struct TfLiteInterpreter
{
    std::shared_ptr<ulna::c_api::Interpreter> interpreter;
};

namespace ulna::c_api
{

/// For a TfLiteInterpreter or a TfLiteSignatureRunner, which may be null.
template <typename Handle>
Reporter FindReporter(const Handle* handle)
{
    return handle ? handle->interpreter->GetReporter() : Reporter();
}

inline Interpreter& Unwrap(const TfLiteInterpreter* handle) { return *Require(handle, "interpreter")->interpreter; }

} // namespace ulna::c_api
