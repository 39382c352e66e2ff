"""Intervals, affine expressions, and the one path by which a MILP is built and scaled."""
