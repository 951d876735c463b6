#include "compat/tflite/c_api/Interpreter.hpp"

#include "compat/tflite/c_api/FixedPoint.hpp"
#include "compat/tflite/c_api/Xnnpack.hpp"

#include <algorithm>

namespace ulna::c_api
{

Interpreter::Interpreter(TfLiteModel model, const TfLiteInterpreterOptions& options)
    : m_Model(std::move(model)), m_Reporter(options.reporter), m_CanCancel(options.canCancel)
{
    if (options.threads < -1)
        m_Reporter.Warn(Format("the number of threads cannot be {}, so it is 1", options.threads).c_str());
    RefuseOrWarnOfKernels(options);
    m_Options.threads = static_cast<unsigned>(std::max(options.threads, 1));
    m_Options.allowResize = true; // A Subgraph holds each input to the sizes that the program has given it.
    // The trial compiles the model, and XNNPACK's settings would only undo its result.
    if (m_Model.isTfLite && std::ranges::none_of(options.delegates, FindXnnpackOptions))
        UseFixedPointIfCheap(m_Model.model, m_Options);
    for (const TfLiteDelegate* delegate : options.delegates)
        m_Options = WithSettingsOf(delegate);
    try
    {
        m_Engine.emplace(m_Model.model, m_Options);
    }
    catch (const UnimplementedException& error)
    {
        const std::vector<UnsupportedOperator>& missing = m_Model.model.GetUnsupportedOperators();
        const auto isCustom = [](const UnsupportedOperator& op) { return op.name.ends_with(" (custom)"); };
        if (missing.empty() || !std::ranges::all_of(missing, isCustom))
            throw;
        m_WhyNoEngine = error.what();
    }
    m_Subgraphs.try_emplace(0, m_Model, 0, "", m_Reporter);
}

void Interpreter::RefuseOrWarnOfKernels(const TfLiteInterpreterOptions& options) const
{
    if (!options.builtinOperators.empty())
        Throw<UnimplementedException>("Ulna runs only its own kernels, so it cannot replace builtin operator {}",
                                      Join(options.builtinOperators));
    // Programs register custom operators whether or not a model needs them. One that needs them fails in GetEngine().
    if (!options.customOperators.empty())
        m_Reporter.Warn(Format("Ulna runs only its own kernels, and will not call the program's for {}",
                               Join(options.customOperators))
                            .c_str());
}

EngineOptions Interpreter::WithSettingsOf(const TfLiteDelegate* delegate) const
{
    EngineOptions options = m_Options;
    const TfLiteXNNPackDelegateOptions* xnnpack = FindXnnpackOptions(Require(delegate, "delegate"));
    if (!xnnpack)
    {
        m_Reporter.Warn("Ulna runs the whole model on the CPU, and will not call the program's delegate");
        return options;
    }
    options.backends = EngineOptions().backends; // XNNPACK rounds as these do, and not in fixed point.
    options.threads = std::max(options.threads, static_cast<unsigned>(std::max(xnnpack->num_threads, 1)));
    if (xnnpack->flags & TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16)
        options.precision = DataType::Float16;
    return options;
}

void Interpreter::AddDelegate(const TfLiteDelegate* delegate)
{
    const EngineOptions options = WithSettingsOf(delegate);
    if (m_Engine && (options.threads != m_Options.threads || options.precision != m_Options.precision ||
                     options.backends != m_Options.backends))
    {
        Engine engine(m_Model.model, options);
        engine.CopyStateFrom(*m_Engine);
        m_Engine = std::move(engine);
    }
    m_Options = options;
}

Subgraph& Interpreter::GetSubgraph(const internal::TfLiteFile::Signature& signature)
{
    return m_Subgraphs.try_emplace(signature.subgraph, m_Model, signature.subgraph, signature.key, m_Reporter)
        .first->second;
}

Engine& Interpreter::GetEngine()
{
    if (!m_Engine)
        throw UnresolvedOperatorsException(m_WhyNoEngine);
    return *m_Engine;
}

void Interpreter::Cancel()
{
    if (!m_CanCancel)
        throw InvalidArgumentException("cancelling needs TfLiteInterpreterOptionsEnableCancellation()");
    if (m_Engine)
        m_Engine->Cancel();
}

} // namespace ulna::c_api
