"""Ways to turn a network into another that gives the same outputs."""

from gnnx.network.passes.labels import encoded
from gnnx.network.passes.merging import merged
from gnnx.network.passes.pruning import pruned, tail_folded
from gnnx.network.passes.rewriting import rewritten
from gnnx.network.passes.scaling import standardised

__all__ = ["encoded", "merged", "pruned", "rewritten", "standardised", "tail_folded"]
