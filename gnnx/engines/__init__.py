"""The provers, and the problem and the ledger that they share."""
