#include "base/Budget.hpp"

#include "base/Format.hpp"
#include "base/Quotas.hpp"

#include <utility>

namespace ulna::budget
{
namespace
{

/// ONNX's subgraphs are read by recursion, and this many levels fit in a thread's stack.
constexpr unsigned DeepestNesting = 256;
constexpr Limits DefaultLimits;

thread_local const std::shared_ptr<Account>* currentAccount = nullptr;
thread_local Ticket currentTicket;

const Limits& GetLimits() { return currentAccount ? (*currentAccount)->limits : DefaultLimits; }

[[noreturn]] void Refuse(const std::string& what, std::uint64_t limit, const char* field, const char* flag)
{
    ThrowWithAdvice<LimitExceededException>(Format("{}, and the limit is {}: ", what, limit), field,
                                            Format("raise Limits::{}, or the tool's --{}", field, flag));
}

void RequireRoom(std::uint64_t bytes, std::uint64_t held)
{
    // By default a model may take three quarters of the memory. The rest is left for the application, the system, and
    // allocations too small to be charged.
    static const std::uint64_t share = platform::FindMemoryQuota() / 4 * 3;
    const std::uint64_t limit = GetLimits().maxMemoryBytes == 0 ? share : GetLimits().maxMemoryBytes;
    if (bytes > limit - held)
        Refuse(Format("it needs {} bytes of memory{}", bytes, held ? Format(" beside the {} that it holds", held) : ""),
               limit, "maxMemoryBytes", "max-memory");
}

} // namespace

Account::Account(const Limits& given) : limits(given)
{
    if (limits.maxRank > MaxNumOfTensorDimensions)
        Throw<InvalidArgumentException>("the limit on rank can be at most {}, not {}", MaxNumOfTensorDimensions,
                                        limits.maxRank);
    if (limits.maxNesting > DeepestNesting)
        Throw<InvalidArgumentException>("the limit on nesting can be at most {}, not {}", DeepestNesting,
                                        limits.maxNesting);
}

Scope::Scope(const std::shared_ptr<Account>* account, Ticket ticket)
    : m_OuterAccount(std::exchange(currentAccount, account)), m_OuterTicket(std::exchange(currentTicket, ticket))
{}

Scope::~Scope()
{
    currentAccount = m_OuterAccount;
    currentTicket = m_OuterTicket;
}

Charge::Charge(std::uint64_t bytes) : m_Account(currentAccount ? *currentAccount : nullptr), m_Bytes(bytes)
{
    if (!m_Account)
        return;
    std::uint64_t held = m_Account->heldBytes;
    do
        RequireRoom(bytes, held);
    while (!m_Account->heldBytes.compare_exchange_weak(held, held + bytes));
}

void Charge::Refund() noexcept
{
    if (m_Account)
        std::exchange(m_Account, nullptr)->heldBytes -= m_Bytes;
}

void CheckRank(const std::string& tensor, unsigned rank)
{
    if (const unsigned limit = GetLimits().maxRank; rank > limit)
        Refuse(Format("{} has rank {}", tensor.empty() ? "a tensor" : Format("'{}'", tensor), rank), limit, "maxRank",
               "max-rank");
}

void CheckLayers(std::uint64_t layers)
{
    if (const std::uint64_t limit = GetLimits().maxLayers; layers > limit)
        Refuse(Format("it has {} layers or more", layers), limit, "maxLayers", "max-layers");
}

void CheckProgramBytes(std::uint64_t bytes)
{
    // A layer with very many tensors or long names counts as several layers, but only once the program is large.
    constexpr std::uint64_t alwaysAllowed = std::uint64_t{512} << 20;
    constexpr std::uint64_t bytesPerLayer = 512;
    if (const std::uint64_t limit = GetLimits().maxLayers; bytes > alwaysAllowed && bytes / bytesPerLayer > limit)
        Refuse(Format("written out, it is as large as {} layers", bytes / bytesPerLayer), limit, "maxLayers",
               "max-layers");
}

void CheckNesting(std::size_t depth)
{
    if (const unsigned limit = GetLimits().maxNesting; depth > limit)
        Refuse(Format("its subgraphs nest {} deep", depth), limit, "maxNesting", "max-nesting");
}

void CheckLoopTrips(std::uint64_t trips)
{
    if (const std::uint64_t limit = GetLimits().maxLoopTrips; trips > limit)
        Refuse(Format("its loops have made {} trips", trips), limit, "maxLoopTrips", "max-loop-trips");
}

void CheckShapeChanges(std::uint64_t stages)
{
    // Compiling a stage costs far more than running one iteration of a small loop, and the tensors of such a loop tend
    // to grow. So each compilation counts as many iterations.
    constexpr std::uint64_t alwaysAllowed = 4096;
    constexpr std::uint64_t tripsPerStage = 32;
    if (const std::uint64_t limit = GetLimits().maxLoopTrips; stages > alwaysAllowed && stages * tripsPerStage > limit)
        Refuse(Format("its shapes have changed {} times, which counts as {} trips", stages, stages * tripsPerStage),
               limit, "maxLoopTrips", "max-loop-trips");
}

void CheckConstant(const TensorInfo& info)
{
    if (const std::uint64_t limit = GetLimits().maxConstantBytes; info.GetNumBytes() > limit)
        Refuse(Format("it computes a constant of {}, which takes {} bytes", info, info.GetNumBytes()), limit,
               "maxConstantBytes", "max-constant");
}

void CheckMemory(std::uint64_t bytes) { RequireRoom(bytes, currentAccount ? (*currentAccount)->heldBytes.load() : 0); }

void CheckTotalMemory(std::uint64_t bytes) { RequireRoom(bytes, 0); }

Ticket GetTicket() { return currentTicket; }

void CheckCancelled()
{
    const auto [cancellations, seen] = currentTicket;
    if (cancellations && cancellations->load(std::memory_order_relaxed) != seen)
        throw CancelledException("the call was cancelled");
}

} // namespace ulna::budget
