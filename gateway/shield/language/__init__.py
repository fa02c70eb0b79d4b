"""Runs what the plant file says, its expressions and Python functions, on real and imagined states."""
