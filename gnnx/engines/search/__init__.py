"""Local and exact search over the allowed graphs."""
