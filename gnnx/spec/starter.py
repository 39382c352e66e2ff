"""The spec that `gnnx init` writes."""

STARTER = """\
# A gnnx spec. `gnnx run` on this file trains a small network and proves which graphs it prefers for each class.
# `gnnx validate` checks it, and `gnnx schema` gives your editor completion.
gnnx: 1
seed: 0                    # fixes generation, split, training and search

# Generated, so nothing is downloaded. Others: shapes, mutag, {name: PROTEINS}, {path: molecules.csv}
dataset: is-acyclic

model:
  layers:                  # convolutions, one pool, then dense layers; the output layer is implied
    - sage: 16             # or graph_conv, gcn, gin, gine, gat
    - sage: 16
    - pool: mean           # or sum, max, or a list of them
    - dense: 8
  train:                   # or weights: model.pt; for your own class, module: model.py:Net replaces layers too
    epochs: 60
    lr: 1e-2
    weight_decay: 1e-4

explain:
  type: auto               # the quicker of mip and search
  target: all              # or a class name, such as cyclic
  graph:
    nodes: 8               # or [4, 6], or {min: 4, max: 8}
    environments: observed # every node looks like one in the data; without this the answers are extreme graphs
    rings: observed        # and so does every ring system
    # max_degree: 3
  # top: 3                 # the three best graphs, no two isomorphic
  solver:
    time_limit: 1m         # for each explanation; at the limit you get the best graph so far and a bound

# Turn the proof into a test: the run fails unless this holds.
# expect:
#   status: optimal
"""


def starter_spec() -> str:
    """A commented spec that runs offline as it is."""
    return STARTER
