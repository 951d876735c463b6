#pragma once

#include <armnn/INetwork.hpp>
#include <armnn/backends/ITensorHandleFactory.hpp>
#include <armnn/backends/Workload.hpp>
#include <ulna/Export.hpp>
#include <ulna/backends/IWorkloadFactory.hpp>

namespace armnn
{

/// A factory that takes Arm NN's layers as well as Ulna's primitives.
class ULNA_API IWorkloadFactory : public ulna::IWorkloadFactory
{
public:
    using ulna::IWorkloadFactory::CreateWorkload;
    /// The workload copies the descriptor's weights. Throws InvalidArgumentException if the descriptor is of another
    /// type or does not suit `info`, and UnimplementedException for a layer that cannot run.
    virtual std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                                      const WorkloadInfo& info) const = 0;

    // clang-format off
#define ARMNN_CREATE(Name) \
    std::unique_ptr<IWorkload> Create##Name(const Name##QueueDescriptor& descriptor, const WorkloadInfo& info) const \
    { return Create(descriptor, info); }
    ARMNN_CREATE(Abs) ARMNN_CREATE(Activation) ARMNN_CREATE(Addition) ARMNN_CREATE(ArgMinMax)
    ARMNN_CREATE(BatchMatMul) ARMNN_CREATE(BatchNormalization) ARMNN_CREATE(BatchToSpaceNd) ARMNN_CREATE(BroadcastTo)
    ARMNN_CREATE(Cast) ARMNN_CREATE(ChannelShuffle) ARMNN_CREATE(Comparison) ARMNN_CREATE(Concat)
    ARMNN_CREATE(Constant) ARMNN_CREATE(ConvertFp16ToFp32) ARMNN_CREATE(ConvertFp32ToFp16) ARMNN_CREATE(Convolution2d)
    ARMNN_CREATE(Convolution3d) ARMNN_CREATE(Debug) ARMNN_CREATE(DepthToSpace) ARMNN_CREATE(DepthwiseConvolution2d)
    ARMNN_CREATE(Dequantize) ARMNN_CREATE(DetectionPostProcess) ARMNN_CREATE(Division) ARMNN_CREATE(ElementwiseBinary)
    ARMNN_CREATE(ElementwiseUnary) ARMNN_CREATE(Equal) ARMNN_CREATE(FakeQuantization) ARMNN_CREATE(Fill)
    ARMNN_CREATE(Floor) ARMNN_CREATE(FullyConnected) ARMNN_CREATE(Fused) ARMNN_CREATE(Gather) ARMNN_CREATE(GatherNd)
    ARMNN_CREATE(Greater) ARMNN_CREATE(Input) ARMNN_CREATE(InstanceNormalization) ARMNN_CREATE(L2Normalization)
    ARMNN_CREATE(LogSoftmax) ARMNN_CREATE(LogicalBinary) ARMNN_CREATE(Lstm) ARMNN_CREATE(Maximum) ARMNN_CREATE(Mean)
    ARMNN_CREATE(MemCopy) ARMNN_CREATE(MemImport) ARMNN_CREATE(Merge) ARMNN_CREATE(Merger) ARMNN_CREATE(Minimum)
    ARMNN_CREATE(Multiplication) ARMNN_CREATE(Normalization) ARMNN_CREATE(Output) ARMNN_CREATE(Pad)
    ARMNN_CREATE(Permute) ARMNN_CREATE(Pooling2d) ARMNN_CREATE(Pooling3d) ARMNN_CREATE(PreCompiled)
    ARMNN_CREATE(Prelu) ARMNN_CREATE(QLstm) ARMNN_CREATE(Quantize) ARMNN_CREATE(QuantizedLstm) ARMNN_CREATE(Rank)
    ARMNN_CREATE(Reduce) ARMNN_CREATE(Reshape) ARMNN_CREATE(Resize) ARMNN_CREATE(ResizeBilinear)
    ARMNN_CREATE(ReverseV2) ARMNN_CREATE(Rsqrt) ARMNN_CREATE(ScatterNd) ARMNN_CREATE(Shape) ARMNN_CREATE(Slice)
    ARMNN_CREATE(Softmax) ARMNN_CREATE(SpaceToBatchNd) ARMNN_CREATE(SpaceToDepth) ARMNN_CREATE(Splitter)
    ARMNN_CREATE(Stack) ARMNN_CREATE(StridedSlice) ARMNN_CREATE(Subtraction) ARMNN_CREATE(Switch) ARMNN_CREATE(Tile)
    ARMNN_CREATE(Transpose) ARMNN_CREATE(TransposeConvolution2d) ARMNN_CREATE(UnidirectionalSequenceLstm)
#undef ARMNN_CREATE

private:
    // clang-format on
    std::unique_ptr<IWorkload> Create(const QueueDescriptor& descriptor, const WorkloadInfo& info) const
    {
        return CreateWorkload(descriptor.GetLayer().type, descriptor, info);
    }
};

} // namespace armnn
