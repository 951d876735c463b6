// Between NumPy's arrays and Ulna's tensors.
#pragma once

#include <ulna/Model.hpp>
#include <ulna/Tensor.hpp>

#include <nanobind/nanobind.h>

namespace ulna::python
{

namespace nb = nanobind;

/// Call this once, before anything else in this header.
void ImportNumPy();

/// NumPy has no bfloat16, so that one comes from the package ml_dtypes, which is imported on first use.
nb::handle GetDtype(DataType type);

/// The array takes over the tensor's memory.
nb::object ToArray(OwnedTensor tensor);
OwnedTensor Copy(const ConstTensor& tensor);

/// An output's buffer, which is the array's own memory. Throws InvalidArgumentException unless it is writable and
/// contiguous, and has the output's type.
Tensor ToBuffer(const TensorSpec& spec, nb::handle array);

/// The inputs of one call. They use the arrays' memory in place. An array that is not contiguous, or has the other byte
/// order, is copied.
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
