// The only file that uses NumPy's C interface. nanobind's arrays would go through DLPack or the buffer protocol, which
// are slower than a small model's run, and have no bfloat16.
#include "Arrays.hpp"

#include "base/Format.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <cstring>
#include <map>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

namespace ulna::python
{
namespace
{

nb::object Own(PyObject* made)
{
    if (!made)
        throw nb::python_error();
    return nb::steal(made);
}

PyArrayObject* AsArray(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
PyArray_Descr* AsDescriptor(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }

bool HasType(nb::handle array, nb::handle dtype)
{
    const PyArray_Descr* own = PyArray_DESCR(AsArray(array));
    return own == AsDescriptor(dtype) || dtype.equal(array.attr("dtype").attr("newbyteorder")("="));
}

TensorInfo ReadInfo(nb::handle array, DataType type)
{
    TensorInfo info({}, type);
    for (int axis = 0; axis < PyArray_NDIM(AsArray(array)); ++axis)
        info.GetShape().Append(PyArray_DIM(AsArray(array), axis));
    return info;
}

std::string NameType(nb::handle array) { return nb::cast<std::string>(array.attr("dtype").attr("name")); }

} // namespace

void ImportNumPy()
{
    if (PyArray_ImportNumPyAPI() < 0)
        throw nb::python_error();
}

nb::handle GetDtype(DataType type)
{
    // These references are never released, because the interpreter may have exited before static objects are destroyed.
    static std::map<DataType, nb::handle> known;
    if (const auto found = known.find(type); found != known.end())
        return found->second;
    if (type == DataType::QSymmS4)
        throw UnimplementedException("NumPy cannot hold int4 numbers packed two to a byte");
    if (type == DataType::BFloat16)
        nb::module_::import_("ml_dtypes");
    const nb::handle dtype = nb::module_::import_("numpy").attr("dtype")(GetStorageName(type)).release();
    return known[type] = dtype;
}

nb::object ToArray(OwnedTensor tensor)
{
    std::array<npy_intp, MaxNumOfTensorDimensions> sizes = {};
    std::ranges::copy(tensor.GetShape(), sizes.begin());
    nb::object array = Own(PyArray_NewFromDescr(&PyArray_Type, AsDescriptor(GetDtype(tensor.GetDataType()).inc_ref()),
                                                static_cast<int>(tensor.GetNumDimensions()), sizes.data(), nullptr,
                                                tensor.GetMemoryArea(), NPY_ARRAY_CARRAY, nullptr));
    nb::capsule owner(new OwnedTensor(std::move(tensor)),
                      [](void* held) noexcept { delete static_cast<OwnedTensor*>(held); });
    if (PyArray_SetBaseObject(AsArray(array), owner.release().ptr()) < 0)
        throw nb::python_error();
    return array;
}

OwnedTensor Copy(const ConstTensor& tensor)
{
    OwnedTensor copy(tensor.GetInfo());
    if (tensor.GetNumBytes() > 0)
        std::memcpy(copy.GetMemoryArea(), tensor.GetMemoryArea(), tensor.GetNumBytes());
    return copy;
}

Tensor ToBuffer(const TensorSpec& spec, nb::handle array)
{
    if (!PyArray_Check(array.ptr()))
        throw nb::type_error("an output's buffer must be a NumPy array");
    const DataType type = spec.info.GetDataType();
    if (!HasType(array, GetDtype(type)))
        Throw<InvalidArgumentException>("it is {}, but its array is {}", ToString(spec), NameType(array));
    if (!PyArray_ISWRITEABLE(AsArray(array)))
        throw InvalidArgumentException("its array is read-only");
    if (!PyArray_IS_C_CONTIGUOUS(AsArray(array)) || PyArray_ISBYTESWAPPED(AsArray(array)))
        throw InvalidArgumentException("its array must be C-contiguous, in the machine's byte order");
    return {ReadInfo(array, type), PyArray_DATA(AsArray(array))};
}

Inputs::Inputs(const std::string& model, const std::vector<TensorSpec>& specs, const nb::tuple& arrays)
{
    if (arrays.size() != specs.size())
        throw nb::type_error("there must be one array for each input");
    m_Tensors.reserve(specs.size());
    for (std::size_t k = 0; k < specs.size(); ++k)
        WithContext([&] { return Format("{}: input '{}'", model, specs[k].name); }, [&] { Add(specs[k], arrays[k]); });
}

void Inputs::Add(const TensorSpec& spec, nb::handle given)
{
    if (!PyArray_Check(given.ptr()))
        throw nb::type_error("an input must be a NumPy array");
    PyArrayObject* array = AsArray(given);
    TensorInfo info = ReadInfo(given, spec.info.GetDataType());
    const nb::handle dtype = GetDtype(info.GetDataType());
    if (!HasType(given, dtype))
        Throw<InvalidArgumentException>("it expects {}, but got {} {}: convert it with {}", ToString(spec),
                                        NameType(given), info.GetShape(),
                                        spec.info.IsQuantized() ? "the input's quantize()" : "astype()");
    if (!PyArray_IS_C_CONTIGUOUS(array) || PyArray_ISBYTESWAPPED(array))
        array = AsArray(
            m_Copies.emplace_back(Own(PyArray_FromArray(array, AsDescriptor(dtype.inc_ref()), NPY_ARRAY_CARRAY_RO))));
    m_Tensors.emplace_back(std::move(info), PyArray_DATA(array));
}

} // namespace ulna::python
