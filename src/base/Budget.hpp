// Enforces a model's Limits, and lets a call be cancelled.
//
// The budget is kept in thread-local state. Any lowering may fold a constant and any workload may pack weights, so
// passing it as a parameter would touch nearly every function.
#pragma once

#include <ulna/Exceptions.hpp>
#include <ulna/Limits.hpp>
#include <ulna/TensorInfo.hpp>

#include <atomic>
#include <memory>
#include <string>

namespace ulna::budget
{

/// One model's limits, and the memory that is currently charged to that model. It is thread-safe.
struct Account
{
    /// Throws InvalidArgumentException for a limit that Ulna cannot honour.
    explicit Account(const Limits& given = {});

    const Limits limits;
    std::atomic<std::uint64_t> heldBytes = 0;
};

/// Tells a running call whether it has been cancelled: it has been if the engine's cancellation counter no longer
/// equals `seen`, the counter's value when the call began.
struct Ticket
{
    const std::atomic<std::uint64_t>* cancellations = nullptr;
    std::uint64_t seen = 0;
};

/// Makes an account the current one on this thread for the lifetime of this object. Without an account, the default
/// limits apply and no memory is charged.
class Scope
{
public:
    /// `account` must outlive the scope.
    explicit Scope(const std::shared_ptr<Account>* account, Ticket ticket = {});
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

private:
    const std::shared_ptr<Account>* m_OuterAccount;
    Ticket m_OuterTicket;
};

/// Charges memory to the thread's current account, and refunds it on destruction.
class Charge
{
public:
    /// Throws LimitExceededException if the account has no room for `bytes`.
    explicit Charge(std::uint64_t bytes);
    Charge(Charge&&) noexcept = default;
    ~Charge() { Refund(); }

    /// Refunds early. A shared_ptr's deleter needs this, because it is not destroyed until the last weak pointer is.
    void Refund() noexcept;

private:
    std::shared_ptr<Account> m_Account;
    std::uint64_t m_Bytes;
};

// Each of the following checks throws LimitExceededException, whose message names the limit and how to raise it.
void CheckRank(const std::string& tensor, unsigned rank);
void CheckLayers(std::uint64_t layers);
/// Checks the size of the program that a reader has built so far. Repeated or shared parts of a file can make the
/// program far larger than the file.
void CheckProgramBytes(std::uint64_t bytes);
void CheckNesting(std::size_t depth);
void CheckLoopTrips(std::uint64_t trips);
/// Checks how often one run has compiled or resized a stage after its first. A loop that does so in each iteration
/// usually reads a tensor that keeps growing, and so takes quadratic time.
void CheckShapeChanges(std::uint64_t stages);
void CheckConstant(const TensorInfo& info);
/// Checks that `bytes` more would fit, without charging them. Use it for memory that `platform` does not allocate.
void CheckMemory(std::uint64_t bytes);
/// Checks that `bytes` would fit if nothing else were charged.
void CheckTotalMemory(std::uint64_t bytes);

/// Throws CancelledException if the call on this thread has been cancelled.
void CheckCancelled();
/// Returns the ticket of the call on this thread, so that worker threads can check it too.
Ticket GetTicket();

} // namespace ulna::budget
