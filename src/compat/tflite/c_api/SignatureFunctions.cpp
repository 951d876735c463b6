// The C functions about signatures. A runner is a view of one of the interpreter's subgraphs, with names for its
// tensors.
#include "compat/tflite/c_api/Interpreter.hpp"

#include <tensorflow/lite/c/c_api_experimental.h>

#include <algorithm>

using namespace ulna::c_api;
using Signature = ulna::internal::TfLiteFile::Signature;

struct TfLiteSignatureRunner
{
    std::shared_ptr<Interpreter> interpreter;
    const Signature& signature;
    Subgraph& graph;
};

namespace
{

const TfLiteSignatureRunner& UnwrapRunner(const TfLiteSignatureRunner* runner)
{
    return *Require(runner, "signature runner");
}

/// The item whose member `nameOf` is this name. If there is none, it throws a message that lists the names.
template <typename Item>
const Item& FindByName(const std::vector<Item>& items, std::string Item::* nameOf, const char* name, const char* what)
{
    const auto found = std::ranges::find(items, std::string_view(Require(name, "name")), nameOf);
    if (found != items.end())
        return *found;
    std::vector<std::string> names;
    for (const Item& item : items)
        names.push_back(ulna::Format("'{}'", item.*nameOf));
    ulna::Throw<ulna::InvalidArgumentException>("there is no {} '{}': the model has {}", what, name,
                                                names.empty() ? "none" : ulna::Join(names));
}

/// A signature's inputs or its outputs.
struct NameList
{
    Signature::Names Signature::* names;
    const char* item;

    const Signature::Names& Of(const TfLiteSignatureRunner* runner) const
    {
        return UnwrapRunner(runner).signature.*names;
    }

    int FindIndex(const TfLiteSignatureRunner* runner, const char* name) const
    {
        return FindByName(Of(runner), &Signature::Names::value_type::second, name, item).first;
    }

    std::size_t Count(const TfLiteSignatureRunner* runner) const
    {
        return Guard({}, 0, [&] { return Of(runner).size(); });
    }

    const char* GetName(const TfLiteSignatureRunner* runner, int position) const
    {
        return Guard(FindReporter(runner), nullptr, [&] { return ItemAt(Of(runner), position, item).second.c_str(); });
    }

    TfLiteTensor* GetTensor(const TfLiteSignatureRunner* runner, const char* name) const
    {
        return Guard(FindReporter(runner), nullptr,
                     [&] { return &UnwrapRunner(runner).graph.GetSlot(FindIndex(runner, name)).GetStruct(); });
    }
};

constexpr NameList InputNames = {&Signature::inputs, "input"};
constexpr NameList OutputNames = {&Signature::outputs, "output"};

} // namespace

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* handle)
{
    return Guard({}, 0, [&] { return static_cast<int32_t>(Unwrap(handle).GetSignatures().size()); });
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* handle, int32_t index)
{
    return Guard(FindReporter(handle), nullptr,
                 [&] { return ItemAt(Unwrap(handle).GetSignatures(), index, "signature").key.c_str(); });
}

TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* handle, const char* key)
{
    return Guard(FindReporter(handle), nullptr, [&] {
        const Signature& signature = FindByName(Unwrap(handle).GetSignatures(), &Signature::key, key, "signature");
        return new TfLiteSignatureRunner{handle->interpreter, signature, Unwrap(handle).GetSubgraph(signature)};
    });
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner) { delete runner; }

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner) { return InputNames.Count(runner); }
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner) { return OutputNames.Count(runner); }

const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner, int32_t input)
{
    return InputNames.GetName(runner, input);
}

const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner, int32_t output)
{
    return OutputNames.GetName(runner, output);
}

TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner, const char* name)
{
    return InputNames.GetTensor(runner, name);
}

const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner, const char* name)
{
    return OutputNames.GetTensor(runner, name);
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner, const char* name, const int* sizes,
                                                    int32_t rank)
{
    return Guard(FindReporter(runner), [&] {
        UnwrapRunner(runner).graph.Resize(InputNames.FindIndex(runner, name), sizes, rank, /*isStrict=*/true);
    });
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner)
{
    return Guard(FindReporter(runner), [&] { UnwrapRunner(runner).graph.Allocate(runner->interpreter->GetEngine()); });
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner)
{
    return Guard(FindReporter(runner), [&] { UnwrapRunner(runner).graph.Invoke(runner->interpreter->GetEngine()); });
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner)
{
    return Guard(FindReporter(runner), [&] { UnwrapRunner(runner).interpreter->Cancel(); });
}
