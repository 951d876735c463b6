#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace ulna::python
{

/// Paths come as bytes, since they need not be UTF-8.
std::string ToPath(const nanobind::bytes& bytes);

void BindEngine(nanobind::module_& module);
void BindFrames(nanobind::module_& module);

} // namespace ulna::python
