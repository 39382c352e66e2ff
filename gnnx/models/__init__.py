"""Networks in torch: building, training, loading weights, and lowering to plain arrays."""
