#include "graph/ir/Constants.hpp"

#include "base/Budget.hpp"
#include "base/PageRecycling.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "graph/ir/PartialReads.hpp"
#include "internal/SmallVector.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <cstring>
#include <typeinfo>

namespace ulna
{
namespace
{

/// The most operations behind one lazy constant. Reading one is recursive, and reads a shared operand once for each
/// use, so this bounds both the depth and the work.
constexpr std::uint64_t MaxLazyOps = 32;

std::shared_ptr<const void> CopyOf(const void* bytes, std::uint64_t size)
{
    std::shared_ptr<void> copy = platform::AllocatePages(size);
    std::memcpy(copy.get(), bytes, size);
    return copy;
}

class BasicConstant : public Constant
{
public:
    BasicConstant(TensorInfo info, const ConstantId& identity) : m_Info(std::move(info)), m_Identity(identity)
    {
        m_Info.SetConstant();
    }
    const TensorInfo& GetInfo() const final { return m_Info; }
    ConstantId GetIdentity() const final { return m_Identity; }

private:
    TensorInfo m_Info;
    ConstantId m_Identity;
};

class StoredConstant final : public BasicConstant
{
public:
    StoredConstant(const TensorInfo& info, const ConstantId& identity, std::shared_ptr<const void> bytes)
        : BasicConstant(info, identity), m_Bytes(std::move(bytes))
    {}
    std::shared_ptr<const void> Read() const override { return m_Bytes; }
    bool CopyPart(std::uint64_t offset, std::uint64_t size, void* to) const override
    {
        std::memcpy(to, static_cast<const std::byte*>(m_Bytes.get()) + offset, size);
        return true;
    }

private:
    std::shared_ptr<const void> m_Bytes;
};

class TinyConstant final : public BasicConstant, public std::enable_shared_from_this<TinyConstant>
{
public:
    TinyConstant(const TensorInfo& info, const ConstantId& identity, const void* bytes) : BasicConstant(info, identity)
    {
        std::copy_n(static_cast<const std::byte*>(bytes), info.GetNumBytes(), m_Bytes.begin());
    }
    std::shared_ptr<const void> Read() const override { return {shared_from_this(), m_Bytes.data()}; }

private:
    alignas(std::max_align_t) std::array<std::byte, TinyBytes> m_Bytes = {};
};

class ModelConstant final : public BasicConstant
{
public:
    ModelConstant(const TensorInfo& info, const platform::Bytes& model, std::uint64_t offset, std::string_view file)
        : BasicConstant(info,
                        Fingerprint().Add(file.size()).AddBytes(file.data(), file.size()).Add(offset).Add(info).Get()),
          m_Model(model), m_Range{offset, info.GetNumBytes()}, m_IsInFile(!platform::IsInMemory(model, m_Range))
    {}

    std::shared_ptr<const void> Read() const override
    {
        const std::byte* stored = m_Model.data.get() + m_Range.offset;
        if (!m_IsInFile && reinterpret_cast<std::uintptr_t>(stored) % GetDataTypeSize(GetInfo().GetDataType()) == 0)
            return {m_Model.data, stored};
        // The limit on memory leaves out what the file itself holds.
        const budget::Scope uncharged(nullptr);
        std::shared_ptr<void> copy = platform::AllocateTemporaryPages(m_Range.size);
        platform::CopyBytes(m_Model, m_Range, copy.get());
        return copy;
    }

    bool CopyPart(std::uint64_t offset, std::uint64_t size, void* to) const override
    {
        platform::CopyBytes(m_Model, {m_Range.offset + offset, size}, to);
        return true;
    }

    std::optional<FilePlace> GetPlace() const
    {
        return m_IsInFile ? std::optional(FilePlace{m_Model.image->GetFile(), m_Range}) : std::nullopt;
    }

private:
    platform::Bytes m_Model;
    platform::ByteRange m_Range;
    bool m_IsInFile;
};

class ConstantView final : public BasicConstant
{
public:
    ConstantView(ConstantPtr source, const TensorInfo& info)
        : BasicConstant(info, Fingerprint().Add(source->GetIdentity()).Add(info).Get()), m_Source(std::move(source))
    {}

