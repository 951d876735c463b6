// Between NumPy's arrays and Ulna's tensors.
#pragma once

#include <ulna/Model.hpp>
#include <ulna/Tensor.hpp>

#include <nanobind/nanobind.h>

namespace ulna::python
{

namespace nb = nanobind;

/// Comes before anything else here.
void ImportNumPy();

/// bfloat16 is that of the package ml_dtypes, which is imported only then.
nb::handle GetDtype(DataType type);

/// The array takes over the tensor's memory.
nb::object ToArray(OwnedTensor tensor);
OwnedTensor Copy(const ConstTensor& tensor);

/// The inputs of one call. They use the arrays' own memory, unless that is not dense or not in this CPU's byte order.
class Inputs
{
public:
    /// There is one array for each spec. Throws InvalidArgumentException if one has another type.
    Inputs(const std::string& model, const std::vector<TensorSpec>& specs, const nb::tuple& arrays);

    const std::vector<ConstTensor>& GetTensors() const { return m_Tensors; }

private:
    void Add(const TensorSpec& spec, nb::handle given);

    std::vector<ConstTensor> m_Tensors;
    std::vector<nb::object> m_Copies;
};

} // namespace ulna::python
