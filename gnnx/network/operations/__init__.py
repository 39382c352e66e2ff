"""The operations that every network is made of. Each has a row for every node, every arc or every graph."""

from gnnx.network.operations.attention import Attend
from gnnx.network.operations.base import Level, Operation, Rowwise
from gnnx.network.operations.inputs import Degree, Embed, Input
from gnnx.network.operations.messages import Aggregate, Aggregation, Gather
from gnnx.network.operations.pointwise import Activate, Affine, add, concatenate, linear, rectified
from gnnx.network.operations.readout import Broadcast, Pool, Reducer

__all__ = [
    "Activate",
    "Affine",
    "Aggregate",
    "Aggregation",
    "Attend",
    "Broadcast",
    "Degree",
    "Embed",
    "Gather",
    "Input",
    "Level",
    "Operation",
    "Pool",
    "Reducer",
    "Rowwise",
    "add",
    "concatenate",
    "linear",
    "rectified",
]