    std::shared_ptr<const void> Read() const override { return m_Source->Read(); }
    bool CopyPart(std::uint64_t offset, std::uint64_t size, void* to) const override
    {
        return m_Source->CopyPart(offset, size, to);
    }
    const Constant& GetSource() const { return *m_Source; }

private:
    ConstantPtr m_Source;
};

class GeneratedConstant final : public BasicConstant
{
public:
    GeneratedConstant(const TensorInfo& info, const ConstantId& identity, std::function<void(void*)> fill)
        : BasicConstant(info, identity), m_Fill(std::move(fill))
    {}

    std::shared_ptr<const void> Read() const override
    {
        budget::CheckConstant(GetInfo());
        std::shared_ptr<void> memory = platform::AllocatePages(GetInfo().GetNumBytes());
        m_Fill(memory.get());
        return memory;
    }

private:
    std::function<void(void*)> m_Fill;
};

/// Reads a lazy operation's first operand. For a Slice or Gather of a constant in a file, only the needed part is
/// loaded.
std::shared_ptr<const void> ReadNeededPart(const LazyOp& lazyOp)
{
    const Constant& source = *lazyOp.operands[0];
    const auto* slice = lazyOp.operation.As<SliceDescriptor>();
    const auto* gather = lazyOp.operation.As<GatherDescriptor>();
    const std::optional<FilePlace> place = slice || gather ? FindInFile(source) : std::nullopt;
    if (!place)
        return source.Read();
    const auto image = std::make_shared<platform::FileImage>(place->file, place->range);
    if (slice)
        image->Load(FindSlicedRange(source.GetInfo(), *slice));
    else
    {
        const Constant& indices = *lazyOp.operands[1];
        LoadGathered(*image, source.GetInfo(), gather->addressing, indices.GetInfo(), indices.Read().get(),
                     DenseStrides(indices.GetInfo()));
    }
    return {image, image->GetData()};
}

struct Operands
{
    explicit Operands(const LazyOp& lazyOp)
    {
        budget::CheckCancelled();
        for (const ConstantPtr& operand : lazyOp.operands)
        {
            memory.push_back(memory.empty() ? ReadNeededPart(lazyOp) : operand->Read());
            tensors.push_back({operand->GetInfo(), memory.back().get()});
        }
    }

    SmallVector<std::shared_ptr<const void>, 4> memory;
    SmallVector<ConstTensor, 4> tensors;
};

std::vector<std::shared_ptr<const void>> Follow(const LazyOp& lazyOp)
{
    if (lazyOp.operation.GetKind() == LayerKind::Reshape)
        return {lazyOp.operands[0]->Read()};
    std::ranges::for_each(lazyOp.outputs, budget::CheckConstant);
    const Operands operands(lazyOp);
    std::vector<std::shared_ptr<const void>> results;
    std::vector<Tensor> outputs;
    for (const TensorInfo& info : lazyOp.outputs)
    {
        std::shared_ptr<void> memory = platform::AllocatePages(info.GetNumBytes());
        outputs.emplace_back(info, memory.get());
        results.push_back(std::move(memory));
    }
    lazyOp.folder(lazyOp.operation, operands.tensors, outputs);
    return results;
}

bool KeepsBytes(const LazyOp& lazyOp)
{
    return lazyOp.operation.GetKind() == LayerKind::Reshape || lazyOp.operation.GetKind() == LayerKind::Bitcast;
}

class LazyConstant final : public BasicConstant
{
public:
    LazyConstant(std::shared_ptr<const LazyOp> lazyOp, std::size_t output, const ConstantId& identity,
                 std::uint64_t steps)
        : BasicConstant(lazyOp->outputs[output], identity), m_LazyOp(std::move(lazyOp)), m_Output(output),
          m_Steps(steps)
    {}

