// Times GpuAcc's tiled kernel inside float32 models against CLBlast's SGEMM on the same shapes and the same device.
// docs/gpu.md has the method. The exit status is 1 if CLBlast is faster on any shape.
#include <ulna/Backends.hpp>
#include <ulna/Engine.hpp>

#include <clblast_c.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

using namespace ulna;

/// M, N and K: pixels, output channels, and the depth over all the taps.
using Shape = std::array<std::size_t, 3>;

constexpr int Rounds = 5;

void Check(int status, const char* call)
{
    if (status != CL_SUCCESS)
        throw std::runtime_error(std::string(call) + " failed with status " + std::to_string(status));
}

/// The object that `create` gives, which goes with the last copy of the pointer.
template <typename Object, typename Create>
std::shared_ptr<Object> Own(cl_int (*release)(Object*), const char* call, const Create& create)
{
    cl_int status = CL_SUCCESS;
    Object* object = create(&status);
    Check(status, call);
    return {object, release};
}

std::string DescribeGpuAcc()
{
    for (const BackendStatus& backend : ListBackends().backends)
    {
        if (backend.id != Compute::GpuAcc)
            continue;
        if (!backend.unavailableReason.empty())
            throw std::runtime_error("GpuAcc is unavailable: " + backend.unavailableReason);
        return backend.description;
    }
    throw std::runtime_error("GpuAcc's plug-in is not beside the library");
}

/// The first whose name is in GpuAcc's description of itself.
cl_device_id FindDevice(const std::string& description)
{
    std::array<cl_platform_id, 16> platforms = {};
    Check(clGetPlatformIDs(platforms.size(), platforms.data(), nullptr), "clGetPlatformIDs");
    for (cl_platform_id platform : platforms)
    {
        std::array<cl_device_id, 16> devices = {};
        if (!platform || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), nullptr) != 0)
            continue;
        for (cl_device_id device : devices)
        {
            std::array<char, 1024> name = {};
            if (device && clGetDeviceInfo(device, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr) == 0 &&
                description.find(name.data()) != std::string::npos)
                return device;
        }
    }
    throw std::runtime_error("no OpenCL device is named in '" + description + "'");
}

class Clblast
{
public:
    explicit Clblast(cl_device_id device)
        : m_Context(
              Own(clReleaseContext, "clCreateContext",
                  [&](cl_int* status) { return clCreateContext(nullptr, 1, &device, nullptr, nullptr, status); })),
          m_Queue(Own(clReleaseCommandQueue, "clCreateCommandQueue",
                      [&](cl_int* status) { return clCreateCommandQueue(m_Context.get(), device, 0, status); }))
    {}

    /// In seconds, with the weights in whichever of the two layouts suits it better.
    double Time(const Shape& shape)
    {
        const auto [known, isNew] = m_Seconds.try_emplace(shape);
        if (isNew)
            known->second = std::min(Time(shape, CLBlastTransposeNo), Time(shape, CLBlastTransposeYes));
        return known->second;
    }

private:
    std::shared_ptr<_cl_mem> MakeBuffer(std::size_t floats) const
    {
        std::vector<float> values(floats, 0.5F);
        return Own(clReleaseMemObject, "clCreateBuffer", [&](cl_int* status) {
            return clCreateBuffer(m_Context.get(), CL_MEM_COPY_HOST_PTR, floats * sizeof(float), values.data(), status);
        });
    }

    /// A call may launch several kernels but gives only the last one's event, so it is timed on the host. Small
    /// products are queued many times over, which hides the wait for the device.
    double Time(const Shape& shape, CLBlastTranspose transposeB) const
    {
        const auto [m, n, k] = shape;
        const auto a = MakeBuffer(m * k);
        const auto b = MakeBuffer(k * n);
        const auto c = MakeBuffer(m * n);
        cl_command_queue queue = m_Queue.get();
        double best = INFINITY;
        for (int round = 0, calls = 1; round <= Rounds; ++round)
        {
            const auto start = std::chrono::steady_clock::now();
            for (int call = 0; call < calls; ++call)
                Check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, transposeB, m, n, k, 1, a.get(), 0, k,
                                   b.get(), 0, transposeB == CLBlastTransposeNo ? n : k, 0, c.get(), 0, n, &queue,
                                   nullptr),
                      "CLBlastSgemm");
            Check(clFinish(queue), "clFinish");
            const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
            best = std::min(best, elapsed.count() / calls);
            calls = static_cast<int>(std::clamp(0.005 / best, 1.0, 100.0));
        }
        return best;
    }

    std::shared_ptr<_cl_context> m_Context;
    std::shared_ptr<_cl_command_queue> m_Queue;
    std::map<Shape, double> m_Seconds;
};

