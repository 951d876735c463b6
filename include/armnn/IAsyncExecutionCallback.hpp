#pragma once

#include <armnn/Types.hpp>

#include <memory>

namespace armnn
{
namespace experimental
{

/// Is told, on a Threadpool's thread, that a job has ended.
class ULNA_API IAsyncExecutionCallback
{
public:
    virtual ~IAsyncExecutionCallback() = default;
    virtual void Notify(Status status, InferenceTimingPair startAndEnd) = 0;
};
using IAsyncExecutionCallbackPtr = std::shared_ptr<IAsyncExecutionCallback>;

} // namespace experimental
} // namespace armnn