    std::shared_ptr<const void> Read() const override { return Follow(*m_LazyOp)[m_Output]; }
    bool CopyPart(std::uint64_t offset, std::uint64_t size, void* to) const override
    {
        return KeepsBytes(*m_LazyOp) && m_LazyOp->operands[0]->CopyPart(offset, size, to);
    }
    bool IsWidenedFloat16() const override
    {
        return GetInfo().GetDataType() == DataType::Float32 && FindStoredFloat16(*this);
    }
    const LazyOp& GetLazyOp() const { return *m_LazyOp; }
    std::uint64_t GetSteps() const { return m_Steps; }

private:
    std::shared_ptr<const LazyOp> m_LazyOp;
    std::size_t m_Output;
    std::uint64_t m_Steps;
};

/// Whether it dequantizes, or only rearranges the result of a lazy constant that does.
bool Dequantizes(const LazyOp& lazyOp)
{
    const LayerKind kind = lazyOp.operation.GetKind();
    if (kind == LayerKind::Convert)
        return lazyOp.operands[0]->GetInfo().IsQuantized() && lazyOp.outputs[0].GetDataType() == DataType::Float32;
    if (kind != LayerKind::Reshape && kind != LayerKind::Transpose && kind != LayerKind::Slice)
        return false;
    const LazyOp* inner = GetLazyOp(*lazyOp.operands[0]);
    return inner && Dequantizes(*inner);
}

/// Looks through views, and through the lazy operations that `passes` accepts.
std::optional<FilePlace> TraceToFile(const Constant& constant, bool (*passes)(const LazyOp&))
{
    if (const LazyOp* lazyOp = GetLazyOp(constant))
        return passes(*lazyOp) ? TraceToFile(*lazyOp->operands[0], passes) : std::nullopt;
    if (const auto* view = dynamic_cast<const ConstantView*>(&constant))
        return TraceToFile(view->GetSource(), passes);
    const auto* stored = dynamic_cast<const ModelConstant*>(&constant);
    return stored ? stored->GetPlace() : std::nullopt;
}

} // namespace

std::optional<FilePlace> FindInFile(const Constant& constant) { return TraceToFile(constant, KeepsBytes); }

std::optional<FilePlace> FindSourceInFile(const Constant& constant)
{
    return TraceToFile(constant, [](const LazyOp& /*lazyOp*/) { return true; });
}

ConstantPtr ViewAs(const ConstantPtr& constant, const TensorInfo& info)
{
    const TensorInfo& own = constant->GetInfo();
    if (own.GetShape() == info.GetShape() && own.IsTypeSpaceMatch(info))
        return constant;
    return std::make_shared<ConstantView>(constant, info);
}

ConstantPtr MakeModelConstant(const TensorInfo& info, const platform::Bytes& model, std::uint64_t offset,
                              std::string_view file)
{
    if (info.GetNumBytes() > TinyBytes)
        return std::make_shared<ModelConstant>(info, model, offset, file);
    std::array<std::byte, TinyBytes> bytes = {};
    platform::CopyBytes(model, {offset, info.GetNumBytes()}, bytes.data());
    return MakeConstant(info, bytes.data());
}

ConstantPtr MakeConstant(const TensorInfo& info, const void* bytes)
{
    const std::uint64_t size = info.GetNumBytes();
    const ConstantId identity = Fingerprint().Add(info).AddBytes(bytes, size).Get();
    if (size <= TinyBytes)
        return std::make_shared<TinyConstant>(info, identity, bytes);
    return std::make_shared<StoredConstant>(info, identity, CopyOf(bytes, size));
}

ConstantPtr MakeGeneratedConstant(const TensorInfo& info, const ConstantId& identity, std::function<void(void*)> fill)
{
    return std::make_shared<GeneratedConstant>(info, identity, std::move(fill));
}

std::vector<ConstantPtr> MakeLazyConstants(LazyOp lazyOp)
{
    if (const TensorInfo& info = lazyOp.outputs[0];
        lazyOp.outputs.size() == 1 && info.GetNumBytes() <= TinyBytes && !Dequantizes(lazyOp))
    {
        if (lazyOp.operation.GetKind() == LayerKind::Reshape)
            return {MakeConstant(info, lazyOp.operands[0]->Read().get())};
        budget::CheckConstant(info);
        alignas(std::max_align_t) std::array<std::byte, TinyBytes> bytes = {};
        lazyOp.folder(lazyOp.operation, Operands(lazyOp).tensors, {Tensor(info, bytes.data())});
        return {MakeConstant(info, bytes.data())};
    }
    Fingerprint print;
    print.Add(lazyOp.operation);
    std::uint64_t steps = 1;
    for (const ConstantPtr& operand : lazyOp.operands)
    {
        print.Add(operand->GetIdentity());
        if (const auto* inner = dynamic_cast<const LazyConstant*>(operand.get()))
            steps += inner->GetSteps();
    }
    const bool small =
        std::ranges::all_of(lazyOp.outputs, [](const TensorInfo& info) { return info.GetNumBytes() <= EagerBytes; });
    const auto shared = std::make_shared<const LazyOp>(std::move(lazyOp));
    std::vector<std::shared_ptr<const void>> results;
    if ((small && !Dequantizes(*shared)) || steps > MaxLazyOps)
        results = Follow(*shared);

    std::vector<ConstantPtr> constants;
    for (std::size_t k = 0; k < shared->outputs.size(); ++k)
    {
        const ConstantId identity = Fingerprint(print).Add(k).Add(shared->outputs[k]).Get();
        if (results.empty())
            constants.push_back(std::make_shared<LazyConstant>(shared, k, identity, steps));
        else
            constants.push_back(std::make_shared<StoredConstant>(shared->outputs[k], identity, results[k]));
    }
    return constants;
}

ConstantPtr MakeLazyConstant(const Operation& operation, ConstantPtr operand, ConstantFolder folder)
{
    std::vector<TensorInfo> outputs = operation.InferOutputs({operand->GetInfo()});
    return MakeLazyConstants({operation, {std::move(operand)}, std::move(outputs), folder}).front();
}

const ConstantPtr& SkipReshapes(const ConstantPtr& constant)
{
    const LazyOp* lazyOp = GetLazyOp(*constant);
    return lazyOp && lazyOp->operation.GetKind() == LayerKind::Reshape ? SkipReshapes(lazyOp->operands[0]) : constant;
}

ConstantPtr FindTransposedMatrix(const Constant& constant)
{
    const LazyOp* lazyOp = GetLazyOp(constant);
    const auto* transpose = lazyOp ? lazyOp->operation.As<TransposeDescriptor>() : nullptr;
    const bool swaps = transpose && constant.GetInfo().GetNumDimensions() == 2 && transpose->from[0] == 1;
    return swaps ? lazyOp->operands[0] : nullptr;
}

const LazyOp* GetLazyOp(const Constant& constant)
{
    // This is several times as quick as a dynamic_cast.
    return typeid(constant) == typeid(LazyConstant) ? &static_cast<const LazyConstant&>(constant).GetLazyOp() : nullptr;
}

bool PicksFromOneInput(LayerKind kind)
{
    return kind == LayerKind::Reshape || kind == LayerKind::Transpose || kind == LayerKind::Slice;
}

ConstantPtr FindStoredFloat16(const Constant& constant)
{
    const LazyOp* lazyOp = GetLazyOp(constant);
    if (!lazyOp)
        return nullptr;
    const ConstantPtr& operand = lazyOp->operands[0];
    if (lazyOp->operation.GetKind() == LayerKind::Convert)
        return operand->GetInfo().GetDataType() == DataType::Float16 ? operand : nullptr;
    const ConstantPtr halves = PicksFromOneInput(lazyOp->operation.GetKind()) ? FindStoredFloat16(*operand) : nullptr;
    return halves ? MakeLazyConstant(lazyOp->operation, halves, lazyOp->folder) : nullptr;
}

} // namespace ulna
