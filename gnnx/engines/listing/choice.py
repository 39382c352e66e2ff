"""Which listing a space has."""

from gnnx.engines.listing.base import Listing
from gnnx.graphs.space import GraphSpace


def own_listing(space: GraphSpace) -> type[Listing] | None:
    """The listing that one of the space's constraints brings, or None for a space that is built from its topologies.

    Each is imported only once it is chosen, since it may bring compiled code or RDKit.
    """
    return None
