"""MILPs that count neighbourhoods of neighbourhood in place of choosing edges, for discrete features."""
