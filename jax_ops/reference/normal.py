"""The twins of the normal distribution's functions."""
