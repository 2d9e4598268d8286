"""The entries of the row functions."""

from jax_ops.checks.entries.array import ArrayEntry

ENTRIES: list[ArrayEntry] = []
