#include "Options.hpp"
#include "report/Text.hpp"

#include <csignal>
#include <cstdio>
#include <new>

int main(int argc, char** argv)
{
    using namespace ulna::cli;
    // A write past the limit on file sizes then fails like any other, and its partial file is removed.
    std::signal(SIGXFSZ, SIG_IGN);
    try
    {
        const std::variant<Options, int> parsed = ParseOptions(argc, argv);
        if (const int* status = std::get_if<int>(&parsed))
            return *status;
        const auto& options = std::get<Options>(parsed);
        options.command(options);
        if (std::fflush(stdout) != 0 || std::ferror(stdout))
            Fail("cannot write to standard output");
        return 0;
    }
    catch (const std::bad_alloc&)
    {
        Tell("error", "out of memory");
    }
    catch (const std::exception& error)
    {
        Tell("error", error.what());
    }
    return ExitError;
}
