"""The best graph near a source: within a few edits of a graph or a molecule, or on a scaffold."""
