"""MILPs that count kinds of neighbourhood in place of choosing edges, for discrete features."""
