#include "compat/armnn/HostConstants.hpp"

#include "base/Format.hpp"

namespace armnn
{
namespace
{

class SharedConstant final : public ulna::Constant
{
public:
    SharedConstant(std::shared_ptr<const ConstTensorHandle> handle, const ulna::ConstantId& identity)
        : m_Handle(std::move(handle)), m_Identity(identity)
    {}

    const TensorInfo& GetInfo() const override { return m_Handle->GetTensorInfo(); }
    ulna::ConstantId GetIdentity() const override { return m_Identity; }
    std::shared_ptr<const void> Read() const override { return {m_Handle, m_Handle->Map()}; }

private:
    std::shared_ptr<const ConstTensorHandle> m_Handle;
    ulna::ConstantId m_Identity;
};

class HeldConstant final : public ConstTensorHandle
{
public:
    HeldConstant(const TensorInfo& info, std::shared_ptr<const void> bytes)
        : ConstTensorHandle(info, bytes.get()), m_Bytes(std::move(bytes))
    {}

private:
    std::shared_ptr<const void> m_Bytes;
};

} // namespace

ulna::ConstantPtr ShareConstant(std::shared_ptr<const ConstTensorHandle> handle, std::uint64_t layer, std::size_t slot)
{
    if (!handle)
        return nullptr;
    if (!handle->Map() && handle->GetTensorInfo().GetNumElements() > 0)
        ulna::Throw<InvalidArgumentException>("the memory of its constant {} is null", handle->GetTensorInfo());
    // The second word is never 0, because the rewriter identifies computed values as {id, 0}.
    return std::make_shared<SharedConstant>(std::move(handle), ulna::ConstantId{layer, slot + 1});
}

std::shared_ptr<ConstTensorHandle> HoldConstant(const ulna::ConstantPtr& constant)
{
    return constant ? std::make_shared<HeldConstant>(constant->GetInfo(), constant->Read()) : nullptr;
}

} // namespace armnn
