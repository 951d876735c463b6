// The library's reports as plain Python data. The keys of plans and workloads are those of the tool's JSON.
#pragma once

#include "internal/Interface.hpp"

#include <ulna/Backends.hpp>
#include <ulna/Model.hpp>
#include <ulna/PlanReport.hpp>
#include <ulna/Profile.hpp>

#include <nanobind/nanobind.h>

namespace ulna::python
{

namespace nb = nanobind;

/// Text from a model need not be valid UTF-8. Invalid bytes become U+FFFD.
nb::str Describe(const std::string& text);
nb::dict Describe(const TensorSpec& spec);
nb::dict Describe(const TensorMetadata& tensor);
nb::dict Describe(const Metadata& metadata);
nb::dict Describe(const PlanReport& plan, const std::vector<PlanReport>& laterStages);
nb::dict Describe(const CompileStats& stats);
nb::dict Describe(const WorkloadReport& workload);
nb::dict Describe(const BackendStatus& backend);
nb::dict Describe(const internal::TfLiteFile::Tensor& tensor);
nb::dict Describe(const internal::TfLiteFile::Subgraph& graph);
nb::dict Describe(const internal::TfLiteFile::Signature& signature);

template <typename Items, typename Convert>
nb::list ListOf(Items&& items, const Convert& convert)
{
    nb::list list;
    for (auto& item : items)
        list.append(convert(item));
    return list;
}

template <typename Item>
nb::list DescribeEach(const std::vector<Item>& items)
{
    return ListOf(items, [](const Item& item) { return Describe(item); });
}

template <typename Numbers>
nb::list ListNumbers(const Numbers& numbers)
{
    return ListOf(numbers, [](auto number) { return number; });
}

} // namespace ulna::python
