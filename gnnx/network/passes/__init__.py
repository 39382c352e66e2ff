"""Ways to turn a network into another that gives the same outputs."""

from gnnx.network.passes.labels import encoded
from gnnx.network.passes.merging import merged
from gnnx.network.passes.rewriting import rewritten

__all__ = ["encoded", "merged", "rewritten"]
