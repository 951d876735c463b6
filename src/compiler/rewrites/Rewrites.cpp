#include "compiler/rewrites/Rewrites.hpp"

#include "compiler/rewrites/Rewriter.hpp"

#include <ulna/backends/WeightOnly.hpp>

#include <algorithm>

namespace ulna
{

void Rewrite(SymGraph& graph, const RewriteOptions& options, rewrites::IPatchObserver* observer)
{
    using namespace rewrites;
    Rewriter rewriter(std::move(graph), options, observer);
    RecognizeAtan2(rewriter);
    WidenHalves(rewriter);
    // Decomposed operators are recognized twice: as the model has them, and again after the choice of layouts has made
    // their axes innermost.
    rewriter.Sweep({SimplifyingRules(), SlicingRules(), DequantizingRules(), QuantizingRules(), RecognizingRules(),
                    SplittingRules()});
    ChooseLayouts(rewriter);
    rewriter.Sweep({SimplifyingRules(), DequantizingRules(), QuantizingRules(), RecognizingRules()});
    // Folding comes late, because a factor that is already in the weights can no longer be recognised as part of a
    // pattern, and such weights can no longer be treated as integers.
    rewriter.Sweep(
        {SimplifyingRules(), SlicingRules(), RearrangingRules(), PaddingRules(), FoldingRules(), PlaneRules()});
    // Lifting and swapping come last, because their reshapes would separate layers that other rules match together.
    rewriter.Sweep({LiftingRules(), SwappingRules(), options.extraRules});
    graph = std::move(rewriter).Finish();
    graph.Check();
}

void MarkStrictLayers(SymGraph& graph, const RewriteOptions& options)
{
    rewrites::StrictValues strict(graph, options);
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
    {
        if (options.strictMath && node->Kind() == LayerKind::DynamicBlockMatMul)
            node->operation = GetWeightOnlyOperation(node->operation.Hint());
        // A front end's packed weights are trained, so their sums are rounded whatever a backend does. To call such a
        // layer strict because of what follows it would only cost its fast kernel.
        const bool isPacked =
            node->Kind() == LayerKind::WeightOnlyMatMul || node->Kind() == LayerKind::DynamicBlockMatMul;
        node->isStrict = isPacked
                             ? options.strictMath
                             : std::ranges::any_of(node->outputs, [&](ValueId value) { return strict.Has(value); });
        strict.MarkInputs(graph, *node);
    }
}

} // namespace ulna
