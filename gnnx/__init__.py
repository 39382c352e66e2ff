"""Find what a graph neural network has learned about a class, and prove it."""

from gnnx.api import check, predict, run

__all__ = ["check", "predict", "run"]
