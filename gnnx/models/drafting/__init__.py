"""Writing a first spec for a weights file."""
