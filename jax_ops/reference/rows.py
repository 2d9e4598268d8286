"""The twins of the row functions."""
