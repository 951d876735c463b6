// The three functions that a plug-in, `Vendor_Name_backend.so`, defines.
#pragma once

#include <ulna/backends/IBackend.hpp>

#include <cstdint>

extern "C" {
__attribute__((visibility("default"))) const char* GetBackendId();
/// Gives ulna::BackendApiMajor and ulna::BackendApiMinor as they were when the plug-in was built.
__attribute__((visibility("default"))) void GetVersion(std::uint32_t* major, std::uint32_t* minor);
/// A `ulna::IBackend*`, made with `new`, which the library then owns.
__attribute__((visibility("default"))) void* BackendFactory();
}
