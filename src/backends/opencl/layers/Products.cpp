// The table of the products, pools, resizes and reductions.
#include "generator/Family.hpp"

namespace ulna::opencl
{

const Family* FindProductFamily(LayerKind /*kind*/) { return nullptr; }

} // namespace ulna::opencl
