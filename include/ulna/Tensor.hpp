// Tensors: a TensorInfo together with the memory that it describes.
//
//     const ulna::TensorInfo info({2, 3}, ulna::DataType::Float32);
//     std::vector<float> in(6), out(6);
//     const ulna::ConstTensor input(info, in);     // Reads the caller's memory.
//     const ulna::Tensor output(info, out.data()); // Writes the caller's memory.
//     const ulna::OwnedTensor owned(info);         // Allocates its own.
#pragma once

#include <ulna/Export.hpp>
#include <ulna/TensorInfo.hpp>

#include <memory>
#include <utility>

namespace ulna
{

namespace compute
{
class ITensorInfo;
}

/// The base of Tensor and ConstTensor. It does not own its memory. The elements are dense and row-major unless a layout
/// is set.
template <typename Memory>
class BaseTensor
{
public:
    BaseTensor() = default;
    BaseTensor(TensorInfo info, Memory memory) : m_Info(std::move(info)), m_Memory(memory) {}

    const TensorInfo& GetInfo() const { return m_Info; }
    TensorInfo& GetInfo() { return m_Info; }
    const TensorShape& GetShape() const { return m_Info.GetShape(); }
    TensorShape& GetShape() { return m_Info.GetShape(); }
    DataType GetDataType() const { return m_Info.GetDataType(); }
    unsigned GetNumDimensions() const { return m_Info.GetNumDimensions(); }
    std::uint64_t GetNumElements() const { return m_Info.GetNumElements(); }
    std::uint64_t GetNumBytes() const { return m_Info.GetNumBytes(); }
    Memory GetMemoryArea() const { return m_Memory; }

    MemorySource GetMemorySource() const { return m_Source; }
    void SetMemorySource(MemorySource source) { m_Source = source; }

    /// An optional layout gives the strides and the offset of the first element, as for a frame with a row pitch. It
    /// must stay alive while the tensor is in use. If it has several channels, they are the tensor's innermost
    /// dimension.
    const compute::ITensorInfo* GetLayout() const { return m_Layout; }
    void SetLayout(const compute::ITensorInfo* layout) { m_Layout = layout; }

private:
    TensorInfo m_Info;
    Memory m_Memory = nullptr;
    MemorySource m_Source = MemorySource::Malloc;
    const compute::ITensorInfo* m_Layout = nullptr;
};

class Tensor : public BaseTensor<void*>
{
public:
    using BaseTensor::BaseTensor;
};

class ULNA_API ConstTensor : public BaseTensor<const void*>
{
public:
    using BaseTensor::BaseTensor;
    ConstTensor() = default;

    ConstTensor(const Tensor& tensor) : BaseTensor(tensor.GetInfo(), tensor.GetMemoryArea())
    {
        SetMemorySource(tensor.GetMemorySource());
        SetLayout(tensor.GetLayout());
    }

    /// Throws InvalidArgumentException unless `elements` has exactly the tensor's bytes.
    template <typename Element>
    ConstTensor(const TensorInfo& info, const std::vector<Element>& elements) : BaseTensor(info, elements.data())
    {
        RequireBytes(elements.size() * sizeof(Element));
    }

private:
    void RequireBytes(std::uint64_t bytes) const;
};

/// A tensor with memory of its own, aligned for any kernel and not initialised. Copies share the memory.
class ULNA_API OwnedTensor : public Tensor
{
public:
    OwnedTensor() = default;
    explicit OwnedTensor(const TensorInfo& info);
    /// Shares the ownership of `memory`, which must have room for the tensor and be aligned to 64 bytes.
    OwnedTensor(const TensorInfo& info, std::shared_ptr<void> memory);

private:
    std::shared_ptr<void> m_Owner;
};

} // namespace ulna
