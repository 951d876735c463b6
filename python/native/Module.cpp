// ulna._core, the private half of the package. _core.pyi says what each function does.
#include "Module.hpp"

#include "Arrays.hpp"
#include "Calls.hpp"
#include "Describe.hpp"

#include "base/Format.hpp"
#include "internal/Interface.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cctype>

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

/// "maxLayers" becomes "max_layers".
std::string ToSnakeCase(const std::string& name)
{
    std::string snake;
    for (const char letter : name)
    {
        if (std::isupper(letter))
            snake += '_';
        snake += static_cast<char>(std::tolower(letter));
    }
    return snake;
}

/// The error's message, with any advice about a setting given in Python's terms.
std::string MessageInPython(const Exception& error)
{
    const std::string& setting = error.GetSetting();
    if (setting == "allowResize")
        return error.GetMessageWithoutAdvice() +
               "pass allow_resize=True to ulna.load(), or give the shapes to inspect() first";
    if (!setting.empty() && dynamic_cast<const LimitExceededException*>(&error))
        return Format("{}raise {} in ulna.Limits", error.GetMessageWithoutAdvice(), ToSnakeCase(setting));
    return error.what();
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
        PyErr_SetObject(type.ptr(), Describe(MessageInPython(error)).ptr());
    }
}

nb::list DescribeEntries(const Model& model)
{
    const auto describe = [&](const std::string& key) {
        return nb::make_tuple(Describe(key), DescribeEach(model.GetInputs(key)), DescribeEach(model.GetOutputs(key)));
    };
    return ListOf(ListEntryKeys(model), describe);
}

/// A `bytes` object never changes or moves, so the model reads it in place and holds a reference to it.
Model BorrowModel(const nb::bytes& content, const std::optional<nb::bytes>& path, const Limits& limits)
{
    const std::optional<std::string> file = path ? std::optional(ToPath(*path)) : std::nullopt;
    const std::string_view bytes(content.c_str(), content.size());
    const std::shared_ptr<PyObject> owner(content.inc_ref().ptr(), [](PyObject* object) {
        const nb::gil_scoped_acquire acquire;
        Py_DECREF(object);
    });
    const WithoutGil release;
    return file ? internal::RestoreModel(bytes.data(), bytes.size(), owner, *file, limits)
                : Model::FromBorrowedBytes(bytes.data(), bytes.size(), owner, "model", limits);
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
    const auto getContent = [](const Model& model) {
        const auto size = static_cast<Py_ssize_t>(internal::GetFileInfo(model).size);
        auto content = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, size));
        if (!content.is_valid())
            throw nb::python_error();
        internal::CopyFile(model, PyBytes_AsString(content.ptr()));
        return content;
    };
    const auto readMetadata = [](const Model& model, std::size_t entry) {
        return Describe(model.ReadMetadata(ListEntryKeys(model).at(entry)));
    };
    const auto readPackedFile = [](const Model& model, const std::string& name) {
        const std::string content = model.ReadPackedFile(name);
        return nb::bytes(content.data(), content.size());
    };
    nb::class_<Model>(module, "Model")
        .def_static("load", load)
        .def_static("borrow", BorrowModel, nb::arg(), nb::arg().none(), nb::arg())
        .def("name", [](const Model& model) { return Describe(model.GetName()); })
        .def("with_carry", &Model::WithCarry)
        .def("metadata", readMetadata)
        .def("packed_file", readPackedFile)
        .def("content", getContent)
        .def("external_digest", [](const Model& model) { return internal::GetFileInfo(model).externalDigest; })
        .def("entries", DescribeEntries);
}

void BindTfLiteFile(nb::module_& module)
{
    using internal::TfLiteFile;
    const auto parse = [](TfLiteFile* made, const Model& model) {
        if (internal::GetFileInfo(model).format != internal::FileFormat::TfLite)
            Throw<ParseException>("{} is not a TFLite model: run it with ulna.load()", model.GetName());
        new (made) TfLiteFile(internal::ReadTfLiteFile(model));
    };
    const auto describeTensor = [](const TfLiteFile& file, std::size_t subgraph, std::size_t index) {
        return Describe(file.subgraphs.at(subgraph).tensors.at(index));
    };
    const auto readConstant = [](const TfLiteFile& file, std::size_t subgraph, std::size_t index) {
        const ConstantPtr& constant = file.subgraphs.at(subgraph).tensors.at(index).constant;
        return constant ? ToArray(Copy({constant->GetInfo(), constant->Read().get()})) : nb::none();
    };
    nb::class_<TfLiteFile>(module, "TfLiteFile")
        .def("__init__", parse)
        .def("subgraphs", [](const TfLiteFile& file) { return DescribeEach(file.subgraphs); })
        .def("signatures", [](const TfLiteFile& file) { return DescribeEach(file.signatures); })
        .def("tensor", describeTensor)
        .def("constant", readConstant);
}

nb::tuple DescribeOnnxInputs(const Model& model)
{
    const internal::OnnxInputs inputs = internal::ListOnnxInputs(model);
    return nb::make_tuple(ListOf(inputs.denotations, DescribeEach<std::string>), DescribeEach(inputs.overridable),
                          DescribeEach(inputs.initializers));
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
    // nanobind would otherwise report an engine in a global variable or a daemon thread as a leak at exit.
    nb::set_leak_warnings(false);
    nb::register_exception_translator(Translate);
    ImportNumPy();
    BindModel(module);
    BindTfLiteFile(module);
    BindEngine(module);
    BindFrames(module);
    module.def("onnx_inputs", DescribeOnnxInputs);
    module.def("open_onnx_inputs", ulna::internal::OpenOnnxInputs);
    module.def("backends", DescribeBackends);
    module.def("cpu_level", ulna::GetCpuLevel);
    module.def("version", ulna::GetLibraryVersion);
}