struct Product
{
    Shape shape;
    double seconds;
};

/// The model's layers that run on the tiled kernel, each with its best time by OpenCL's events.
std::map<LayerGuid, Product> TimeProducts(const char* path)
{
    Engine engine(Model::Load(path), {.backends = {Compute::GpuAcc, Compute::CpuAcc}});
    std::vector<OwnedTensor> inputs;
    for (const TensorSpec& input : engine.GetModel().GetInputs())
    {
        if (input.info.GetDataType() != DataType::Float32)
            throw std::runtime_error(std::string(path) + " has an input that is not float32");
        std::fill_n(static_cast<float*>(inputs.emplace_back(input.info).GetMemoryArea()), input.info.GetNumElements(),
                    0.5F);
    }
    std::map<LayerGuid, Product> products;
    engine.SetProfileCallback([&](const ProfileEvent& event) {
        const WorkloadReport& layer = event.workload;
        if (layer.backend != "GpuAcc" ||
            !(layer.kernel.starts_with("convolution") || layer.kernel.starts_with("matmul")))
            return;
        const TensorInfo& result = layer.outputs[0];
        const std::size_t n = result.GetShape()[result.GetNumDimensions() - 1];
        const Shape shape = {result.GetNumElements() / n, n, layer.multiplyAdds / result.GetNumElements()};
        double& best = products.try_emplace(layer.guid, Product{shape, INFINITY}).first->second.seconds;
        best = std::min(best, static_cast<double>(event.durationNs) * 1e-9);
    });
    for (int round = 0; round <= Rounds; ++round)
        engine.Run(std::vector<ConstTensor>(inputs.begin(), inputs.end()));
    if (products.empty())
        throw std::runtime_error(std::string(path) + " has no product that runs on GpuAcc's tiled kernel");
    return products;
}

/// Prints the model's row of the table, and returns the least of its layers' speeds over CLBlast's.
double Compare(const char* path, Clblast& clblast)
{
    double ours = 0;
    double theirs = 0;
    double least = INFINITY;
    Shape worst = {};
    const std::map<LayerGuid, Product> products = TimeProducts(path);
    for (const auto& [guid, product] : products)
    {
        const double seconds = clblast.Time(product.shape);
        ours += product.seconds;
        theirs += seconds;
        if (seconds / product.seconds < least)
        {
            least = seconds / product.seconds;
            worst = product.shape;
        }
    }
    const std::string name = path;
    std::printf("| %s | %zu | %.1f | %.1f | %.1f | %.1f, at %zu x %zu x %zu |\n",
                name.substr(name.rfind('/') + 1).c_str(), products.size(), ours * 1e3, theirs * 1e3, theirs / ours,
                least, worst[0], worst[1], worst[2]);
    std::fflush(stdout);
    return least;
}

} // namespace

int main(int count, char** arguments)
{
    if (count < 2)
    {
        std::fprintf(stderr, "usage: %s MODEL...\n", arguments[0]);
        return 2;
    }
    try
    {
        const std::string description = DescribeGpuAcc();
        Clblast clblast(FindDevice(description));
        std::printf("%s\n\n| model | products | GpuAcc, ms | CLBlast, ms | speed | least speed, at M x N x K |\n"
                    "|---|---|---|---|---|---|\n",
                    description.c_str());
        double least = INFINITY;
        for (int k = 1; k < count; ++k)
            least = std::min(least, Compare(arguments[k], clblast));
        return least >= 1 ? 0 : 1;
    }
    catch (const std::exception& error)
    {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
