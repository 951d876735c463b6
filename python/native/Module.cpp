// ulna._core, the private half of the package. _core.pyi says what each function does.
#include "Module.hpp"

#include "Arrays.hpp"
#include "Calls.hpp"
#include "Describe.hpp"

#include "base/Format.hpp"
#include "readers/onnx/Reader.hpp"
#include "readers/tflite/Reader.hpp"
#include "runtime/ModelState.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace ulna::python
{
namespace
{

const char* NameInPython(const Exception& error)
{
    if (dynamic_cast<const InvalidArgumentException*>(&error))
        return "InvalidArgumentError";
    if (dynamic_cast<const FileNotFoundException*>(&error))
        return "FileError";
    if (dynamic_cast<const ParseException*>(&error))
        return "ParseError";
    if (dynamic_cast<const UnimplementedException*>(&error))
        return "UnsupportedError";
    if (dynamic_cast<const LimitExceededException*>(&error))
        return "LimitExceededError";
    if (dynamic_cast<const CancelledException*>(&error))
        return "CancelledError";
    return "RunError";
}

/// The library names a remedy as a C++ program would write it.
std::string RewordForPython(std::string message)
{
    constexpr std::pair<std::string_view, std::string_view> remedies[] = {
        {"Limits::maxRank, or the tool's --max-rank", "max_rank in ulna.Limits"},
        {"Limits::maxLayers, or the tool's --max-layers", "max_layers in ulna.Limits"},
        {"Limits::maxNesting, or the tool's --max-nesting", "max_nesting in ulna.Limits"},
        {"Limits::maxLoopTrips, or the tool's --max-loop-trips", "max_loop_trips in ulna.Limits"},
        {"Limits::maxConstantBytes, or the tool's --max-constant", "max_constant_bytes in ulna.Limits"},
        {"Limits::maxMemoryBytes, or the tool's --max-memory", "max_memory_bytes in ulna.Limits"},
        {"set EngineOptions::allowResize, or give the shapes to Engine::Inspect()",
         "pass allow_resize=True to ulna.load(), or give the shapes to inspect()"},
    };
    for (const auto& [inCpp, inPython] : remedies)
    {
        if (const std::size_t place = message.rfind(inCpp); place != std::string::npos)
            message.replace(place, inCpp.size(), inPython);
    }
    return message;
}

void Translate(const std::exception_ptr& thrown, void* /*payload*/)
{
    try
    {
        std::rethrow_exception(thrown);
    }
    catch (const Exception& error)
    {
        const nb::object type = nb::module_::import_("ulna._errors").attr(NameInPython(error));
        PyErr_SetObject(type.ptr(), Describe(RewordForPython(error.what())).ptr());
    }
}

nb::list DescribeEntries(const Model& model)
{
    return ListOf(model.GetState().frontEnd->GetProgram().entries, [](const Entry& entry) {
        return nb::make_tuple(Describe(entry.signature), DescribeEach(entry.inputs), DescribeEach(entry.outputs));
    });
}

void BindModel(nb::module_& module)
{
    nb::class_<Limits>(module, "Limits")
        .def(nb::init<>())
        .def_rw("max_rank", &Limits::maxRank)
        .def_rw("max_layers", &Limits::maxLayers)
        .def_rw("max_nesting", &Limits::maxNesting)
        .def_rw("max_loop_trips", &Limits::maxLoopTrips)
        .def_rw("max_constant_bytes", &Limits::maxConstantBytes)
        .def_rw("max_memory_bytes", &Limits::maxMemoryBytes);

    const auto load = [](const nb::bytes& path, const Limits& limits) {
        const std::string file = ToPath(path);
        const WithoutGil release;
        return Model::Load(file, limits);
    };
    const auto copy = [](const nb::bytes& content, const std::optional<nb::bytes>& path, const Limits& limits) {
        const std::optional<std::string> file = path ? std::optional(ToPath(*path)) : std::nullopt;
        const std::string_view bytes(content.c_str(), content.size());
        const WithoutGil release;
        return CopyModel(bytes.data(), bytes.size(), file.value_or("model"), file, limits);
    };
    const auto getContent = [](const Model& model) {
        const platform::Bytes& file = model.GetState().file;
        auto content = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(file.size)));
        if (!content.is_valid())
            throw nb::python_error();
        platform::CopyBytes(file, {0, file.size}, PyBytes_AsString(content.ptr()));
        return content;
    };
    nb::class_<Model>(module, "Model")
        .def_static("load", load)
        .def_static("copy", copy, nb::arg(), nb::arg().none(), nb::arg())
        .def("name", [](const Model& model) { return Describe(model.GetName()); })
        .def("content", getContent)
        .def("external_digest",
             [](const Model& model) { return onnx::GetExternalDigest(*model.GetState().frontEnd)[0]; })
        .def("entries", DescribeEntries);
}

void BindTfLiteFile(nb::module_& module)
{
    using tflite::ModelFile;
    const auto parse = [](ModelFile* made, const Model& model) {
        if (!tflite::Recognise(model.GetState().file))
            Throw<ParseException>("{} is not a TFLite model: run it with ulna.load()", model.GetName());
        new (made) ModelFile(tflite::ParseFile(model.GetState().file));
    };
    const auto describeTensor = [](const ModelFile& file, std::size_t subgraph, std::size_t index) {
        return Describe(file.subgraphs.at(subgraph).tensors.at(index));
    };
    const auto readConstant = [](const ModelFile& file, std::size_t subgraph, std::size_t index) {
        const ConstantPtr& constant = file.subgraphs.at(subgraph).tensors.at(index).constant;
        return constant ? ToArray(Copy({constant->GetInfo(), constant->Read().get()})) : nb::none();
    };
    nb::class_<ModelFile>(module, "TfLiteFile")
        .def("__init__", parse)
        .def("subgraphs", [](const ModelFile& file) { return DescribeEach(file.subgraphs); })
        .def("signatures", [](const ModelFile& file) { return DescribeEach(file.signatures); })
        .def("tensor", describeTensor)
        .def("constant", readConstant);
}

nb::tuple DescribeBackends(const nb::bytes& backendPath, const std::map<std::string, std::string>& backendOptions)
{
    const BackendList list = ListBackends(ToPath(backendPath), backendOptions);
    return nb::make_tuple(DescribeEach(list.backends), DescribeEach(list.warnings));
}

} // namespace

std::string ToPath(const nb::bytes& bytes)
{
    std::string path(bytes.c_str(), bytes.size());
    if (path.find('\0') != std::string::npos)
        throw InvalidArgumentException("a path cannot hold a null byte");
    return path;
}

} // namespace ulna::python

NB_MODULE(_core, module)
{
    using namespace ulna::python;
    // An engine in a global variable or a daemon thread is no leak.
    nb::set_leak_warnings(false);
    nb::register_exception_translator(Translate);
    ImportNumPy();
    BindModel(module);
    BindTfLiteFile(module);
    BindEngine(module);
    module.def("backends", DescribeBackends);
    module.def("cpu_level", ulna::GetCpuLevel);
    module.def("version", ulna::GetLibraryVersion);
}
