#include "compiler/rewrites/Rewrites.hpp"

#include "compiler/rewrites/Rewriter.hpp"

#include <algorithm>

namespace ulna
{

void Rewrite(Graph& graph, const RewriteOptions& options, rewrites::IPatchObserver* observer)
{
    using namespace rewrites;
    Rewriter rewriter(std::move(graph), options, observer);
    RecognizeAtan2(rewriter);
    WidenHalves(rewriter);
    // Spelled-out forms are sought as the model has them, and again once the layout has brought their axes innermost.
    rewriter.Sweep({SimplifyingRules(), SlicingRules(), DequantizingRules(), QuantizingRules(), RecognizingRules()});
    ChooseLayouts(rewriter);
    rewriter.Sweep({SimplifyingRules(), DequantizingRules(), QuantizingRules(), RecognizingRules()});
    // Last, since a factor that has gone into the weights can no longer be recognised, nor the weights be integers.
    rewriter.Sweep({SimplifyingRules(), SlicingRules(), RearrangingRules(), PaddingRules(), FoldingRules()});
    // After the folds, which its reshapes would keep from their products.
    rewriter.Sweep({LiftingRules(), options.extraRules});
    graph = std::move(rewriter).Finish();
    graph.Check();
}

void MarkStrictLayers(Graph& graph, const RewriteOptions& options)
{
    rewrites::StrictValues strict(graph, options);
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
    {
        node->operation.SetStrict(std::ranges::any_of(node->outputs, [&](ValueId value) { return strict.Has(value); }));
        strict.MarkInputs(graph, *node);
    }
}

} // namespace ulna
