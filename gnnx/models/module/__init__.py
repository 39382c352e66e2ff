"""The user's own torch module as a model: loading it, calling it, and testing what a proof assumes of it."""

from gnnx.models.module.obtain import obtain_module

__all__ = ["obtain_module"]
