"""Search among the graphs that `environments` and `rings` allow. docs/molecules.md has the method."""
