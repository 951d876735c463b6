#include "compat/tflite/Claim.hpp"

#include "internal/Interface.hpp"

namespace armnnDelegate
{
namespace
{

/// Returns the model with the output shapes that result. Throws if the backends cannot run it.
ulna::Model Check(const ulna::Model& model, const Session& session)
{
    // The list has the model's inputs and outputs first, and only the operator's own entry names it.
    if (!model.GetUnsupportedOperators().empty())
        throw ulna::UnimplementedException(model.GetUnsupportedOperators().back().name);
    // This comes first because it fails quietly, where Optimize() logs an error.
    ulna::Model fixed = ulna::internal::FixShapes(model, {});
    session.Try(model);
    return fixed;
}

} // namespace

Claim::Claim(TfLiteContext& context, const Session& session) : m_Context(context)
{
    TfLiteIntArray* order = nullptr;
    if (context.GetExecutionPlan(&context, &order) != kTfLiteOk)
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
            // The reader's messages start with the model's name, which is wrong for a node that is not delegated.
            std::string reason = error.what();
            if (const std::string prefix = std::string(GroupName) + ": "; reason.starts_with(prefix))
                reason.erase(0, prefix.size());
            m_Left[reason].push_back(index);
        }
    }
    m_Taken[0] = static_cast<int>(m_Taken.size() - 1);
    TfLiteDelegateParams* partitions = nullptr;
    int count = 0;
    // It fails if a node's output is a variable tensor that an earlier node reads, which looks like a cycle.
    if (m_Taken[0] > 0 && context.PreviewDelegatePartitioning(&context, GetNodes(), &partitions, &count) != kTfLiteOk)
    {
        m_Left["the interpreter cannot partition their subgraph"].assign(m_Taken.begin() + 1, m_Taken.end());
        m_Taken = {0};
    }
    else if (!m_Weights.empty())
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
    Validate(NodeGroup(m_Context, std::move(operators), node.outputs), session);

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

void Claim::Validate(const NodeGroup& group, const Session& session)
{
    const Operator& node = group.operators.back();
    try
    {
        const ulna::Model fixed = Check(group.MakeModel(m_Context, m_Inferred), session);
        for (std::size_t k = 0; k < node.outputs.size(); ++k)
            m_Inferred[node.outputs[k]] = fixed.GetOutputs().at(k).info.GetShape();
    }
    catch (const ulna::Exception&)
    {
        // A converter writes 1 for an open size, which need not suit the node. Taking the node unchecked would make
        // the whole model fail if the obstacle is another, so it gets one more try, with better sizes.
        const Shapes guessed = GuessOpenSizes(node);
        if (guessed.empty())
            throw;
        const std::exception_ptr first = std::current_exception();
        try
        {
            Check(group.MakeModel(m_Context, guessed), session);
        }
        catch (const ulna::Exception&)
        {
            std::rethrow_exception(first);
        }
    }
}

ulna::TensorShape Claim::GetBestShape(int tensor) const
{
    const auto found = m_Inferred.find(tensor);
    return found != m_Inferred.end() ? found->second : GetShape(m_Context.tensors[tensor]);
}

Shapes Claim::GuessOpenSizes(const Operator& node) const
{
    // Axes count from the last, as in broadcasting. That also pairs an input's channels with its weights' depth.
    const auto getFixedSize = [&](int tensor, unsigned fromLast) -> std::optional<unsigned> {
        if (tensor < 0)
            return {};
        const ulna::TensorShape shape = GetBestShape(tensor);
        const std::span<const int> signature = View(m_Context.tensors[tensor].dims_signature);
        if (fromLast >= shape.GetNumDimensions())
            return {};
        const unsigned axis = shape.GetNumDimensions() - 1 - fromLast;
        const bool isOpen = signature.size() == shape.GetNumDimensions() && signature[axis] < 0;
        return isOpen ? std::nullopt : std::optional(shape[axis]);
    };
    const auto guessSize = [&](unsigned fromLast) {
        for (const int other : node.inputs)
        {
            if (const std::optional<unsigned> size = getFixedSize(other, fromLast))
                return *size;
        }
        constexpr unsigned largerThanMostWindows = 32;
        return largerThanMostWindows;
    };
    Shapes shapes;
    bool hasOpenSize = false;
    for (const int input : node.inputs)
    {
        if (input < 0 || !shapes.try_emplace(input).second)
            continue;
        for (unsigned fromLast = GetBestShape(input).GetNumDimensions(); fromLast-- > 0;)
        {
            const std::optional<unsigned> size = getFixedSize(input, fromLast);
            hasOpenSize |= !size;
            shapes[input].Append(size ? *size : guessSize(fromLast));
        }
    }
    return hasOpenSize ? shapes : Shapes();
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
    TfLiteDelegateParams* partitions = nullptr;
    int count = 0;
    if (m_Context.PreviewDelegatePartitioning(&m_Context, reinterpret_cast<const TfLiteIntArray*>(all.data()),
                                              &partitions, &count) != kTfLiteOk)
        throw ulna::RuntimeException("the interpreter does not tell its partitions");
    for (const TfLiteDelegateParams& partition : std::span(partitions, static_cast<std::size_t>(count)))
        m_NeededOutside.insert(View(partition.output_tensors).begin(), View(partition.output_tensors).end());
    for (const int index : plan)
    {
        TfLiteNode* node = nullptr;
        TfLiteRegistration* kernel = nullptr;
        if (!m_Operators.contains(index) &&
            m_Context.GetNodeAndRegistration(&m_Context, index, &node, &kernel) == kTfLiteOk)
            m_NeededOutside.insert(View(node->inputs).begin(), View(node->inputs).end());
    }
}

NodeGroup Claim::MakeGroup(const TfLiteDelegateParams& partition) const
{
    std::set<int> added;
    std::vector<Operator> operators;
    for (const int index : View(partition.nodes_to_replace))
        AddWithWeights(index, added, operators);
    std::vector<int> results;
    std::ranges::copy_if(View(partition.output_tensors), std::back_inserter(results),
                         [&](int tensor) { return !m_Weights.contains(tensor) || m_NeededOutside.contains(tensor); });
    return {m_Context, std::move(operators), results};
}

} // namespace armnnDelegate
