#include "backends/cpu/fusion/Groups.hpp"

#include "backends/cpu/workloads/elementwise/BlockFunctions.hpp"

#include <algorithm>

namespace ulna::cpu
{
namespace
{

/// A longer row would not stay in L2 through a group, and a few such rows could not be shared between threads.
constexpr unsigned MostReducedLength = 1 << 14;

TensorShape WithRowsReduced(TensorShape shape)
{
    shape[shape.GetNumDimensions() - 1] = 1;
    return shape;
}

bool CanBeInGroup(const Layer& layer)
{
    const LayerKind kind = layer.GetKind();
    if (kind != LayerKind::Unary && kind != LayerKind::Binary && kind != LayerKind::Reduce &&
        kind != LayerKind::Convert)
        return false;
    const bool converts = ConvertsBytes(layer);
    if (!converts && !AllTensors(layer, [](const TensorInfo& info) { return info.GetDataType() == DataType::Float32; }))
        return kind != LayerKind::Reduce && IsQuantizedLayer(layer) && RunsOnBytes(layer, {});
    const TensorShape& shape = layer.GetInputs()[0].info.GetShape();
    if (!AllTensors(layer, &TensorInfo::GetNumElements) || shape.GetNumDimensions() == MaxNumOfTensorDimensions)
        return false;
    const auto* reduce = layer.As<ReduceDescriptor>();
    if (!reduce)
        return converts || FunctionOf(layer).name;
    const unsigned length = shape.GetNumDimensions() > 0 ? *(shape.end() - 1) : 0;
    return reduce->function <= ReduceFunction::Min && length > 1 && length <= MostReducedLength &&
           layer.GetOutputs()[0].info.GetShape() == WithRowsReduced(shape);
}

/// Gathers a run of layers in running order. It may pass over others that read none of its results, which can run
/// before it. So no path leaves a group and enters it again.
class GroupFinder
{
public:
    explicit GroupFinder(const std::vector<Layer>& layers) : m_Layers(layers) {}

    void Visit(std::size_t index, bool isFree)
    {
        const Layer& layer = m_Layers[index];
        const bool isCandidate = isFree && CanBeInGroup(layer);
        if (isCandidate ? !Fits(layer) : std::ranges::any_of(m_Run, [&](std::size_t k) { return Feeds(k, layer); }))
            Close();
        if (isCandidate)
            m_Run.push_back(index);
    }

    std::vector<Members> Finish()
    {
        Close();
        return std::move(m_Groups);
    }

private:
    bool Feeds(std::size_t member, const Layer& layer) const
    {
        return std::ranges::count(layer.GetInputs(), m_Layers[member].GetOutputs()[0].value, &Port::value) > 0;
    }

    bool Fits(const Layer& layer) const
    {
        if (m_Run.empty() || m_Run.size() == MaxGroupLayers)
            return false;
        const TensorInfo& domain = DomainOf(m_Layers[m_Run.front()]);
        const TensorInfo& own = DomainOf(layer);
        if (IsQuantizedLayer(layer) != IsQuantizedLayer(m_Layers[m_Run.front()]))
            return false;
        // A layer on the rows' results must follow from a reduction.
        return own.GetShape() == domain.GetShape() ||
               (domain.GetNumDimensions() > 0 && own.GetShape() == WithRowsReduced(domain.GetShape()) &&
                layer.GetKind() != LayerKind::Reduce &&
                std::ranges::any_of(m_Run, [&](std::size_t k) { return Feeds(k, layer); }));
    }

    /// Parts of the run that are not connected become separate groups: their shapes may be equal only by chance.
    void Close()
    {
        std::vector<std::size_t> parts(m_Run.size());
        for (std::size_t k = 0; k < m_Run.size(); ++k)
        {
            parts[k] = k;
            for (std::size_t earlier = 0; earlier < k; ++earlier)
            {
                if (Feeds(m_Run[earlier], m_Layers[m_Run[k]]))
                    std::replace(parts.begin(), parts.begin() + static_cast<Size>(k), std::size_t{parts[earlier]}, k);
            }
        }
        for (std::size_t part = 0; part < m_Run.size(); ++part)
        {
            Members group;
            for (std::size_t k = 0; k < m_Run.size(); ++k)
            {
                if (parts[k] == part)
                    group.push_back(m_Run[k]);
            }
            if (group.size() > 1)
                m_Groups.push_back(std::move(group));
        }
        m_Run.clear();
    }

    const std::vector<Layer>& m_Layers;
    std::vector<std::size_t> m_Run;
    std::vector<Members> m_Groups;
};

} // namespace

const TensorInfo& DomainOf(const Layer& layer)
{
    return (layer.GetKind() == LayerKind::Reduce ? layer.GetInputs() : layer.GetOutputs())[0].info;
}

std::vector<Members> FindGroups(const std::vector<Layer>& layers, const std::vector<bool>& isFree)
{
    GroupFinder finder(layers);
    for (std::size_t index = 0; index < layers.size(); ++index)
        finder.Visit(index, isFree[index]);
    return finder.Finish();
}

bool IsGroup(const FusedOp& op)
{
    const std::vector<Layer>& parts = op.whole.GetParts();
    const bool isOneOp = op.IsLast() && op.whole.GetOutputs().size() == 1;
    return !parts.empty() && !isOneOp && std::ranges::all_of(parts, CanBeInGroup);
}

} // namespace ulna::cpu
