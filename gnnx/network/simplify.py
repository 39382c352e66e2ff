"""The old name of `engines.simplify.simplified`."""

from gnnx.engines.simplify import simplified as simplify

__all__ = ["simplify"]
