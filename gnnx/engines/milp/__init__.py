"""The MILP engine: the only importer of PuLP."""
