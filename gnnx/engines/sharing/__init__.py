"""Scoring that does once what the graphs of a batch have in common."""
