// This program holds libulna's code itself: see ulna_link_internals() in cmake/Exports.cmake.
#include "support/Plugins.hpp"

#include <ulna/Backends.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <iterator>

namespace ulna::test
{
namespace
{

TEST(TestProgram, PluginsUseItsCopyOfTheLibrary)
{
    const std::vector<BackendStatus> backends = ListBackends(GetPluginFolder()).backends;
    if (std::ranges::all_of(backends, &std::string::empty, &BackendStatus::file))
        GTEST_SKIP() << "this build has no plug-in";
    std::ifstream file("/proc/self/maps");
    const std::string mappings(std::istreambuf_iterator<char>(file), {});
    EXPECT_NE(mappings.find("_backend.so"), std::string::npos);
    EXPECT_EQ(mappings.find("/libulna.so"), std::string::npos);
}

} // namespace
} // namespace ulna::test
