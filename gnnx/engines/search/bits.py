"""Sets of nodes as 64-bit masks, and the graph that compiled code works on."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gnnx.graphs.graph import Ints
from gnnx.jit import Record, helper, inlined, layout

NODES = 64
PER_NODE = (np.int64, NODES)
PER_LEVEL = (np.int64, NODES + 1)

# ins[v], outs[v]: v's in- and out-neighbours. links[v]: either, less v. label[v]: its label, or a wildcard.
# edge_label[v, u]: that of the arc from u to v.
GRAPH = layout(
    "nodes edges directed",
    ins=PER_NODE,
    outs=PER_NODE,
    links=PER_NODE,
    label=PER_NODE,
    edge_label=(np.int32, (NODES, NODES)),
)


@intrinsic
def size(context: Any, mask: Any) -> Any:
    """How many nodes a set has."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest(context: Any, mask: Any) -> Any:
    """The first node of a set that is not empty."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def plus(context: Any, first: Any, second: Any) -> Any:
    """A sum that wraps around. Numba's own leaves overflow undefined, which node 63 and hashes would meet."""
    return types.int64(types.int64, types.int64), lambda _, builder, __, args: builder.add(*args)


@intrinsic
def mix(context: Any, value: Any) -> Any:
    """A 64-bit hash: the finaliser of SplitMix64."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        word = args[0].type
        x = builder.add(args[0], word(0x9E3779B97F4A7C15))
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            x = builder.mul(builder.xor(x, builder.lshr(x, word(shift))), word(factor))
        return x

    return types.int64(types.int64), emit


@inlined
def rest(mask: int) -> int:
    """A set without its first node."""
    return mask & plus(mask, -1)


@inlined
def everyone(nodes: int) -> int:
    return -1 if nodes == NODES else ~(-1 << nodes)


@helper
def read(graph: Record, rows: Ints, row: int) -> None:
    """Take the graph whose `ins` masks are one row of an array."""
    graph.nodes = nodes = rows.shape[1]
    arcs = loops = 0
    for v in range(nodes):
        graph.ins[v] = rows[row, v]
        graph.outs[v] = 0 if graph.directed else rows[row, v]
        arcs += size(rows[row, v])
        loops += rows[row, v] >> v & 1
    for v in range(nodes * graph.directed):
        senders = graph.ins[v]
        while senders:
            graph.outs[lowest(senders)] |= 1 << v
            senders = rest(senders)
    for v in range(nodes):
        graph.links[v] = (graph.ins[v] | graph.outs[v]) & ~(1 << v)
    graph.edges = arcs if graph.directed else (arcs + loops) >> 1
