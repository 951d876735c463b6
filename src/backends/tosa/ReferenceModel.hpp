#pragma once

#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>

#include <string>

namespace ulna::tosa
{

/// Runs the official TOSA reference model, using the executable from PyPI's tosa-tools. We do not link to it, because
/// that package has only static archives and a Python module, and they abort the process on an error.
struct ReferenceModel
{
    std::string executable;
    unsigned threads = 1;

    /// Runs the bytes of a .tosa file on tensors of its own types. Any failure is a RuntimeException.
    void Run(const std::string& file, Span<OwnedTensor> inputs, Span<OwnedTensor> outputs) const;
};

} // namespace ulna::tosa
