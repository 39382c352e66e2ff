"""Which listing a space has."""

from gnnx.engines.listing.base import Listing
from gnnx.graphs.environments import Environments
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import GraphSpace

MOST_LABELS = 4096


def own_listing(space: GraphSpace) -> type[Listing] | None:
    """The listing that one of the space's constraints brings, or None for a space that is built from its topologies.

    Each is imported only once it is chosen, since it may bring compiled code or RDKit.
    """
    if is_assembled(space):
        from gnnx.engines.environments.listing import EnvironmentListing

        return EnvironmentListing
    return None


def is_assembled(space: GraphSpace) -> bool:
    """Whether its graphs can be put together from ring systems. Elsewhere these constraints only sift graphs."""
    plain = space.undirected and space.connected and not space.self_loops and space.invariant
    built = space.constraint(Environments) or space.constraint(Rings)
    return plain and built is not None and space.features.alphabet_size <= MOST_LABELS
