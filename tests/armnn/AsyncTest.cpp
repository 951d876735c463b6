// Runs of one network that go on at once: working memory handles, and the Threadpool over them.
#include "armnn/Networks.hpp"

#include <AsyncExecutionCallback.hpp>
#include <armnn/Threadpool.hpp>

namespace armnn
{
namespace
{

class ArmnnAsync : public ArmnnNetwork
{
protected:
    ArmnnAsync()
    {
        IConnectableLayer* negate = net->AddElementwiseUnaryLayer(UnaryOperation::Neg);
        Join(Out(Join(Out(net->AddInputLayer(0)), negate)), net->AddOutputLayer(0));
        EXPECT_EQ(runtime->LoadNetwork(id, Optimized()), Status::Success);
    }

    NetworkId id = 0;
};

TEST_F(ArmnnAsync, AHandleAllocatesOnDemandAndAgainAfterFree)
{
    const std::unique_ptr<IWorkingMemHandle> handle = runtime->CreateWorkingMemHandle(id);
    for (const float value : {1.0F, 2.0F})
    {
        const Floats x = {value, 5};
        Floats y(2);
        EXPECT_FALSE(handle->IsAllocated());
        EXPECT_EQ(runtime->Execute(*handle, {{0, {Pair, x}}}, {{0, {Pair, y.data()}}}), Status::Success);
        EXPECT_EQ(y, Floats({-value, -5}));
        EXPECT_TRUE(handle->IsAllocated());
        handle->Free();
    }
    EXPECT_EQ(runtime->CreateWorkingMemHandle(id + 1), nullptr);
}

TEST_F(ArmnnAsync, APoolRunsEveryJobAndReportsOneThatFails)
{
    Threadpool pool(2, runtime.get(), {runtime->CreateWorkingMemHandle(id), runtime->CreateWorkingMemHandle(id)});
    AsyncCallbackManager callbacks;
    std::vector<Floats> x;
    std::vector<Floats> y(30, Floats(2));
    for (std::size_t k = 0; k < y.size(); ++k)
        x.push_back({static_cast<float>(k), 1});
    for (std::size_t k = 0; k < y.size(); ++k)
        pool.Schedule(id, {{0, {Pair, x[k]}}}, {{0, {Pair, y[k].data()}}}, static_cast<QosExecPriority>(k % 3),
                      callbacks.GetNewCallback());
    for (std::size_t k = 0; k < y.size(); ++k)
        EXPECT_EQ(callbacks.GetNotifiedCallback()->GetStatus(), Status::Success);
    for (std::size_t k = 0; k < y.size(); ++k)
        EXPECT_EQ(y[k], Floats({-x[k][0], -1}));

    pool.Schedule(id, {}, {}, QosExecPriority::Medium, callbacks.GetNewCallback());
    EXPECT_EQ(callbacks.GetNotifiedCallback()->GetStatus(), Status::Failure);
    EXPECT_THROW(pool.Schedule(id + 1, {}, {}, QosExecPriority::Medium, nullptr), RuntimeException);
}

} // namespace
} // namespace armnn
