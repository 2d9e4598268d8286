"""The twins of `polygamma` and `zeta`."""
