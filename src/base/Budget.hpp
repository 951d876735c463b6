// Holds a model to its Limits, and lets a call be cancelled. Any lowering may fold a constant and any workload may pack
// one, so the budget in force is the calling thread's, and not a parameter of them all.
#pragma once

#include <ulna/Exceptions.hpp>
#include <ulna/Limits.hpp>
#include <ulna/TensorInfo.hpp>

#include <atomic>
#include <memory>
#include <string>

namespace ulna::budget
{

/// One model's limits, and the memory that is charged to it. Any thread may use it.
struct Account
{
    /// Throws InvalidArgumentException for a limit that Ulna cannot honour.
    explicit Account(const Limits& given = {});

    const Limits limits;
    std::atomic<std::uint64_t> heldBytes = 0;
};

/// A call is cancelled once its engine's count of cancellations is not what it was when the call was made.
struct Ticket
{
    const std::atomic<std::uint64_t>* cancellations = nullptr;
    std::uint64_t seen = 0;
};

/// Puts an account in force on this thread for as long as it lives. With none, the default limits hold and no memory
/// is charged.
class Scope
{
public:
    /// `account` must outlive it.
    explicit Scope(const std::shared_ptr<Account>* account, Ticket ticket = {});
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

private:
    const std::shared_ptr<Account>* m_OuterAccount;
    Ticket m_OuterTicket;
};

/// Memory that is charged to the account in force, until this is destroyed.
class Charge
{
public:
    /// Throws LimitExceededException.
    explicit Charge(std::uint64_t bytes);
    Charge(Charge&&) noexcept = default;
    ~Charge() { Refund(); }

    /// For a deleter, which lives on for as long as there are weak pointers.
    void Refund() noexcept;

private:
    std::shared_ptr<Account> m_Account;
    std::uint64_t m_Bytes;
};

// Each throws LimitExceededException, which names the limit and how to raise it.
void CheckRank(const std::string& tensor, unsigned rank);
void CheckLayers(std::uint64_t layers);
/// For what a reader has made of a file so far, which repeats or shared parts can make far larger than the file.
void CheckProgramBytes(std::uint64_t bytes);
void CheckNesting(std::size_t depth);
void CheckLoopTrips(std::uint64_t trips);
/// For the stages that one run has compiled after its first. A loop whose shapes change takes one for each trip.
void CheckCompilations(std::uint64_t stages);
void CheckConstant(const TensorInfo& info);
/// Whether so many more bytes could be charged. For memory that does not come from `platform`.
void CheckMemory(std::uint64_t bytes);
/// Whether so many bytes could be charged if nothing else were.
void CheckTotalMemory(std::uint64_t bytes);

/// Throws CancelledException if the call on this thread has been cancelled.
void CheckCancelled();
/// That of the call on this thread, for the threads that help with it.
Ticket GetTicket();

} // namespace ulna::budget
