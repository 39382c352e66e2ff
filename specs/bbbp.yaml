# yaml-language-server: $schema=../schemas/gnnx.schema.json
# A table of SMILES: MoleculeNet's blood-brain barrier data (Wu et al. 2017). Point `path` at your copy.
gnnx: 1
dataset:
  path: ../../shared/data/tables/BBBP.csv
  smiles: smiles
  label: p_np
  classes: {0: blocked, 1: penetrates}
  features: pyg
model:
  layers: [{embedding: 32}, {gine: [32, 32]}, {gine: [32, 32]}, {pool: mean}, {dense: 16}]
  train: {epochs: 50, weight_decay: 1e-4}
explain:
  type: auto
  target: all
  graph: {nodes: 8}  # made of the environments and ring systems that the data holds
