"""The twins of the modified Bessel functions."""
