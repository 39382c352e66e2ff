"""Connectivity for graphs whose numbering matters, where the chain rule of `symmetry` would lose some."""

import numpy as np
from scipy.sparse import csgraph

from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Floats
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program, Valuation


def add_flow(program: Program, skeleton: Linear, box: GraphBox) -> None:
    """Node 0 sends one unit to every other node, with 0 <= f_uv <= (n - 1) skeleton_uv.

    A spanning tree carries such a flow, and nothing can reach a component without node 0.
    """
    nodes = len(box.maybe)
    if csgraph.connected_components(box.surely, directed=False)[0] == 1:
        return
    u, v = np.nonzero((box.maybe | box.maybe.T) & ~np.eye(nodes, dtype=bool))

    def along_a_tree(at: Valuation) -> Floats:
        order, parents = csgraph.breadth_first_order(at.graph.skeleton, 0)
        flows = np.zeros((nodes, nodes))
        for node in order[:0:-1]:
            flows[parents[node], node] = 1 + flows[node].sum()
        return flows[u, v]

    flow = program.variables("flow", 0.0, np.full(len(u), nodes - 1.0), along_a_tree)
    program.at_most(flow, skeleton[u, v] * (nodes - 1.0))
    program.equal((flow.grouped(v, nodes) - flow.grouped(u, nodes))[1:], 1.0)
