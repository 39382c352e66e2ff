"""A trained network as plain arrays: its value and its bounds, with no torch."""
