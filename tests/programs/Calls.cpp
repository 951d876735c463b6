// Makes successive calls on one engine, for the Python tests of state: ulna_calls MODEL BACKEND STEP...
// A step is "reset", or "run:" and a signature's key, which may be empty. Tensors come from standard input and go to
// standard output, each as its rank and sizes in uint32, and then its bytes.
#include <ulna/Ulna.hpp>

#include <iostream>

namespace
{

void Read(void* memory, std::uint64_t bytes)
{
    if (!std::cin.read(static_cast<char*>(memory), static_cast<std::streamsize>(bytes)))
        throw ulna::Exception("the input ends early");
}

void Write(const void* memory, std::uint64_t bytes)
{
    std::cout.write(static_cast<const char*>(memory), static_cast<std::streamsize>(bytes));
}

ulna::OwnedTensor ReadTensor(ulna::TensorInfo info)
{
    unsigned rank = 0;
    Read(&rank, sizeof rank);
    std::vector<unsigned> sizes(rank);
    Read(sizes.data(), rank * sizeof(unsigned));
    info.SetShape({rank, sizes.data()});
    ulna::OwnedTensor tensor(info);
    Read(tensor.GetMemoryArea(), tensor.GetNumBytes());
    return tensor;
}

void Run(ulna::Engine& engine, std::string_view signature)
{
    std::vector<ulna::OwnedTensor> inputs;
    for (const ulna::TensorSpec& spec : engine.GetModel().GetInputs(signature))
        inputs.push_back(ReadTensor(spec.info));
    const std::vector<ulna::ConstTensor> views(inputs.begin(), inputs.end());
    for (const ulna::OwnedTensor& output : engine.RunSignature(signature, views))
    {
        const unsigned rank = output.GetNumDimensions();
        Write(&rank, sizeof rank);
        Write(output.GetShape().begin(), rank * sizeof(unsigned));
        Write(output.GetMemoryArea(), output.GetNumBytes());
    }
}

} // namespace

int main(int argc, char** argv)
try
{
    const std::vector<std::string> words(argv, argv + argc);
    ulna::Engine engine(ulna::Model::Load(words.at(1)),
                        {.backends = {words.at(2), ulna::Compute::CpuRef}, .allowResize = true});
    for (std::size_t k = 3; k < words.size(); ++k)
    {
        if (words[k] == "reset")
            engine.ResetState();
        else
            Run(engine, words[k].substr(words[k].find(':') + 1));
    }
    return 0;
}
catch (const std::exception& error)
{
    std::cerr << error.what() << '\n';
    return 1;
}
