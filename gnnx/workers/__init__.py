"""Choosing an engine and running it: worker processes, shards and clusters."""
