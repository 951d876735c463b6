// Runs a text model twice at each of some lengths, on one engine: ulna_lengths MODEL LENGTH...
// All its inputs are int64 [batch, length]. Each line has the two times in seconds, and the resident bytes.
#include <ulna/Ulna.hpp>

#include <chrono>
#include <fstream>
#include <iostream>

#include <unistd.h>

namespace
{

double TimeRun(ulna::Engine& engine, unsigned length)
{
    const std::vector<std::int64_t> ones(length, 1);
    const ulna::ConstTensor input({{1, length}, ulna::DataType::Signed64}, ones.data());
    const std::vector<ulna::ConstTensor> inputs(engine.GetModel().GetInputs().size(), input);
    const auto start = std::chrono::steady_clock::now();
    engine.Run(inputs);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

long GetResidentBytes()
{
    long total = 0;
    long resident = 0;
    std::ifstream("/proc/self/statm") >> total >> resident;
    return resident * sysconf(_SC_PAGESIZE);
}

} // namespace

int main(int argc, char** argv)
try
{
    const std::vector<std::string> words(argv, argv + argc);
    ulna::Engine engine(ulna::Model::Load(words.at(1)));
    for (std::size_t k = 2; k < words.size(); ++k)
    {
        const auto length = static_cast<unsigned>(std::stoul(words[k]));
        std::cout << TimeRun(engine, length) << ' ' << TimeRun(engine, length) << ' ' << GetResidentBytes() << '\n';
    }
    return 0;
}
catch (const std::exception& error)
{
    std::cerr << error.what() << '\n';
    return 1;
}
