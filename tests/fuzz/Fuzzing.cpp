#include "Fuzzing.hpp"

#include <ulna/Ulna.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <csignal>
#include <cstring>
#include <limits>

#include <sys/time.h>

namespace ulna::fuzz
{
namespace
{

constexpr Limits SmallLimits = {
    .maxLayers = 512, .maxNesting = 8, .maxLoopTrips = 16, .maxConstantBytes = 64 << 10, .maxMemoryBytes = 1 << 20};
/// Of all inputs together. They are made before the engine can refuse them.
constexpr std::uint64_t MostInputBytes = 64 << 10;

/// Cancels the engine's calls once the process has spent some CPU time, which a busy machine does not use up.
class Deadline
{
public:
    explicit Deadline(Engine& engine)
    {
        m_Engine = &engine;
        std::signal(SIGVTALRM, [](int) {
            if (Engine* current = m_Engine)
                current->Cancel();
        });
        SetTimer(100'000);
    }
    ~Deadline()
    {
        SetTimer(0);
        m_Engine = nullptr;
    }
    Deadline(const Deadline&) = delete;
    Deadline& operator=(const Deadline&) = delete;

private:
    static void SetTimer(suseconds_t microseconds)
    {
        const itimerval timer = {{0, microseconds}, {0, microseconds}};
        setitimer(ITIMER_VIRTUAL, &timer, nullptr);
    }

    static inline std::atomic<Engine*> m_Engine = nullptr;
};

/// Tame elements are valid as most indices, sizes and divisors. Among wild ones, every other is extreme.
void Fill(const Tensor& tensor, Random& random, bool isWild)
{
    using Float = std::numeric_limits<float>;
    constexpr std::array floats = {0.F,   -1.F,         Float::denorm_min(), 3e9F,
                                   1e19F, Float::max(), -Float::infinity(),  Float::quiet_NaN()};
    const DataType type = tensor.GetDataType();
    const unsigned size = GetDataTypeSize(type);
    const auto draw = [&]() -> std::uint64_t {
        const std::uint64_t bits = random();
        const bool isExtreme = isWild && random() % 2;
        const float real = isExtreme ? floats[bits % floats.size()] : static_cast<float>(bits % 64) / 16 - 1;
        if (type == DataType::Float32)
            return std::bit_cast<std::uint32_t>(real);
        if (type == DataType::Float64)
            return std::bit_cast<std::uint64_t>(static_cast<double>(real));
        if (IsFloatType(type) || IsQuantizedType(type) || type == DataType::Complex64)
            return bits;
        if (type == DataType::Boolean)
            return bits % 2;
        return isExtreme ? static_cast<std::uint64_t>(OtherInteger(random, 0)) : isWild ? bits % 4 : 1;
    };
    // A short pattern is repeated, since drawing each element would take longer than most runs.
    std::array<std::byte, 37 * sizeof(std::uint64_t)> pattern = {};
    const std::uint64_t bytes = tensor.GetNumBytes();
    const std::uint64_t period = std::min<std::uint64_t>(37 * size, bytes);
    for (std::uint64_t at = 0; at < period; at += size)
    {
        const std::uint64_t element = draw();
        std::memcpy(&pattern[at], &element, size);
    }
    for (std::uint64_t at = 0; at < bytes; at += period)
        std::memcpy(static_cast<std::byte*>(tensor.GetMemoryArea()) + at, pattern.data(), std::min(period, bytes - at));
}

/// Wild inputs also have other sizes where the model leaves them open.
std::vector<OwnedTensor> MakeInputs(const std::vector<TensorSpec>& specs, Random& random, bool isWild)
{
    const auto openSize = static_cast<unsigned>(isWild ? random() % 6 : 2);
    std::vector<OwnedTensor> inputs;
    std::uint64_t room = MostInputBytes;
    for (const TensorSpec& spec : specs)
    {
        TensorInfo info = spec.info;
        for (unsigned axis = 0; axis < info.GetNumDimensions(); ++axis)
        {
            if (spec.IsOpen(axis))
                info.GetShape()[axis] = openSize;
        }
        if (info.GetNumBytes() > room)
            throw LimitExceededException("the inputs are too large");
        room -= info.GetNumBytes();
        Fill(inputs.emplace_back(info), random, isWild);
    }
    return inputs;
}

/// Returns whether the engine gave a result.
bool TryRun(Engine& engine, const std::string& signature, Random& random, bool isWild)
try
{
    const std::vector<OwnedTensor> inputs = MakeInputs(engine.GetModel().GetInputs(signature), random, isWild);
    const Deadline deadline(engine);
    engine.RunSignature(signature, std::vector<ConstTensor>(inputs.begin(), inputs.end()));
    return true;
}
catch (const Exception&)
{
    return false;
}

void TryMetadata(const Model& model)
try
{
    for (const std::string& name : model.ReadMetadata().files)
        model.ReadPackedFile(name);
}
catch (const Exception&)
{
    // The model may still run.
}

} // namespace

std::int64_t OtherInteger(Random& random, std::int64_t old)
{
    constexpr std::array powers = {7, 8, 15, 16, 24, 30, 31, 31, 32, 32, 62, 63, 63};
    // Unsigned, so that it wraps.
    const auto from = static_cast<std::uint64_t>(old);
    const std::uint64_t edge = (std::uint64_t{1} << powers[random() % powers.size()]) - random() % 2;
    const auto choices = std::to_array<std::uint64_t>(
        {from + 1, from - 1, from * 2, -from, 0, random() % 4, random() % 20, -(random() % 4), edge, edge, -edge});
    return static_cast<std::int64_t>(choices[random() % choices.size()]);
}

void RunModel(const std::uint8_t* data, std::size_t size)
try
{
    const Model model = Model::FromBytes(data, size, "model", SmallLimits);
    TryMetadata(model);
    std::vector<std::string> signatures = model.GetSignatures();
    signatures.resize(std::min<std::size_t>(signatures.size(), 3));
    signatures.emplace_back();
    Random random(std::hash<std::string_view>()({reinterpret_cast<const char*>(data), size}));
    for (EngineOptions options : {EngineOptions{.threads = 1}, {.threads = 1, .backends = {Compute::CpuRef}}})
    {
        options.allowResize = true;
        Engine engine(model, options);
        bool hasRun = false;
        for (const std::string& signature : signatures)
        {
            hasRun |= TryRun(engine, signature, random, false);
            hasRun |= TryRun(engine, signature, random, true);
        }
        // Nearly every refusal comes before any backend is asked, and would only be repeated.
        if (!hasRun)
            return;
    }
}
catch (const Exception&)
{
    // The file was refused.
}

} // namespace ulna::fuzz
