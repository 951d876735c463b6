#include "compat/tflite/Claim.hpp"

namespace armnnDelegate
{

Claim::Claim(abi::Context& context, const Session& session) : m_Context(context)
{
    abi::IntArray* order = nullptr;
    if (context.getExecutionPlan(&context, &order) != abi::Status::Ok)
        throw ulna::RuntimeException("the interpreter does not give its execution plan");
    const std::vector plan(View(order).begin(), View(order).end());
    for (const int index : plan)
    {
        try
        {
            Consider(index, session);
        }
        catch (const ulna::Exception& error)
        {
            m_Left[error.what()].push_back(index);
        }
    }
    m_Taken[0] = static_cast<int>(m_Taken.size() - 1);
    if (!m_Weights.empty())
        FindNeededOutside(plan);
}

void Claim::Consider(int index, const Session& session)
{
    Operator node(m_Context, index);
    std::set<int> added;
    std::vector<Operator> operators;
    bool readsOnlyWeights = !node.inputs.empty();
    for (const int input : node.inputs)
    {
        if (m_Weights.contains(input))
            AddWithWeights(m_Weights.at(input), added, operators);
        else if (input >= 0 && !IsConstant(m_Context.tensors[input]))
            readsOnlyWeights = false;
    }
    operators.push_back(node);
    session.Try(NodeGroup(m_Context, std::move(operators), node.outputs).MakeModel(m_Context));

    // Converters leave only a few such nodes in a row. A longer chain would cost time for each of its readers.
    constexpr std::size_t longestChain = 8;
    for (const int output : node.outputs)
    {
        if (readsOnlyWeights && added.size() < longestChain)
            m_Weights[output] = index;
    }
    m_Operators.emplace(index, std::move(node));
    m_Taken.push_back(index);
}

void Claim::AddWithWeights(int index, std::set<int>& added, std::vector<Operator>& operators) const
{
    if (!added.insert(index).second)
        return;
    for (const int input : m_Operators.at(index).inputs)
    {
        if (m_Weights.contains(input))
            AddWithWeights(m_Weights.at(input), added, operators);
    }
    operators.push_back(m_Operators.at(index));
}

void Claim::FindNeededOutside(std::span<const int> plan)
{
    // A context does not list the subgraph's outputs. But they are those of a partition that has all the nodes.
    std::vector<int> all = {static_cast<int>(plan.size())};
    all.insert(all.end(), plan.begin(), plan.end());
    abi::DelegateParams* partitions = nullptr;
    int count = 0;
    if (m_Context.previewPartitions(&m_Context, reinterpret_cast<const abi::IntArray*>(all.data()), &partitions,
                                    &count) != abi::Status::Ok)
        throw ulna::RuntimeException("the interpreter does not tell its partitions");
    for (const abi::DelegateParams& partition : std::span(partitions, static_cast<std::size_t>(count)))
        m_NeededOutside.insert(View(partition.outputs).begin(), View(partition.outputs).end());
    for (const int index : plan)
    {
        abi::Node* node = nullptr;
        abi::Registration* kernel = nullptr;
        if (!m_Operators.contains(index) &&
            m_Context.getNodeAndRegistration(&m_Context, index, &node, &kernel) == abi::Status::Ok)
            m_NeededOutside.insert(View(node->inputs).begin(), View(node->inputs).end());
    }
}

NodeGroup Claim::MakeGroup(const abi::DelegateParams& partition) const
{
    std::set<int> added;
    std::vector<Operator> operators;
    for (const int index : View(partition.nodes))
        AddWithWeights(index, added, operators);
    std::vector<int> results;
    std::ranges::copy_if(View(partition.outputs), std::back_inserter(results),
                         [&](int tensor) { return !m_Weights.contains(tensor) || m_NeededOutside.contains(tensor); });
    return {m_Context, std::move(operators), results};
}

} // namespace armnnDelegate
