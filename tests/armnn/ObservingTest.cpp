// What a profile says of the caller's tensors, and debugging to files.
#include "armnn/Networks.hpp"

#include <armnnUtils/Filesystem.hpp>

#include <sstream>

namespace armnn
{
namespace
{

class ArmnnObserving : public ArmnnNetwork
{
protected:
    void Build(const char* name)
    {
        Join(Out(Join(Out(net->AddInputLayer(0, "x")), net->AddFloorLayer(name))), net->AddOutputLayer(0));
    }

    /// The offsets are in bytes, from aligned memory.
    std::string Profile(MemorySource source, std::size_t inputOffset, std::size_t outputOffset)
    {
        NetworkId id = 0;
        std::string error;
        EXPECT_EQ(runtime->LoadNetwork(id, Optimized(), error, {source, source, true}), Status::Success);
        alignas(float) std::array<char, 16> x = {};
        alignas(float) std::array<char, 16> y = {};
        EXPECT_EQ(runtime->EnqueueWorkload(id, {{0, {Pair, &x[inputOffset]}}}, {{0, {Pair, &y[outputOffset]}}}),
                  Status::Success);
        std::ostringstream text;
        runtime->GetProfiler(id)->Print(text);
        runtime->GetProfiler(id)->EnableProfiling(false); // Otherwise unloading prints it.
        return text.str();
    }
};

TEST_F(ArmnnObserving, AProfileHasACopyOnlyWhereOneWasMade)
{
    Build("floor");
    EXPECT_EQ(Profile(MemorySource::Undefined, 0, 0).find("MemGeneric"), std::string::npos);
    EXPECT_CONTAINS(Profile(MemorySource::Undefined, 1, 0), "CopyMemGeneric_Execute_#3");
    EXPECT_CONTAINS(Profile(MemorySource::Undefined, 0, 1), "CopyMemGeneric_Execute_#4");
    const std::string exported = Profile(MemorySource::Malloc, 0, 0);
    EXPECT_CONTAINS(exported, "floor_NeonFloorWorkload_Execute_#3");
    EXPECT_CONTAINS(exported, "SyncMemGeneric_Execute_#4");
    EXPECT_EQ(exported.find("CopyMemGeneric"), std::string::npos);
}

TEST_F(ArmnnObserving, DebugFilesStayInAFolderOfTheUsersOwn)
{
    std::string scratch = testing::TempDir() + "ulna-XXXXXX";
    ASSERT_TRUE(mkdtemp(scratch.data()));
    const std::string before = fs::temp_directory_path();
    setenv("TMPDIR", scratch.c_str(), 1);
    const std::string folder = scratch + "/ArmNNIntermediateLayerOutputs";
    Build("../up");
    options.SetDebugToFileEnabled(true);
    EXPECT_EQ(Run({{1.5, -1.5}}), Floats({1, -2}));
    EXPECT_CONTAINS(armnnUtils::Filesystem::ReadFileContentsIntoString(folder + "/%2E%2E%2Fup.numpy"),
                    "\"data\": [1, -2]");

    fs::remove_all(folder);
    fs::create_directory_symlink(scratch, folder);
    NetworkId id = 0;
    Floats x(2);
    Floats y(2);
    EXPECT_EQ(runtime->LoadNetwork(id, Optimized()), Status::Success);
    EXPECT_EQ(runtime->EnqueueWorkload(id, {{0, {Pair, x}}}, {{0, {Pair, y.data()}}}), Status::Failure);
    EXPECT_EQ(std::distance(fs::directory_iterator(scratch), {}), 1);
    setenv("TMPDIR", before.c_str(), 1);
    fs::remove_all(scratch);
}

} // namespace
} // namespace armnn
