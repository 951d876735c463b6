#include "compiler/rewrites/Rewrites.hpp"

#include "compiler/rewrites/Rewriter.hpp"

namespace ulna
{

void Rewrite(Graph& graph, ConstantFolder folder)
{
    using namespace rewrites;
    Rewriter rewriter(std::move(graph), folder);
    WidenHalves(rewriter);
    // Spelled-out forms are sought as the model has them, and again once the layout has brought their axes innermost.
    rewriter.Sweep({SimplifyingRules(), SlicingRules(), DequantizingRules(), QuantizingRules(), RecognizingRules()});
    ChooseLayouts(rewriter);
    rewriter.Sweep({SimplifyingRules(), DequantizingRules(), QuantizingRules(), RecognizingRules()});
    // Last, since a factor that has gone into the weights can no longer be recognised, nor the weights be integers.
    rewriter.Sweep({SimplifyingRules(), SlicingRules(), RearrangingRules(), PaddingRules(), FoldingRules()});
    // After the folds, which its reshapes would keep from their products.
    rewriter.Sweep({LiftingRules()});
    graph = std::move(rewriter).Finish();
    graph.Check();
}

} // namespace ulna
