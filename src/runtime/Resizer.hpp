#pragma once

#include "graph/sizes/SizeValues.hpp"
#include "runtime/IoBinding.hpp"

namespace ulna
{

/// Gives a plan's tensors and workloads new sizes, in place. It lists once what can change, so that a resize visits
/// nothing else and allocates nothing.
///
/// Placement, fusion and aliasing stay as they were chosen. What they took for granted is checked again: here, that
/// each view still is one, and in each workload, that it takes its new shapes and strides.
class Resizer
{
public:
    using IoBindings = std::unordered_map<ValueId, IoBinding*>;

    /// All the arguments must outlive it. `roots` has, for each value, the one whose handle its own is a view of.
    Resizer(Schedule& schedule, HandleTable& handles, Span<ValueId> roots, Span<std::unique_ptr<IWorkload>> workloads,
            const IoBindings& ioBindings);

    /// Returns false if the plan cannot take these sizes. It must then not run before a resize has succeeded. The same
    /// buffers must be strided as when the plan was made.
    bool Resize(const SizeValues& sizes, const BufferStrides& buffers);

    /// The nodes whose workloads may change, in running order.
    const std::vector<NodeId>& GetNodes() const { return m_Nodes; }
    /// The values that own memory and may change, other than the inputs and outputs.
    const std::vector<ValueId>& GetRoots() const { return m_Roots; }
    /// The node with its present sizes, if it is one of those above. The schedule's own parts are not updated.
    const Layer* FindLayer(NodeId node) const;

private:
    struct Step
    {
        IWorkload* workload;
        Layer layer;
    };

    /// A shape and an element size that some tensors have. Most of a model's tensors share a few.
    struct Layout
    {
        TensorInfo info;
        std::optional<std::uint32_t> openShape;
        ByteStrides denseStrides = {};
        std::uint64_t elements = 0;
    };

    /// All that a resize needs of a value, so that it need not visit the schedule.
    struct Tensor
    {
        ValueId value;
        Alias alias;
        std::size_t parent; ///< An index into m_Tensors, unless the alias is None or Import.
        std::size_t layout;
        ITensorHandle* handle;
        IoBinding* ioBinding;              ///< Of the input or output that it is, or is a view of.
        ITensorHandle* imported = nullptr; ///< That binding's second handle for it.
        /// Those of its layout, of its parent, or in the schedule, which keeps only the irregular ones up to date.
        const ByteStrides* strides = nullptr;
    };

    /// Where a value or a layer keeps a copy of one of Graph::openShapes.
    struct ShapeCopy
    {
        TensorShape* shape;
        std::uint32_t source;
    };

    void ListTensors(const std::vector<bool>& varies, HandleTable& handles, Span<ValueId> roots,
                     const IoBindings& ioBindings);
    void ListCopies(Layer& layer);
    void MoveViews(const SizeValues& sizes);
    bool ResizeTensor(Tensor& tensor);
    std::size_t ListLayout(const Value& value);

    Schedule& m_Schedule;
    bool m_HasPadding = false;
    std::vector<TensorShape> m_Shapes; ///< The present values of Graph::openShapes.
    std::vector<Layout> m_Layouts;
    std::vector<NodeId> m_Views;   ///< The slices and concats whose origins may move.
    std::vector<Tensor> m_Tensors; ///< Parents come before their views.
    std::vector<ValueId> m_Roots;
    std::vector<IoBinding*> m_IoBindings;
    /// What MemImport layers read, which must stay dense.
    std::vector<std::pair<ValueId, const ITensorHandle*>> m_Imports;
    std::vector<NodeId> m_Nodes;
    std::vector<Step> m_Steps; ///< For each of those.
    std::vector<ShapeCopy> m_ShapeCopies;
    std::vector<std::pair<const Operation*, const SymOperation*>> m_Operations;
};

} // namespace ulna
