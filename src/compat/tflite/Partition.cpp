#include "compat/tflite/Partition.hpp"

#include "base/Format.hpp"
#include "compat/armnn/execution/DirectRuns.hpp"

#include <cstdlib>

namespace armnnDelegate
{
namespace
{

void Resize(TfLiteContext& context, TfLiteTensor& tensor, const ulna::TensorShape& shape)
{
    const bool isDynamic = tensor.allocation_type == kTfLiteDynamic;
    const bool needsMemory = isDynamic && !tensor.data.data;
    if (tensor.dims && GetShape(tensor) == shape && !needsMemory)
        return;
    if (!std::ranges::all_of(shape, [](unsigned size) { return std::in_range<int>(size); }))
        ulna::Throw<ulna::RuntimeException>("the interpreter cannot hold a tensor of the shape {}", shape);
    auto* sizes = static_cast<int*>(std::malloc((1 + shape.GetNumDimensions()) * sizeof(int)));
    if (!sizes)
        throw std::bad_alloc();
    sizes[0] = static_cast<int>(shape.GetNumDimensions());
    std::ranges::copy(shape, sizes + 1);
    if (context.ResizeTensor(&context, &tensor, reinterpret_cast<TfLiteIntArray*>(sizes)) != kTfLiteOk)
        ulna::Throw<ulna::RuntimeException>("the interpreter did not give a tensor the shape {}", shape);
    // Python's get_tensor() refuses a tensor that has memory but no bytes.
    if (isDynamic && tensor.bytes == 0)
        std::free(std::exchange(tensor.data.data, nullptr));
}

/// The tensor's memory, after a check that it has room.
void* GetMemory(const TfLiteTensor& tensor, const ulna::TensorInfo& info)
{
    if (info.GetNumBytes() > 0 && (!tensor.data.data || tensor.bytes < info.GetNumBytes()))
        ulna::Throw<ulna::RuntimeException>("the interpreter has no memory for '{}', which is {}",
                                            tensor.name ? tensor.name : "", info);
    return tensor.data.data;
}

void CopyBytes(const ulna::ConstTensor& from, void* to)
{
    std::copy_n(static_cast<const std::byte*>(from.GetMemoryArea()), from.GetNumBytes(), static_cast<std::byte*>(to));
}

} // namespace

void Partition::Unload()
{
    if (const std::optional<armnn::NetworkId> network = std::exchange(m_Network, {}))
        m_Session->GetRuntime().UnloadNetwork(*network);
}

bool Partition::Adapt(TfLiteContext& context)
{
    // A model takes other sizes, but not other ranks.
    for (std::size_t k = 0; m_Network && k < m_Group.inputs.size(); ++k)
    {
        if (View(context.tensors[m_Group.inputs[k]].dims).size() != m_InputInfos[k].GetNumDimensions())
            Unload();
    }
    if (!m_Network)
    {
        const ulna::Model model = m_Group.MakeModel(context);
        // Python's interpreter says 1 by default, and Arm NN's delegate then uses every CPU.
        m_Network = m_Session->Load(
            model, context.recommended_num_threads > 1 ? static_cast<unsigned>(context.recommended_num_threads) : 0);
        m_Engine = &armnn::internal::GetEngine(m_Session->GetRuntime(), *m_Network);
        m_InputInfos.clear();
        for (const ulna::TensorSpec& input : model.GetInputs())
            m_InputInfos.push_back(input.info);
    }
    m_States.resize(m_InputInfos.size());
    for (std::size_t k = 0; k < m_InputInfos.size(); ++k)
    {
        const TfLiteTensor& tensor = context.tensors[m_Group.inputs[k]];
        m_InputInfos[k].SetShape(GetShape(tensor));
        if (tensor.is_variable && (!m_States[k].GetMemoryArea() || m_States[k].GetInfo() != m_InputInfos[k]))
            m_States[k] = ulna::OwnedTensor(m_InputInfos[k]);
    }
    if (!m_Engine->KnowsOutputInfos(m_InputInfos))
        return false;
    m_OutputInfos = m_Engine->GetOutputInfos(m_InputInfos);
    return true;
}

void Partition::Prepare(TfLiteContext& context)
{
    const auto isDynamic = [&](int tensor) { return context.tensors[tensor].allocation_type == kTfLiteDynamic; };
    m_IsDynamic = std::ranges::any_of(m_Group.inputs, isDynamic) || !Adapt(context);
    for (std::size_t k = 0; k < m_Group.outputs.size(); ++k)
    {
        TfLiteTensor& tensor = context.tensors[m_Group.outputs[k]];
        if (!m_IsDynamic)
            Resize(context, tensor, m_OutputInfos[k].GetShape());
        else if (!tensor.is_variable && !isDynamic(m_Group.outputs[k]))
        {
            tensor.allocation_type = kTfLiteDynamic;
            tensor.data.data = nullptr;
        }
    }
}

void Partition::BindInputs(const TfLiteContext& context)
{
    m_Inputs.clear();
    for (std::size_t k = 0; k < m_InputInfos.size(); ++k)
    {
        const TfLiteTensor& tensor = context.tensors[m_Group.inputs[k]];
        m_Inputs.emplace_back(m_InputInfos[k], GetMemory(tensor, m_InputInfos[k]));
        if (tensor.is_variable)
        {
            CopyBytes(m_Inputs.back(), m_States[k].GetMemoryArea());
            m_Inputs.back() = m_States[k];
        }
    }
}

void Partition::Invoke(TfLiteContext& context)
{
    const bool knowsShapes = !m_IsDynamic || Adapt(context);
    BindInputs(context);
    const auto place = [&](std::size_t k, const ulna::TensorInfo& info) {
        TfLiteTensor& tensor = context.tensors[m_Group.outputs[k]];
        if (m_IsDynamic)
            Resize(context, tensor, info.GetShape());
        return GetMemory(tensor, info);
    };
    if (knowsShapes)
    {
        m_Outputs.clear();
        for (const ulna::TensorInfo& info : m_OutputInfos)
            m_Outputs.emplace_back(info, place(m_Outputs.size(), info));
        armnn::internal::RunEngine(m_Session->GetRuntime(), *m_Network, m_Inputs,
                                   [this] { m_Engine->Run(m_Inputs, m_Outputs); });
        return;
    }
    std::vector<ulna::OwnedTensor> results;
    armnn::internal::RunEngine(m_Session->GetRuntime(), *m_Network, m_Inputs,
                               [&] { results = m_Engine->Run(m_Inputs); });
    for (std::size_t k = 0; k < results.size(); ++k)
        CopyBytes(results[k], place(k, results[k].GetInfo()));
}

} // namespace armnnDelegate
