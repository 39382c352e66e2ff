"""One adapter for each solver, behind one vocabulary of statuses and bounds."""
