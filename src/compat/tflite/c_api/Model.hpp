#pragma once

#include "internal/Interface.hpp"

#include <tensorflow/lite/c/c_api.h>

#include <memory>

/// A model, with its tensors numbered as the C API shows them. Copies share everything.
struct TfLiteModel
{
    explicit TfLiteModel(ulna::Model loaded);

    ulna::Model model;
    bool isTfLite;
    /// A model of another format is described as one subgraph, whose tensors are its inputs and then its outputs. Each
    /// signature has a key, and its names are sorted.
    std::shared_ptr<const ulna::internal::TfLiteFile> file;
};
